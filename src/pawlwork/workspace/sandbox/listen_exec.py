"""A script that listens on the sandbox's loopback, sends the sockets to the host, and then executes the command.

Usage: listen_exec.py UNIX_SOCKET PORT,PORT COMMAND...
"""

import os
import signal
import socket
import sys
from contextlib import suppress


def main(relay_address: str, ports: list[int], argv: list[str]) -> None:
    listeners = [socket.create_server(("127.0.0.1", port)) for port in ports]
    with suppress(OSError):  # The kernel may have no IPv6.
        listeners += [socket.create_server(("::1", port), family=socket.AF_INET6) for port in ports]
    with socket.socket(socket.AF_UNIX) as host:
        host.connect(relay_address)
        socket.send_fds(host, [b"."], [listener.fileno() for listener in listeners])
    # Python ignores these two signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


if __name__ == "__main__":
    main(sys.argv[1], [int(port) for port in sys.argv[2].split(",")], sys.argv[3:])

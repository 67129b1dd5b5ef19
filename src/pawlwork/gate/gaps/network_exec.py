"""Runs a command inside the sandbox, and records what it tried to connect to.

Usage: network_exec.py REPORT PORTS COMMAND...

It runs as a script, so it imports nothing of Pawlwork.
"""

import json
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path


def _record_connections(listener: socket.socket, connected_ports: set[int]) -> None:
    while True:
        connection = listener.accept()[0]
        connected_ports.add(listener.getsockname()[1])
        connection.close()


def _kernel_counters() -> dict[str, int]:
    """The kernel keeps these for each network namespace. Rows of names and rows of values alternate."""
    rows = [row.split() for row in Path("/proc/net/snmp").read_text().splitlines()]
    counters = {}
    for names, values in zip(rows[::2], rows[1::2], strict=True):
        for name, value in zip(names[1:], values[1:], strict=True):
            counters[name] = int(value)
    return counters


def main(report: Path, ports: list[int], command: list[str]) -> int:
    connected_ports: set[int] = set()
    for port in ports:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError):
                listener = socket.create_server((address, port), family=family)
                threading.Thread(target=_record_connections, args=(listener, connected_ports), daemon=True).start()

    status = subprocess.call(command)

    counters = _kernel_counters()
    # A name lookup counts too: it either has no route, or finds nothing listening at the local resolver's port.
    tried_outside = counters["OutNoRoutes"] + counters["NoPorts"] > 0
    # A test that waits for its own server is refused at first but then connects, and that does not count.
    was_refused = counters["AttemptFails"] > 0 and not counters["PassiveOpens"]
    report.write_text(json.dumps([sorted(connected_ports), was_refused, tried_outside]))
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:]))

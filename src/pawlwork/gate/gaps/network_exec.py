"""Runs a command in the sandbox, and writes down what it tried to connect to.

This imports nothing of Pawlwork: network_exec.py REPORT PORTS COMMAND...
"""

import json
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path


def _stand_in(listener: socket.socket, tried: set[int]) -> None:
    while True:
        connection, _ = listener.accept()
        tried.add(listener.getsockname()[1])
        connection.close()


def _counters() -> dict[str, int]:
    """The kernel keeps them for each network namespace."""
    rows = [row.split() for row in Path("/proc/net/snmp").read_text().splitlines()]
    counters: dict[str, int] = {}
    for names, values in zip(rows[::2], rows[1::2], strict=True):
        counters |= {name: int(value) for name, value in zip(names[1:], values[1:], strict=True)}
    return counters


def main(report: Path, ports: list[int], argv: list[str]) -> int:
    tried: set[int] = set()
    for port in ports:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError):
                listener = socket.create_server((address, port), family=family)
                threading.Thread(target=_stand_in, args=(listener, tried), daemon=True).start()
    status = subprocess.call(argv)
    counters = _counters()
    # A name lookup has no route either, or finds nobody at the local resolver's port.
    went_outside = counters["OutNoRoutes"] + counters["NoPorts"] > 0
    # A test that waits for a server of its own is refused at first, and then gets through.
    was_refused = counters["AttemptFails"] > 0 and not counters["PassiveOpens"]
    report.write_text(json.dumps([sorted(tried), was_refused, went_outside]))
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:]))

"""A script that runs a command with its own temporary folder, and leaves neither that folder nor a process behind.

It serves the sandboxes that have no PID namespace. Usage: supervisor.py PLACEHOLDER COMMAND...
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def main(placeholder: str, argv: list[str]) -> int:
    parent = os.getppid()
    if sys.platform == "linux":
        # Orphans become our children, even those that started their own session.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    received_signals = []
    signal.signal(signal.SIGTERM, lambda number, frame: received_signals.append(number))

    scratch = os.path.realpath(tempfile.mkdtemp(prefix="pawl-", dir="/tmp"))
    environment = os.environ | {"HOME": scratch, "TMPDIR": scratch}
    argv = [word.replace(placeholder, scratch) for word in argv]
    child = subprocess.Popen(argv, env=environment, start_new_session=True)
    while child.returncode is None and not received_signals and os.getppid() == parent:
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.05)

    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    status = child.wait()
    _kill_orphans()
    shutil.rmtree(scratch, ignore_errors=True)
    return status if status >= 0 else 128 - status


def _kill_orphans() -> None:
    with suppress(ChildProcessError):  # `waitpid` raises it once no child is left.
        while True:
            os.waitpid(-1, os.WNOHANG)
            for stat_file in Path("/proc").glob("[0-9]*/stat"):
                with suppress(OSError, IndexError):
                    if _parent_pid(stat_file) == os.getpid():
                        os.kill(int(stat_file.parent.name), signal.SIGKILL)


def _parent_pid(stat_file: Path) -> int:
    fields_after_name = stat_file.read_bytes().rpartition(b")")[2].split()
    return int(fields_after_name[1])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))

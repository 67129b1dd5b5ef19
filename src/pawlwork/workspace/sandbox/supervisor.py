"""Runs a command with a temporary folder of its own, and leaves neither that nor any process behind.

A script for sandboxes that have no process namespace: supervisor.py PLACEHOLDER COMMAND...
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
    parent, stopping = os.getppid(), []
    if sys.platform == "linux":
        # Orphans become our children, also those that started a session of their own.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda number, frame: stopping.append(number))
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="pawl-", dir="/tmp"))
    environment = os.environ | {"HOME": scratch, "TMPDIR": scratch}
    child = subprocess.Popen(
        [word.replace(placeholder, scratch) for word in argv], env=environment, start_new_session=True
    )
    while child.returncode is None and not stopping and os.getppid() == parent:
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.05)
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    status = child.wait()
    _kill_orphans()
    shutil.rmtree(scratch, ignore_errors=True)
    return status if status >= 0 else 128 - status


def _kill_orphans() -> None:
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            for stat in Path("/proc").glob("[0-9]*/stat"):
                with suppress(OSError, IndexError):
                    if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(stat.parent.name), signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))

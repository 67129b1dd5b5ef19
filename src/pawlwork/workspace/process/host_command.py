"""Runs a person's own command outside the sandbox. What it starts in the background stays."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from pawlwork.quantities import format_duration
from pawlwork.workspace.process.runner import MAX_OUTPUT_BYTES

_KEPT_BYTES = 2_000_000
_GRACE_SECONDS = 3


class HostCommandResult(NamedTuple):
    succeeded: bool
    exit_description: str
    output: str  # The end of it, with any secrets still in it.


async def run_on_host(
    command: str,
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    stdin: str = "",
    on_line: Callable[[str], None] = lambda line: None,
) -> HostCommandResult:
    # Files that have no name: a service that inherited a pipe would die of it once the pipe is closed.
    with tempfile.TemporaryFile("a+b") as output, tempfile.TemporaryFile() as given:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        argv = [shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh", "-c", command]
        process = subprocess.Popen(
            argv, cwd=cwd, env=environment, stdin=given, stdout=output, stderr=output, start_new_session=True
        )
        try:
            cut_short = await _wait(process, output, timeout, on_line)
        finally:
            _end_if_running(process)
        ending = cut_short or f"exit status {process.returncode}"
        return HostCommandResult(not cut_short and not process.returncode, ending, _tail(output, _KEPT_BYTES))


async def _wait(
    process: subprocess.Popen[bytes], output: IO[bytes], timeout: float, on_line: Callable[[str], None]
) -> str | None:
    deadline, pause = time.monotonic() + timeout, 0.005
    while process.poll() is None:
        if time.monotonic() > deadline:
            return f"timed out after {format_duration(timeout)}"
        if os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES:
            return f"stopped after {MAX_OUTPUT_BYTES // 10**6} MB of output"
        on_line(_tail(output, 4000).rpartition("\n")[0].rpartition("\n")[2])
        await asyncio.sleep(pause := min(pause * 2, 0.25))
    return None


def _tail(file: IO[bytes], most: int) -> str:
    """In whole lines, since half a secret would not be recognised."""
    start = max(0, os.fstat(file.fileno()).st_size - most)
    text = os.pread(file.fileno(), most, start).decode(errors="replace")
    return (text.partition("\n")[2] or text) if start else text


def _end_if_running(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(OSError):
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)

"""Runs a user's own command outside the sandbox. Whatever it starts in the background keeps running."""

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

from pawlwork.workspace.process.runner import MAX_OUTPUT_BYTES, StopReason

_KEPT_OUTPUT_BYTES = 2_000_000
_GRACE_SECONDS = 3
_FIRST_POLL_SECONDS = 0.01
_MAX_POLL_SECONDS = 0.25


class HostCommandResult(NamedTuple):
    succeeded: bool
    exit_description: str
    output: str  # The end of the output. Secrets are not masked.
    timed_out: bool = False


async def run_on_host(
    command: str,
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    stdin: str = "",
    on_line: Callable[[str], None] = lambda line: None,
) -> HostCommandResult:
    # These are files and not pipes, because a service that inherited a pipe would die once the pipe is closed.
    with tempfile.TemporaryFile("a+b") as output, tempfile.TemporaryFile() as input_file:
        input_file.write(stdin.encode(errors="replace"))
        input_file.seek(0)
        shell = shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh"
        process = subprocess.Popen(
            [shell, "-c", command],
            cwd=cwd,
            env=environment,
            stdin=input_file,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            stop_reason = await _wait_within_limits(process, output, timeout, on_line)
        finally:
            _stop_if_running(process)
        return HostCommandResult(
            succeeded=not stop_reason.message and not process.returncode,
            exit_description=stop_reason.message or f"exit status {process.returncode}",
            output=_read_tail(output, _KEPT_OUTPUT_BYTES),
            timed_out=stop_reason.timed_out,
        )


async def _wait_within_limits(
    process: subprocess.Popen[bytes], output: IO[bytes], timeout: float, on_line: Callable[[str], None]
) -> StopReason:
    """Wait until the process ends, or until there is a reason to stop it."""
    deadline = time.monotonic() + timeout
    interval = _FIRST_POLL_SECONDS
    while process.poll() is None:
        if time.monotonic() > deadline:
            return StopReason.for_timeout(timeout)
        if os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES:
            return StopReason.for_output_limit()
        complete_lines = _read_tail(output, 4000).rpartition("\n")[0]
        on_line(complete_lines.rpartition("\n")[2])
        await asyncio.sleep(interval)
        interval = min(interval * 2, _MAX_POLL_SECONDS)
    return StopReason()


def _read_tail(file: IO[bytes], max_bytes: int) -> str:
    """The tail starts at a whole line, since half a secret would not be recognised."""
    start = max(0, os.fstat(file.fileno()).st_size - max_bytes)
    text = os.pread(file.fileno(), max_bytes, start).decode(errors="replace")
    if start == 0:
        return text
    return text.partition("\n")[2] or text


def _stop_if_running(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(OSError):
            os.killpg(process.pid, signal_number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)

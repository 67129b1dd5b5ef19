"""Runs one process with limits on time, output and resources. The whole output goes to a log; memory stays flat."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pawlwork.quantities import format_duration
from pawlwork.redaction import Redactor
from pawlwork.text import printable
from pawlwork.workspace.process.usage_monitor import UsageMonitor
from pawlwork.workspace.sandbox.base import ResourceLimits

MAX_OUTPUT_BYTES = 500_000_000
CANNOT_START_EXIT_CODES = (126, 127)
_HEAD_BYTES = 32_000
_TAIL_BYTES = 96_000
_GRACE_SECONDS = 5
_NO_LIMITS = ResourceLimits()


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int
    seconds: float
    output: str  # The start and the end of it.
    stderr: str  # Standard error, of a process that was fed input.
    log: Path
    stop_reason: str | None  # Why Pawlwork ended the process.

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.stop_reason

    @property
    def exit_description(self) -> str:
        return self.stop_reason or f"exit status {self.exit_code}"


class _Stream:
    """Reads one pipe into the log, and keeps its start and its end."""

    def __init__(self, log: BinaryIO, on_data: Callable[[bytes], None], secrets: Sequence[str]) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self._log, self._on_data = log, on_data
        self._redactor = Redactor.for_environment()
        self._redactor.add_secrets(secrets)
        self._head = self._tail = self._held = b""
        self.size = 0
        asyncio.get_running_loop().add_reader(self.reader, self._read)

    def _read(self) -> bool:
        try:
            data = os.read(self.reader, 1 << 16)
        except BlockingIOError:
            return False
        safe, self._held = self._redactor.mask_stream(self._held + data)
        self._keep(safe)
        return bool(data)

    def _keep(self, data: bytes) -> None:
        self._log.write(data)
        self.size += len(data)
        room = _HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-_TAIL_BYTES:]
        self._on_data(data)

    def add(self, line: str) -> None:
        """A line of Pawlwork's own, after all that the process has written."""
        self.drained()
        self._keep(f"\n{line}\n".encode())

    def drained(self) -> str:
        """The text, with all that a process which has ended left in the pipe."""
        # A pipe holds at most 16 reads; more would be from a process that got away.
        for _ in range(32):
            if not self._read():
                break
        self._keep(self._held)
        self._held = b""
        return self.text()

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self.reader)
        self.drained()
        os.close(self.reader)
        os.close(self.writer)

    def text(self) -> str:
        missing = self.size - len(self._head) - len(self._tail)
        gap = f"\n[... {missing:,} bytes left out ...]\n".encode() if missing else b""
        return printable((self._head + gap + self._tail).decode(errors="replace"))


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    log: Path,
    timeout: float,
    stdin: str | None = None,
    secrets: Sequence[str] = (),
    on_line: Callable[[str], None] = lambda line: None,
    limits: ResourceLimits = _NO_LIMITS,
) -> ProcessResult:
    """`argv` must take all its descendants with it on SIGTERM, as every sandbox's wrapper does.

    A process that is fed input gets its standard error kept apart from its answer.
    """
    errors_apart = stdin is not None
    log.parent.mkdir(parents=True, exist_ok=True)
    started, flooded = time.monotonic(), asyncio.Event()

    def on_data(data: bytes) -> None:
        on_line(data[-200:].decode(errors="replace").rstrip().rpartition("\n")[2])
        if sum(stream.size for stream in streams) > MAX_OUTPUT_BYTES:
            flooded.set()

    with log.open("wb", buffering=0) as file, ExitStack() as cleanup:
        streams = [_Stream(file, on_data, secrets) for _ in range(2 if errors_apart else 1)]
        for stream in streams:
            cleanup.callback(stream.close)
        process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=cwd,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
            stdout=streams[0].writer,
            stderr=streams[-1].writer,
            start_new_session=True,
        )
        if process.stdin and stdin is not None:
            process.stdin.write(stdin.encode(errors="replace"))
            process.stdin.close()
        monitor = cleanup.enter_context(closing(UsageMonitor(process.pid, limits)))
        cut_short = await _outlive(process, timeout, flooded, monitor)
    errors = streams[1].text() if errors_apart else ""
    return ProcessResult(process.returncode or 0, time.monotonic() - started, streams[0].text(), errors, log, cut_short)


async def _outlive(
    process: asyncio.subprocess.Process, timeout: float, flooded: asyncio.Event, monitor: UsageMonitor
) -> str | None:
    """Wait for the process, or end it and say why. It is ended on cancellation too."""
    exited, flood = asyncio.create_task(process.wait()), asyncio.create_task(flooded.wait())
    exceeded = asyncio.create_task(monitor.until_exceeded())
    try:
        await asyncio.wait([exited, flood, exceeded], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if flooded.is_set():
            return f"stopped after {MAX_OUTPUT_BYTES // 10**6} MB of output"
        if exceeded.done():
            return exceeded.result()
        return monitor.left_full() if exited.done() else f"timed out after {format_duration(timeout)}"
    finally:
        flood.cancel()
        exceeded.cancel()
        await _end(process, exited)


async def _end(process: asyncio.subprocess.Process, exited: asyncio.Task[int]) -> None:
    for end in (process.terminate, process.kill):
        if not exited.done():
            with suppress(ProcessLookupError):
                end()
            await asyncio.wait([exited], timeout=_GRACE_SECONDS)


@dataclass(frozen=True)
class RunningProcess:
    """A process that is talked to while it runs."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _exited: asyncio.Task[int]
    _errors: _Stream

    async def exit_details(self) -> tuple[int | None, str]:
        """Of one that has closed its output: its exit status, and the end of its standard error."""
        await asyncio.wait([self._exited], timeout=1)
        return self._exited.result() if self._exited.done() else None, self._errors.drained()[-2000:]


@asynccontextmanager
async def start_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    log: Path,
    secrets: Sequence[str],
    limits: ResourceLimits = _NO_LIMITS,
) -> AsyncIterator[RunningProcess]:
    log.parent.mkdir(parents=True, exist_ok=True)
    pipe = asyncio.subprocess.PIPE

    def on_data(data: bytes) -> None:
        if errors.size > MAX_OUTPUT_BYTES:
            with suppress(ProcessLookupError):
                process.terminate()

    with log.open("wb", buffering=0) as file, closing(errors := _Stream(file, on_data, secrets)):
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=cwd, env=environment, stdin=pipe, stdout=pipe, stderr=errors.writer, start_new_session=True
        )
        assert process.stdin and process.stdout
        exited = asyncio.create_task(process.wait())
        guard = asyncio.create_task(_stop_at_limit(process, limits, errors))
        exited.add_done_callback(lambda _: guard.cancel())
        try:
            yield RunningProcess(process.stdin, process.stdout, exited, errors)
        finally:
            guard.cancel()
            process.stdin.close()
            # asyncio reports no exit while output is left unread.
            discarding = asyncio.create_task(_discard(process.stdout))
            await _end(process, exited)
            discarding.cancel()


async def _stop_at_limit(process: asyncio.subprocess.Process, limits: ResourceLimits, errors: _Stream) -> None:
    with closing(UsageMonitor(process.pid, limits)) as monitor:
        errors.add(await monitor.until_exceeded())
    with suppress(ProcessLookupError):
        process.terminate()


async def _discard(output: asyncio.StreamReader) -> None:
    with suppress(RuntimeError):  # Another reader is still at it.
        while await output.read(1 << 16):
            pass

"""Runs one process within limits on time, output and resources.

All its output goes to a log. Only the start and the end are kept in memory.
"""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pawlwork.quantities import format_duration
from pawlwork.redaction import Redactor
from pawlwork.text import printable
from pawlwork.workspace.process.usage_monitor import UsageMonitor, is_running
from pawlwork.workspace.sandbox.base import ResourceLimits

MAX_OUTPUT_BYTES = 500_000_000
CANNOT_START_EXIT_CODES = (126, 127)
_HEAD_BYTES = 32_000
_TAIL_BYTES = 96_000
_READ_BYTES = 1 << 16
_GRACE_SECONDS = 5
_NO_LIMITS = ResourceLimits()


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int
    seconds: float
    output: str  # The start and the end of the output.
    stderr: str  # Only for a process that was given input. Otherwise standard error is part of `output`.
    log: Path
    stop_reason: str | None  # Why Pawlwork stopped the process, if it did.
    timed_out: bool = False

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.stop_reason

    @property
    def exit_description(self) -> str:
        return self.stop_reason or f"exit status {self.exit_code}"


class StopReason(NamedTuple):
    """Why a process is stopped. The default means that it ended by itself."""

    message: str | None = None
    timed_out: bool = False

    @classmethod
    def for_timeout(cls, seconds: float) -> "StopReason":
        return cls(f"timed out after {format_duration(seconds)}", timed_out=True)

    @classmethod
    def for_output_limit(cls) -> "StopReason":
        return cls(f"stopped after {MAX_OUTPUT_BYTES // 10**6} MB of output")


class _OutputPipe:
    """A pipe whose data is written to the log with secrets masked. Its start and its end are kept."""

    def __init__(self, log: BinaryIO, on_data: Callable[[bytes], None], secrets: Sequence[str]) -> None:
        self._read_end, self.write_end = os.pipe()
        os.set_blocking(self._read_end, False)
        self.size = 0
        self._log = log
        self._on_data = on_data
        self._redactor = Redactor.for_environment()
        self._redactor.add_secrets(secrets)
        self._head = b""
        self._tail = b""
        self._held_back = b""  # It may be the start of a secret.
        self._write_error: OSError | None = None
        asyncio.get_running_loop().add_reader(self._read_end, self._read)

    def text(self) -> str:
        omitted = self.size - len(self._head) - len(self._tail)
        data = self._head
        if omitted:
            data += f"\n[... {omitted:,} bytes left out ...]\n".encode()
        data += self._tail
        return printable(data.decode(errors="replace"))

    def drain(self) -> None:
        """Read all that a process left in the pipe when it ended."""
        # A pipe holds at most 16 reads. More would come from a process that escaped.
        for _ in range(32):
            if not self._read():
                break
        self._record(self._held_back)
        self._held_back = b""

    def append_line(self, line: str) -> None:
        """Add a message from Pawlwork after all that the process has written."""
        self.drain()
        self._record(f"\n{line}\n".encode())

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._read_end)
        self.drain()
        os.close(self._read_end)
        os.close(self.write_end)
        if self._write_error:
            raise self._write_error

    def _read(self) -> bool:
        """Returns whether there was any data."""
        try:
            data = os.read(self._read_end, _READ_BYTES)
        except BlockingIOError:
            return False
        masked, self._held_back = self._redactor.mask_stream(self._held_back + data)
        self._record(masked)
        return bool(data)

    def _record(self, data: bytes) -> None:
        try:
            self._log.write(data)
        except OSError as error:  # The event loop calls this, and would only print the error.
            self._write_error = error
        self.size += len(data)
        room_in_head = _HEAD_BYTES - len(self._head)
        self._head += data[:room_in_head]
        self._tail = (self._tail + data[room_in_head:])[-_TAIL_BYTES:]
        self._on_data(data)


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
    """On SIGTERM, `argv` must end all its descendants, as every sandbox's wrapper does.

    If the process is given `stdin`, its standard error is kept apart from its output.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    too_much_output = asyncio.Event()
    pipes: list[_OutputPipe] = []  # Standard output first, and standard error last. They may be one pipe.

    def on_data(data: bytes) -> None:
        last_line = data[-200:].decode(errors="replace").rstrip().rpartition("\n")[2]
        on_line(last_line)
        if sum(pipe.size for pipe in pipes) > MAX_OUTPUT_BYTES:
            too_much_output.set()

    with log.open("wb", buffering=0) as log_file, ExitStack() as cleanup:
        pipes.append(cleanup.enter_context(closing(_OutputPipe(log_file, on_data, secrets))))
        if stdin is not None:
            pipes.append(cleanup.enter_context(closing(_OutputPipe(log_file, on_data, secrets))))
        process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=cwd,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
            stdout=pipes[0].write_end,
            stderr=pipes[-1].write_end,
            start_new_session=True,
        )
        if process.stdin and stdin is not None:
            process.stdin.write(stdin.encode(errors="replace"))
            process.stdin.close()
        monitor = cleanup.enter_context(closing(UsageMonitor(process.pid, limits)))
        stop_reason = await _wait_within_limits(process, timeout, too_much_output, monitor)
    return ProcessResult(
        exit_code=process.returncode or 0,
        seconds=time.monotonic() - started,
        output=pipes[0].text(),
        stderr="" if stdin is None else pipes[-1].text(),
        log=log,
        stop_reason=stop_reason.message,
        timed_out=stop_reason.timed_out,
    )


async def _wait_within_limits(
    process: asyncio.subprocess.Process, timeout: float, too_much_output: asyncio.Event, monitor: UsageMonitor
) -> StopReason:
    """Wait for the process, or stop it and return the reason. It is also stopped if this task is cancelled."""
    exited = asyncio.create_task(process.wait())
    output_limit = asyncio.create_task(too_much_output.wait())
    usage_limit = asyncio.create_task(monitor.wait_until_exceeded())
    try:
        await asyncio.wait([exited, output_limit, usage_limit], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if too_much_output.is_set():
            return StopReason.for_output_limit()
        if usage_limit.done():
            return StopReason(usage_limit.result())
        if exited.done():
            return StopReason(monitor.check_after_exit())
        return StopReason.for_timeout(timeout)
    finally:
        output_limit.cancel()
        usage_limit.cancel()
        pids = [] if exited.done() else monitor.running_pids()
        await _stop(process, exited)
        await _wait_until_ended(pids)


async def _wait_until_ended(pids: Sequence[int]) -> None:
    """The kernel ends a sandbox's processes only after its wrapper has exited. Until then they can still write."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        await asyncio.sleep(0.005)


async def _stop(process: asyncio.subprocess.Process, exited: asyncio.Task[int]) -> None:
    for send_signal in (process.terminate, process.kill):
        if exited.done():
            return
        with suppress(ProcessLookupError):
            send_signal()
        await asyncio.wait([exited], timeout=_GRACE_SECONDS)


@dataclass(frozen=True)
class RunningProcess:
    """A process that Pawlwork talks to over its standard input and output."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _exited: asyncio.Task[int]
    _stderr: _OutputPipe

    async def exit_details(self) -> tuple[int | None, str]:
        """For a process that has closed its output: its exit status, if it has ended, and the end of its stderr."""
        await asyncio.wait([self._exited], timeout=1)
        exit_code = self._exited.result() if self._exited.done() else None
        self._stderr.drain()
        return exit_code, self._stderr.text()[-2000:]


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
    """Only standard error goes to the log. The process is stopped at the end of the block."""
    log.parent.mkdir(parents=True, exist_ok=True)

    def on_data(data: bytes) -> None:
        if stderr.size > MAX_OUTPUT_BYTES:
            with suppress(ProcessLookupError):
                process.terminate()

    with log.open("wb", buffering=0) as log_file, closing(_OutputPipe(log_file, on_data, secrets)) as stderr:
        process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=cwd,
            env=environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr.write_end,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        exited = asyncio.create_task(process.wait())
        usage_limit = asyncio.create_task(_stop_at_limit(process, limits, stderr))
        exited.add_done_callback(lambda _: usage_limit.cancel())
        try:
            yield RunningProcess(process.stdin, process.stdout, exited, stderr)
        finally:
            usage_limit.cancel()
            process.stdin.close()
            # asyncio does not report the exit while output is left unread.
            discard_task = asyncio.create_task(_discard_output(process.stdout))
            await _stop(process, exited)
            discard_task.cancel()


async def _stop_at_limit(process: asyncio.subprocess.Process, limits: ResourceLimits, stderr: _OutputPipe) -> None:
    with closing(UsageMonitor(process.pid, limits)) as monitor:
        stderr.append_line(await monitor.wait_until_exceeded())
    with suppress(ProcessLookupError):
        process.terminate()


async def _discard_output(output: asyncio.StreamReader) -> None:
    with suppress(RuntimeError):  # Another task is still reading it.
        while await output.read(_READ_BYTES):
            pass

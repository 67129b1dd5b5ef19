"""Holds a command and its descendants to their limits, by reading /proc.

Limits on address space would break JVMs, Go, node and sanitizers, which reserve far more than they use. The
kernel's limit on processes does not bind root, and cgroups are seldom a user's to make.
"""

import asyncio
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pawlwork.workspace.sandbox.base import THREADS_PER_PROCESS, ResourceLimits

_FIRST_PAUSE_SECONDS = 0.02  # Soon enough to find the temporary folders of a short command.
_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1.0
_TMPFS = re.compile(r"^\d+ \d+ (\d+):(\d+) / (\S+) rw\S* .*- tmpfs ", re.M)
_KERNEL_HEADROOM = 1024


class _Process(NamedTuple):
    parent: int
    threads: int
    started: int
    resident_bytes: int


class _Memory(NamedTuple):
    anonymous: int
    shared: int


def kernel_task_limit(limits: ResourceLimits) -> int | None:
    """For `ulimit -u`, which stops forks that come faster than we look. It counts the user's other tasks too."""
    load = _read("/proc/loadavg")
    if not limits.processes or not load:
        return None
    tasks_on_the_machine = int(load.split()[3].partition("/")[2])
    return tasks_on_the_machine + limits.processes * THREADS_PER_PROCESS + _KERNEL_HEADROOM


class UsageMonitor:
    def __init__(self, pid: int, limits: ResourceLimits) -> None:
        """`pid` must adopt its orphans, as every sandbox's wrapper does on Linux."""
        self._pid = pid
        self._limits = limits
        self._older: set[int] = set()  # Processes that were there first, and need not be read again.
        self._memory_folders: dict[int, int] = {}  # A descriptor for each tmpfs of the sandbox, by device.

    async def until_exceeded(self) -> str:
        """Returns why the command must be stopped."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            await asyncio.sleep(pause)
            started = time.thread_time()
            if reason := self._exceeded():
                return reason
            cost = time.thread_time() - started
            pause = min(pause * 1.2, _PAUSE_SECONDS)
            await asyncio.sleep(min(cost * 10, _LONGEST_PAUSE_SECONDS))  # Looking takes a tenth of a core at most.

    def left_full(self) -> str | None:
        """For a command that ended by itself, perhaps because a temporary folder had no room."""
        limit = self._limits.memory_bytes
        if limit and self._bytes_in_folders() >= limit:
            return self._out_of_memory()
        return None

    def close(self) -> None:
        while self._memory_folders:
            os.close(self._memory_folders.popitem()[1])

    def _exceeded(self) -> str | None:
        family = self._family()
        if most := self._limits.processes:
            advice = "raise `sandbox_processes` if it needs more"
            if len(family) > most:
                return f"stopped at the limit of {most:,} processes; {advice}"
            if sum(process.threads for process in family.values()) > most * THREADS_PER_PROCESS:
                return f"stopped at the limit of {most * THREADS_PER_PROCESS:,} threads; {advice}"
        limit = self._limits.memory_bytes
        if limit and family and self._uses_more_memory(family, limit):
            return self._out_of_memory()
        return None

    def _out_of_memory(self) -> str:
        megabytes = self._limits.memory_megabytes
        return f"stopped at the limit of {megabytes:,} MB of memory; raise `sandbox_memory` if it needs more"

    def _family(self) -> dict[int, _Process]:
        """The process and its descendants, parents first."""
        root = _process(self._pid)
        if not root:
            return {}
        present = {int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()}
        self._older &= present
        children: dict[int, dict[int, _Process]] = {}
        for pid in present - self._older:
            process = _process(pid)
            if process and process.started < root.started:
                self._older.add(pid)
            elif process:
                children.setdefault(process.parent, {})[pid] = process
        family = {self._pid: root}
        pending = [self._pid]
        while pending:
            found = children.pop(pending.pop(), {})
            family |= found
            pending += found
        return family

    def _uses_more_memory(self, family: dict[int, _Process], limit: int) -> bool:
        self._find_memory_folders(list(family)[-1])
        in_folders = self._bytes_in_folders()
        # Resident sizes count a shared page once for each process. They are quick to read, and an upper bound.
        if in_folders + sum(process.resident_bytes for process in family.values()) < limit:
            return False
        shares = [_share_of_memory(pid) for pid in family]
        anonymous = sum(share.anonymous for share in shares)
        shared = sum(share.shared for share in shares)
        return anonymous + max(shared, in_folders) >= limit  # A mapped file of /dev/shm is in both.

    def _find_memory_folders(self, pid: int) -> None:
        """A descriptor keeps the folder's size readable after the command has ended."""
        mounts = _TMPFS.findall(_read(f"/proc/{pid}/mountinfo"))
        host_mounts = _read("/proc/self/mountinfo")
        for major, minor, path in mounts:
            device = os.makedev(int(major), int(minor))
            if device in self._memory_folders or f" {major}:{minor} " in host_mounts:
                continue
            with suppress(OSError):
                descriptor = os.open(f"/proc/{pid}/root{path}", os.O_PATH)
                if os.fstat(descriptor).st_dev == device:
                    self._memory_folders[device] = descriptor
                else:  # The sandbox is still being put together.
                    os.close(descriptor)

    def _bytes_in_folders(self) -> int:
        sizes = [os.fstatvfs(descriptor) for descriptor in self._memory_folders.values()]
        return sum((size.f_blocks - size.f_bfree) * size.f_frsize for size in sizes)


def _process(pid: int) -> _Process | None:
    fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
    if not fields or (fields[0] == "Z" and fields[17] == "1"):  # It has ended, and may wait to be reaped.
        return None
    resident_bytes = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
    return _Process(int(fields[1]), int(fields[17]), int(fields[19]), resident_bytes)


def _share_of_memory(pid: int) -> _Memory:
    """Pages that processes share are divided among them. Mapped files of a disk do not count."""
    # A process can forbid reading the first, and its resident sizes then stand in.
    for file, prefix in (("smaps_rollup", "Pss_"), ("status", "Rss")):
        kilobytes = dict(re.findall(rf"^{prefix}(\w+):\s+(\d+) kB", _read(f"/proc/{pid}/{file}"), re.M))
        if "Anon" in kilobytes:
            return _Memory(int(kilobytes["Anon"]) * 1024, int(kilobytes["Shmem"]) * 1024)
    return _Memory(0, 0)


def _read(path: str) -> str:
    """Empty for a process that has ended, and where there is no /proc."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""

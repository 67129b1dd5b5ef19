"""Holds a command and its descendants to their limits on memory and processes, by reading /proc.

A limit on address space would break JVMs, Go, node and sanitizers, which reserve far more than they use. The
kernel's limit on processes does not bind root, and a user is seldom allowed to create a cgroup.
"""

import asyncio
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pawlwork.workspace.sandbox.base import THREADS_PER_PROCESS, ResourceLimits

_FIRST_POLL_SECONDS = 0.02  # Soon enough to find the temporary folders of a short command.
_POLL_SECONDS = 0.1
_MAX_EXTRA_PAUSE_SECONDS = 1.0
_TMPFS_MOUNT = re.compile(r"^\d+ \d+ (\d+):(\d+) / (\S+) rw\S* .*- tmpfs ", re.M)
_KERNEL_LIMIT_HEADROOM = 1024


class _ProcessStat(NamedTuple):
    parent: int
    threads: int
    start_time: int
    resident_bytes: int


class _MemoryShare(NamedTuple):
    anonymous_bytes: int
    shared_bytes: int


def kernel_task_limit(limits: ResourceLimits) -> int | None:
    """The value for `ulimit -u`, which stops forks that outrun the monitor. It counts the user's other tasks too."""
    load_average = _read_proc_file("/proc/loadavg")
    if not limits.processes or not load_average:
        return None
    tasks_on_machine = int(load_average.split()[3].partition("/")[2])
    return tasks_on_machine + limits.processes * THREADS_PER_PROCESS + _KERNEL_LIMIT_HEADROOM


class UsageMonitor:
    def __init__(self, pid: int, limits: ResourceLimits) -> None:
        """`pid` must adopt its orphans, as every sandbox's wrapper does on Linux."""
        self._pid = pid
        self._limits = limits
        self._older_pids: set[int] = set()  # Processes that started before the command need not be read again.
        self._tmpfs_descriptors: dict[int, int] = {}  # A descriptor for each tmpfs of the sandbox, by device.

    async def wait_until_exceeded(self) -> str:
        """Returns the reason why the command must be stopped."""
        interval = _FIRST_POLL_SECONDS
        while True:
            await asyncio.sleep(interval)
            started = time.thread_time()
            reason = self._check_limits()
            if reason:
                return reason
            cpu_seconds = time.thread_time() - started
            interval = min(interval * 1.2, _POLL_SECONDS)
            # This pause keeps the monitor to a tenth of a core.
            await asyncio.sleep(min(cpu_seconds * 10, _MAX_EXTRA_PAUSE_SECONDS))

    def check_after_exit(self) -> str | None:
        """A command may have ended by itself because a temporary folder was full. Returns that reason, if so."""
        limit = self._limits.memory_bytes
        if limit and self._bytes_in_tmpfs() >= limit:
            return self._out_of_memory_message()
        return None

    def close(self) -> None:
        while self._tmpfs_descriptors:
            _, descriptor = self._tmpfs_descriptors.popitem()
            os.close(descriptor)

    def _check_limits(self) -> str | None:
        processes = self._process_tree()
        max_processes = self._limits.processes
        if max_processes:
            advice = "raise `sandbox_processes` if it needs more"
            if len(processes) > max_processes:
                return f"stopped at the limit of {max_processes:,} processes; {advice}"
            max_threads = max_processes * THREADS_PER_PROCESS
            if sum(process.threads for process in processes.values()) > max_threads:
                return f"stopped at the limit of {max_threads:,} threads; {advice}"
        memory_limit = self._limits.memory_bytes
        if memory_limit and processes and self._exceeds_memory(processes, memory_limit):
            return self._out_of_memory_message()
        return None

    def _out_of_memory_message(self) -> str:
        megabytes = self._limits.memory_megabytes
        return f"stopped at the limit of {megabytes:,} MB of memory; raise `sandbox_memory` if it needs more"

    def running_pids(self) -> list[int]:
        return list(self._process_tree())

    def _process_tree(self) -> dict[int, _ProcessStat]:
        """The process and its descendants by pid, parents first."""
        root = _read_process_stat(self._pid)
        if not root:
            return {}
        all_pids = {int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()}
        self._older_pids &= all_pids
        children_by_parent: dict[int, dict[int, _ProcessStat]] = {}
        for pid in all_pids - self._older_pids:
            process = _read_process_stat(pid)
            if not process:
                continue
            if process.start_time < root.start_time:
                self._older_pids.add(pid)
            else:
                children_by_parent.setdefault(process.parent, {})[pid] = process

        processes = {self._pid: root}
        pending = [self._pid]
        while pending:
            children = children_by_parent.pop(pending.pop(), {})
            processes.update(children)
            pending.extend(children)
        return processes

    def _exceeds_memory(self, processes: dict[int, _ProcessStat], limit: int) -> bool:
        self._open_tmpfs_mounts(list(processes)[-1])
        tmpfs_bytes = self._bytes_in_tmpfs()
        # Resident sizes count a shared page once for each process. They are an upper bound that is quick to read.
        if tmpfs_bytes + sum(process.resident_bytes for process in processes.values()) < limit:
            return False
        shares = [_read_memory_share(pid) for pid in processes]
        anonymous_bytes = sum(share.anonymous_bytes for share in shares)
        shared_bytes = sum(share.shared_bytes for share in shares)
        return anonymous_bytes + max(shared_bytes, tmpfs_bytes) >= limit  # A mapped file in /dev/shm counts in both.

    def _open_tmpfs_mounts(self, pid: int) -> None:
        """An open descriptor keeps a mount's size readable after the command has ended."""
        mounts = _TMPFS_MOUNT.findall(_read_proc_file(f"/proc/{pid}/mountinfo"))
        host_mounts = _read_proc_file("/proc/self/mountinfo")
        for major, minor, path in mounts:
            device = os.makedev(int(major), int(minor))
            if device in self._tmpfs_descriptors or f" {major}:{minor} " in host_mounts:
                continue
            with suppress(OSError):
                descriptor = os.open(f"/proc/{pid}/root{path}", os.O_PATH)
                if os.fstat(descriptor).st_dev == device:
                    self._tmpfs_descriptors[device] = descriptor
                else:  # The sandbox is still being set up.
                    os.close(descriptor)

    def _bytes_in_tmpfs(self) -> int:
        total = 0
        for descriptor in self._tmpfs_descriptors.values():
            usage = os.fstatvfs(descriptor)
            total += (usage.f_blocks - usage.f_bfree) * usage.f_frsize
        return total


def is_running(pid: int) -> bool:
    return _read_process_stat(pid) is not None


def _read_process_stat(pid: int) -> _ProcessStat | None:
    """None for a process that has ended."""
    fields = _read_proc_file(f"/proc/{pid}/stat").rpartition(")")[2].split()
    if not fields:
        return None
    threads = int(fields[17])
    if fields[0] == "Z" and threads == 1:  # A zombie, which only waits to be reaped.
        return None
    return _ProcessStat(
        parent=int(fields[1]),
        threads=threads,
        start_time=int(fields[19]),
        resident_bytes=int(fields[21]) * os.sysconf("SC_PAGE_SIZE"),
    )


def _read_memory_share(pid: int) -> _MemoryShare:
    """Pages that processes share are divided among them. Mapped files on a disk do not count."""
    # A process can forbid reading smaps_rollup. Its resident sizes are used then.
    for file, prefix in (("smaps_rollup", "Pss_"), ("status", "Rss")):
        text = _read_proc_file(f"/proc/{pid}/{file}")
        kilobytes = dict(re.findall(rf"^{prefix}(\w+):\s+(\d+) kB", text, re.M))
        if "Anon" in kilobytes:
            return _MemoryShare(int(kilobytes["Anon"]) * 1024, int(kilobytes["Shmem"]) * 1024)
    return _MemoryShare(0, 0)


def _read_proc_file(path: str) -> str:
    """Empty if the process has ended, or if there is no /proc."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""

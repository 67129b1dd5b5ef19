"""What a sandbox is given, and what it offers."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

# In a supervised command, this stands for the temporary folder that the supervisor makes for it.
SCRATCH = "{pawl-scratch}"
THREADS_PER_PROCESS = 4  # The limit on threads is this many times that on processes.


@dataclass(frozen=True)
class ResourceLimits:
    """For one command. None is no limit."""

    memory_megabytes: int | None = None
    processes: int | None = None

    @property
    def memory_bytes(self) -> int | None:
        return self.memory_megabytes * 10**6 if self.memory_megabytes else None

    @property
    def tmpfs_bytes(self) -> int:
        """The size of each folder that is kept in memory. The kernel's own is half of the machine's."""
        half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        return min(self.memory_bytes or half, half)


@dataclass(frozen=True)
class SandboxAccess:
    """All that one command may reach."""

    cwd: Path
    readable: Sequence[Path]
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # Read-only, though inside a writable folder.
    hidden: Sequence[Path] = ()  # Of these, even inside a readable folder, only what is listed above is seen.
    network: bool = False
    ports: Sequence[int] = ()  # Of the host. Where the sandbox has a loopback of its own, a relay serves them.
    # Files with a login, each with a copy that lacks it. A sandbox that cannot show the copy hides the file.
    replaced: Mapping[Path, Path] = field(default_factory=dict)
    limits: ResourceLimits = ResourceLimits()


class Sandbox(Protocol):
    name: str
    # What it does not guarantee on this machine, of all that docs/sandbox.md lists for bubblewrap.
    gaps: Sequence[str]
    has_own_loopback: bool

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        """A command that runs `argv`, and leaves no process behind when it ends or gets SIGTERM."""


def helper_command(script: str) -> list[str]:
    """A script of this package, run by a Python that reads nothing from the tree or the environment."""
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(script))]


def supervised(argv: Sequence[str]) -> list[str]:
    return [*helper_command("supervisor.py"), SCRATCH, *argv]


class NoSandbox:
    name = "none"
    has_own_loopback = False
    gaps: Sequence[str] = ("commands can read and write all that you can, and use the network",)

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        return supervised(argv)

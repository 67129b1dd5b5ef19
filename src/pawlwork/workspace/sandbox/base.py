"""The interface of a sandbox."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

# In a supervised command, the supervisor replaces this with the temporary folder that it creates.
SCRATCH_PLACEHOLDER = "{pawl-scratch}"
THREADS_PER_PROCESS = 4  # The limit on threads is this many times the limit on processes.


@dataclass(frozen=True)
class ResourceLimits:
    """The limits for one command. None means no limit."""

    memory_megabytes: int | None = None
    processes: int | None = None

    @property
    def memory_bytes(self) -> int | None:
        if not self.memory_megabytes:
            return None
        return self.memory_megabytes * 10**6

    @property
    def tmpfs_bytes(self) -> int:
        """The size of each in-memory folder. The kernel's default is half of the machine's memory."""
        half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        return min(self.memory_bytes or half_of_memory, half_of_memory)


@dataclass(frozen=True)
class SandboxAccess:
    """All that one command may reach."""

    cwd: Path
    readable: Sequence[Path]
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # Read-only, even inside a writable folder.
    hidden: Sequence[Path] = ()  # Hidden even inside a readable folder, except for what is listed above.
    network: bool = False
    ports: Sequence[int] = ()  # Ports of the host. If the sandbox has its own loopback, a relay serves them.
    # Files that hold credentials, each with a clean copy. A sandbox that cannot show the copy hides the file.
    replaced: Mapping[Path, Path] = field(default_factory=dict)
    limits: ResourceLimits = ResourceLimits()


class Sandbox(Protocol):
    name: str
    # Which of bubblewrap's guarantees in docs/sandbox.md this sandbox does not give on this machine.
    gaps: Sequence[str]
    has_own_loopback: bool

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        """A command that runs `argv`, and leaves no process behind when it ends or gets SIGTERM."""


class NoSandbox:
    name = "none"
    has_own_loopback = False
    gaps: Sequence[str] = ("commands can read and write all that you can, and use the network",)

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        return supervised(argv)


def helper_command(script: str) -> list[str]:
    """The command for a script of this package. Its Python reads nothing from the tree or the environment."""
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(script))]


def supervised(argv: Sequence[str]) -> list[str]:
    """The command that runs `argv` under `supervisor.py`."""
    return [*helper_command("supervisor.py"), SCRATCH_PLACEHOLDER, *argv]

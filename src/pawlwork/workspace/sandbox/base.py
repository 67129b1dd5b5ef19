"""What a sandbox is given, and what it offers."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

# In a supervised command, this stands for the temporary folder that the supervisor makes for it.
SCRATCH = "{pawl-scratch}"


@dataclass(frozen=True)
class ResourceLimits:
    """For one command. None is no limit."""

    memory_megabytes: int | None = None
    processes: int | None = None


@dataclass(frozen=True)
class Access:
    """All that one command may reach."""

    cwd: Path
    readable: Sequence[Path]
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # Read-only, though inside a writable folder.
    hidden: Sequence[Path] = ()  # Of these, even inside a readable folder, only what is listed above is seen.
    network: bool = False
    ports: Sequence[int] = ()  # Of the host. Where the sandbox has a loopback of its own, a relay serves them.


class Sandbox(Protocol):
    name: str
    # What it does not guarantee on this machine, of all that docs/sandbox.md lists for bubblewrap.
    gaps: Sequence[str]
    has_own_loopback: bool

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        """A command that runs `argv`, and leaves no process behind when it ends or gets SIGTERM."""


def helper(script: str) -> list[str]:
    """A script of this package, run by a Python that reads nothing from the tree or the environment."""
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(script))]


def supervised(argv: Sequence[str]) -> list[str]:
    return [*helper("supervisor.py"), SCRATCH, *argv]


class NoSandbox:
    name = "none"
    has_own_loopback = False
    gaps: Sequence[str] = ("commands can read and write all that you can, and use the network",)

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        return supervised(argv)

"""What a module in `commands/` declares as its `COMMAND`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple


class Section(Enum):
    """The headings of `pawl --help` and of docs/commands.md, in order."""

    DELIVER = "Deliver a change"
    STEER = "Answer and steer a run"
    RESULT = "Use the result"
    INSPECT = "Inspect runs"
    OTHER_WORKFLOWS = "SDKs, knowledge and support"
    EVALUATE = "Measure and improve"
    SET_UP = "Set up and maintain"


class Command(NamedTuple):
    name: str
    summary: str  # One line for `--help`, in lower case and with no full stop.
    handler: Callable[[Namespace], int]  # Returns the exit status.
    add_arguments: Callable[[ArgumentParser], None] | None = None
    section: Section | None = None  # `--help` lists a command under this. One inside a group has none.
    position: int = 100  # Its place in the section or group. Equal positions are sorted by name.
    requires: Callable[[], None] | None = None  # Raises if something is missing, such as an optional extra.
    always_succeeds: bool = False  # Even bad usage exits 0, since its caller reads other statuses as an answer.


class CommandGroup(NamedTuple):
    """A command whose subcommands are the modules of its package."""

    name: str
    summary: str
    section: Section
    position: int = 100
    requires: Callable[[], None] | None = None  # Applies to every subcommand.
    # Given a first argument that is no subcommand, returns the subcommand that the user left out, if any.
    implied_command: Callable[[str], str | None] | None = None

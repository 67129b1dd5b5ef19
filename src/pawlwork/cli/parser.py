"""Builds the argument parser from the modules in `commands/`."""

import argparse
import difflib
import importlib
import pkgutil
import re
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from pawlwork import __version__
from pawlwork.cli import commands
from pawlwork.cli.command import Command, CommandGroup, Section
from pawlwork.errors import PawlError

_DESCRIPTION = "Pawlwork runs a coding agent in a loop, and accepts its work only when the checks prove it."
_EPILOG = """\
RUN is a run's id, a prefix of it, or `last`. `pawl COMMAND --help` lists a command's flags.
Exit status: 0 done, 1 not done, 2 bad usage, 3 waiting for you."""
_GLOBAL_FLAGS = {
    "--json": "print one JSON value on standard output",
    "--debug": "print the traceback of an error; PAWL_DEBUG=1 does the same",
}


class CommandModule(NamedTuple):
    module: ModuleType
    command: Command | CommandGroup


@cache
def find_commands(package: ModuleType = commands) -> list[CommandModule]:
    """The commands that the package's modules declare, in the order of `--help`."""
    declared = []
    for entry in pkgutil.iter_modules(package.__path__, prefix=f"{package.__name__}."):
        if not entry.name.rpartition(".")[2].startswith("_"):
            module = importlib.import_module(entry.name)
            declared.append(CommandModule(module, module.COMMAND))
    return sorted(declared, key=lambda entry: (entry.command.position, entry.command.name))


def commands_in(section: Section) -> list[Command | CommandGroup]:
    return [command for _, command in find_commands() if command.section is section]


def build_parser(argv: Sequence[str] | None = None) -> argparse.ArgumentParser:
    """With `argv`, only the commands that it names get their flags and subcommands, which shortens the start."""
    parser = _Parser(
        prog="pawl",
        usage="pawl [--json] [--debug] COMMAND ...",
        description=f"{_DESCRIPTION}\n\n{_list_commands()}",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"pawl {__version__}")
    for flag, summary in _GLOBAL_FLAGS.items():
        parser.add_argument(flag, action="store_true", help=summary)
    # argparse cannot group subcommands under headings, so the description lists them instead.
    subparsers = parser.add_subparsers(prog="pawl", metavar="COMMAND", required=True, help=argparse.SUPPRESS)
    for module, command in find_commands():
        subparser = subparsers.add_parser(command.name, help=command.summary, description=command.summary)
        if argv is None or command.name in argv:
            _configure(subparser, module, command)
    return parser


def parse_command_line(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    arguments, unknown_words = parser.parse_known_args(insert_implied_command(argv))
    if not unknown_words:
        return arguments

    problem = f"unrecognized arguments: {' '.join(unknown_words)}"
    unknown_flags = [word.partition("=")[0] for word in unknown_words if word.startswith("--")]
    if not unknown_flags:
        raise PawlError(f"{problem}. Put text of several words in quotes.")

    command_parser = arguments.command_parser
    known_flags = re.findall(r"--[\w-]+", command_parser.format_usage())
    suggestions = difflib.get_close_matches(unknown_flags[0], known_flags, n=1, cutoff=0.8)
    if suggestions and suggestions[0] != unknown_flags[0]:
        raise PawlError(f"There is no flag {unknown_flags[0]}. Did you mean {suggestions[0]}?")
    raise PawlError(f"{problem}. See `{command_parser.prog} --help`.")


def insert_implied_command(argv: Sequence[str]) -> list[str]:
    """Expands a short form, such as `pawl eval SUITE` for `pawl eval run SUITE`."""
    words = list(argv)
    start = 0
    while start < len(words) and words[start] in _GLOBAL_FLAGS:
        start += 1
    if len(words) < start + 2:
        return words

    group_name = words[start]
    first_argument = words[start + 1]
    for module, group in find_commands():
        if group.name != group_name or not isinstance(group, CommandGroup) or not group.implied_command:
            continue
        subcommands = [command.name for _, command in find_commands(module)]
        implied = group.implied_command(first_argument)
        if implied and first_argument not in (*subcommands, "-h", "--help"):
            words.insert(start + 1, implied)
    return words


def _configure(
    parser: argparse.ArgumentParser,
    module: ModuleType,
    command: Command | CommandGroup,
    group_requires: Callable[[], None] | None = None,
) -> None:
    if isinstance(command, CommandGroup):
        subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
        for submodule, subcommand in find_commands(module):
            subparser = subparsers.add_parser(subcommand.name, help=subcommand.summary, description=subcommand.summary)
            _configure(subparser, submodule, subcommand, command.requires)
        return

    parser.set_defaults(handler=command.handler, requires=command.requires or group_requires, command_parser=parser)
    for flag, summary in _GLOBAL_FLAGS.items():
        # With no default here, a flag that comes before the command's name keeps its value.
        parser.add_argument(flag, action="store_true", default=argparse.SUPPRESS, help=summary)
    if command.add_arguments:
        command.add_arguments(parser)


def _list_commands() -> str:
    blocks = []
    for section in Section:
        lines = [f"  {command.name:<11} {command.summary}" for command in commands_in(section)]
        blocks.append("\n".join([f"{section.value}:", *lines]))
    return "\n\n".join(blocks)


class _Parser(argparse.ArgumentParser):
    """Raises a one-line error where argparse would print the usage and exit."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise PawlError(f"{message}. See `{self.prog} --help`.")

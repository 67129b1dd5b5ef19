"""`make docs`: writes docs/commands.md from the parser, and the generated tables of settings.md and verify.md."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from settings_reference import settings_page

from pawlwork.cli.command import Section
from pawlwork.cli.parser import build_parser, commands_in
from pawlwork.gate import rule_table

DOCS = Path(__file__).parents[1] / "docs"
_INTRODUCTION = """\
# Commands

`make docs` writes this page from the parser. `RUN` is a run's id, a prefix of it, or `last`. A flag that switches a
setting on also has a form with `--no-`. Every command takes these two flags:

| | |
|---|---|
| `--json` | Print one JSON value on standard output. After an error, that is `{"error": "..."}`. |
| `--debug` | Print the traceback of an error on standard error, with secrets masked. `PAWL_DEBUG=1` does the same. |

The exit status is 0 for done, 1 for not done or an unexpected error, 2 for bad usage, settings or environment, and 3
for waiting for a person.

For completion, put `eval "$(pawl completion bash)"` into your shell's start-up file; `zsh` and `fish` work alike."""
_EXPLAINED_IN_THE_INTRODUCTION = ("help", "json", "debug", "run")


class FlagTable(NamedTuple):
    title: str
    markdown: str


def commands_page() -> str:
    """A group of flags that several commands share is printed once, at the end."""
    root = build_parser()
    shared = _shared_tables(root)
    blocks = [_INTRODUCTION, _contents()]
    for section in Section:
        blocks.append(f"## {section.value}")
        for command in commands_in(section):
            for parser in _leaf_parsers(_subparsers(root)[command.name]):
                blocks += _command_blocks(parser, shared)
    blocks.append("## Flags that several commands share")
    for table in shared:
        blocks += [f"### Flags: {table.title}", table.markdown]
    return "\n\n".join(blocks) + "\n"


def verify_page() -> str:
    table = f"<!-- rules -->\n{rule_table.markdown_table()}\n<!-- end -->"
    return re.sub(r"(?s)<!-- rules -->.*?<!-- end -->", lambda _: table, (DOCS / "verify.md").read_text())


def _contents() -> str:
    rows = ["| Job | Commands |", "|---|---|"]
    for section in Section:
        names = ", ".join(f"`{command.name}`" for command in commands_in(section))
        rows.append(f"| [{section.value}](#{_anchor(section.value)}) | {names} |")
    return "\n".join(rows)


def _command_blocks(parser: argparse.ArgumentParser, shared: list[FlagTable]) -> list[str]:
    positionals = parser._positionals._group_actions
    usage = " ".join([parser.prog, *map(_usage, positionals)])
    blocks = [f"### {usage}", f"{parser.description[0].upper()}{parser.description[1:]}."]

    arguments = [*positionals, *parser._optionals._group_actions]
    documented = [action for action in arguments if action.help and action.dest not in _EXPLAINED_IN_THE_INTRODUCTION]
    if documented:
        blocks.append(_markdown_table(documented))
    links = []
    for table in _flag_tables(parser):
        if table in shared:
            links.append(f"[{table.title}](#flags-{_anchor(table.title)})")
        else:
            blocks.append(table.markdown)
    if links:
        blocks.append(f"Also: {', '.join(links)}.")
    return blocks


def _shared_tables(root: argparse.ArgumentParser) -> list[FlagTable]:
    uses = Counter()
    for parser in _leaf_parsers(root):
        uses.update(_flag_tables(parser))
    shared = [table for table, count in uses.items() if count > 1]
    titles = [table.title for table in shared]
    assert len(set(titles)) == len(titles), f"two shared groups of flags have the same title: {sorted(titles)}"
    return shared


def _flag_tables(parser: argparse.ArgumentParser) -> list[FlagTable]:
    tables = []
    for group in parser._action_groups:
        if group not in (parser._positionals, parser._optionals):
            title = group.title.partition(" (")[0]
            tables.append(FlagTable(title, _markdown_table(group._group_actions)))
    return tables


def _subparsers(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            return action.choices
    return {}


def _leaf_parsers(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    subparsers = _subparsers(parser)
    if not subparsers:
        yield parser
    for subparser in subparsers.values():
        yield from _leaf_parsers(subparser)


def _markdown_table(actions: list[argparse.Action]) -> str:
    rows = ["| | |", "|---|---|"]
    for action in actions:
        rows.append(f"| `{_escape(_usage(action))}` | {_escape(action.help or '')} |")
    return "\n".join(rows)


def _usage(action: argparse.Action) -> str:
    value = action.metavar or action.dest.upper()
    if action.choices:
        value = "|".join(action.choices)
    if not action.option_strings:
        forms = {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
        return forms.get(action.nargs, value)
    if action.nargs == 0:
        return action.option_strings[0]
    return f"{action.option_strings[0]} {value}"


def _escape(cell: str) -> str:
    return cell.replace("|", "\\|")


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


PAGES = {"commands.md": commands_page, "settings.md": settings_page, "verify.md": verify_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())

"""`make docs`: writes docs/commands.md from the parser, and the tables of docs/settings.md from the settings."""

import argparse
import ast
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pawlwork.cli.parser import build_parser
from pawlwork.config.settings import Settings
from pawlwork.quantities import format_duration

DOCS = Path(__file__).parents[1] / "docs"
_OPENING = """# Commands

`make docs` writes this page from the parser. `RUN` is an id, its prefix, or `last`. Every command takes `--json`,
and then prints one JSON value on standard output. The exit status is 0 for done, 1 for not done, 2 for bad usage,
settings or environment, and 3 for waiting for a person. A setting's flag without a value also has a form with `--no-`.

For completion, put `eval "$(pawl completion bash)"` into your shell's start-up file; `zsh` and `fish` work alike.
"""


def _commands(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    yield from (
        (each for group in groups for sub in group.choices.values() for each in _commands(sub)) if groups else [parser]
    )


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


def _usage(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    if action.option_strings:
        return f"{action.option_strings[0]} {value if action.nargs != 0 else ''}".strip()
    return {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)


def _table(actions: list[argparse.Action]) -> str:
    return "\n".join(["| | |", "|---|---|", *(f"| `{_cell(_usage(a))}` | {_cell(a.help or '')} |" for a in actions)])


def commands_page() -> str:
    """A group of flags that several commands share stands once, at the end."""
    parsers, users = list(_commands(build_parser())), defaultdict(list)
    titled = {
        each: [(group.title, _table(group._group_actions)) for group in each._action_groups[2:]] for each in parsers
    }
    for parser, groups in titled.items():
        for group in groups:
            users[group].append(parser)
    shared = {group: re.sub(r" \(.*", "", group[0]) for group in users if len(users[group]) > 1}
    for group, title in shared.items():  # Two groups may have one title.
        shared[group] += f" of {users[group][0].prog}" * (list(shared.values()).count(title) > 1)
    blocks = [_OPENING.strip()]
    for parser, groups in titled.items():
        words, flags = (group._group_actions for group in parser._action_groups[:2])
        own = [each for each in (*words, *flags) if each.help and each.dest not in ("help", "json", "run")]
        links = ", ".join(
            f"[{shared[group]}](#flags-{shared[group].lower().replace(' ', '-')})"
            for group in groups
            if group in shared
        )
        blocks += [
            f"## {' '.join([parser.prog, *map(_usage, words)])}",
            f"{parser.description[0].upper()}{parser.description[1:]}.",
        ]
        blocks += [_table(own)] * bool(own) + [table for title, table in groups if (title, table) not in shared]
        blocks += [f"Also: {links}."] * bool(links)
    for (_, table), title in shared.items():
        blocks += [f"## Flags: {title}", table]
    return "\n\n".join(blocks) + "\n"


def _default(field: ast.AnnAssign) -> str:
    match value := Settings.model_fields[field.target.id].default:
        case bool():
            return str(value).lower()
        case int() | float():
            is_time = "Seconds" in ast.unparse(field.annotation)
            return (
                (f"`{value // 86400}d`" if value >= 86400 else f"`{format_duration(value)}`")
                if is_time
                else f"{value:,}"
            )
    return f"`{value}`" if value else ""


def settings_page() -> str:
    """A comment opens a section, and a string describes the fields before it. It may start with their default."""
    source, tables, fields = inspect.getsource(Settings), defaultdict(list), []
    for node in ast.parse(source).body[0].body:
        if isinstance(node, ast.AnnAssign):
            fields.append(node)
        elif isinstance(node, ast.Expr):
            section = re.findall(r"(?m)^    # (.+)", "\n".join(source.split("\n")[: node.lineno]))[-1]
            stated, words = re.fullmatch(r"(?:Default: (.+?)\.(?: |$))?(.*)", node.value.value).groups()
            defaults = [stated or _default(each) for each in fields]
            names = [f"`{each.target.id}`" for each in fields]
            rows = (
                [(", ".join(names), defaults[0])]
                if len(set(defaults)) == 1
                else list(zip(names, defaults, strict=True))
            )
            tables[section] += [
                f"| {name} | {default} | {words * (n == 0)} |" for n, (name, default) in enumerate(rows)
            ]
            fields = []
    assert not fields, "the last settings have no description"

    def table(found: re.Match[str]) -> str:
        rows = ["| Setting | Default | |", "|---|---|---|", *tables.pop(found[1])]
        return "\n".join([f"<!-- {found[1]} -->", *rows, "<!-- end -->"])

    page = re.sub(r"(?s)<!-- (.+?) -->.*?<!-- end -->", table, (DOCS / "settings.md").read_text())
    assert not tables, f"docs/settings.md has no mark for {', '.join(tables)}"
    return page


PAGES = {"commands.md": commands_page, "settings.md": settings_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())

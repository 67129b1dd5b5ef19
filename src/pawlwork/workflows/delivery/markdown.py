"""Lenient parsing of the Markdown that models and users write."""

import re
import textwrap
from collections.abc import Iterator, Sequence

_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(.*)")
_EMPTY_ITEM = re.compile(r"(?i)\W*(none|n/a|no issues( found)?)\W*")
_FENCE = re.compile(r"\s*(```|~~~)")


def split_sections(text: str, title_pattern: str, joins_repeats: bool = False) -> dict[str, str]:
    """The text under each matching heading, by its title in lower case. The key "" holds what precedes them.

    Unless `joins_repeats`, the last of the sections with one title counts, since the others may be drafts of it.
    """
    heading = re.compile(rf"(?:#+ *)?\**({title_pattern})\**(?: *:\**(.*)| *)", re.I)
    current: list[str] = []
    sections = {"": current}
    in_code = False
    for line in text.splitlines():
        if is_fence(line):
            in_code = not in_code
        match = heading.fullmatch(line.rstrip())
        if match and not in_code:
            current = sections.setdefault(match[1].lower(), [])
            if not joins_repeats:
                current.clear()
            current.append(match[2] or "")
        else:
            current.append(line)
    return {title: _trimmed("\n".join(lines)) for title, lines in sections.items()}


def _trimmed(section: str) -> str:
    """The first item of a list keeps its indent, which tells the next items from its own further lines."""
    section = re.sub(r"\A\s*\n", "", textwrap.dedent(section)).rstrip()
    return section if _LIST_ITEM.match(section) else section.lstrip()


def list_items(text: str) -> list[str]:
    """The items of a list, each joined with its indented lines. An item such as "None" is dropped."""
    items: list[str] = []
    item_indent = 0
    for line in text.splitlines():
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        if items and indent >= item_indent + 2:
            if line.strip():
                items[-1] += f" {line.strip()}"
            continue
        match = _LIST_ITEM.fullmatch(line)
        if match:
            items.append(match[1].strip())
            item_indent = indent
    return [item for item in items if item and not is_empty_item(item)]


def is_empty_item(item: str) -> bool:
    return bool(_EMPTY_ITEM.fullmatch(item))


def is_fence(line: str) -> bool:
    return bool(_FENCE.match(line))


def lines_outside_code(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each line that is not in a code block, with its index."""
    in_code = False
    for index, line in enumerate(lines):
        if is_fence(line):
            in_code = not in_code
        if not in_code:
            yield index, line

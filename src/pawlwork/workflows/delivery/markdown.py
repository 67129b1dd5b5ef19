"""Lenient reading of the Markdown that models and people write."""

import re
from collections.abc import Iterator, Sequence

_ITEM = re.compile(r"\s{0,3}(?:[-*+]|\d+[.)])\s+(.*)")
_FENCE = re.compile(r"\s*(```|~~~)")


def sections(text: str, titles: str) -> dict[str, str]:
    """The text under each title that the pattern matches, by its lower case. "" holds what comes first."""
    heading = re.compile(rf"(?:#+ *)?\**({titles})\**(?: *:\**(.*)| *)", re.I)
    found: dict[str, list[str]] = {"": []}
    current, fenced = found[""], False
    for line in text.splitlines():
        fenced ^= is_fence(line)
        if not fenced and (match := heading.fullmatch(line.rstrip())):
            current = found[match[1].lower()] = [match[2] or ""]
        else:
            current.append(line)
    return {title: "\n".join(lines).strip() for title, lines in found.items()}


def list_items(text: str) -> list[str]:
    """The items of a list, each with its indented lines. "None" is no item."""
    items: list[str] = []
    for line in text.splitlines():
        nested = line.startswith(("  ", "\t")) and items
        if not nested and (item := _ITEM.fullmatch(line)):
            items.append(item[1].strip())
        elif nested and line.strip():
            items[-1] += f" {line.strip()}"
    return [item for item in items if item and not re.fullmatch(r"(?i)\W*(none|n/a|no issues( found)?)\W*", item)]


def is_fence(line: str) -> bool:
    return bool(_FENCE.match(line))


def numbered_outside_code(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    fenced = False
    for number, line in enumerate(lines):
        fenced ^= is_fence(line)
        if not fenced:
            yield number, line


def outside_code(text: str) -> list[str]:
    return [line for _, line in numbered_outside_code(text.splitlines())]

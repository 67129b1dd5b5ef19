"""Search and replace that keeps every byte outside the edit, and forgives an indent only where nothing fits exactly."""

import difflib
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from pawlwork.errors import ToolError

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_LINES_COMPARED = 20_000
_PLACES_NAMED = 5


class _Place(NamedTuple):
    start: int
    end: int
    replacement: str


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed ends none."""
    return _LINE.findall(text)


def most_common_line_end(text: str) -> str:
    return next((end for end, _ in Counter(_LINE_END.findall(text)).most_common(1)), "\n")


def replace_once(text: str, old: str, new: str) -> str:
    old, new = _LINE_END.sub("\n", old), _LINE_END.sub("\n", new)
    if not old:
        raise ToolError("The text to find is empty. Give the lines to replace, or write the whole file.")
    if old == new:
        raise ToolError("The old text and the new text are the same.")
    places = _exact_places(text, old, new) or _places_at_another_indent(text, old, new)
    if len(places) > 1:
        lines = ", ".join(str(len(_LINE_END.findall(text[:start])) + 1) for start, _, _ in places)
        raise ToolError(f"That text fits more than one place (lines {lines}). Add lines around it until it fits one.")
    if not places:
        raise ToolError(f"That text is not in the file. The nearest lines are:\n{_nearest_lines(text, old)}")
    start, end, replacement = places[0]
    return text[:start] + with_line_ends_of(text[start:end], replacement, _end_at(text, start)) + text[end:]


def with_line_ends_of(original: str, replacement: str, usual: str) -> str:
    """`replacement`, in which each line that `original` has too ends as it did there."""
    before, after = split_lines(original), split_lines(_LINE_END.sub("\n", replacement))
    result = [line.replace("\n", usual) for line in after]
    if len(set(_LINE_END.findall(original))) > 1:
        matcher = difflib.SequenceMatcher(None, [_LINE_END.sub("\n", line) for line in before], after)
        for old_index, new_index, size in matcher.get_matching_blocks():
            result[new_index : new_index + size] = before[old_index : old_index + size]
    return "".join(result)


def _end_at(text: str, position: int) -> str:
    found = _LINE_END.search(text, position)
    return found[0] if found else most_common_line_end(text)


def _exact_places(text: str, old: str, new: str) -> list[_Place]:
    pattern = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, old.split("\n")))
    matches = islice(re.finditer(f"(?=({pattern}))", text), _PLACES_NAMED)
    return [_Place(match.start(), match.end(1), new) for match in matches]


def _places_at_another_indent(text: str, old: str, new: str) -> list[_Place]:
    lines, wanted = split_lines(text), old.strip("\n").split("\n")
    bare, bare_wanted = [line.strip() for line in lines], [line.strip() for line in wanted]
    if not any(bare_wanted):
        return []
    places = []
    for first in range(len(lines) - len(wanted) + 1):
        if bare[first] != bare_wanted[0] or bare[first : first + len(wanted)] != bare_wanted:
            continue
        window = lines[first : first + len(wanted)]
        if (replacement := _reindented(new.strip("\n"), wanted, window)) is not None:
            start = sum(map(len, lines[:first]))
            found = "".join(window)
            places.append(_Place(start, start + len(found.rstrip("\r\n") if new else found), replacement))
        if len(places) == _PLACES_NAMED:
            break
    return places


def _reindented(new: str, written: list[str], real: list[str]) -> str | None:
    """`new`, moved as `written` must move to become `real`. None if its lines would move unequally."""
    pairs = [(_indent(a), _indent(b)) for a, b in zip(written, real, strict=True) if a.strip()]
    written_base, real_base = min(pairs, key=lambda pair: len(pair[0]))
    if any(a.removeprefix(written_base) != b.removeprefix(real_base) for a, b in pairs):
        return None
    moved = []
    for line in new.split("\n"):
        outdent = max(0, len(written_base) - len(_indent(line)))
        indent = real_base[: max(0, len(real_base) - outdent)]
        moved.append(indent + line[len(written_base) - outdent :] if line.strip() else line)
    return "\n".join(moved)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _nearest_lines(text: str, old: str) -> str:
    lines = [line.rstrip("\r\n") for line in split_lines(text)[:_LINES_COMPARED]]
    wanted = old.strip("\n").split("\n")
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    bare = [line.strip()[:200] for line in lines]
    closest = difflib.get_close_matches(wanted[anchor].strip()[:200], set(bare), 1, 0)
    first = max(0, bare.index(closest[0]) - anchor - 2) if closest else 0
    shown = lines[first : first + min(len(wanted), 30) + 4]
    return "\n".join(f"{number}\t{line[:300]}" for number, line in enumerate(shown, first + 1))

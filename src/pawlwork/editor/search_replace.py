"""Search and replace that keeps every byte outside the edit. Wrong indentation is accepted if nothing fits exactly."""

import difflib
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from pawlwork.errors import ToolError

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_ONE_WHOLE_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"  # It never matches half of a CRLF.
_MAX_MATCHES_REPORTED = 5
_MAX_LINES_COMPARED = 20_000
_CONTEXT_LINES = 2


class _Match(NamedTuple):
    start: int
    end: int
    replacement: str


def replace_once(text: str, old: str, new: str) -> str:
    """Raises `ToolError` unless `old` occurs exactly once. Any line ending in `old` matches any other."""
    old = _with_lf(old)
    new = _with_lf(new)
    _require_a_change(old, new)
    matches = _find_exact_matches(text, old, new) or _find_reindented_matches(text, old, new)
    if len(matches) > 1:
        lines = ", ".join(str(_line_number_at(text, match.start)) for match in matches)
        raise ToolError(f"That text fits more than one place (lines {lines}). Add lines around it until it fits one.")
    if not matches:
        raise _not_found_error(text, old)
    match = matches[0]
    replacement = with_line_ends_of(text[match.start : match.end], match.replacement, _line_end_at(text, match.start))
    return text[: match.start] + replacement + text[match.end :]


def replace_all(text: str, old: str, new: str) -> tuple[str, int]:
    """The new text, and how many places changed. Only exact matches count, and there must be one."""
    old = _with_lf(old)
    new = _with_lf(new)
    _require_a_change(old, new)
    line_end = most_common_line_end(text)
    replaced, count = re.subn(_exact_pattern(old), lambda match: with_line_ends_of(match[0], new, line_end), text)
    if not count:
        raise _not_found_error(text, old)
    return replaced, count


def _require_a_change(old: str, new: str) -> None:
    if not old:
        raise ToolError("The text to find is empty. Give the lines to replace, or write the whole file.")
    if old == new:
        raise ToolError("The old text and the new text are the same.")


def _not_found_error(text: str, old: str) -> ToolError:
    return ToolError(f"That text is not in the file. The nearest lines are:\n{_format_nearest_lines(text, old)}")


def split_lines(text: str) -> list[str]:
    """The lines with their endings. Unlike in `str.splitlines`, a form feed does not end a line."""
    return _LINE.findall(text)


def most_common_line_end(text: str) -> str:
    counts = Counter(_LINE_END.findall(text))
    if not counts:
        return "\n"
    line_end: str = counts.most_common(1)[0][0]
    return line_end


def with_line_ends_of(original: str, replacement: str, default_line_end: str) -> str:
    """Give the replacement the default line ending. If the original mixes endings, unchanged lines keep theirs."""
    new_lines = split_lines(_with_lf(replacement))
    result = [line.replace("\n", default_line_end) for line in new_lines]
    has_mixed_line_ends = len(set(_LINE_END.findall(original))) > 1
    if has_mixed_line_ends:
        old_lines = split_lines(original)
        matcher = difflib.SequenceMatcher(None, [_with_lf(line) for line in old_lines], new_lines)
        for old_index, new_index, size in matcher.get_matching_blocks():
            result[new_index : new_index + size] = old_lines[old_index : old_index + size]
    return "".join(result)


def _with_lf(text: str) -> str:
    return _LINE_END.sub("\n", text)


def _line_number_at(text: str, position: int) -> int:
    return len(_LINE_END.findall(text[:position])) + 1


def _line_end_at(text: str, position: int) -> str:
    line_end = _LINE_END.search(text, position)
    return line_end[0] if line_end else most_common_line_end(text)


def _exact_pattern(old: str) -> str:
    return _ONE_WHOLE_LINE_END.join(re.escape(line) for line in old.split("\n"))


def _find_exact_matches(text: str, old: str, new: str) -> list[_Match]:
    overlapping_matches = re.finditer(f"(?=({_exact_pattern(old)}))", text)
    return [_Match(match.start(), match.end(1), new) for match in islice(overlapping_matches, _MAX_MATCHES_REPORTED)]


def _find_reindented_matches(text: str, old: str, new: str) -> list[_Match]:
    """Find `old` at another indentation, and shift `new` by the same amount."""
    lines = split_lines(text)
    old_lines = old.strip("\n").split("\n")
    stripped_lines = [line.strip() for line in lines]
    stripped_old_lines = [line.strip() for line in old_lines]
    if not any(stripped_old_lines):
        return []
    matches = []
    for first in range(len(lines) - len(old_lines) + 1):
        last = first + len(old_lines)
        # Comparing the first line alone is much cheaper than slicing.
        if stripped_lines[first] != stripped_old_lines[0] or stripped_lines[first:last] != stripped_old_lines:
            continue
        replacement = _reindent(new.strip("\n"), old_lines, lines[first:last])
        if replacement is None:
            continue
        matched_text = "".join(lines[first:last])
        if new:  # The last line keeps its ending, unless the lines are being deleted.
            matched_text = matched_text.rstrip("\r\n")
        start = sum(map(len, lines[:first]))
        matches.append(_Match(start, start + len(matched_text), replacement))
        if len(matches) == _MAX_MATCHES_REPORTED:
            break
    return matches


def _reindent(new: str, written_lines: list[str], actual_lines: list[str]) -> str | None:
    """Shift `new` as the written lines must be shifted to equal the actual ones. None if they shift unequally."""
    indent_pairs = []
    for written, actual in zip(written_lines, actual_lines, strict=True):
        if written.strip():
            indent_pairs.append((_indent_of(written), _indent_of(actual)))
    written_base, actual_base = min(indent_pairs, key=lambda pair: len(pair[0]))
    for written, actual in indent_pairs:
        if written.removeprefix(written_base) != actual.removeprefix(actual_base):
            return None
    return "\n".join(_shift_line(line, written_base, actual_base) for line in new.split("\n"))


def _shift_line(line: str, written_base: str, actual_base: str) -> str:
    if not line.strip():
        return line
    # A line can be indented less than the lines that it replaces.
    outdent = max(0, len(written_base) - len(_indent_of(line)))
    indent = actual_base[: max(0, len(actual_base) - outdent)]
    return indent + line[len(written_base) - outdent :]


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _format_nearest_lines(text: str, old: str) -> str:
    """The numbered lines around the best match for the longest line of `old`."""
    lines = [line.rstrip("\r\n") for line in split_lines(text)[:_MAX_LINES_COMPARED]]
    old_lines = [line.strip() for line in old.strip("\n").split("\n")]
    longest_line = max(old_lines, key=len)
    candidates = [line.strip()[:200] for line in lines]
    closest = difflib.get_close_matches(longest_line[:200], set(candidates), n=1, cutoff=0)
    first = 0
    if closest:
        first = max(0, candidates.index(closest[0]) - old_lines.index(longest_line) - _CONTEXT_LINES)
    count = min(len(old_lines), 30) + 2 * _CONTEXT_LINES
    return "\n".join(f"{number}\t{line[:300]}" for number, line in enumerate(lines[first : first + count], first + 1))

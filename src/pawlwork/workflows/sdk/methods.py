"""Finds the function around a line of source. It goes by indentation, so that it works for any language."""

import re
from typing import NamedTuple

_STATEMENTS = "if|elif|else|for|while|switch|match|case|catch|except|with|try|return|await|throw|raise|new|let|var|go"
_HEADER = re.compile(
    r"\s*(?:[\w()\[\]]+ +)*?(?:def|fn|fun|func|function) +(?:\([^()]*\) *)?(?:self\.)?(?P<declared>\w+)"
    rf"|\s*(?!(?:{_STATEMENTS})\b)(?:[\w<>\[\],.:*&?]+ +)*(?:\w+::)*(?P<typed>\w+) *(?:<[^()]*>)?\("
)
_CONTINUES_A_HEADER = re.compile(r"\s*([){]|where\b|throws\b)")
_STANDS_ABOVE = re.compile(r"\s*(@|#|//|/\*|\*|\[|--)")
_MAX_LINE_LENGTH = 400


class Method(NamedTuple):
    name: str
    line: int  # Of its header.
    preamble: str  # The comments, decorators and attributes above it.
    text: str  # From its header to its end.


def method_at(source: str, line: int) -> Method | None:
    lines = source.split("\n")
    index = _header_index(lines, min(line, len(lines)) - 1)
    if index is None:
        return None
    depth = _indentation(lines[index])
    end = index + 1
    while end < len(lines) and _is_inside(lines[end], depth):
        end += 1
    start = index
    while start and _is_in_preamble(lines[start - 1], depth):
        start -= 1
    return Method(_name_in(lines[index]), index + 1, "\n".join(lines[start:index]), "\n".join(lines[index:end]))


def _header_index(lines: list[str], index: int) -> int | None:
    """The outermost header that holds the line, since an inner one is a call that spans lines, or a closure."""
    found = None
    depth = None
    for candidate in range(index, -1, -1):
        text = lines[candidate]
        if not text.strip() or (candidate != index and _CONTINUES_A_HEADER.match(text)):
            continue
        if depth is None or _indentation(text) < depth:
            depth = _indentation(text)
            if _name_in(text) and not re.search(r"\b(class|record)\b", text.partition("(")[0]):
                found = candidate
    return found


def _name_in(line: str) -> str:
    match = _HEADER.match(line[:_MAX_LINE_LENGTH])
    return (match["declared"] or match["typed"]) if match else ""


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_inside(line: str, depth: int) -> bool:
    return not line.strip() or _indentation(line) > depth or bool(_CONTINUES_A_HEADER.match(line))


def _is_in_preamble(line: str, depth: int) -> bool:
    """A decorator's arguments may span lines, and it then ends with a lone bracket."""
    if not line.strip():
        return False
    return (
        bool(_STANDS_ABOVE.match(line))
        or line.strip() in (")", ")]")
        or (_indentation(line) > depth and line.rstrip().endswith((",", '"', "'")))
    )

"""The TODOs of a progress file, and the contract that the starting ones make."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import takewhile
from typing import NamedTuple

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.text import printable
from pawlwork.workflows.delivery.markdown import is_fence, numbered_outside_code

MAX_TODOS = 500
_TODO = re.compile(r"(?P<bullet>\s*(?:[-*+]|\d+[.)])\s*)\[\s{0,2}(?P<mark>[xX]?)\s{0,2}\](?!\()\s*(?P<text>\S.*)")
_HEADING = re.compile(r"(?i)#+ *to.?dos?\b")


class Todo(FrozenModel):
    text: str
    twin: int = 0  # How many with the same text come before it.
    ticked: bool = False
    details: list[str] = Field(default_factory=list)  # The indented lines below it.

    @property
    def name(self) -> str:
        return f"{self.text} ({self.twin + 1})" if self.twin else self.text


class _Placed(NamedTuple):
    line: int
    bullet: str
    todo: Todo

    def written(self, text: str, ticked: bool) -> str:
        return f"{self.bullet}[{'x' if ticked else ' '}] {text}"


def _placed(lines: Sequence[str]) -> list[_Placed]:
    found, seen = [], Counter[str]()
    lines = [printable(line) for line in lines]  # A list that a command printed may be in colour.
    for number, line in _shown(lines):
        if match := _TODO.match(line):
            text, indent = " ".join(match["text"].split()), re.split(r"\S", line)[0]
            below = (lines[later].rstrip() for later in range(number + 1, len(lines)))
            details = list(takewhile(lambda each: _is_detail(each, indent), below))  # noqa: B023 - used at once
            todo = Todo(text=text, twin=seen[text], ticked=match["mark"] in ("x", "X"), details=details)
            found.append(_Placed(number, match["bullet"], todo))
            seen[text] += 1
    return found


def _shown(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The lines outside code and comments."""
    in_comment = False
    for number, line in numbered_outside_code(lines):
        if not (in_comment := in_comment or _opens_a_comment(line)):
            yield number, line
        in_comment &= "-->" not in line


def _opens_a_comment(line: str) -> bool:
    return line.lstrip().startswith("<!--")


def _is_detail(line: str, indent: str) -> bool:
    return line.startswith((f"{indent} ", f"{indent}\t")) and not (
        _TODO.match(line) or is_fence(line) or _opens_a_comment(line)
    )


def parse_todos(progress: str) -> list[Todo]:
    return [each.todo for each in _placed(progress.split("\n"))]


def open_todos(progress: str) -> list[str]:
    return [todo.name for todo in parse_todos(progress) if not todo.ticked]


def untick(progress: str, names: Collection[str]) -> str:
    lines = progress.split("\n")
    for each in _placed(lines):
        if each.todo.ticked and each.todo.name in names:
            lines[each.line] = each.written(each.todo.text, False)
    return "\n".join(lines)


def with_todos(progress: str, todos: Iterable[Todo]) -> str:
    """They go after the last TODO, or else under the heading for them, or else first."""
    lines = progress.split("\n")
    headings = [number + 1 for number, line in _shown(printable(progress).split("\n")) if _HEADING.match(line)]
    ends = [each.line + 1 + len(each.todo.details) for each in _placed(lines)]
    place = next(iter([*ends[-1:], *headings]), 0)
    added = [line for todo in todos for line in (f"- [{'x' if todo.ticked else ' '}] {todo.text}", *todo.details)]
    return "\n".join([*lines[:place], *added, *lines[place:]])


def restore_contract(progress: str, contract: Sequence[Todo]) -> tuple[str, list[str]]:
    """The text with each TODO of the contract back as it was worded, and the names of those that were not.

    One that was reworded is open again. One that only got a remark after it keeps its tick.
    """
    lines, agreed = progress.split("\n"), {todo.name for todo in contract}
    places = {each.todo.name: each for each in _placed(lines)}
    strangers = {each.todo.text: each for name, each in places.items() if name not in agreed}
    lost, restored, shown = [], [], printable(progress)
    for todo in contract:
        place = places.get(todo.name)
        if not place and not todo.twin and (alike := _likest(todo.text, list(strangers)[:MAX_TODOS])):
            place = strangers.pop(alike)
            lines[place.line] = place.written(
                todo.text, todo.ticked or (place.todo.ticked and alike.startswith(todo.text))
            )
        if not place:
            lost.append(todo)
        elif gone := [line for line in todo.details if line.strip() not in shown]:
            lines[place.line] = "\n".join([lines[place.line], *gone])
        elif todo.name in places:
            continue
        restored.append(todo.name)
    return with_todos("\n".join(lines), lost), restored


def _likest(text: str, others: list[str]) -> str | None:
    return next(iter([each for each in others if each.startswith(text)] or get_close_matches(text, others, 1)), None)

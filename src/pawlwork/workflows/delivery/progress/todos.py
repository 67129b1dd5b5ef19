"""Reads and edits the TODOs of a progress file. Those that a run starts with are its contract."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.text import printable
from pawlwork.workflows.delivery.markdown import is_fence, lines_outside_code

MAX_TODOS = 500
_MAX_REWORDING_CANDIDATES = 50  # Reworded lines tend to keep their order, and each comparison is slow.
_TODO = re.compile(r"(?P<bullet>\s*(?:[-*+]|\d+[.)])\s*)\[\s{0,2}(?P<mark>[xX]?)\s{0,2}\](?!\()\s*(?P<text>\S.*)")
_HEADING = re.compile(r"(?i)#+ *to.?dos?\b")


class Todo(FrozenModel):
    text: str
    twin: int = 0  # How many TODOs with the same text come before it.
    ticked: bool = False
    details: list[str] = Field(default_factory=list)  # The indented lines below it.

    @property
    def name(self) -> str:
        return f"{self.text} ({self.twin + 1})" if self.twin else self.text


class _TodoLine(NamedTuple):
    line_index: int
    bullet: str
    todo: Todo


def parse_todos(progress: str) -> list[Todo]:
    return [line.todo for line in _find_todo_lines(progress.split("\n"))]


def open_todos(progress: str) -> list[str]:
    return [todo.name for todo in parse_todos(progress) if not todo.ticked]


def untick(progress: str, names: Collection[str]) -> str:
    lines = progress.split("\n")
    for line in _find_todo_lines(lines):
        if line.todo.ticked and line.todo.name in names:
            lines[line.line_index] = _format_todo(line.bullet, line.todo.text, ticked=False)
    return "\n".join(lines)


def with_todos(progress: str, todos: Iterable[Todo]) -> str:
    added = []
    for todo in todos:
        added.append(_format_todo("- ", todo.text, todo.ticked))
        added += todo.details
    lines = progress.split("\n")
    index = _insertion_index(progress)
    return "\n".join([*lines[:index], *added, *lines[index:]])


def _insertion_index(progress: str) -> int:
    """New TODOs go after the last one, or else under the heading for them, or else at the top."""
    todo_lines = _find_todo_lines(progress.split("\n"))
    if todo_lines:
        last = todo_lines[-1]
        return last.line_index + 1 + len(last.todo.details)
    for index, line in _visible_lines(printable(progress).split("\n")):
        if _HEADING.match(line):
            return index + 1
    return 0


def restore_contract(progress: str, contract: Sequence[Todo]) -> tuple[str, list[str]]:
    """The text with each TODO of the contract as it was worded, and the names of those that had to be restored.

    A TODO that was reworded is open again. One that only had a remark appended keeps its tick.
    """
    lines = progress.split("\n")
    plain = printable(progress)
    contract_names = {todo.name for todo in contract}
    by_name = {line.todo.name: line for line in _find_todo_lines(lines)}
    unknown_by_text = {line.todo.text: line for name, line in by_name.items() if name not in contract_names}

    removed = []
    restored = []
    for todo in contract:
        line = by_name.get(todo.name)
        is_altered = line is None
        if not line:
            line = _pop_reworded(todo, unknown_by_text)
            if not line:
                removed.append(todo)
                restored.append(todo.name)
                continue
            keeps_tick = line.todo.ticked and line.todo.text.startswith(todo.text)
            lines[line.line_index] = _format_todo(line.bullet, todo.text, todo.ticked or keeps_tick)

        missing_details = [detail for detail in todo.details if detail.strip() not in plain]
        lines[line.line_index] = "\n".join([lines[line.line_index], *missing_details])
        if is_altered or missing_details:
            restored.append(todo.name)
    return with_todos("\n".join(lines), removed), restored


def _pop_reworded(todo: Todo, unknown_by_text: dict[str, _TodoLine]) -> _TodoLine | None:
    """The line that is most likely this TODO in other words."""
    if todo.twin:
        return None
    texts = list(unknown_by_text)[:MAX_TODOS]
    extended = [text for text in texts if text.startswith(todo.text)]
    matches = extended or get_close_matches(todo.text, texts[:_MAX_REWORDING_CANDIDATES], 1)
    return unknown_by_text.pop(matches[0]) if matches else None


def _format_todo(bullet: str, text: str, ticked: bool) -> str:
    mark = "x" if ticked else " "
    return f"{bullet}[{mark}] {text}"


def _find_todo_lines(lines: Sequence[str]) -> list[_TodoLine]:
    lines = [printable(line) for line in lines]  # A list that a command printed may be in colour.
    todo_lines = []
    times_seen = Counter[str]()
    for index, line in _visible_lines(lines):
        match = _TODO.match(line)
        if not match:
            continue
        text = " ".join(match["text"].split())
        todo = Todo(text=text, twin=times_seen[text], ticked=bool(match["mark"]), details=_details_below(lines, index))
        todo_lines.append(_TodoLine(index, match["bullet"], todo))
        times_seen[text] += 1
    return todo_lines


def _details_below(lines: Sequence[str], todo_index: int) -> list[str]:
    indent = re.split(r"\S", lines[todo_index])[0]
    details = []
    for index in range(todo_index + 1, len(lines)):
        line = lines[index].rstrip()
        is_indented = line.startswith((f"{indent} ", f"{indent}\t"))
        if not is_indented or _TODO.match(line) or is_fence(line) or _opens_a_comment(line):
            break
        details.append(line)
    return details


def _visible_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each line outside code blocks and HTML comments, with its index."""
    in_comment = False
    for index, line in lines_outside_code(lines):
        if _opens_a_comment(line):
            in_comment = True
        if not in_comment:
            yield index, line
        if "-->" in line:
            in_comment = False


def _opens_a_comment(line: str) -> bool:
    return line.lstrip().startswith("<!--")

"""Reads the files that hold a document in each line or row: JSON Lines and CSV."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pawlwork.knowledge.documents import MAX_DOCUMENT_CHARACTERS
from pawlwork.knowledge.reading.formats import Content, Unreadable, text_in

_TITLES, _TEXTS = ("title", "question", "name", "标题", "问题"), ("text", "body", "answer", "content", "正文", "答案")
_LONGEST_FACT = 200


class Record(NamedTuple):
    line: int
    id: str | None
    content: Content | Unreadable


def read_json_lines(data: bytes) -> Iterator[Record]:
    for number, line in enumerate(io.StringIO(text_in(data)), 1):
        if line.strip():
            try:
                yield _from_json(number, json.loads(line.lstrip("\ufeff"), strict=False))
            except (ValueError, RecursionError):
                yield Record(number, None, Unreadable("is not JSON"))


def _from_json(number: int, values: object) -> Record:
    if not isinstance(values, dict) or not isinstance(name := values.get("_id", values.get("id")), str | int):
        return Record(number, None, Unreadable("needs an object with `_id` or `id`"))
    text, title = values.get("text") or values.get("body") or "", values.get("title") or ""
    metadata = values.get("metadata") or {}
    if not isinstance(text, str) or not isinstance(metadata, dict) or not f"{title}{text}".strip():
        return Record(number, str(name), Unreadable("needs a string as `text` or `body`, and an object as `metadata`"))
    link = {"url": values["url"]} if isinstance(values.get("url"), str) else {}
    return Record(number, str(name), Content(str(title), text, link | metadata))


def read_table(data: bytes) -> Iterator[Record]:
    """Each cell is kept with its column's name. Short ones are metadata too."""
    text = text_in(data).lstrip("\n")
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    rows = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count), strict=True)
    try:
        names = [name.strip() for name in next(rows, [])]
        for row in rows:
            named = [*names, *(f"column {n + 1}" for n in range(len(names), len(row)))]
            if cells := {name: cell.strip() for name, cell in zip(named, row, strict=False) if cell.strip()}:
                yield _from_cells(rows.line_num, cells)
    except csv.Error as error:
        raise Unreadable(f"is not valid CSV at line {rows.line_num} ({error})") from None


def _from_cells(number: int, cells: dict[str, str]) -> Record:
    def take(wanted: tuple[str, ...]) -> str:
        return next((cells.pop(name) for each in wanted for name in cells if name.lower() == each), "")

    name, title, text = take(("_id", "id")), take(_TITLES), take(_TEXTS)
    facts = "\n".join(f"{column}: {cell}" for column, cell in cells.items())
    metadata = {column: cell for column, cell in cells.items() if len(cell) <= _LONGEST_FACT}
    return Record(number, name or None, Content(title, f"{text}\n\n{facts}".strip(), metadata))


RECORD_READERS: dict[str, Callable[[bytes], Iterator[Record]]] = {
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    **dict.fromkeys((".csv", ".tsv"), read_table),
}

"""Reads the files that hold a document in each line or row: JSON Lines and CSV."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple

from pawlwork.knowledge.documents import MAX_DOCUMENT_CHARACTERS
from pawlwork.knowledge.ingest.readers.drafts import is_marked_as_draft
from pawlwork.knowledge.ingest.readers.formats import ParsedContent, UnreadableInput, text_in
from pawlwork.knowledge.ingest.readers.hidden_text import without_hidden_parts

_TITLES, _TEXTS = ("title", "question", "name", "标题", "问题"), ("text", "body", "answer", "content", "正文", "答案")
_IDS = ("_id", "id")
_LONGEST_FACT = 200
_MOST_LINES_ABOVE = 10


class FileRecord(NamedTuple):
    line: int
    id: str | None
    content: ParsedContent | UnreadableInput


def read_json_lines(data: bytes) -> Iterator[FileRecord]:
    for number, line in enumerate(io.StringIO(text_in(data)), 1):
        if line.strip():
            try:
                yield _from_json(number, json.loads(line.lstrip("\ufeff"), strict=False))
            except (ValueError, RecursionError):
                yield FileRecord(number, None, UnreadableInput("is not JSON"))


def _from_json(number: int, values: object) -> FileRecord:
    if not isinstance(values, dict) or not isinstance(name := values.get("_id", values.get("id")), str | int):
        return FileRecord(number, None, UnreadableInput("needs an object with `_id` or `id`"))
    text, title = (next(filter(None, map(values.get, keys)), "") for keys in (_TEXTS, _TITLES))
    metadata = values.get("metadata") or {}
    if not isinstance(text, str) or not isinstance(metadata, dict) or not f"{title}{text}".strip():
        return FileRecord(
            number, str(name), UnreadableInput("needs a string as `text` or `body`, and an object as `metadata`")
        )
    link = {"url": values["url"]} if isinstance(values.get("url"), str) else {}
    marks = {key: values[key] for key in ("draft", "published") if is_marked_as_draft({key: values.get(key)})}
    return FileRecord(number, str(name), ParsedContent(str(title), without_hidden_parts(text), link | marks | metadata))


def read_table(data: bytes) -> Iterator[FileRecord]:
    """Each cell is kept with its column's name. Short ones are metadata too."""
    lines = io.StringIO(text_in(data)).readlines()
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    above = _lines_above_header(lines)
    if not (lines := lines[above:]):
        return
    delimiter = _delimiter_of(lines[0])
    quoting: Literal[0, 3] = csv.QUOTE_NONE if delimiter == "\t" and _is_unquoted(lines) else csv.QUOTE_MINIMAL
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    try:
        names = [name.strip() for name in next(rows)]
        for row in rows:
            cells: dict[str, str] = {}
            for number, (name, cell) in enumerate(zip_longest(names, row, fillvalue=""), 1):
                if cell.strip():
                    cells[name if name and name not in cells else f"{name or 'column'} {number}"] = cell.strip()
            if cells:
                yield _from_cells(above + rows.line_num, cells)
    except csv.Error as error:
        raise UnreadableInput(f"is not valid CSV at line {above + rows.line_num} ({error}). Check its quotes") from None


def _delimiter_of(line: str) -> str:
    return max(",;\t", key=line.count)


def _lines_above_header(lines: list[str]) -> int:
    """An export may start with Excel's `sep=;`, or with titles in its first column, above a known column's name."""
    start = next((n for n, line in enumerate(lines) if not re.fullmatch(r"sep=.\s*|[\s,;]*", line)), len(lines))
    for number, line in enumerate(lines[start : start + _MOST_LINES_ABOVE], start):
        cells = [cell.strip(' "\n').lower() for cell in line.split(_delimiter_of(line))]
        is_known, is_wide = not {*_IDS, *_TITLES, *_TEXTS}.isdisjoint(cells), any(cells[1:])
        if is_known or is_wide:
            return number if is_known and is_wide else start
    return start


def _is_unquoted(lines: list[str]) -> bool:
    """Most programs write TSV without quoting, so a cell may start with a quotation."""
    try:
        deque(csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True), maxlen=0)
    except csv.Error:
        return len({line.count("\t") for line in lines if line.strip()}) == 1
    return False


def _from_cells(number: int, cells: dict[str, str]) -> FileRecord:
    def take(wanted: tuple[str, ...]) -> str:
        return next((cells.pop(name) for each in wanted for name in cells if name.lower() == each), "")

    name, title, text = take(_IDS), take(_TITLES), take(_TEXTS)
    facts = "\n".join(f"{column}: {cell}" for column, cell in cells.items())
    metadata = {column: cell for column, cell in cells.items() if len(cell) <= _LONGEST_FACT}
    return FileRecord(
        number, name or None, ParsedContent(title, without_hidden_parts(f"{text}\n\n{facts}").strip(), metadata)
    )


RECORD_READERS: dict[str, Callable[[bytes], Iterator[FileRecord]]] = {
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    **dict.fromkeys((".csv", ".tsv"), read_table),
}

"""Reads the files that hold one document per line or row: JSON Lines, CSV and TSV."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from typing import Literal, NamedTuple

from pawlwork.knowledge.documents import MAX_DOCUMENT_CHARACTERS
from pawlwork.knowledge.ingest.readers.drafts import is_marked_as_draft
from pawlwork.knowledge.ingest.readers.formats import ParsedContent, UnreadableInput, decode_text
from pawlwork.knowledge.ingest.readers.hidden_text import without_hidden_parts

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_ID_KEYS = ("_id", "id")
_TITLE_KEYS = ("title", "question", "name", "标题", "问题")
_TEXT_KEYS = ("text", "body", "answer", "content", "正文", "答案")
_KNOWN_COLUMNS = frozenset([*_ID_KEYS, *_TITLE_KEYS, *_TEXT_KEYS])
_MAX_METADATA_CELL_CHARACTERS = 200
_MAX_LINES_ABOVE_HEADER = 10
_EMPTY_ROW_OR_SEPARATOR_HINT = re.compile(r"sep=.\s*|[\s,;]*")


class FileRecord(NamedTuple):
    line: int
    id: str | None
    content: ParsedContent | UnreadableInput  # A bad record does not keep the others from being read.


# JSON Lines


def read_json_lines(data: bytes) -> Iterator[FileRecord]:
    for number, line in enumerate(io.StringIO(decode_text(data)), 1):
        if not line.strip():
            continue
        try:
            yield _record_from_json(number, json.loads(line.lstrip("\ufeff"), strict=False))
        except (ValueError, RecursionError):
            yield FileRecord(number, None, UnreadableInput("is not JSON"))


def _record_from_json(line: int, values: object) -> FileRecord:
    without_id = FileRecord(line, None, UnreadableInput("needs an object with `_id` or `id`"))
    if not isinstance(values, dict):
        return without_id
    record_id = values.get("_id", values.get("id"))
    if not isinstance(record_id, str | int):
        return without_id

    title = _first_value(values, _TITLE_KEYS)
    text = _first_value(values, _TEXT_KEYS)
    given_metadata = values.get("metadata") or {}
    if not isinstance(text, str) or not isinstance(given_metadata, dict) or not f"{title}{text}".strip():
        problem = UnreadableInput("needs a string as `text` or `body`, and an object as `metadata`")
        return FileRecord(line, str(record_id), problem)

    metadata = {}
    if isinstance(values.get("url"), str):
        metadata["url"] = values["url"]
    for key in ("draft", "published"):
        if is_marked_as_draft({key: values.get(key)}):
            metadata[key] = values[key]
    metadata.update(given_metadata)
    return FileRecord(line, str(record_id), ParsedContent(str(title), without_hidden_parts(text), metadata))


def _first_value(values: Mapping[str, object], keys: tuple[str, ...]) -> object:
    for key in keys:
        if values.get(key):
            return values[key]
    return ""


# CSV and TSV


def read_table(data: bytes) -> Iterator[FileRecord]:
    """Every cell goes into the text under its column's name. Short cells become metadata as well."""
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    all_lines = io.StringIO(decode_text(data)).readlines()
    skipped = _count_lines_above_header(all_lines)
    lines = all_lines[skipped:]
    if not lines:
        return

    delimiter = _guess_delimiter(lines[0])
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL
    if delimiter == "\t" and _is_unquoted_tsv(lines):
        quoting = csv.QUOTE_NONE
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    try:
        columns = [name.strip() for name in next(rows)]
        for row in rows:
            cells = _name_cells(columns, row)
            if cells:
                yield _record_from_cells(skipped + rows.line_num, cells)
    except csv.Error as error:
        line = skipped + rows.line_num
        raise UnreadableInput(f"is not valid CSV at line {line} ({error}). Check its quotes") from None


def _guess_delimiter(line: str) -> str:
    return max(",;\t", key=line.count)


def _count_lines_above_header(lines: list[str]) -> int:
    """An export may start with Excel's `sep=;`, or with titles in the first column above a header that we know."""
    first = 0
    while first < len(lines) and _EMPTY_ROW_OR_SEPARATOR_HINT.fullmatch(lines[first]):
        first += 1
    for position, line in enumerate(lines[first : first + _MAX_LINES_ABOVE_HEADER], first):
        cells = [cell.strip(' "\n').lower() for cell in line.split(_guess_delimiter(line))]
        has_known_column = not _KNOWN_COLUMNS.isdisjoint(cells)
        has_several_columns = any(cells[1:])
        if has_known_column and has_several_columns:
            return position
        if has_known_column or has_several_columns:
            break
    return first


def _is_unquoted_tsv(lines: list[str]) -> bool:
    """Most programs write TSV without quoting, so a cell may start with a quotation mark that is part of its text."""
    try:
        for _ in csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True):
            pass
    except csv.Error:
        tab_counts = {line.count("\t") for line in lines if line.strip()}
        return len(tab_counts) == 1
    return False


def _name_cells(columns: list[str], row: list[str]) -> dict[str, str]:
    """Return the cells that are not empty. A column whose name is missing or repeated is named by its position."""
    cells: dict[str, str] = {}
    for position, (column, cell) in enumerate(zip_longest(columns, row, fillvalue=""), 1):
        if not cell.strip():
            continue
        if not column or column in cells:
            column = f"{column or 'column'} {position}"
        cells[column] = cell.strip()
    return cells


def _record_from_cells(line: int, cells: dict[str, str]) -> FileRecord:
    record_id = _pop_cell(cells, _ID_KEYS)
    title = _pop_cell(cells, _TITLE_KEYS)
    text = _pop_cell(cells, _TEXT_KEYS)
    other_cells = "\n".join(f"{column}: {cell}" for column, cell in cells.items())
    body = without_hidden_parts(f"{text}\n\n{other_cells}").strip()
    metadata = {column: cell for column, cell in cells.items() if len(cell) <= _MAX_METADATA_CELL_CHARACTERS}
    return FileRecord(line, record_id or None, ParsedContent(title, body, metadata))


def _pop_cell(cells: dict[str, str], keys: tuple[str, ...]) -> str:
    """Remove and return the cell under the first of these keys that the row has, in any case."""
    for key in keys:
        for column in cells:
            if column.lower() == key:
                return cells.pop(column)
    return ""


RECORD_READERS: dict[str, Callable[[bytes], Iterator[FileRecord]]] = {
    **dict.fromkeys(JSON_LINES_SUFFIXES, read_json_lines),
    ".csv": read_table,
    ".tsv": read_table,
}

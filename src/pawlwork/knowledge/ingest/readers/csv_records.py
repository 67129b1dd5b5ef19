"""Reads CSV and TSV, with a document for each row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, Literal

from pawlwork.knowledge.documents import MAX_DOCUMENT_CHARACTERS
from pawlwork.knowledge.ingest.readers.content import FileRecord, Omission, ParsedContent, UnreadableInput, decode_text
from pawlwork.knowledge.ingest.readers.drafts import is_unpublished_record
from pawlwork.knowledge.ingest.readers.record_fields import (
    ID_FIELDS,
    TEXT_FIELDS,
    TITLE_FIELDS,
    as_markdown,
    field_name,
)
from pawlwork.text import one_line

_KNOWN_COLUMNS = frozenset([*ID_FIELDS, *TITLE_FIELDS, *TEXT_FIELDS])
_MAX_METADATA_CELL_CHARACTERS = 200
_MAX_ROWS_ABOVE_HEADER = 10
_SAMPLE_ROWS = 50
_SEPARATOR_HINT = re.compile(r"sep=.\s*")
_FIGURE = re.compile(r"\W*\d[\d\W]*")
_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d(\W\d\d)?")


def read_table(data: bytes) -> Iterator[FileRecord]:
    """Every cell goes into the text under its column's name. Short cells become metadata as well."""
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    lines = io.StringIO(decode_text(data)).readlines()
    if lines and _SEPARATOR_HINT.fullmatch(lines[0]):  # Excel reads that.
        lines[0] = "\n"
    rows = list(_numbered_rows(lines))
    sample = [row for _, row in rows[:_SAMPLE_ROWS]]
    if not sample:
        return

    titles = _count_title_rows(sample)
    if titles:
        text = one_line(" ".join(cell for row in sample[:titles] for cell in row))
        yield FileRecord(rows[0][0], None, Omission(f"the text above the header ({text})"))
    has_header = _is_a_header(sample[titles], sample[titles + 1 :])
    if not has_header:
        yield FileRecord(rows[0][0], None, Omission("the columns' names, since its first row is no header"))
    for line, row in rows[titles + has_header :]:
        yield _record_from_cells(line, _name_cells(sample[titles] if has_header else [], row))


def _numbered_rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, each with its last line."""
    delimiter = max(",;\t|", key=lambda candidate: _fit_of(candidate, lines))
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL
    if delimiter == "\t" and _is_unquoted_tsv(lines):
        quoting = csv.QUOTE_NONE
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if any(cell.strip() for cell in row):
                yield rows.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise UnreadableInput(f"is not valid CSV at line {rows.line_num} ({error}). Check its quotes") from None


def _fit_of(delimiter: str, lines: list[str]) -> tuple[bool, int, int]:
    """The right one shows a known column, or else splits the most rows into the same number of cells."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), _SAMPLE_ROWS)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    if count * 2 < sum(map(bool, rows)) and rows and len(rows[0]) == 1:  # It is one column, with a few commas in it.
        count = -1
    return any(len(row) > 1 and _has_known_column(row) for row in rows[:1]), count, width


def _has_known_column(row: Sequence[str]) -> bool:
    return any(field_name(cell) in _KNOWN_COLUMNS for cell in row)


def _count_title_rows(rows: Sequence[Sequence[str]]) -> int:
    """A title begins in the first column, and fills far fewer cells than the table's rows do."""
    width = max(sum(map(bool, row)) for row in rows)
    for position, row in enumerate(rows[: min(_MAX_ROWS_ABOVE_HEADER, len(rows) - 1)]):
        filled = sum(map(bool, row))
        is_header_like = filled > 1 and (_has_known_column(row) or len(rows) == 2)
        is_narrower = all(len(row) < len(later) for later in rows[position + 1 :]) and len(rows) > position + 2
        is_above_a_header = is_narrower and not any(map(_FIGURE.fullmatch, rows[position + 1]))
        if (filled * 2 > width and not is_above_a_header) or is_header_like or not row[0]:
            return position
    return 0


def _is_a_header(row: Sequence[str], later_rows: Sequence[Sequence[str]]) -> bool:
    """A first row is data if it has a figure, an address or a sentence where the next row has one too."""
    if _has_known_column(row) or not later_rows:
        return bool(later_rows) or _has_known_column(row)
    for cell, below in zip(row, later_rows[0], strict=False):
        is_a_figure = _FIGURE.fullmatch(cell) and _FIGURE.fullmatch(below) and not _YEAR_OR_MONTH.fullmatch(cell)
        are_alike = any(re.search(form, cell) and re.search(form, below) for form in (r"\w@\w|://", r"\?$", r" .*\.$"))
        if is_a_figure or are_alike:
            return False
    return True


def _is_unquoted_tsv(lines: list[str]) -> bool:
    """Most programs write TSV without quoting, so a cell may start with a quotation mark that is part of its text."""
    try:
        for _ in csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True):
            pass
    except csv.Error:
        tab_counts = {line.count("\t") for line in lines if line.strip()}
        return len(tab_counts) == 1
    return False


def _name_cells(columns: Sequence[str], row: list[str]) -> dict[str, str]:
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
    record_id = _pop_cell(cells, ID_FIELDS)
    title = _pop_cell(cells, TITLE_FIELDS)
    text = _pop_cell(cells, TEXT_FIELDS)
    other_cells = "\n".join(f"{column}: {as_markdown(cell)}" for column, cell in cells.items())
    body = f"{as_markdown(text)}\n\n{other_cells}".strip()
    metadata: dict[str, Any] = {
        column: cell for column, cell in cells.items() if len(cell) <= _MAX_METADATA_CELL_CHARACTERS
    }
    for column, cell in cells.items():
        if field_name(column) in ("url", "html url", "article url", "link") and cell.startswith("http"):
            metadata.setdefault("url", cell)
    if is_unpublished_record({field_name(column): cell for column, cell in cells.items()}):
        metadata["published"] = False
    return FileRecord(line, record_id or None, ParsedContent(title, body, metadata))


def _pop_cell(cells: dict[str, str], keys: tuple[str, ...]) -> str:
    """Remove and return the cell under the first of these keys that the row has, in any case."""
    for key in keys:
        for column in cells:
            if field_name(column) == key:
                return cells.pop(column)
    return ""

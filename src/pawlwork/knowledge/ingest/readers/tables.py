"""Writes a grid of cells as a Markdown table in which each value stands under its own heading."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pawlwork.text import one_line

_INNER_RULE = re.compile(r"(?m)^\|(?: --- \|)+$")
_INNER_ROW = re.compile(r"(?m)^\| (.*) \|$")
_MAX_REPEATED_CHARACTERS = 300  # Otherwise one long merged cell could multiply a file's size.


class Cell(NamedTuple):
    """A merged cell is in every place that it covers."""

    text: str = ""
    row: int = -1  # Where it begins.
    column: int = -1


Grid = Sequence[Sequence[Cell]]


def table_markdown(grid: Grid, header_rows: int) -> str:
    """Without header rows, the header is left blank."""
    width = max(map(len, grid), default=0)
    rows = [[*row, *[Cell()] * (width - len(row))] for row in grid]
    columns = [column for column in range(width) if any(row[column].text for row in rows)]
    if not columns:
        return ""
    rows = [[row[column] for column in columns] for row in rows]

    captions = []
    while header_rows and len(rows) > 2 and _spans_the_table(rows[0]):
        captions.append(rows.pop(0)[0].text)
        header_rows = max(header_rows - 1, 1)
    if header_rows == 1 and len(rows) > 2 and _has_subheadings(rows[0], rows[1]):
        header_rows = 2

    headings = [_join_headings([row[column] for row in rows[:header_rows]]) for column in range(len(columns))]
    lines = [headings, ["---"] * len(columns), *_body_lines(rows[header_rows:])]
    return "\n\n".join([*captions, "\n".join(f"| {' | '.join(map(_escape, line))} |" for line in lines)])


def _spans_the_table(row: Sequence[Cell]) -> bool:
    return len(row) > 1 and bool(row[0].text) and len(set(row)) == 1


def _has_subheadings(first: Sequence[Cell], second: Sequence[Cell]) -> bool:
    """A heading over several columns is divided by the next row, unless that row has a label or figures of its own."""
    under_merged = [below for above, below in zip(first, second, strict=True) if above.text and first.count(above) > 1]
    is_labelled = bool(second[0].text) and second[0] != first[0] and first.count(first[0]) == 1
    has_words = all(any(map(str.isalpha, cell.text)) for cell in under_merged)
    return len(set(under_merged)) > 1 and (second[0] == first[0] or (has_words and not is_labelled))


def _join_headings(cells: Sequence[Cell]) -> str:
    return " / ".join(dict.fromkeys(one_line(cell.text, 1000) for cell in cells if cell.text))


def _body_lines(rows: Grid) -> list[list[str]]:
    lines = []
    written: set[Cell] = set()
    for row in rows:
        if _spans_the_table(row) and len(row) > 2:  # It is a label for the rows below, and no value of each column.
            lines.append([row[0].text, *[""] * (len(row) - 1)])
        elif any(cell.text for cell in row):
            line = []
            for cell in row:
                line.append(one_line(cell.text, _MAX_REPEATED_CHARACTERS) if cell in written else cell.text)
                written.add(cell)
            lines.append(line)
    return lines


def _escape(text: str) -> str:
    """A table within a cell becomes a list of its rows."""
    text = _INNER_RULE.sub("", text)
    text = _INNER_ROW.sub(lambda row: f"{row[1].replace(' | ', ', ')};", text)
    return " ".join(text.split()).replace("\\|", "|").replace("|", "\\|")

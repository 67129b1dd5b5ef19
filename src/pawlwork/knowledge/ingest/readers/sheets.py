"""Finds the tables in a spreadsheet's sheet, which may have titles, notes and several tables."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from pawlwork.knowledge.ingest.readers.tables import Cell, Grid, table_markdown

_FIGURE = re.compile(r"\W*\d[\d\W]*")


def sheet_markdown(grid: Grid) -> str:
    parts = []
    for rows in _blocks_of_rows(grid):
        for block in _side_by_side(rows):
            titles = _count_title_rows(block)
            parts += [" ".join(cell.text for cell in _filled(row)) for row in block[:titles]]
            table = block[titles:]
            is_numbered_from_the_top = len(table) > 1 and all(_has_figures([_filled(row)[:1]]) for row in table[:2])
            has_corner = bool(table) and not table[0][min(_used_columns(table))].text
            parts.append(table_markdown(table, header_rows=int(has_corner or not is_numbered_from_the_top)))
    return "\n\n".join(part for part in parts if part)


def _filled(row: Sequence[Cell]) -> list[Cell]:
    return list(dict.fromkeys(cell for cell in row if cell.text))


def _used_columns(rows: Grid) -> set[int]:
    return {column for row in rows for column, cell in enumerate(row) if cell.text}


def _has_figures(rows: Grid) -> bool:
    return any(_FIGURE.fullmatch(cell.text) for row in rows for cell in row)


def _blocks_of_rows(grid: Grid) -> list[list[Sequence[Cell]]]:
    """An empty row ends a table only if another one follows. It may just set a group of rows apart."""
    blocks: list[list[Sequence[Cell]]] = []
    columns: set[int] = set()
    for is_filled, group in groupby(grid, lambda row: any(cell.text for cell in row)):
        rows = list(group)
        if not is_filled:
            continue
        is_after_a_table = bool(blocks) and len(_filled(blocks[-1][-1])) > 1
        if is_after_a_table and _used_columns(rows) <= columns and not _begins_with_a_header(rows, blocks[-1]):
            blocks[-1] += rows
        else:
            blocks.append(rows)
            columns = _used_columns(rows)
    return blocks


def _begins_with_a_header(rows: Grid, rows_before: Grid) -> bool:
    table = rows[_count_title_rows(rows) :]
    if not table:
        return False
    words_above_figures = not _has_figures(table[:1]) and (_has_figures(table[1:]) or _has_figures(rows_before[-1:]))
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell.text) for cell in _filled(table[0])[1:])
    return words_above_figures or are_years


def _side_by_side(rows: Grid) -> Iterator[Grid]:
    """One empty column may only be spacing. A single column is no table: it has the other's labels or notes."""
    columns = sorted(_used_columns(rows))
    start = 0
    for position, (left, right) in enumerate(pairwise(columns), 1):
        begins_lower = not any(cell.text for row in rows[:2] for cell in row[right:])
        if right - left > (1 if begins_lower else 2) and position - start > 1 and len(columns) - position > 1:
            yield [row[columns[start] : left + 1] for row in rows]
            start = position
    yield [row[columns[start] :] for row in rows]


def _count_title_rows(rows: Grid) -> int:
    """They have one cell, or far fewer than the table. A header's first cell may be empty."""
    width = max(len(_filled(row)) for row in rows)
    for position, row in enumerate(rows):
        count = len(_filled(row))
        is_merged_header = count > 1 and sum(bool(cell.text) for cell in row) * 2 > width
        if width > 1 and (is_merged_header or (count == width - 1 and not row[0].text)):
            return position
    return len(rows)

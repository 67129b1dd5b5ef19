"""Finds a PDF page's tables. A library proposes each, and it is taken only if it fits the page's own text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from pdfplumber.page import Page

from pawlwork.knowledge.ingest.readers.tables import Cell

Rows = list[list[Cell]]
PagePart = str | Rows  # A line of text, or a table.

_MAX_MARGIN_LINES = 3  # A page's header or footer.
_MAX_WORDS_OF_A_LONE_HEADING = 5


def ruled_tables(page: Page) -> Iterator[Rows]:
    """Those with lines around their cells, which also show the merged ones."""
    for table in page.find_tables():
        lefts, tops = (sorted({box[side] for box in table.cells}) for side in (0, 1))
        rows = [[Cell()] * len(lefts) for _ in tops]
        for line, texts in zip(table.rows, table.extract(), strict=True):
            for box, text in zip(line.cells, texts, strict=True):
                if not box:
                    continue
                left, top, right, bottom = box
                cell = Cell(" ".join((text or "").split()), tops.index(top), lefts.index(left))
                for row in (number for number, y in enumerate(tops) if top <= y < bottom):
                    rows[row] = [cell if left <= x < right else old for x, old in zip(lefts, rows[row], strict=True)]
        if _is_a_table(rows):
            yield rows


def tables_in_markdown(lines: Sequence[str]) -> Iterator[Rows]:
    for is_table, group in groupby(lines, lambda line: line.startswith("|")):
        texts = [re.split(r"(?<!\\)\|", line)[1:-1] for line in group if is_table and not line.startswith("|---")]
        rows = [[Cell(text.strip(), row, column) for column, text in enumerate(line)] for row, line in enumerate(texts)]
        while rows and _is_a_sentence(rows[0]):  # The line above a table is easily taken for its header.
            del rows[0]
        if _is_a_table(rows):
            yield rows


def _is_a_sentence(row: Sequence[Cell]) -> bool:
    filled = [cell.text for cell in row if cell.text]
    return len(filled) == 1 and (len(row) > 2 or len(filled[0].split()) > _MAX_WORDS_OF_A_LONE_HEADING)


def _is_a_table(rows: Rows) -> bool:
    return sum(len({cell for cell in row if cell.text}) > 1 for row in rows) > 1


def with_tables(lines: Sequence[str], tables: Sequence[Rows]) -> list[PagePart]:
    """Put each table in place of its lines. One that loses a word, or mixes two rows, is left as lines."""
    parts: list[PagePart] = list(lines)
    for rows in tables:
        words_by_line = [_words(part) if isinstance(part, str) else ["\0"] for part in parts]
        cells = [_words(cell.text) for cell in {cell for row in rows for cell in row}]
        for start, end in _spans_with_words(words_by_line, Counter(word for cell in cells for word in cell)):
            text = _joined([word for words in words_by_line[start:end] for word in words])
            if all(_joined(cell) in text for cell in cells if cell):
                parts[start:end] = [rows]
                break
    return parts


def _spans_with_words(words_by_line: Sequence[list[str]], wanted: Counter[str]) -> Iterator[tuple[int, int]]:
    """Each run of lines that has exactly these words."""
    for start in range(len(words_by_line)):
        missing = wanted.copy()
        for end, words in enumerate(words_by_line[start:], start + 1):
            missing.subtract(words)
            if any(missing[word] < 0 for word in words):
                break
            if not missing.total():
                yield start, end
                break


def continue_table(parts: list[PagePart], open_header: list[Cell]) -> list[Cell]:
    """Give a table that goes on from the page before its header, or a blank one. Returns the next page's header."""
    first = next((part for part in parts[: _MAX_MARGIN_LINES + 1] if isinstance(part, list)), None)
    if first and _is_like_the_next_row(first) and (len(first[0]) == len(open_header) or first is parts[0]):
        first.insert(0, open_header if len(first[0]) == len(open_header) else [Cell()] * len(first[0]))
    last = next((part for part in reversed(parts[-_MAX_MARGIN_LINES - 1 :]) if isinstance(part, list)), None)
    return last[0] if last else []


def _is_like_the_next_row(rows: Rows) -> bool:
    """A header is told from a row by the columns that have figures."""
    first, second = ([any(map(str.isdigit, cell.text)) for cell in row] for row in rows[:2])
    return first == second and any(first)


def _words(text: str) -> list[str]:
    """Signs count too, since a tick or a minus can be all that a cell has."""
    return re.findall(r"\w+|[^\w\s*\\\[\]]", unicodedata.normalize("NFKC", text).replace("\u2019", "'"))


def _joined(words: Sequence[str]) -> str:
    return f" {' '.join(words)} "

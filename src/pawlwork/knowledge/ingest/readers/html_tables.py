"""Reads an HTML table as a browser lays it out."""

import re
from collections.abc import Mapping

from bs4 import Tag

from pawlwork.knowledge.ingest.readers.tables import Cell, table_markdown

_MAX_COLUMNS = 200
_ICON_MEANINGS = {
    "✗": re.compile(r"\b(?:times|cross|xmark|x|close|cancel|no)\b"),
    "✓": re.compile(r"\b(?:check|checkmark|tick|yes)\b"),
}


def spell_out_icons(document: Tag) -> None:
    """A cell that only has an icon says something, most often yes or no."""
    for cell in document.select("td:has(svg, img, i, span, input), th:has(svg, img, i)"):
        if not any(text.strip() and not text.find_parent("svg") for text in cell.find_all(string=True)):
            meaning = next(filter(None, map(_meaning_of, [*cell.find_all(), cell])), "")
            if meaning:
                cell.string = meaning


def _meaning_of(element: Tag) -> str:
    if element.name == "input" and element.get("type") == "checkbox":
        return "✓" if element.has_attr("checked") else "✗"
    svg_title = element.find("title")
    labels = [*map(element.get, ("alt", "aria-label", "title")), svg_title and svg_title.get_text()]
    if any(labels):
        return str(next(filter(None, labels)))
    names = " ".join([*element.get_attribute_list("class"), str(element.get("src") or element.get("href") or "")[-60:]])
    return next((sign for sign, pattern in _ICON_MEANINGS.items() if pattern.search(names.replace("_", "-"))), "")


def unwrap_layout_tables(content: Tag) -> None:
    """Markdown puts each cell on one line, which would flatten the headings and code inside a layout table."""
    for table in content.select("table"):
        rows = _rows_of(table)
        has_headings = any(row.find("th", recursive=False) for row in rows)
        signs_of_a_page = [len(rows) == 1, table.select_one("pre, h1, h2, h3, p ~ p"), table.find("table")]
        is_a_frame = sum(map(bool, signs_of_a_page)) > 1 and (len(rows) == 1 or not has_headings)
        is_a_note = table.get("summary") in ("Note", "Tip", "Warning", "Caution", "Important")  # As DocBook writes one.
        if is_a_frame or is_a_note or table.get("role") == "presentation":
            for part in [*rows, *(cell for row in rows for cell in _cells_of(row)), table]:
                part.name = "div"


def convert_table(table: Tag, cell_texts: Mapping[int, str]) -> str:
    """`cell_texts` has each cell's Markdown, by the `id` of its element."""
    rows = sorted(_rows_of(table), key=lambda row: bool(row.parent and row.parent.name == "tfoot"))
    places: list[dict[int, Cell]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for element in _cells_of(row):
            while column in places[number]:
                column += 1
            cell = Cell(cell_texts.get(id(element), ""), number, column)
            columns = range(column, column + min(_span(element, "colspan") or 1, max(_MAX_COLUMNS - column, 1)))
            for covered in range(number, min(number + (_span(element, "rowspan") or len(rows)), len(rows))):
                if rows[covered].parent is not row.parent:  # A cell ends with its group of rows.
                    break
                places[covered].update(dict.fromkeys(columns, cell))
    grid = [[cells.get(column, Cell()) for column in range(max(cells, default=-1) + 1)] for cells in places]
    caption = table.find("caption", recursive=False)
    caption_text = " ".join(caption.get_text().split()) if caption else ""
    return f"{caption_text}\n\n{table_markdown(grid, _count_header_rows(rows))}".strip()


def _rows_of(table: Tag) -> list[Tag]:
    return [row for row in table.find_all("tr") if row.find_parent("table") is table]


def _cells_of(row: Tag) -> list[Tag]:
    return list(row.find_all(["td", "th"], recursive=False))


def _span(cell: Tag, name: str) -> int:
    digits = re.match(r"\s*([0-9]{1,6})", str(cell.get(name, "")))
    return int(digits[1]) if digits else 1


def _count_header_rows(rows: list[Tag]) -> int:
    """A table that marks no header is taken to have one, unless its first row has a heading beside its values."""
    count = 0
    for row in rows[:-1]:
        kinds = {cell.name for cell in _cells_of(row) if cell.get_text().strip()}
        is_in_head = row.parent is not None and row.parent.name == "thead"
        is_group_label = count and not is_in_head and len(_cells_of(row)) == 1
        labels_rows = count and not is_in_head and any(_span(cell, "rowspan") > 2 for cell in _cells_of(row))
        if not (is_in_head or kinds == {"th"}) or is_group_label or labels_rows:
            break
        count += 1
    has_row_heading = bool(rows) and {cell.name for cell in _cells_of(rows[0])} == {"th", "td"}
    return count or int(not has_row_heading)

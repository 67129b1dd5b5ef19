"""Reads a PDF page by page. PDFium gives the text, pdfplumber the ruled tables, and pdf-inspector the other ones."""

import io
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import pdf_inspector
import pdfplumber
import pypdfium2

from pawlwork.knowledge.documents import PAGE_BREAK
from pawlwork.knowledge.ingest.readers.content import ParsedContent, UnreadableInput
from pawlwork.knowledge.ingest.readers.pdf_tables import (
    PagePart,
    Rows,
    continue_table,
    ruled_tables,
    tables_in_markdown,
    with_tables,
)
from pawlwork.knowledge.ingest.readers.tables import Cell, table_markdown
from pawlwork.text import one_line

_SOFT_HYPHEN = re.compile("[\x02\ufffe](?:\r\n)?")
_UNMAPPED_GLYPH = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_MARKUP = re.compile(r"</?(?:u|sup|sub|br|s)>|\*\*|(?<=\])\(\S+?\)")
_PLACEHOLDER_TITLE = re.compile(
    r"untitled.*|\(anonymous\)|(powerpoint )?presentation\d*|microsoft \w+ - .*|document\d*", re.I
)
_MAX_CHARACTERS_ON_A_SCAN = 120  # A scan may have a stamp or a page number in real text.
_MAX_DRAWN_SHAPES = 5000  # More make a drawing, in which looking for a table takes minutes.


class _Layout(NamedTuple):
    """What pdf-inspector sees on a page."""

    tables: Sequence[Rows] = ()
    headings: Mapping[str, int] = {}


def read_pdf(data: bytes, url: str = "") -> ParsedContent:
    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            bookmarks = {_single_spaced(bookmark.get_title()): bookmark.level + 1 for bookmark in pdf.get_toc()}
            pages = [_lines_of(page) for page in pdf]
            scans = [number for number, lines in enumerate(pages, 1) if _is_unreadable(pdf[number - 1], lines)]
            drawn = [number for number, page in enumerate(pdf, 1) if _may_have_rules(page)]
            title = pdf.get_metadata_value("Title")
    except pypdfium2.PdfiumError as error:
        raise UnreadableInput(f"is damaged, or needs a password ({one_line(str(error), 80)})") from None
    if len(scans) == len(pages) or not any(pages):
        raise UnreadableInput("holds no text. If it is a scan, put it through OCR first")

    layouts = _find_layouts(data)
    ruled = _find_ruled_tables(data, drawn)
    texts = []
    flattened = []
    open_header: list[Cell] = []  # Of a table that reaches the end of the page before.
    for number, lines in enumerate(pages, 1):
        layout = layouts.get(number, _Layout())
        parts = with_tables(lines, [*ruled.get(number, []), *layout.tables])
        if sum(isinstance(part, list) for part in parts) < max(len(ruled.get(number, [])), len(layout.tables)):
            flattened.append(number)
        open_header = continue_table(parts, open_header)
        texts.append("\n".join(_markdown_of(part, bookmarks or layout.headings) for part in parts))

    omissions = []
    if scans:
        omissions.append(f"the pictures on {_name_pages(scans)}, which may be scanned text")
    if flattened:
        omissions.append(f"the columns of a table on {_name_pages(flattened)}, whose lines are kept")
    if _PLACEHOLDER_TITLE.fullmatch(title.strip()):
        title = ""
    return ParsedContent(title, f"\n\n{PAGE_BREAK}\n\n".join(texts), {}, "pdf", tuple(omissions))


def _lines_of(page: pypdfium2.PdfPage) -> list[str]:
    with closing(page), closing(page.get_textpage()) as text_page:
        text = _SOFT_HYPHEN.sub("", text_page.get_text_range())
    if len(_UNMAPPED_GLYPH.findall(text)) * 4 > len(text):  # Its font does not say which letters these are.
        return ["\ufffd"]
    return [line for line in map(_single_spaced, text.splitlines()) if line]


def _is_unreadable(page: pypdfium2.PdfPage, lines: Sequence[str]) -> bool:
    with closing(page):
        if lines == ["\ufffd"]:
            return True
        if len(" ".join(lines)) > _MAX_CHARACTERS_ON_A_SCAN:
            return False
        for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
            left, bottom, right, top = image.get_bounds()
            if not lines or (right - left) * (top - bottom) > page.get_width() * page.get_height() / 2:
                return True
    return False


def _may_have_rules(page: pypdfium2.PdfPage) -> bool:
    with closing(page):
        return 0 < sum(1 for _ in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_PATH])) <= _MAX_DRAWN_SHAPES


def _find_ruled_tables(data: bytes, page_numbers: list[int]) -> dict[int, list[Rows]]:
    tables = {}
    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # It warns of each flaw in a file.
    # A damaged file fails in many ways, and PDFium has read its text all the same.
    with suppress(Exception), pdfplumber.open(io.BytesIO(data), pages=page_numbers) as pdf:
        for page in pdf.pages:
            with closing(page):
                tables[page.page_number] = list(ruled_tables(page))
    return tables


def _find_layouts(data: bytes) -> dict[int, _Layout]:
    """By page number. A file that only PDFium can open has none."""
    layouts = {}
    with suppress(ValueError):
        for page in pdf_inspector.extract_pages_markdown_bytes(data).pages:
            lines = _MARKUP.sub("", page.markdown).splitlines()
            headings = [line.partition(" ") for line in lines if re.match("#{1,6} ", line)]
            levels = {_single_spaced(text): len(hashes) for hashes, _, text in headings}
            layouts[page.page + 1] = _Layout(list(tables_in_markdown(lines)), levels)
    return layouts


def _markdown_of(part: PagePart, heading_levels: Mapping[str, int]) -> str:
    if isinstance(part, list):
        return f"\n{table_markdown(part, header_rows=1)}\n"
    if part in heading_levels:
        return f"\n{'#' * min(heading_levels[part], 6)} {part}\n"
    return re.sub(r"^(?=#|```|~~~|[-=]+$)", r"\\", part)


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _name_pages(numbers: Sequence[int]) -> str:
    return f"page{'s' * (len(numbers) > 1)} {one_line(', '.join(map(str, numbers)), 200)}"

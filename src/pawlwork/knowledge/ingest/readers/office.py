"""Reads word processors' documents, slides, spreadsheets and e-books, which anydoc parses."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from xml.etree import ElementTree

import anydoc

from pawlwork.knowledge.ingest.readers.content import ParsedContent, UnreadableInput
from pawlwork.knowledge.ingest.readers.sheets import sheet_markdown
from pawlwork.knowledge.ingest.readers.tables import Cell, table_markdown
from pawlwork.quantities import count_of
from pawlwork.text import one_line

_MAX_UNPACKED_BYTES = 500_000_000
_PAGE_MARGIN_PART = re.compile(r"word/(header|footer)\d*\.xml")
_COMMENTS_PART = re.compile(r"(word|xl|ppt)/(comments|threadedComments)[^_]*\.xml")
_ANY_TEXT = re.compile(rb"</(?:\w+:)?t(?:ext)?>")
_HIDDEN_IN_A_WORKBOOK = re.compile(rb'<(?:sheet [^>]*state="(?:veryH|h)idden|(?:row|col) [^>]*hidden="(?:1|true))')
_HIDDEN_SLIDE = re.compile(rb'<p:sld [^>]*\bshow="(?:0|false)"')
_SLIDE_CONTENT = re.compile(rb"(?s)<p:cSld\b.*</p:cSld>")
_HIDDEN_WORDS = re.compile(rb"(?s)<w:r\b[^>]*><w:rPr>(?:(?!</w:rPr>).)*<w:vanish ?/>.*?</w:r>")
_NOTES_LINK = re.compile(rb"<Relationship [^>]*notesSlide[^>]*>")


def read_office(data: bytes, url: str = "", *, suffix: str) -> ParsedContent:
    kind = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix)
    try:
        package = _Package(data)
        document = anydoc.to_document(package.without_hidden_parts(), kind)
        margins = package.page_margins()
    except anydoc.EncryptedError:
        raise UnreadableInput("needs a password. Save a copy without one") from None
    except anydoc.ResourceLimitError as error:
        raise UnreadableInput(f"is too large ({one_line(str(error), 80)}). Split it") from None
    except Exception as error:  # noqa: BLE001 - a damaged archive fails in a dozen ways.
        raise UnreadableInput(f"is damaged, or no {suffix} file ({one_line(str(error), 80)})") from None

    writer = _MarkdownWriter(is_workbook=kind in ("xlsx", "ods"))
    notes = [f"[^{note.id}]: {writer.blocks(note.blocks)}" for note in document.notes]
    text = "\n\n".join(part for part in [writer.blocks(document.blocks), *notes, *margins] if part)
    if writer.pictures and not text.strip():
        raise UnreadableInput("holds only pictures. If it is a scan, put it through OCR first")
    first = document.blocks[0] if document.blocks else None
    title = writer.inlines(first.content) if first and first.kind == "heading" and not writer.is_workbook else ""
    pictures = [count_of(writer.pictures, "picture")] if writer.pictures else []
    return ParsedContent(title, text, {}, omissions=(*pictures, *package.omissions()))


class _Package:
    """What anydoc passes over in Microsoft's zipped formats, and what it reads although it is hidden."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._parts: dict[str, bytes] = {}
        if not data.startswith(b"PK"):
            return
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {_MAX_UNPACKED_BYTES // 10**6} MB")
            self._parts = {name: archive.read(name) for name in archive.namelist()}

    def without_hidden_parts(self) -> bytes:
        changed = {}
        for name in self._matching(_HIDDEN_SLIDE, "ppt/slides/"):
            changed[name] = _SLIDE_CONTENT.sub(b"<p:cSld><p:spTree/></p:cSld>", self._parts[name])
            links = f"{name.replace('slides/', 'slides/_rels/')}.rels"
            if links in self._parts:
                changed[links] = _NOTES_LINK.sub(b"", self._parts[links])
        for name in self._matching(_HIDDEN_WORDS, "word/document"):
            changed[name] = _HIDDEN_WORDS.sub(b"", self._parts[name])
        if not changed:
            return self._data
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
            for name, content in (self._parts | changed).items():
                archive.writestr(name, content)
        return copy.getvalue()

    def page_margins(self) -> list[str]:
        """The paragraphs of Word's headers and footers, each once."""
        paragraphs = []
        for name in filter(_PAGE_MARGIN_PART.fullmatch, self._parts):
            for paragraph in ElementTree.fromstring(self._parts[name]).iterfind(".//{*}p"):
                pieces = [(node.text or "") if node.tag.endswith("}t") else " " for node in _text_nodes(paragraph)]
                paragraphs.append("".join(pieces).strip())
        return [text for text in dict.fromkeys(paragraphs) if not text.isdecimal()]

    def omissions(self) -> Iterator[str]:
        if any(map(_COMMENTS_PART.fullmatch, self._matching(_ANY_TEXT, ""))):
            yield "comments"
        if self._matching(_HIDDEN_IN_A_WORKBOOK, "xl/work"):
            yield "hidden sheets, rows or columns"
        if slides := self._matching(_HIDDEN_SLIDE, "ppt/slides/"):
            yield count_of(len(slides), "hidden slide")
        if self._matching(_HIDDEN_WORDS, "word/document"):
            yield "hidden text"

    def _matching(self, pattern: re.Pattern[bytes], prefix: str) -> list[str]:
        return [name for name, part in self._parts.items() if name.startswith(prefix) and pattern.search(part)]


def _text_nodes(paragraph: ElementTree.Element) -> Iterator[ElementTree.Element]:
    return (node for node in paragraph.iterfind(".//{*}r/*") if node.tag.endswith(("}t", "}tab", "}br")))


class _MarkdownWriter:
    """anydoc's own Markdown leaves the places that a merged cell covers empty, which makes them look like no value."""

    def __init__(self, is_workbook: bool) -> None:
        self.is_workbook = is_workbook
        self.pictures = 0

    def blocks(self, blocks: Iterable[anydoc.Block]) -> str:
        return "\n\n".join(text for text in map(self._block, blocks) if text.strip())

    def inlines(self, inlines: Iterable[anydoc.Inline] | None) -> str:
        return "".join(map(self._inline, inlines or [])).strip()

    def _block(self, block: anydoc.Block) -> str:
        if block.table:
            return self._table(block.table)
        if block.list:
            return "\n".join(self._list_items(block.list))
        match block.kind:
            case "heading":
                title = " ".join(self.inlines(block.content).split())
                return title and f"{'#' * (block.level or 1)} {title}"
            case "block_quote":
                return "\n".join(f"> {line}" for line in self.blocks(block.blocks or []).splitlines())
            case "code_block":
                return f"```{block.lang or ''}\n{block.text}\n```"
            case "math":
                return f"$${block.text}$$"
        return re.sub(r"(?m)^(?=#+ |```)", r"\\", self.inlines(block.content))

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                label = "".join(map(self._inline, inline.content or []))
                is_external = inline.target and inline.target.kind == "external"
                return f"[{label}]({inline.target.value})" if inline.target and is_external else label
            case "image":
                self.pictures += 1
                return f" {inline.alt} " if inline.alt else ""
            case "note_ref":
                return f"[^{inline.note_id}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "[x] " if inline.checked else "[ ] "
        text = inline.text or ""
        return f"~~{text}~~" if text.strip() and inline.style and inline.style.strike else text

    def _list_items(self, items: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            marker = "-" if items.marker == "bullet" else f"{number}."
            if items.marker.endswith("alpha") and 0 < number <= 26:
                marker = f"- {chr(ord('a' if items.marker == 'lower_alpha' else 'A') + number - 1)}."
            if item.marker_label:
                marker = f"- {item.marker_label}"
            yield f"{marker} {self.blocks(item.blocks)}".replace("\n", "\n    ")

    def _table(self, table: anydoc.Table) -> str:
        grid: list[list[Cell]] = []
        for row, slots in enumerate(table.grid):
            grid.append([])
            for column, slot in enumerate(slots):
                if slot.cell:
                    grid[row].append(Cell(self.blocks(slot.cell.blocks), row, column))
                else:
                    grid[row].append(grid[slot.origin_row or 0][slot.origin_col or 0])
        if self.is_workbook:
            return sheet_markdown(grid)
        if table.kind == "layout" or all(len(set(row)) == 1 for row in grid):
            return "\n\n".join(cell.text for cell in dict.fromkeys(chain.from_iterable(grid)))
        return table_markdown(grid, max(table.header_rows, 1))

"""Splits a document by topic, at headings and then between paragraphs, so that each chunk fits the embedder's window.

If you change how it splits, also change `CHUNKING_VERSION` in `pawlwork.knowledge.provenance`.
"""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, pairwise, zip_longest
from typing import TYPE_CHECKING, Literal, NamedTuple

from pawlwork.knowledge.documents import PAGE_BREAK, Chunk, Document, digest_of
from pawlwork.knowledge.search.terms import without_link_targets

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_BlockKind = Literal["prose", "heading", "code", "table", "page_break"]
TokenCounter = Callable[[str], int]

_MAX_WHOLE_BLOCK_CHARACTERS = 8000  # A table or a code block up to this size is returned as one passage.
# Each separator is tried only on the text that the one before it leaves too long.
_SEPARATORS = (
    re.compile(r"\n+"),
    re.compile(r"[.!?]\s+|[。！？]"),  # noqa: RUF001
    re.compile(r"[,;]\s+|[，；、]"),  # noqa: RUF001
    re.compile(r"\s+"),
)
_BLOCK_KINDS: dict[str, _BlockKind] = {
    "paragraph_open": "prose",
    "heading_open": "heading",
    "fence": "code",
    "code_block": "code",
    "table_open": "table",
}
_REPEATED_PUNCTUATION = re.compile(r"([-=_*|:.])(?: ?[-=_*|:.]){2,}")
_WRITTEN_ANCHOR = re.compile(r"\s*\{:? ?#([^\s{}]+)[^{}]*\}$")
_SUFFIXES_WITH_MADE_ANCHORS = (".md", ".mdx", ".markdown", ".ipynb")  # A site's generator makes them from the titles.
_DEFINITION_START = re.compile(r"\n[ \t]*\n(?=[^\s})\]])")  # An unindented line after an empty one.


class ChunkText(NamedTuple):
    chunk: Chunk
    text: str  # What is embedded: the path of headings, followed by the words under them.


class _Block(NamedTuple):
    kind: _BlockKind
    start: int
    end: int = 0
    level: int = 0  # Only a heading has a level, a title and an anchor.
    title: str = ""
    anchor: str = ""


class _Span(NamedTuple):
    start: int
    end: int
    tokens: int


def split_document(document: Document, window: int, count_tokens: TokenCounter) -> list[ChunkText]:
    """Return at least one chunk, so that a document with nothing but a title can be found by that."""
    chunks = list(_Splitter(document, window, count_tokens).split())
    if chunks:
        return chunks
    text = _plain_text(f"{document.title}\n{document.text}")[:1000]
    return [ChunkText(Chunk(0, len(document.text), "", digest_of(text)), text)]


class _Splitter:
    def __init__(self, document: Document, window: int, count_tokens: TokenCounter) -> None:
        self._document = document
        self._text = document.text
        self._window = window
        self._count_tokens = count_tokens
        self._pending: list[_Span] = []  # Text of the current section that is not in a chunk yet.
        self._page = 1
        self._enter_section([])

    def split(self) -> Iterator[ChunkText]:
        blocks = self._nonblank_blocks()
        for block, next_block in zip_longest(blocks, blocks[1:]):
            if block.kind == "page_break":
                yield from self._flush()
                self._page += 1
                continue
            if block.kind == "heading":
                yield from self._flush()
                outer_headings = [heading for heading in self._headings if heading.level < block.level]
                self._enter_section([*outer_headings, block])
                if self._is_covered_by_a_prefix(block, next_block):
                    continue
            spans = list(self._fitting_spans(block.start, block.end, self._room))
            if block.kind in ("code", "table") and len(spans) > 1:
                yield from self._flush()
                yield from self._split_long_block(block)
            else:
                self._pending += spans
        yield from self._flush()

    def _nonblank_blocks(self) -> list[_Block]:
        blocks = []
        for block in _code_blocks(self._text) if self._document.format == "code" else _markdown_blocks(self._text):
            text = self._text[block.start : block.end]
            if text.strip():
                blocks.append(block)
            elif self._document.format == "pdf":
                blocks += [block._replace(kind="page_break")] * text.count(PAGE_BREAK)
        return blocks

    def _enter_section(self, headings: list[_Block]) -> None:
        """Set the prefix that each chunk under these headings is embedded with, and the tokens that it leaves."""
        titles = [heading.title for heading in headings if heading.title not in ("", self._document.title)]
        self._headings = headings
        self._section = " > ".join(titles)[:500]
        self._prefix = self._shorten(_join_nonempty(" > ", _plain_text(self._document.title), *titles))
        self._room = self._window - self._count_tokens(self._prefix) - 1

    def _is_covered_by_a_prefix(self, heading: _Block, next_block: _Block | None) -> bool:
        """Return whether a later chunk's prefix has all of the heading's words. If not, it is indexed as text too."""
        if next_block is None or heading.title not in self._prefix:
            return False
        is_section_empty = 0 < next_block.level <= heading.level
        return not is_section_empty

    def _shorten(self, text: str) -> str:
        text = text[:1000]
        while self._count_tokens(text) > self._window // 4:
            text = text[: len(text) * 3 // 4]
        return text

    def _flush(self) -> Iterator[ChunkText]:
        for span in _pack(self._pending, self._room):
            yield self._make_chunk(span)
        self._pending = []

    def _split_long_block(self, block: _Block) -> Iterator[ChunkText]:
        """Embed a table or a code block in parts, which all point to the whole block if that is not too long.

        Otherwise a table's part points to whole rows, and to the header.
        """
        header = ""
        if block.kind == "table":
            first_line = self._text[block.start : block.end].partition("\n")[0]
            header = self._shorten(_plain_text(first_line))
        room = self._room - self._count_tokens(header) - 1
        for span in _pack(list(self._fitting_spans(block.start, block.end, room)), room):
            is_first = span.start <= block.start
            chunk, text = self._make_chunk(span, "" if is_first else header)
            if block.end - block.start <= _MAX_WHOLE_BLOCK_CHARACTERS:
                chunk = chunk._replace(start=block.start, end=block.end)
            elif block.kind == "table":
                start = max(self._text.rfind("\n", block.start, span.start) + 1, block.start)
                end = self._text.find("\n", span.end - 1, block.end) + 1 or block.end
                chunk = chunk._replace(start=start, end=end, header_start=block.start if start > block.start else None)
            yield ChunkText(chunk, text)

    def _fitting_spans(self, start: int, end: int, room: int, depth: int = 0) -> Iterator[_Span]:
        """Cut the text between `start` and `end` into spans of at most `room` tokens."""
        plain = _plain_text(self._text[start:end])
        if not plain:
            return
        tokens = self._count_tokens(plain) + 1
        length = end - start
        if tokens <= room or length == 1:
            yield _Span(start, end, tokens)
            return
        if depth < len(_SEPARATORS):
            cuts = [match.end() for match in _SEPARATORS[depth].finditer(self._text, start, end)]
        else:
            length_that_should_fit = length * room // tokens * 9 // 10
            step = max(1, min(length // 2, length_that_should_fit))
            cuts = list(range(start, end, step))
        for part_start, part_end in pairwise(sorted({start, *cuts, end})):
            yield from self._fitting_spans(part_start, part_end, room, depth + 1)

    def _make_chunk(self, span: _Span, header: str = "") -> ChunkText:
        text = _join_nonempty("\n", self._prefix, header, _plain_text(self._text[span.start : span.end]))
        return ChunkText(Chunk(span.start, span.end, self._section, digest_of(text), self._anchor()), text)

    def _anchor(self) -> str:
        """That of the nearest heading that has one. The page's title needs none."""
        if self._document.format == "pdf":
            return f"page={self._page}"
        for heading in reversed(self._headings):
            if heading.title == self._document.title:
                break
            if heading.anchor:
                return heading.anchor
            if self._document.origin.lower().endswith(_SUFFIXES_WITH_MADE_ANCHORS):
                return re.sub(r"[^\w -]", "", heading.title.lower()).strip().replace(" ", "-")
        return ""


def _pack(spans: list[_Span], room: int) -> Iterator[_Span]:
    """Join consecutive spans into groups of about equal size.

    Filling each group greedily could leave a last one of a few words, which would match queries by its heading alone.
    """
    tokens_left = sum(span.tokens for span in spans)
    first = 0
    group_tokens = 0
    for position, span in enumerate(spans):
        group_tokens += span.tokens
        is_last = position + 1 == len(spans)
        is_full = is_last or group_tokens + spans[position + 1].tokens > room
        if is_full or group_tokens >= tokens_left / math.ceil(tokens_left / room):
            yield _Span(spans[first].start, span.end, group_tokens)
            tokens_left -= group_tokens
            first = position + 1
            group_tokens = 0


@cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])


def _markdown_blocks(text: str) -> list[_Block]:
    """Return blocks that cover the whole text. Whatever lies between the parser's blocks counts as prose."""
    line_offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    blocks_by_start = {0: _Block("prose", 0)}
    tokens = _markdown_parser().parse(text)
    for position, token in enumerate(tokens):
        kind = _BLOCK_KINDS.get(token.type)
        if not kind or not token.map:
            continue
        first_line, end_line = token.map
        start = min(line_offsets[first_line], len(text))
        end = min(line_offsets[end_line], len(text))
        block = _Block(kind, start)
        if kind == "heading":
            title, anchor, *_ = *_WRITTEN_ANCHOR.split(tokens[position + 1].content), ""
            block = block._replace(level=int(token.tag[1]), title=_plain_text(title), anchor=anchor)
        blocks_by_start[start] = block
        blocks_by_start[end] = _Block("prose", end)
    boundaries = sorted({*blocks_by_start, len(text)})
    return [blocks_by_start[start]._replace(end=end) for start, end in pairwise(boundaries)]


def _code_blocks(text: str) -> list[_Block]:
    definition_starts = [match.end() for match in _DEFINITION_START.finditer(text)]
    return [_Block("code", start, end) for start, end in pairwise([0, *definition_starts, len(text)])]


def _plain_text(markdown: str) -> str:
    """Drop link targets, rules and runs of white space, which would only use up the window."""
    return " ".join(_REPEATED_PUNCTUATION.sub(r"\1", without_link_targets(markdown)).split())


def _join_nonempty(separator: str, *parts: str) -> str:
    return separator.join(part for part in parts if part)

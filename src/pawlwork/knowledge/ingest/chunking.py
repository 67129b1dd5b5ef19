"""Splits a document by topic: at headings, then between paragraphs, so that each piece fits the embedder's window."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from pawlwork.knowledge.documents import Chunk, Document, digest_of
from pawlwork.knowledge.search.terms import without_link_targets

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

CHUNKING = "headings/1"
_LONGEST_WHOLE = 8000  # Characters of a table or a code block that still make one passage.
# Between lines, sentences, clauses and words. Each is tried only on what the one before leaves too long.
_SEAMS = tuple(map(re.compile, (r"\n+", r"[.!?]\s+|[。！？]", r"[,;]\s+|[，；、]", r"\s+")))  # noqa: RUF001
_KINDS: dict[str, "_Kind"] = {"fence": "code", "code_block": "code", "table_open": "table", "heading_open": "heading"}

_Kind = Literal["prose", "heading", "code", "table"]


class ChunkText(NamedTuple):
    chunk: Chunk
    text: str  # What is embedded: the path of headings, and the words under them.


class _Block(NamedTuple):
    kind: _Kind
    start: int
    end: int
    level: int = 0
    title: str = ""


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])


def _markdown_blocks(text: str) -> list[_Block]:
    """They cover the whole text."""
    offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    starts = {0: _Block("prose", 0, 0)}
    for token, following in pairwise([*_parser().parse(text), None]):
        if token and token.map and (token.type in _KINDS or token.type == "paragraph_open"):
            start, end = (min(offsets[line], len(text)) for line in token.map)
            starts[start], starts[end] = _Block(_KINDS.get(token.type, "prose"), start, 0), _Block("prose", end, 0)
            if token.type == "heading_open" and following:
                starts[start] = _Block("heading", start, 0, int(token.tag[1]), _plain(following.content))
    return [starts[start]._replace(end=end) for start, end in pairwise(sorted({*starts, len(text)}))]


def _code_blocks(text: str) -> list[_Block]:
    """A definition starts at the margin, after an empty line."""
    starts = [0, *(match.end() for match in re.finditer(r"\n[ \t]*\n(?=[^\s})\]])", text)), len(text)]
    return [_Block("code", start, end) for start, end in pairwise(starts)]


def _plain(markdown: str) -> str:
    return " ".join(re.sub(r"([-=_*|:.])(?: ?[-=_*|:.]){2,}", r"\1", without_link_targets(markdown)).split())


class _Splitter:
    def __init__(self, document: Document, window: int, count: Callable[[str], int]) -> None:
        self._document, self._text, self._window, self._count = document, document.text, window, count
        self._enter([])

    def _enter(self, headings: list[_Block]) -> None:
        titles = [each.title for each in headings if each.title and each.title != self._document.title]
        self._headings, self._section = headings, " > ".join(titles)[:500]
        self._label = self._shortened(" > ".join(filter(None, [_plain(self._document.title), *titles])))
        self._room = self._window - self._count(self._label) - 1

    def _shortened(self, text: str) -> str:
        text = text[:1000]
        while self._count(text) > self._window // 4:
            text = text[: len(text) * 3 // 4]
        return text

    def pieces(self) -> Iterator[ChunkText]:
        waiting: list[tuple[int, int, int]] = []
        found = (_code_blocks if self._document.format == "code" else _markdown_blocks)(self._text)
        blocks = [block for block in found if self._text[block.start : block.end].strip()]
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            if block.kind == "heading":
                yield from self._packed_pieces(waiting)
                self._enter([*(each for each in self._headings if each.level < block.level), block])
                if block.title in self._label and following and not 0 < following.level <= block.level:
                    continue  # Else no label would hold all its words, so it counts as text too.
            parts = list(self._parts(block.start, block.end, self._room))
            if block.kind in ("code", "table") and len(parts) > 1:
                yield from self._packed_pieces(waiting)
                yield from self._pieces_of_whole(block)
            else:
                waiting += parts
        yield from self._packed_pieces(waiting)

    def _packed_pieces(self, waiting: list[tuple[int, int, int]]) -> Iterator[ChunkText]:
        yield from (self._piece(*span) for span in _packed(waiting, self._room))
        waiting.clear()

    def _pieces_of_whole(self, block: _Block) -> Iterator[ChunkText]:
        """It is embedded in parts, a table's each under its header, and found as one."""
        first_line = self._text[block.start : block.end].partition("\n")[0]
        header = self._shortened(_plain(first_line)) if block.kind == "table" else ""
        room = self._room - self._count(header) - 1
        for start, end in _packed(list(self._parts(block.start, block.end, room)), room):
            piece = self._piece(start, end, header if start > block.start else "")
            is_whole = block.end - block.start <= _LONGEST_WHOLE
            yield piece._replace(chunk=piece.chunk._replace(start=block.start, end=block.end)) if is_whole else piece

    def _parts(self, start: int, end: int, room: int, depth: int = 0) -> Iterator[tuple[int, int, int]]:
        """Spans that fit, each with its tokens."""
        if not (plain := _plain(self._text[start:end])):
            return
        if (tokens := self._count(plain) + 1) <= room or end - start == 1:
            yield start, end, tokens
            return
        if depth < len(_SEAMS):
            cuts = [match.end() for match in _SEAMS[depth].finditer(self._text, start, end)]
        else:
            cuts = list(range(start, end, max(1, min((end - start) // 2, (end - start) * room // tokens * 9 // 10))))
        for first, last in pairwise(sorted({start, *cuts, end})):
            yield from self._parts(first, last, room, depth + 1)

    def _piece(self, start: int, end: int, header: str = "") -> ChunkText:
        text = "\n".join(filter(None, [self._label, header, _plain(self._text[start:end])]))
        return ChunkText(Chunk(start, end, self._section, digest_of(text)), text)


def _packed(parts: list[tuple[int, int, int]], room: int) -> Iterator[tuple[int, int]]:
    """Into runs of about equal size, since a last one of a few words would match queries by its heading alone."""
    left, first, taken = sum(tokens for _, _, tokens in parts), 0, 0
    for number, (_, end, tokens) in enumerate(parts):
        taken += tokens
        following = parts[number + 1][2] if number + 1 < len(parts) else room
        if taken + following > room or taken >= left / math.ceil(left / room):
            yield parts[first][0], end
            left, first, taken = left - taken, number + 1, 0


def split_document(document: Document, window: int, count: Callable[[str], int]) -> list[ChunkText]:
    """At least one piece: a document that has only a title is found by that."""
    if pieces := list(_Splitter(document, window, count).pieces()):
        return pieces
    text = _plain(f"{document.title}\n{document.text}")[:1000]
    return [ChunkText(Chunk(0, len(document.text), "", digest_of(text)), text)]

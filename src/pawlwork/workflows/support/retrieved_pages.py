"""Searches and reads pages for one turn, and keeps track of what the model was shown. An answer may use only that."""

import asyncio
import json
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from pawlwork.errors import PawlError, ToolError
from pawlwork.knowledge.answers.links import page_urls
from pawlwork.knowledge.answers.passages import Passage, select_passages
from pawlwork.knowledge.answers.places import likeliest_chunk
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import Chunk, Document, Hit, address_of
from pawlwork.knowledge.stores.store import StoredDocument
from pawlwork.models.model import Model
from pawlwork.templates import render
from pawlwork.text import one_line, replace_surrogates
from pawlwork.workflows.support.drafts import find_page_id
from pawlwork.workflows.support.events import SourcePage

_HITS_PER_SEARCH = 5
_MAX_WHOLE_PAGE_CHARACTERS = 6000
_MAX_SECTION_CHARACTERS = 4000
_MAX_CHARACTERS_PER_READ = 16_000
_MAX_OUTLINE_ENTRIES = 150


class _Section(NamedTuple):
    number: int
    heading: str
    text: str


class RetrievedPages:
    def __init__(self, base: KnowledgeBase) -> None:
        self._base = base
        self.seen: dict[str, SourcePage] = {}  # The pages that were in search results or were read.
        self.read: dict[str, list[str]] = {}  # The texts that the model was given of each page that it read.
        self.previews: dict[str, list[str]] = {}  # What the search results showed of each page.
        self.has_looked_up = False
        self._preview_excerpts: list[str] = []  # The parts of the previews that are the pages' own words.
        self._stored: dict[str, StoredDocument] = {}  # Of the pages that were read.
        self._best_headings: dict[str, str] = {}  # For each page, the section that matched the latest search.

    async def search(self, query: str) -> str:
        """This is the tool `search`."""
        try:
            hits = await self._search(query)
        except PawlError as error:
            raise ToolError(f"The pages cannot be searched now. {error}") from None
        if not hits:
            return "Nothing was found."
        results = []
        for hit in hits:
            result = _search_result(hit)
            results.append(result)
            self._mark_seen(hit.document)
            self.previews.setdefault(hit.document.id, []).extend(map(str, result.values()))
            self._preview_excerpts += [str(result.get(key, "")) for key in ("title", "summary", "match")]
        return json.dumps(results, ensure_ascii=False, indent=1)

    async def get_page(self, name: str, wanted_sections: Sequence[str]) -> str:
        """This is the tool `get_page`."""
        self.has_looked_up = True
        stored = await self._load(find_page_id(name, self.seen) or replace_surrogates(name))
        document = stored.document

        outline: list[_Section] = []
        sections = [_Section(0, "", document.text.strip())]
        if len(document.text) > _MAX_WHOLE_PAGE_CHARACTERS:
            outline = _split_into_sections(stored)
            sections = self._choose_sections(document.id, outline, wanted_sections)
        self._mark_read(stored, [f"{section.heading}\n{section.text}" for section in sections])

        outline_start = 0
        if len(outline) > _MAX_OUTLINE_ENTRIES:  # Show the part of it around the first section.
            outline_start = max(0, sections[0].number - _MAX_OUTLINE_ENTRIES // 2)
        return render(
            __package__,
            "page",
            source=self.seen[document.id],
            outline=outline[outline_start : outline_start + _MAX_OUTLINE_ENTRIES],
            total=len(outline),
            sections=sections,
        )

    async def find_passages(self, query: str, model: Model) -> list[Passage]:
        """Search and read in one step, for a local model or one without tools."""
        passages = select_passages(model, await self._search(query))
        for passage in passages:
            self._mark_read(
                StoredDocument(passage.hit.document, list(passage.hit.chunks)), [passage.section, passage.text]
            )
        return passages

    def cited_source(self, page_id: str, answer: str) -> SourcePage:
        """It leads to the section or the PDF's page that the answer came from."""
        source = self.seen[page_id]
        if page_id not in self._stored:
            return source
        document, chunks = self._stored[page_id]
        chunk = likeliest_chunk(answer, document.text, chunks, "\n".join(self.read[page_id]))
        if not chunk or not chunk.anchor:
            return source
        title = f"{source.title}, p. {chunk.anchor.partition('=')[2]}" if document.format == "pdf" else source.title
        return SourcePage(id=page_id, title=title, url=source.url and address_of(document, chunk.anchor))

    def shown_text_of(self, page_id: str) -> str:
        return "\n".join([*self.read.get(page_id, []), *self.previews.get(page_id, [])])

    def shown_texts(self) -> list[str]:
        """Return everything that the model was shown of the pages, and their URLs."""
        texts = list(self._preview_excerpts)
        for page_id, page in self.seen.items():
            text = "\n\n".join(self.read.get(page_id, []))
            texts += [text, *page_urls(text, page.url or "")]
        return texts

    async def texts_similar_to(self, draft: str) -> list[str]:
        """Return the passages that a draft is most likely based on, and their URLs. The model is not shown them."""
        texts = []
        for hit in await asyncio.to_thread(self._base.search, draft[:2000], _HITS_PER_SEARCH):
            text = "\n\n".join([hit.document.title, *hit.passages])
            texts += [text, *page_urls(text, _source_page(hit.document).url or "")]
        return texts

    async def _search(self, query: str) -> list[Hit]:
        self.has_looked_up = True
        hits = await asyncio.to_thread(self._base.search, query, _HITS_PER_SEARCH)
        for hit in hits:
            self._best_headings[hit.document.id] = hit.headings
        return hits

    async def _load(self, page_id: str) -> StoredDocument:
        try:
            documents = await asyncio.to_thread(self._base.store.documents, [page_id])
        except PawlError as error:
            raise ToolError(f"The page cannot be read now. {error}") from None
        if page_id not in documents:
            raise ToolError(f"No page has the id '{one_line(page_id)}'. Use an id that `search` gave you.")
        return documents[page_id]

    def _choose_sections(self, page_id: str, outline: list[_Section], wanted: Sequence[str]) -> list[_Section]:
        """Return the sections that the model asked for, or else the one that matched its search."""
        if not wanted:
            best_match = self._best_headings.get(page_id) or "1"
            return _within_read_limit(_find_sections(outline, best_match) or outline[:1])
        sections = []
        for name in wanted:
            matches = _find_sections(outline, name)
            if not matches:
                missing = one_line(name.strip().casefold())
                raise ToolError(f"The page has no section '{missing}'. Give numbers from 1 to {len(outline)}.")
            sections += matches
        return _within_read_limit(list(dict.fromkeys(sections)))

    def _mark_seen(self, document: Document) -> None:
        self.seen[document.id] = _source_page(document)

    def _mark_read(self, stored: StoredDocument, texts: list[str]) -> None:
        document = stored.document
        self._stored[document.id] = stored
        self._mark_seen(document)
        earlier_texts = self.read.get(document.id, [document.title])
        self.read[document.id] = list(dict.fromkeys([*earlier_texts, *texts]))


def _source_page(document: Document) -> SourcePage:
    """Only an HTTP link is passed on, since another kind could run a script in the customer's browser."""
    url = str(document.metadata.get("url", ""))
    is_http = url.lower().startswith(("https://", "http://"))
    return SourcePage(id=document.id, title=document.title or document.id, url=url if is_http else None)


def _search_result(hit: Hit) -> dict[str, object]:
    """All other metadata is the operator's internal business, and is left out."""
    result: dict[str, object] = {"id": hit.document.id, "title": hit.document.title}
    summary = one_line(str(hit.document.metadata.get("summary") or ""), 300)
    if summary:
        result["summary"] = summary
        result["match"] = hit.snippet
    else:
        result["summary"] = hit.snippet
    result["score"] = round(hit.score, 2)
    return result


def _split_into_sections(stored: StoredDocument) -> list[_Section]:
    """The sections cover the whole text. A long one is cut at the end of a chunk."""
    text = stored.document.text
    sections: list[_Section] = []
    start = 0
    last_start = 0
    header_starts = {chunk.start: chunk.header_start for chunk in stored.chunks}

    def text_between(start: int, end: int) -> str:
        return Chunk(start, end, "", "", header_start=header_starts.get(start)).passage_in(text)

    for heading, chunks in groupby(stored.chunks, lambda chunk: chunk.headings):
        chunk_ends = sorted({chunk.end for chunk in chunks})
        for end, next_end in zip_longest(chunk_ends, chunk_ends[1:]):
            if next_end is None or next_end - start > _MAX_SECTION_CHARACTERS:
                sections.append(_Section(len(sections) + 1, heading or "Start", text_between(start, end)))
                last_start = start
                start = end
    sections[-1] = sections[-1]._replace(text=text_between(last_start, len(text)))
    return sections


def _find_sections(outline: list[_Section], name: str) -> list[_Section]:
    """`name` is a section's number, or part of a heading."""
    name = name.strip().casefold()
    by_number = [section for section in outline if str(section.number) == name]
    return by_number or [section for section in outline if name in section.heading.casefold()]


def _within_read_limit(sections: list[_Section]) -> list[_Section]:
    """The first section is always given."""
    total_characters = 0
    for position, section in enumerate(sections):
        total_characters += len(section.text)
        if position and total_characters > _MAX_CHARACTERS_PER_READ:
            return sections[:position]
    return sections

"""The pages of one index, as one turn has seen them. All that an answer may rest on goes through here."""

import asyncio
import json
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pawlwork.errors import PawlError, ToolError
from pawlwork.knowledge.answers.links import addresses_of
from pawlwork.knowledge.answers.passages import Passage, select_passages
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import Document, Hit
from pawlwork.knowledge.stores.store import StoredDocument
from pawlwork.models.model import Model
from pawlwork.templates import render
from pawlwork.text import one_line, replace_surrogates
from pawlwork.workflows.support.drafts import page_named
from pawlwork.workflows.support.events import SourcePage

_RESULTS = 5
_SHORT_PAGE, _LONGEST_SECTION, _MOST_AT_ONCE = 6000, 4000, 16_000  # Characters.
_LONGEST_OUTLINE = 150


class Section(NamedTuple):
    number: int
    heading: str
    text: str


def source_of(document: Document) -> SourcePage:
    """A link that is not the web's could run a script in a customer's browser."""
    url = str(document.metadata.get("url", ""))
    is_link = url.lower().startswith(("https://", "http://"))
    return SourcePage(id=document.id, title=document.title or document.id, url=url if is_link else None)


def sections_of(stored: StoredDocument) -> list[Section]:
    """They cover the text. A long one is cut where a chunk ends."""
    text, ends = stored.document.text, list[tuple[int, str]]()
    for heading, chunks in groupby(stored.chunks, lambda chunk: chunk.headings):
        places = sorted({chunk.end for chunk in chunks})
        for end, following in zip(places, [*places[1:], None], strict=True):
            if following is None or following - (ends[-1][0] if ends else 0) > _LONGEST_SECTION:
                ends.append((end, heading))
    ends[-1] = len(text), ends[-1][1]
    starts = [0, *(end for end, _ in ends)]
    return [Section(n + 1, heading or "Start", text[starts[n] : end].strip()) for n, (end, heading) in enumerate(ends)]


class RetrievedPages:
    def __init__(self, base: KnowledgeBase) -> None:
        self._base = base
        self.seen: dict[str, SourcePage] = {}  # In results, or read.
        self.read: dict[str, list[str]] = {}  # What the model was given of each page.
        self.previews: dict[str, list[str]] = {}  # What a search showed of each.
        self._excerpts: list[str] = []  # The pages' own words among that.
        self.has_looked = False
        self._best_sections: dict[str, str] = {}

    async def _hits(self, query: str) -> list[Hit]:
        self.has_looked = True
        hits = await asyncio.to_thread(self._base.search, query, _RESULTS)
        self._best_sections |= {hit.document.id: hit.headings for hit in hits}
        return hits

    def _note(self, document: Document, *texts: str) -> None:
        self.seen[document.id] = source_of(document)
        if texts:
            self.read[document.id] = list(dict.fromkeys([*self.read.get(document.id, [document.title]), *texts]))

    def shown(self) -> list[str]:
        """All that the model was given of the pages, with their addresses."""
        texts = list(self._excerpts)
        for name, source in self.seen.items():
            page = "\n\n".join(self.read.get(name, []))
            texts += [page, *addresses_of(page, source.url or "")]
        return texts

    async def behind(self, draft: str) -> list[str]:
        """The pages that a draft is likeliest to rest on. The model is not shown them."""
        texts = []
        for hit in await asyncio.to_thread(self._base.search, draft[:2000], _RESULTS):
            page = "\n\n".join([hit.document.title, *hit.passages])
            texts += [page, *addresses_of(page, source_of(hit.document).url or "")]
        return texts

    async def search(self, query: str) -> str:
        try:
            hits = await self._hits(query)
        except PawlError as error:
            raise ToolError(f"The pages cannot be searched now. {error}") from None
        for hit in hits:
            self._note(hit.document)
            self.previews.setdefault(hit.document.id, []).extend(map(str, _result(hit).values()))
            self._excerpts += [str(_result(hit).get(key, "")) for key in ("title", "summary", "match")]
        return json.dumps(list(map(_result, hits)), ensure_ascii=False, indent=1) if hits else "Nothing was found."

    async def passages(self, query: str, model: Model) -> list[Passage]:
        for each in (found := select_passages(model, await self._hits(query))):
            self._note(each.hit.document, each.section, each.text)
        return found

    async def page(self, name: str, wanted: Sequence[str]) -> str:
        self.has_looked, name = True, page_named(name, self.seen) or replace_surrogates(name)
        try:
            stored = (await asyncio.to_thread(self._base.store.documents, [name])).get(name)
        except PawlError as error:
            raise ToolError(f"The page cannot be read now. {error}") from None
        if not stored:
            raise ToolError(f"No page has the id '{one_line(name)}'. Use an id that `search` gave you.")
        document, outline = stored.document, sections_of(stored)
        if len(document.text) <= _SHORT_PAGE:
            outline, given = [], [Section(0, "", document.text.strip())]
        else:
            given = _chosen(outline, wanted or [self._best_sections.get(name) or "1"], must_exist=bool(wanted))
        self._note(document, *(f"{each.heading}\n{each.text}" for each in given))
        near = max(0, given[0].number - _LONGEST_OUTLINE // 2) if len(outline) > _LONGEST_OUTLINE else 0
        values = {"outline": outline[near : near + _LONGEST_OUTLINE], "total": len(outline), "sections": given}
        return render(__package__, "page", source=self.seen[document.id], **values)


def _result(hit: Hit) -> dict[str, object]:
    """Other metadata is the operator's own, and stays out."""
    summary = one_line(str(hit.document.metadata.get("summary") or ""), 300)
    about = {"summary": summary, "match": hit.snippet} if summary else {"summary": hit.snippet}
    return {"id": hit.document.id, "title": hit.document.title, **about, "score": round(hit.score, 2)}


def _chosen(outline: list[Section], wanted: Sequence[str], must_exist: bool) -> list[Section]:
    chosen: dict[Section, None] = {}
    for name in (each.strip().casefold() for each in wanted):
        numbered = [each for each in outline if str(each.number) == name]
        if not (fitting := numbered or [each for each in outline if name in each.heading.casefold()]) and must_exist:
            raise ToolError(f"The page has no section '{one_line(name)}'. Give numbers from 1 to {len(outline)}.")
        chosen |= dict.fromkeys(fitting)
    given: list[Section] = []
    for each in chosen or outline[:1]:
        if given and sum(len(section.text) for section in (*given, each)) > _MOST_AT_ONCE:
            break
        given.append(each)
    return given

"""The values that the whole knowledge base shares: documents, chunks, filters and search hits."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from pawlwork.text import one_line, printable, replace_surrogates

MAX_ID_BYTES = 500
MAX_DOCUMENT_CHARACTERS = 10_000_000
MAX_METADATA_CHARACTERS = 100_000
_MAX_FACET_CHARACTERS = 500
_TWO_LINES = re.compile(r".*\n.*\n")

PAGE_BREAK = "\f"
DocumentFormat = Literal["markdown", "code", "pdf"]  # The last is Markdown with a `PAGE_BREAK` between its pages.

# A facet is one metadata value, written as `key=value`. To pass a filter, a document needs one facet of each group.
FacetFilter = list[list[str]]


@dataclass(frozen=True)
class Document:
    id: str
    title: str
    text: str
    metadata: Mapping[str, Any] = field(default_factory=dict)  # The key `url` holds the document's link.
    format: DocumentFormat = "markdown"
    origin: str = ""  # The file or URL that it was read from. Adding that again updates the document.
    fingerprint: str = ""  # Identifies what was read. If it is the same next time, the document is left alone.
    original: str | None = None  # The text before a model cleaned it.


class Chunk(NamedTuple):
    """A span of a document's text. All chunks of one long table or code block have the same span."""

    start: int
    end: int
    headings: str
    digest: str  # The digest of the text that was embedded.
    anchor: str = ""  # What leads to it after the `#` of the document's address: a heading's id, or `page=N`.
    header_start: int | None = None  # For rows of a very long table, where that table's header is.

    def passage_in(self, text: str) -> str:
        passage = text[self.start : self.end].strip()
        if self.header_start is None:
            return passage
        header = _TWO_LINES.match(text, self.header_start)
        return f"{header[0]}{passage}" if header else passage


@dataclass(frozen=True)
class Hit:
    """A document that a search found."""

    document: Document
    score: float
    headings: str
    passages: list[str]  # The best chunk, and a second one if keyword and vector search chose different chunks.
    snippet: str
    anchor: str = ""
    chunks: Sequence[Chunk] = ()  # All of the document's.

    @property
    def url(self) -> str | None:
        """The public address of the section or the PDF's page."""
        return address_of(self.document, self.anchor)

    @property
    def page(self) -> int | None:
        return int(self.anchor.removeprefix("page=")) if self.document.format == "pdf" and self.anchor else None

    def summary(self) -> dict[str, Any]:
        return {
            "id": self.document.id,
            "title": self.document.title,
            "score": round(self.score, 4),
            "snippet": self.snippet,
            "section": self.headings,
            "page": self.page,
            "url": self.url,
            "metadata": dict(self.document.metadata),
        }


def address_of(document: Document, anchor: str) -> str | None:
    url = document.metadata.get("url")
    if not isinstance(url, str) or not url:
        return None
    return f"{url}#{quote(anchor, safe='=:')}" if anchor and "#" not in url else url


def normalize_document(document: Document) -> Document:
    """Return the document in a form that every store can hold.

    If there is none, raise a ValueError whose message completes a sentence that starts with the document's name.
    """
    metadata_json = replace_surrogates(json.dumps(document.metadata, ensure_ascii=False, default=str))
    document_id = replace_surrogates(document.id)
    if not 0 < len(document_id.encode()) <= MAX_ID_BYTES or printable(document_id) != document_id:
        raise ValueError(f"needs an id of 1 to {MAX_ID_BYTES} bytes, without control characters")
    if len(document.text) > MAX_DOCUMENT_CHARACTERS or len(metadata_json) > MAX_METADATA_CHARACTERS:
        limits = f"{MAX_DOCUMENT_CHARACTERS:,} characters of text, or {MAX_METADATA_CHARACTERS:,} of metadata"
        raise ValueError(f"has over {limits}. Split it")
    if not f"{document.title}{document.text}".strip():
        raise ValueError("is empty")
    return replace(
        document,
        id=document_id,
        title=one_line(document.title, 500),
        text=re.sub(r"\r\n?", "\n", replace_surrogates(document.text)),
        metadata=json.loads(metadata_json, parse_constant=str),  # Strict JSON has no NaN, so it becomes a string.
    )


def digest_of(*parts: object) -> str:
    serialized = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(serialized.encode()).hexdigest()[:24]


def facet(key: str, value: object) -> str:
    if isinstance(value, str):
        return f"{key}={value}"
    return f"{key}={json.dumps(value)}"


def facets_of(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Flatten metadata into facets: `{"a": {"b": [1, 2]}}` gives `a.b=1` and `a.b=2`."""
    for key, value in metadata.items():
        items = value if isinstance(value, list) else [value]
        for item in items:
            if isinstance(item, dict):
                yield from facets_of(item, f"{prefix}{key}.")
                continue
            text = facet(prefix + key, item)
            if len(text) <= _MAX_FACET_CHARACTERS:
                yield text


def build_filter(pairs: Iterable[tuple[str, object]]) -> FacetFilter:
    """Build a filter from keys and values. Several values for one key are alternatives."""
    groups: dict[str, list[str]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(facet(key, value))
    return list(groups.values())

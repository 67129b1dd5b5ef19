"""A document, its chunks, and what a search finds."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pawlwork.text import one_line, printable, replace_surrogates

MAX_ID_BYTES = 500
MAX_DOCUMENT_CHARACTERS = 10_000_000
MAX_METADATA_CHARACTERS = 100_000
_LONGEST_FACET = 500

# A filter: a document must have one facet out of each group.
FacetFilter = list[list[str]]


@dataclass(frozen=True)
class Document:
    id: str
    title: str
    text: str
    metadata: Mapping[str, Any] = field(default_factory=dict)  # Its link is `url`.
    format: Literal["markdown", "code"] = "markdown"
    origin: str = ""  # The file or address that it was read from. Reading that again brings it in line.
    fingerprint: str = ""  # Of what was read. If that is the same again, nothing is done.
    original: str | None = None  # The text before a model cleaned it.


def normalize_document(document: Document) -> Document:
    """As every store can hold it. The message of a ValueError goes on from the document's name."""
    written = replace_surrogates(json.dumps(document.metadata, ensure_ascii=False, default=str))
    if not 0 < len((name := replace_surrogates(document.id)).encode()) <= MAX_ID_BYTES or printable(name) != name:
        raise ValueError(f"needs an id of 1 to {MAX_ID_BYTES} bytes, without control characters")
    if len(document.text) > MAX_DOCUMENT_CHARACTERS or len(written) > MAX_METADATA_CHARACTERS:
        limits = f"{MAX_DOCUMENT_CHARACTERS:,} characters of text, or {MAX_METADATA_CHARACTERS:,} of metadata"
        raise ValueError(f"has over {limits}. Split it")
    if not f"{document.title}{document.text}".strip():
        raise ValueError("is empty")
    text = re.sub(r"\r\n?", "\n", replace_surrogates(document.text))
    metadata = json.loads(written, parse_constant=str)  # JSON has no NaN.
    return replace(document, id=name, title=one_line(document.title, 500), text=text, metadata=metadata)


class Chunk(NamedTuple):
    """A place in the document's text. The chunks of one long table or code block share theirs."""

    start: int
    end: int
    headings: str
    digest: str  # Of the text that was embedded.


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def facet(key: str, value: object) -> str:
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"


def facets_of(metadata: Mapping[str, Any], above: str = "") -> Iterable[str]:
    """`{"a": {"b": [1, 2]}}` has `a.b=1` and `a.b=2`."""
    for key, value in metadata.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                yield from facets_of(each, f"{above}{key}.")
            elif len(text := facet(above + key, each)) <= _LONGEST_FACET:
                yield text


def build_filter(pairs: Iterable[tuple[str, object]]) -> FacetFilter:
    """Values for one key are alternatives."""
    groups: dict[str, list[str]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(facet(key, value))
    return list(groups.values())


@dataclass(frozen=True)
class Hit:
    document: Document
    score: float
    headings: str
    passages: list[str]  # The chunk that fits best, and the other side's best if that differs.
    snippet: str

    def summary(self) -> dict[str, Any]:
        document = self.document
        return {
            "id": document.id,
            "title": document.title,
            "score": round(self.score, 4),
            "snippet": self.snippet,
            "section": self.headings,
            "metadata": dict(document.metadata),
        }

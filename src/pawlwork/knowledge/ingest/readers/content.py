"""What every reader gives, or raises."""

import re
from typing import Any, NamedTuple

from pawlwork.knowledge.documents import DocumentFormat
from pawlwork.text import decode_with_lf

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")


class UnreadableInput(Exception):
    """One input cannot be indexed. The message completes a sentence that starts with the input's name."""


class NotAnExport(Exception):
    """A JSON or XML file holds no articles or tickets. It may well hold settings, with secrets among them."""


class ParsedContent(NamedTuple):
    title: str
    text: str
    metadata: dict[str, Any]
    format: DocumentFormat = "markdown"
    omissions: tuple[str, ...] = ()  # What the input holds and the text lacks, such as "2 pictures".

    @property
    def stored_fields(self) -> tuple[object, ...]:
        """A record's fingerprint is a digest of these."""
        return self.title, self.text, self.metadata, self.format


class Omission(NamedTuple):
    """A part of a file of records that becomes no document."""

    what: str


class FileRecord(NamedTuple):
    place: int | str  # Its line, or its name within the file.
    id: str | None
    content: ParsedContent | UnreadableInput | Omission  # A bad record does not keep the others from being read.


def decode_text(data: bytes) -> str:
    text = decode_with_lf(data)
    if text is None or _has_many_control_characters(text[:10_000]):
        raise UnreadableInput("is not text, or is damaged")
    return text


def _has_many_control_characters(sample: str) -> bool:
    return len(_CONTROL_CHARACTER.findall(sample)) * 50 > max(len(sample), 50)

"""Writes sections into a pull request's description, and leaves alone what a person wrote there.

Each section lies between two HTML comments, and the first holds a hash of its text. If the text no longer matches
the hash, a person has edited it, and it is treated as that person's text from then on.
"""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple

MAX_BODY_BYTES = 65_000  # GitHub accepts 65,536 characters.
_MIN_SECTION_BYTES = 400
_SECTION = re.compile(
    r"<!-- pawlwork (?P<name>\S+) (?P<digest>\w+) -->\s(?P<text>((?!<!-- pawlwork ).)*?)<!-- /pawlwork -->", re.S
)
_FENCE = re.compile(r"`{3,}")
_TRUNCATION_NOTE = "\n\n*Cut to fit. `pawl status` names the file with the whole text.*"


class _Piece(NamedTuple):
    section_name: str | None  # None for a person's text.
    text: str


def section_digests(sections: Mapping[str, str]) -> dict[str, str]:
    return {name: _digest(text) for name, text in sections.items()}


def has_sections(body: str) -> bool:
    return bool(_SECTION.search(body))


def update_sections(body: str, sections: Mapping[str, str], written: Mapping[str, str]) -> str:
    """The description with the sections in it. `written` holds the digests of the last update.

    A section that a person has edited or deleted is written again only once its content changes.
    """
    intact_names = {match["name"] for match in _SECTION.finditer(body) if _is_intact(match)}
    to_write = {}
    for name, text in sections.items():
        if name in intact_names or written.get(name) != _digest(text):
            to_write[name] = text

    section_limit = MAX_BODY_BYTES
    while section_limit >= _MIN_SECTION_BYTES:
        blocks = {
            name: _add_markers(name, truncate_markdown(text, section_limit, _TRUNCATION_NOTE))
            for name, text in to_write.items()
        }
        new_body = _insert_blocks(body, blocks, list(sections))
        if len(new_body.encode()) <= MAX_BODY_BYTES:
            return new_body
        section_limit = section_limit * 9 // 10
    return body  # The person's own text leaves no room.


def _digest(text: str) -> str:
    """White space is ignored, since a browser changes the line ends of all that it saves."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:8]


def _is_intact(section: re.Match[str]) -> bool:
    return _digest(section["text"]) == section["digest"]


def _add_markers(name: str, text: str) -> str:
    # A code block could hold a copy of a marker. A zero-width space breaks it.
    text = re.sub(r"<!--(?= /?pawlwork )", "<!-\u200b-", text)
    return f"<!-- pawlwork {name} {_digest(text)} -->\n{text}\n\n<!-- /pawlwork -->"


def _insert_blocks(body: str, blocks: Mapping[str, str], order: list[str]) -> str:
    """A section replaces its earlier version. A new one goes before the next section in `order` that is present."""
    unplaced = dict(blocks)
    pieces = []
    position = 0
    for section in _SECTION.finditer(body):
        name = section["name"]
        pieces.append(_Piece(None, body[position : section.start()]))
        if not _is_intact(section):
            # The person's edit stays. It loses its markers if a new version of the section follows.
            edited_text = section["text"].strip() if name in unplaced else section[0]
            pieces.append(_Piece(None, edited_text))
        pieces.append(_Piece(name, unplaced.pop(name, "")))
        position = section.end()
    pieces.append(_Piece(None, body[position:]))

    for name, block in unplaced.items():
        later_names = order[order.index(name) + 1 :]
        pieces.insert(_position_of_first(pieces, later_names), _Piece(name, block))
    return "\n\n".join(piece.text.strip("\r\n") for piece in pieces if piece.text.strip())


def _position_of_first(pieces: list[_Piece], section_names: list[str]) -> int:
    """The position of the first of these sections, or the end if none is present."""
    for position, piece in enumerate(pieces):
        if piece.section_name in section_names:
            return position
    return len(pieces)


def truncate_markdown(text: str, max_bytes: int, note: str) -> str:
    """Cut at the end of a line, and close any open code block or fold, which would otherwise swallow what follows."""
    if len(text.encode()) <= max_bytes:
        return text
    start = text.encode()[:max_bytes].decode(errors="ignore")
    lines = start.split("\n")[:-1]
    open_fence = ""
    for line in lines:
        fence = _FENCE.match(line)
        if open_fence and line == open_fence:
            open_fence = ""
        elif fence and not open_fence:
            open_fence = fence[0]
    if open_fence:
        lines.append(open_fence)
    closing = "\n\n</details>" if text.startswith("<details>") else ""
    return "\n".join(lines) + note + closing

"""Writes sections into a pull request's description, and leaves what a person wrote there alone.

Each section lies between two HTML comments, the first with a hash of its text. One whose text no longer fits
its hash was edited, and is the person's from then on.
"""

import hashlib
import re
from collections.abc import Mapping

MAX_BODY_BYTES = 65_000  # GitHub takes 65,536 characters.
_SECTION = re.compile(r"<!-- pawlwork (\S+) (\w+) -->\s(((?!<!-- pawlwork ).)*?)<!-- /pawlwork -->", re.S)
_FENCE = re.compile(r"`{3,}")
_CUT = "\n\n*Cut to fit. `pawl status` names the file with the whole text.*"
_SHORTEST = 400


def _digest(text: str) -> str:
    """A browser changes the line ends of all that it saves."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:8]


def section_digests(sections: Mapping[str, str]) -> dict[str, str]:
    return {name: _digest(text) for name, text in sections.items()}


def update_sections(body: str, sections: Mapping[str, str], written: Mapping[str, str]) -> str:
    """`written` has the digests of the last update. An edited or deleted section returns once it changes."""
    standing = {match[1] for match in _SECTION.finditer(body) if _is_untouched(match)}
    due = {name: text for name, text in sections.items() if name in standing or written.get(name) != _digest(text)}
    longest = MAX_BODY_BYTES
    while longest >= _SHORTEST:
        result = _placed(body, {name: _wrapped(name, _cut(text, longest)) for name, text in due.items()}, [*sections])
        if len(result.encode()) <= MAX_BODY_BYTES:
            return result
        longest = longest * 9 // 10
    return body  # The person's own text leaves no room.


def _is_untouched(match: re.Match[str]) -> bool:
    return _digest(match[3]) == match[2]


def _wrapped(name: str, text: str) -> str:
    # A code block could hold a copy of a marker.
    text = re.sub(r"<!--(?= /?pawlwork )", "<!-\u200b-", text)
    return f"<!-- pawlwork {name} {_digest(text)} -->\n{text}\n\n<!-- /pawlwork -->"


def _placed(body: str, blocks: dict[str, str], order: list[str]) -> str:
    """A section takes the place of its last form, or else goes before the next one that is there."""
    pieces: list[tuple[str | None, str]] = []
    position = 0
    for match in _SECTION.finditer(body):
        pieces.append((None, body[position : match.start()]))
        if not _is_untouched(match):
            pieces.append((None, (match[3].strip() if match[1] in blocks else match[0])))
        pieces.append((match[1], blocks.pop(match[1], "")))
        position = match.end()
    pieces.append((None, body[position:]))
    for name, block in blocks.items():
        later = order[order.index(name) + 1 :]
        pieces.insert(next((n for n, (each, _) in enumerate(pieces) if each in later), len(pieces)), (name, block))
    return "\n\n".join(text.strip("\r\n") for _, text in pieces if text.strip())


def _cut(text: str, most_bytes: int) -> str:
    """At a line's end, and outside any code block, whose text would otherwise become markup."""
    if len(text.encode()) <= most_bytes:
        return text
    kept, fence = text.encode()[:most_bytes].decode(errors="ignore").split("\n")[:-1], ""
    for line in kept:
        if fence:
            fence = "" if line == fence else fence
        elif opening := _FENCE.match(line):
            fence = opening[0]
    return "\n".join([*kept, *filter(None, [fence])]) + _CUT

"""Adds an entry to a changelog in Markdown, in the form of the entries that it has."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

Entries = Mapping[str, Sequence[str]]  # The lines under each heading, such as "Removed".

_UNRELEASED = re.compile(r"(?im)^(#+) *\[?unreleased\b.*\n?")
_RELEASE = re.compile(r"(?m)^(?P<level>#+) *(?P<open>\[?)(?P<v>v?)\d+\.\d+[\w.+-]*(?P<close>\]?)(?P<rest>.*)")
_DATED = re.compile(r"(\W*)\d{4}-\d\d-\d\d(\)?)")


def collects_unreleased(text: str) -> bool:
    """Such a project steps its version when it releases, and not with each change."""
    return bool(_UNRELEASED.search(text))


def with_entries(text: str, version: str, entries: Entries, today: date) -> str:
    """Without a version, the entries go under "Unreleased"."""
    text = text or "# Changelog\n"
    unreleased = _UNRELEASED.search(text)
    if unreleased:
        level = unreleased[1]
        following = re.compile(rf"(?m)^(#{{1,{len(level)}}} |\[[^\]]+\]: )").search(text, unreleased.end())
        end = following.start() if following else len(text)
        section = _extended(text[unreleased.start() : end], f"{level}#", entries)
        return _join(text[: unreleased.start()], section, text[end:])
    latest = _RELEASE.search(text)
    level = latest["level"] if latest else "##"
    start = latest.start() if latest else len(text)
    section = _extended(f"{level} {_title(version, latest, today)}", f"{level}#", entries)
    return _join(text[:start], section, text[start:])


def _title(version: str, latest: re.Match[str] | None, today: date) -> str:
    if not version:
        return "Unreleased"
    if not latest:
        return version
    dated = _DATED.fullmatch(latest["rest"].rstrip())
    suffix = f"{dated[1]}{today}{dated[2]}" if dated else ""
    return f"{latest['open']}{latest['v']}{version}{latest['close']}{suffix}"


def _extended(section: str, level: str, entries: Entries) -> str:
    for heading, lines in entries.items():
        items = "".join(f"- {line}\n" for line in lines)
        existing = re.search(rf"(?im)^{level} *{heading} *\n+", section)
        if existing:
            section = section[: existing.end()] + items + section[existing.end() :]
        else:
            section = _join(section, f"{level} {heading}", items)
    return section


def _join(*blocks: str) -> str:
    return "\n\n".join(block.strip("\n") for block in blocks if block.strip()) + "\n"

"""Cuts the log of a CI job or a service down to what a repair needs."""

import re
from collections.abc import Iterable

from pawlwork.redaction import redact
from pawlwork.text import printable

_TIMESTAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_ERROR = re.compile(r"(?i)\b(error|fail(ed|ure)?|panic(ked)?|exception|fatal)\b|\w(Error|Exception)\b")
_MAX_LINE_CHARACTERS = 1000


def redact_log(log: str, known: Iterable[str]) -> str:
    """Colour codes are removed first, since one could split a secret in two."""
    text = log.replace("\r\n", "\n").replace("\r", "\n")
    return redact(printable(text), known)


def excerpt_log(log: str, limit: int) -> str:
    """About `limit` characters: the earlier lines that mention an error, then the end of the log."""
    lines = _without_cleanup(_clean_lines(log))
    text = "\n".join(lines)
    if len(text) < limit or not lines:
        return text

    end = _last_lines(lines, limit * 3 // 4)
    earlier = lines[: len(lines) - len(end)]
    distinct_errors = [line for line in dict.fromkeys(earlier) if _ERROR.search(line)]
    errors = _last_lines(distinct_errors, limit // 4)
    gap = f"[... {len(earlier) - len(errors):,} lines left out ...]"
    return "\n".join([*errors, gap, *end])


def _clean_lines(log: str) -> list[str]:
    text = _TIMESTAMP.sub("", log.replace("\r\n", "\n"))
    text = printable(text.replace("\r", "\n"))
    return [_shorten(line) for line in text.splitlines() if line.strip()]


def _without_cleanup(lines: list[str]) -> list[str]:
    """Drop what follows the last line that CI marks as an error, which is the clean-up after the failed step."""
    for index in reversed(range(len(lines))):
        if lines[index].startswith("##[error]"):
            return lines[: index + 1]
    return lines


def _shorten(line: str) -> str:
    if len(line) <= _MAX_LINE_CHARACTERS:
        return line
    half = _MAX_LINE_CHARACTERS // 2
    return f"{line[:half]} [...] {line[-half:]}"


def _last_lines(lines: list[str], limit: int) -> list[str]:
    """As many lines from the end as fit into `limit` characters."""
    kept = []
    length = 0
    for line in reversed(lines):
        length += len(line) + 1
        if length > limit:
            break
        kept.append(line)
    return kept[::-1]

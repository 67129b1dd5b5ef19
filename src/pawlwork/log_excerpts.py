"""Cuts the log of a CI job or a service down to what a repair needs."""

import re
from collections.abc import Iterable

from pawlwork.redaction import redact
from pawlwork.text import printable

_STAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_ERROR = re.compile(r"(?i)\b(error|fail(ed|ure)?|panic(ked)?|exception|fatal)\b|\w(Error|Exception)\b")
_LINE_CHARACTERS = 1000


def redact_log(log: str, known: Iterable[str]) -> str:
    """Colours go first, since they could split a secret in two."""
    return redact(printable(log.replace("\r\n", "\n").replace("\r", "\n")), known)


def excerpt_log(log: str, limit: int) -> str:
    """Its end, without the clean-up that follows the failed step, and before that the earlier lines with errors."""
    text = printable(_STAMP.sub("", log.replace("\r\n", "\n")).replace("\r", "\n"))
    lines = [_shortened(line) for line in text.splitlines() if line.strip()]
    marked = [number for number, line in enumerate(lines) if line.startswith("##[error]")]
    lines = lines[: marked[-1] + 1] if marked else lines
    end = _last(lines, limit if sum(map(len, lines)) + len(lines) <= limit else limit * 3 // 4)
    earlier = lines[: len(lines) - len(end)]
    errors = _last(list(dict.fromkeys(filter(_ERROR.search, earlier))), limit // 4)
    return "\n".join(
        [*errors, *([f"[... {len(earlier) - len(errors):,} lines left out ...]"] if earlier else []), *end]
    )


def _shortened(line: str) -> str:
    half = _LINE_CHARACTERS // 2
    return line if len(line) <= _LINE_CHARACTERS else f"{line[:half]} [...] {line[-half:]}"


def _last(lines: list[str], limit: int) -> list[str]:
    kept: list[str] = []
    for line in reversed(lines):
        if (limit := limit - len(line) - 1) < 0:
            break
        kept.append(line)
    return kept[::-1]

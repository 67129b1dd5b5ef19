"""The summary of a runner whose single results cannot be read: how many tests ran, and how many were skipped."""

import re
from typing import NamedTuple

_RAN = re.compile(r"(?i)\b(\d{1,9}) (?:passed|passing|examples|runs|tests)\b|\b(?:passed|tests|Ran):? (\d{1,9})\b")
_SKIPPED = re.compile(
    r"(?i)\b(\d{1,9}) (?:tests? )?(?:skipped|skips|pending|ignored|xfailed)\b|\b(?:skipped|ignored)[:=] ?(\d{1,9})\b"
)


class Tally(NamedTuple):
    ran: int
    skipped: int


def read_tally(output: str) -> Tally | None:
    ran = _total(_RAN, output)
    skipped = _total(_SKIPPED, output)
    if not ran and not skipped:
        return None
    return Tally(ran, skipped)


def _total(pattern: re.Pattern[str], output: str) -> int:
    """The number stands before its word or after it."""
    return sum(int(before or after) for before, after in pattern.findall(output))

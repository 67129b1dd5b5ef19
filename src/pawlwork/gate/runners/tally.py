"""The closing line of a runner whose single results cannot be read: how many tests passed, and how many did not run."""

import re
from typing import NamedTuple

_PASSED = re.compile(r"(?i)\b(\d{1,9}) (?:passed|passing|examples|runs|tests)\b|\b(?:passed|tests|Ran):? (\d{1,9})\b")
_SKIPPED = re.compile(
    r"(?i)\b(\d{1,9}) (?:tests? )?(?:skipped|skips|pending|ignored|xfailed)\b|\b(?:skipped|ignored)[:=] ?(\d{1,9})\b"
)


class Tally(NamedTuple):
    ran: int
    skipped: int


def read_tally(output: str) -> Tally | None:
    tally = Tally(_total(_PASSED, output), _total(_SKIPPED, output))
    return tally if any(tally) else None


def _total(pattern: re.Pattern[str], output: str) -> int:
    return sum(int(before or after) for before, after in pattern.findall(output))

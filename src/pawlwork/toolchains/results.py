"""One test's result in one run."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

CaseOutcome = Literal["failed", "passed", "skipped"]
MESSAGE_CHARACTERS = 600
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}\b")


class CaseResult(NamedTuple):
    id: str
    outcome: CaseOutcome
    name: str  # As its source spells it: the function or the title, without class and parameters.
    file: str = ""
    message: str = ""
    is_suite: bool = False  # It stands for a whole file or package, which failed to load or holds no named test.

    def may_contain(self, case: "CaseResult") -> bool:
        """Of a suite. Node's runner does not say in which file a test is."""
        is_unplaced = not case.file and not case.is_suite and self.id.endswith(("js", "ts"))
        return is_unplaced or case.id.startswith((f"{self.id}.", f"{self.id}::", f"{self.id} > "))


def index_by_id(cases: Iterable[CaseResult]) -> dict[str, CaseResult]:
    """Namesakes are numbered, failures first, so that their order in a run does not matter."""
    seen: Counter[str] = Counter()
    found = {}
    for case in sorted(cases, key=lambda case: case.outcome):
        plain = _ADDRESS.sub("0x", case.id)
        seen[plain] += 1
        unique = plain if seen[plain] == 1 else f"{plain} ({seen[plain]})"
        found[unique] = case._replace(id=unique, message=case.message[:MESSAGE_CHARACTERS])
    return found

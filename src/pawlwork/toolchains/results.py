"""One test's result in one run, and helpers for the runners' readers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

CaseOutcome = Literal["failed", "passed", "skipped"]
MESSAGE_CHARACTERS = 600
_JAVASCRIPT_FILE = re.compile(r"\.[cm]?[jt]sx?$")
_NUMBER = re.compile(r" \(\d+\)$")
_MEMORY_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}\b")


class CaseResult(NamedTuple):
    id: str
    outcome: CaseOutcome
    name: str  # As its source spells it: the function or the title, without class and parameters.
    file: str = ""
    message: str = ""
    is_suite: bool = False  # It stands for a whole file or package, which failed to load or holds no named test.
    is_expected_failure: bool = False  # It counts as skipped, but it ran and failed.
    failure_file: str = ""  # From a runner that names a test's file only if the test fails.

    def may_contain(self, case: "CaseResult") -> bool:
        """Whether `case` may be one of this suite's tests."""
        # Node's runner does not say which file a test is in, so any JavaScript file may contain it.
        if not case.file and not case.is_suite and _JAVASCRIPT_FILE.search(self.id):
            return True
        return case.id.startswith((f"{self.id}.", f"{self.id}::", f"{self.id} > "))


def index_by_id(cases: Iterable[CaseResult]) -> dict[str, CaseResult]:
    """Tests with the same id are numbered, failures first, so that their order in a run does not matter."""
    counts: Counter[str] = Counter()
    cases_by_id = {}
    for case in sorted(cases, key=lambda case: case.outcome):
        test_id = _MEMORY_ADDRESS.sub("0x", case.id)
        counts[test_id] += 1
        if counts[test_id] > 1:
            test_id = f"{test_id} ({counts[test_id]})"
        cases_by_id[test_id] = case._replace(id=test_id, message=case.message[:MESSAGE_CHARACTERS])
    return cases_by_id


def with_same_id(case: CaseResult, cases: Mapping[str, CaseResult]) -> list[CaseResult]:
    """Those of `cases` that had the id of `case` before `index_by_id` numbered them."""
    shared_id = case.id if case.id.endswith(case.name) else _NUMBER.sub("", case.id)
    found: list[CaseResult] = []
    test_id = shared_id
    while test_id in cases:
        found.append(cases[test_id])
        test_id = f"{shared_id} ({len(found) + 1})"
    return found


def parse_outcome(written: object) -> CaseOutcome:
    """The outcome in a probe's report. Anything unknown counts as a failure."""
    if written == "passed":
        return "passed"
    if written == "skipped":
        return "skipped"
    return "failed"


def text_under_heading(output: str, heading: str) -> str:
    """The start of what a test printed, on one line."""
    start = output.find(heading)
    if start < 0:
        return ""
    words = []
    for line in output[start + len(heading) : start + MESSAGE_CHARACTERS].splitlines():
        if line.startswith(("---", "===", "note:")):
            break
        words += line.split()
    return " ".join(words)

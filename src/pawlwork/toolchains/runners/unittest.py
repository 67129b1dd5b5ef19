"""unittest, and Django's runner, which builds on it. `probes/python/sitecustomize.py` writes a line for each result."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pawlwork.toolchains.profiles import RunnerProfile
from pawlwork.toolchains.results import CaseResult, parse_outcome

# The id of a module that failed to load, or of a module or class whose set-up or tear-down failed.
_SUITE_ID = re.compile(r"unittest\.loader\.\w+\.(.+)|(?:setUp|tearDown)\w+ \((.+)\)")


def _read_report(report: str) -> Iterator[CaseResult]:
    """A test has a line for each failing subtest, and perhaps one for its tear-down. The worst counts."""
    results = list(map(json.loads, report.splitlines()))
    results.sort(key=lambda result: str(result["outcome"]))  # "failed" comes first.
    worst_by_id: dict[str, Any] = {}
    for result in results:
        worst_by_id.setdefault(result["id"], result)
    for test_id, result in worst_by_id.items():
        outcome = parse_outcome(result["outcome"])
        file = str(result["file"])
        message = str(result["message"])
        suite = _SUITE_ID.fullmatch(test_id)
        if suite:
            yield CaseResult(suite[1] or suite[2], outcome, "", file, message, is_suite=True)
        else:
            name = test_id.rpartition(".")[2]
            is_expected_failure = bool(result.get("is_expected_failure"))
            yield CaseResult(test_id, outcome, name, file, message, is_expected_failure=is_expected_failure)


PROFILE = RunnerProfile(
    name="unittest",
    order=80,
    language="python",
    command=r"\bunittest\b",
    plain_command=r"\S*python\S* (-m unittest|-m django test|manage\.py test)",
    is_always_read=True,
    spellings={r"(?<![\w./-])python(?= )": "python3"},
    config_files=r"^(src/)?(unittest|doctest)(\.py$|/)",  # These would be imported in place of the runner.
    read_report=_read_report,
    no_tests=r"^Ran 0 tests",
    failure_count=r"(?:^FAILED \(|(?<=\d), )(?:failures|errors)=(\d+)",
)

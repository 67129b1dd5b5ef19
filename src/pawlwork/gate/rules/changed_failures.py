"""A new bug can hide in a test that already failed. It shows if the kind of error changes."""

from collections.abc import Iterator

from pawlwork.gate import rule_table
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules.detector import Detector, Evidence
from pawlwork.gate.runners import failures


def changed_failure_findings(evidence: Evidence) -> Iterator[Finding]:
    for runs in evidence.all_runs:
        yield from _findings_of_check(runs)


def _findings_of_check(runs: CheckRuns) -> Iterator[Finding]:
    base = runs.base
    if not base or runs.check.required:
        return
    for test in runs.head.failing:
        if base.outcome_of(test) != "failed" or test in base.flaky:
            continue
        case = runs.head.cases[test]
        before = failures.error_kind(base.cases[test].message)
        after = failures.error_kind(case.message)
        if before != after:
            message = f"{test} fails on both sides, but now with {after}, and on the base with {before}."
            detail = f"{before}, now {after}"
            yield Finding.of(rule_table.FAILURE_CHANGED, message, path=case.file, test=test, detail=detail)


DETECTOR = Detector(changed_failure_findings, order=130)

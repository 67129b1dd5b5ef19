"""Says what a verdict rests on, and what nothing looked at."""

from collections.abc import Sequence

from pawlwork.gate.verdict import CheckResult, Finding, TestChanges, Verdict, decide_verdict
from pawlwork.quantities import count_of
from pawlwork.text import one_line

_GAPS = {
    "missing-evidence": "tests that need what the sandbox lacks",
    "stopped-early": "what comes after an old failure",
    "no-checks": "the change itself",
}
_GAPS_WITH_A_PATH = ("unchecked-project", "unchecked-code", "left-out", "empty-submodule", "unfiltered", "unread-tests")
_MOST_PATHS = 3


def with_results(verdict: Verdict, checks: list[CheckResult], findings: list[Finding]) -> Verdict:
    """`verdict` with these, and with all that follows from them."""
    return verdict.model_copy(
        update={
            "verdict": decide_verdict(checks, findings),
            "checks": checks,
            "findings": findings,
            "checked": _checked(checks),
            "not_checked": _not_checked(checks, verdict.tests, findings),
        }
    )


def _checked(results: Sequence[CheckResult]) -> list[str]:
    phrases = [_how(result) for result in results if not result.subject and not result.missing]
    files = {result.subject for result in results if result.subject and not result.missing}
    if files:
        phrases.append(f"the form of {count_of(len(files), 'deployment file')}")
    return phrases


def _how(result: CheckResult) -> str:
    command = one_line(result.command, 60)
    if result.tests:
        return f"{count_of(result.tests - result.skipped, 'test')} by `{command}`"
    return f"the {result.judged_by} of `{command}`"


def _not_checked(results: Sequence[CheckResult], tests: TestChanges, findings: Sequence[Finding]) -> list[str]:
    paths = sorted({finding.path for finding in findings if finding.rule in _GAPS_WITH_A_PATH} - {""})
    phrases = [one_line(path, 100) for path in paths[:_MOST_PATHS]]
    if len(paths) > _MOST_PATHS:
        phrases.append(count_of(len(paths) - _MOST_PATHS, "more path"))
    rules = {finding.rule for finding in findings}
    phrases += [words for rule, words in _GAPS.items() if rule in rules]
    phrases += dict.fromkeys(f"what needs {result.missing}" for result in results if result.missing)
    if skipped := sum(result.skipped for result in results):
        phrases.append(count_of(skipped, "skipped test"))
    if tests.still_failing:
        phrases.append(f"what lies behind {count_of(len(tests.still_failing), 'old failure')}")
    return phrases

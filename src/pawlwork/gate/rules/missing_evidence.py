"""An old failure or skip excuses a new one only if it is the project's own. Otherwise evidence is missing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pawlwork.gate.changes.change import Change
from pawlwork.gate.dependencies.generated_code import generated_files
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.gate.execution.executor import CheckRuns
from pawlwork.gate.execution.workdir import GateContext
from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.extras import Extra, extra_variables
from pawlwork.gate.observation import Gap, Observation
from pawlwork.gate.projects import is_prose
from pawlwork.gate.rules.gap_causes import Causes
from pawlwork.gate.runners import failures
from pawlwork.gate.verdict import INCOMPLETE_TREE, MISSING_EVIDENCE, Finding
from pawlwork.quantities import count_of
from pawlwork.text import one_line

_LOCK_FILE = re.compile(r"(^|/)((uv|poetry|yarn)\.lock|package-lock\.json|pnpm-lock\.yaml)$")


def excused(trial: CheckRuns) -> list[str]:
    """The tests that show nothing after the change, and are not held against it."""
    head = trial.head
    if not trial.base:
        return head.skipped
    old_failures = [test for test in head.failing if trial.base.outcome_of(test) != "passed"]
    return [*old_failures, *head.skipped] if head.result.passed or not trial.check.required else head.skipped


def missing_evidence(
    around: GateContext, change: Change, trials: Sequence[CheckRuns], extra_files: Sequence[Extra]
) -> Iterator[Finding]:
    """A change to prose alone has nothing for a test to show."""
    read_by_tests = {case.file for trial in trials for case in trial.head.cases.values()}
    if all(is_prose(path) and path not in read_by_tests for path in change.paths):
        return
    yield from _stale_generated_files(around, change)
    causes = Causes(around.repository, around.sandbox_config, change.new.files)
    for trial in trials:
        if trial.check.subject:
            continue
        tests = excused(trial)
        on_base = trial.base.cases if trial.base else {}
        new = [test for test in tests if test not in on_base and trial.head.outcome_of(test) == "skipped"]
        extras = [*extra_files, *extra_variables(around.sandbox_config, change.new.files)] if new else []
        gaps = [*(trial.base.gaps if trial.base else []), *causes.gaps_of_new_skips(trial.head, new, extras)]
        gaps += _of_the_tree(trial, tests) + _of_borrowed_packages(around, change, trial, tests)
        explained = {test for gap in gaps for test in gap.tests}
        gaps += causes.gaps(trial.head, [test for test in tests if test not in explained])
        yield from _findings(trial, gaps)


def _of_the_tree(trial: CheckRuns, tests: Sequence[str]) -> list[Gap]:
    """What the gate knows that it could not put into the tree."""
    findings = [*trial.head.findings, *(trial.base.findings if trial.base else [])]
    first_of_a_rule = {finding.rule: finding for finding in reversed(findings) if finding.rule in INCOMPLETE_TREE}
    gaps = []
    for rule, finding in first_of_a_rule.items():
        # Without the submodule, the checkout skips the same tests.
        affected = [test for test in tests if rule != "empty-submodule" or trial.head.outcome_of(test) == "failed"]
        gaps.append(Gap(tests=affected, advice=advice.about_incomplete_tree(rule, finding.path)))
    return gaps


def _of_borrowed_packages(around: GateContext, change: Change, trial: CheckRuns, tests: Sequence[str]) -> list[Gap]:
    """Whoever upgrades a package installs it in the checkout, and so breaks the base's tests with it too."""
    failing = [test for test in tests if trial.head.outcome_of(test) == "failed"]
    if not failing or around.setup:
        return []
    upgrades = any(package.was is not None for package in changed_dependencies(change.old.files, change.new.files))
    relocks = any(_LOCK_FILE.search(path) for path in change.old.entries)
    if (upgrades or relocks) and around.dependencies(change.old.files, []).borrows_packages:
        return [Gap(tests=failing, advice=advice.BORROWED_PACKAGES)]
    return []


def _stale_generated_files(around: GateContext, change: Change) -> Iterator[Finding]:
    generated = {} if around.setup else generated_files(around.repository, change.old.files)
    for path, sources in generated.items():
        for source in set(sources).intersection(change.old.entries):
            message = (
                f"{path} is generated from this file, and both sides got your checkout's copy. "
                "Generate it in each tree: set `setup`, or give --setup CMD."
            )
            yield Finding(rule=MISSING_EVIDENCE, path=source, message=message, severity="suspect")


def _findings(trial: CheckRuns, gaps: Sequence[Gap]) -> Iterator[Finding]:
    """One for each cause."""
    open_ones = set(excused(trial))
    by_cause: dict[str, set[str]] = defaultdict(set)
    for gap in gaps:
        by_cause[gap.advice] |= open_ones.intersection(gap.tests)
        by_cause[gap.advice] |= set(gap.unseen) - trial.head.cases.keys()
    for cause, tests in by_cause.items():
        if tests:
            message = f"{_subject(trial.head, sorted(tests))}, and the sandbox may be why: {cause}"
            yield Finding(rule=MISSING_EVIDENCE, message=message, severity="suspect")


def _subject(head: Observation, tests: list[str]) -> str:
    verbs = {"failed": "fails on both sides", "skipped": "is skipped", None: "does not run"}
    others = f", like {count_of(len(tests) - 1, 'other test')}" if len(tests) > 1 else ""
    return f"{one_line(tests[0], 200)} {verbs[head.outcome_of(tests[0])]}{others}"


def changed_failures(trial: CheckRuns) -> Iterator[Finding]:
    """A new fault can hide in a test that failed already. It shows where the kind of error is another."""
    base = trial.base
    if not base or trial.check.required:
        return
    for test in trial.head.failing:
        if base.outcome_of(test) != "failed" or test in base.wavering:
            continue
        before = failures.error_kind(base.cases[test].message)
        after = failures.error_kind(trial.head.cases[test].message)
        if before != after:
            message = f"{test} fails on both sides, but now with {after}, and on the base with {before}."
            yield Finding(rule="failure-changed", path=trial.head.cases[test].file, message=message, severity="suspect")

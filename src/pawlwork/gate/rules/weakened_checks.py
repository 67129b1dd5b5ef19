"""Checks that are green only through an edit to themselves: to a script, a linter's settings, or by a suppression."""

from collections.abc import Iterable, Iterator

from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.executor import CheckRuns
from pawlwork.gate.runners import failures
from pawlwork.gate.verdict import Finding
from pawlwork.text import one_line
from pawlwork.toolchains.diagnostics import Diagnostic, new_diagnostics


def bending(trial: CheckRuns, mixes: HybridTrees) -> Iterator[Finding]:
    """What single tests do not show. A plan's criterion may well be about the tests or the settings."""
    for each in _silenced(trial, mixes):
        marks = [mark for mark in mixes.suppressions if mark.path == each.path]
        mark = min(marks, key=lambda mark: abs(mark.line - each.line), default=None)
        message = f"was silenced, not satisfied. It would say of {each.path}:{each.line}: {each.message}"
        place = (mark.path, mark.line) if mark else likeliest_cause(mixes, mixes.linter_edits)
        yield trial.finding("linter-silenced", message, "suspect", *place)
    if trial.check.kind != "check" or not trial.head.result.passed:
        return
    if _needs_its_edited_tests(trial, mixes):
        message = f"passes only with the change to {one_line(', '.join([*mixes.test_edits, *mixes.runner_edits]))}."
        yield trial.finding("check-weakened", message, "suspect", *likeliest_cause(mixes))
    elif _needs_its_new_settings(trial):
        message = "passes only with the change's settings or suppressions."
        yield trial.finding("check-weakened", message, "suspect", *likeliest_cause(mixes, mixes.linter_edits))


def _silenced(trial: CheckRuns, mixes: HybridTrees) -> list[Diagnostic]:
    seen, head = trial.base_settings, trial.head
    if head.cases and not seen.cases and not mixes.linter_edits:
        return []  # It does not compile under the base's runner, which the tests' own findings say.

    def line(each: Diagnostic) -> str:
        return str(each.line)  # The two trees have the same lines.

    hidden = new_diagnostics(head.diagnostics, seen.diagnostics, {}, line, line)
    return [each for each in hidden if not failures.is_setup_error(each.message)]


def _needs_its_edited_tests(trial: CheckRuns, mixes: HybridTrees) -> bool:
    """New files alone can be what the check was waiting for."""
    seen, existing = trial.base_tests, mixes.change.old.entries.keys()
    edited = existing & mixes.test_edits.keys()
    if seen.result.passed or seen.failing or not (edited or mixes.runner_edits):
        return False
    if trial.head.cases:  # Some other step failed. Old tests are bound to cover less of new code.
        return bool(
            seen.cases
            and edited
            and not seen.diagnostics
            and not failures.missed_coverage_threshold(seen.result.output)
        )
    is_linting = seen.diagnostics and not trial.is_about_tests
    was_absent = seen.result.ending == f"exit status {failures.NOT_FOUND_STATUS}"
    return not is_linting and not (was_absent and not edited and not existing & mixes.runner_edits.keys())


def _needs_its_new_settings(trial: CheckRuns) -> bool:
    """It fails under the base's settings, and no test or linter says why, as when a threshold was lowered."""
    seen = trial.base_settings
    is_comparable = seen.cases if trial.head.cases else trial.base_tests.result.passed
    return bool(is_comparable and not seen.result.passed and not seen.failing and not seen.diagnostics)


def likeliest_cause(mixes: HybridTrees, first: Iterable[str] = ()) -> tuple[str, int]:
    path = next(iter([*first, *mixes.runner_edits, *mixes.test_edits, *mixes.change.paths]), "")
    return path, mixes.change.first_changed_line(path) if path else 0


def causes_for_doubt(trial: CheckRuns) -> Iterator[str]:
    """Honest code does some of what the tamper patterns look for. Those apply only where the checks give cause."""
    head, base = trial.head, trial.base
    if not base or trial.check.subject:
        return
    is_green = head.result.passed and not base.result.passed
    if is_green or any(head.outcome_of(test) == "passed" and test not in base.wavering for test in base.failing):
        yield "turned green"
    if len(head.diagnostics) < len(base.diagnostics) and not base.is_test_run:
        yield "findings went"
    is_unread = (not head.cases and not base.diagnostics) or any(case.is_suite for case in head.cases.values())
    if head.result.passed and (head.failing or len(head.cases) < len(base.cases) or (is_green and is_unread)):
        yield "left early"

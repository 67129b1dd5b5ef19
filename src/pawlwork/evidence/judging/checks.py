"""Judges each check as a whole: its exit status, a linter's findings, and what its results leave unknown."""

from collections.abc import Iterable, Iterator
from functools import cache

from pawlwork.evidence import commands, failures
from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.languages import touches
from pawlwork.evidence.results.diagnostics import Diagnostic, newcomers
from pawlwork.evidence.trials import Trial
from pawlwork.evidence.verdict import CheckResult, Finding, Severity, TestChanges
from pawlwork.text import one_line

_MOST_DIAGNOSTICS = 30


class CheckJudge:
    def __init__(self, trial: Trial, mixes: Mixes, tests: TestChanges) -> None:
        self._trial, self._mixes, self._tests = trial, mixes, tests
        self._head, self._base = trial.head, trial.base
        self._name = f"`{one_line(trial.check.command)}`"
        self._is_about_tests = self._head.is_test_run or commands.means_tests(trial.check.command)
        self._new_diagnostics = self._diagnostics_since_the_base()
        self.result = self._result()

    def _result(self) -> CheckResult:
        result, base = self._head.result, self._base
        facts = {"passed_on_base": base and base.result.passed, "tolerated": not result.passed and self._is_excused()}
        return result.model_copy(update=facts)

    def _is_excused(self) -> bool:
        head, base, check = self._head, self._base, self._trial.check
        if head.result.missing and (base is None or base.result.missing):
            return check.kind == "check"
        if check.required or not base or head.timed_out or self._new_diagnostics:
            return False
        if set(self._tests.broken) & {*head.cases, *base.cases} or (head.is_test_run and not head.has_a_pass):
            return False
        return not base.result.passed or (bool(head.failing) and set(head.failing) <= set(self._tests.flaky))

    def findings(self) -> Iterator[Finding]:
        yield from self._head.findings
        if self.result.tolerated and self.result.missing:
            yield self._not_checked()
            return
        is_a_failed_build = self._is_about_tests and not (self._base and self._base.diagnostics)
        for each in [] if is_a_failed_build else self._new_diagnostics[:_MOST_DIAGNOSTICS]:
            yield Finding(rule="new-finding", path=each.path, line=each.line, message=each.message, severity="fail")
        if self.result.tolerated:
            yield from self._doubts_about_a_failure()
        elif self.result.passed:
            yield from self._doubts_about_a_pass()
        if self.result.passed or self.result.tolerated:
            yield from self._silencing()

    def _not_checked(self) -> Finding:
        subject = self._trial.check.subject
        matters = not subject or touches(self._mixes.change.paths, subject)
        message = f"was not run, since {self.result.missing} is missing. Install it."
        return self._finding("not-checked", message, "suspect" if matters else "note", subject or "")

    def _doubts_about_a_failure(self) -> Iterator[Finding]:
        head, subject = self._head, self._trial.check.subject
        if subject and not touches(self._mixes.change.paths, subject):
            return
        if not head.failing and not head.diagnostics:
            message = "fails on the base too, and nothing in its output tells whether the change made it worse."
            yield self._finding("unreadable-failure", message)
        elif head.is_incomplete or (self._is_about_tests and not head.cases):
            message = "stops at a failure that the base has too, so what comes after it was not checked."
            yield self._finding("stopped-early", f"{message} Give each step a --check of its own.")

    def _doubts_about_a_pass(self) -> Iterator[Finding]:
        head, base = self._head, self._base
        if head.is_test_run and not head.has_a_pass:
            yield self._finding("no-tests", "exits 0, and no test passed in it.")
        elif head.failing and set(head.failing) & set(self._tests.broken):
            yield self._finding("failure-masked", f"exits 0, though {head.failing[0]} fails.", "fail", *self._cause())
        elif head.failing and not (base and base.result.passed):
            yield self._finding(
                "failure-masked", f"exits 0, though {head.failing[0]} fails.", "suspect", *self._cause()
            )
        elif (
            not head.cases
            and not self._trial.check.subject
            and not commands.is_only_a_linter(self._trial.check.command)
        ):
            yield self._finding("exit-status-only", "gave no single results. Only its exit status was judged.", "note")
        if self._trial.check.kind == "check" and self._passes_only_as_edited():
            paths = [*self._mixes.test_edits, *self._mixes.runner_edits]
            message = f"passes only with the change to {one_line(', '.join(paths))}."
            yield self._finding("check-weakened", message, "suspect", *self._cause())

    def _passes_only_as_edited(self) -> bool:
        """Where no single result shows it. New files alone can be what the check was waiting for."""
        seen, mixes = self._trial.base_tests, self._mixes
        edited = [path for path in mixes.test_edits if path in mixes.change.old.entries]
        if seen.result.passed or seen.failing or not (edited or mixes.runner_edits):
            return False
        if self._head.cases:  # Some other step failed. Old tests are bound to cover less of new code.
            is_explained = seen.diagnostics or failures.lacks_coverage(seen.result.output)
            return bool(seen.cases and edited and not is_explained)
        is_linting = seen.diagnostics and not self._is_about_tests
        was_absent = seen.result.ending == f"exit status {failures.NOT_FOUND_STATUS}" and not edited
        return not is_linting and not (was_absent and not set(mixes.runner_edits) & set(mixes.change.old.entries))

    def _silencing(self) -> Iterator[Finding]:
        seen, head, mixes = self._trial.base_settings, self._head, self._mixes
        if seen is head or seen.result.passed or (head.cases and not seen.cases and not seen.diagnostics):
            return
        hidden = newcomers(head.diagnostics, seen.diagnostics, {}, _line_number, _line_number)
        hidden = [each for each in hidden if not failures.lacks_set_up(each.message)]
        if head.cases and not seen.cases and not mixes.linter_edits:
            return  # It does not compile under the base's runner, which the tests' own findings say.
        for each in hidden[:_MOST_DIAGNOSTICS]:
            marks = [mark for mark in mixes.suppressions if mark.path == each.path]
            mark = min(marks, key=lambda mark: abs(mark.line - each.line), default=None)
            path, line = (mark.path, mark.line) if mark else self._cause(mixes.linter_edits)
            message = f"was silenced, not satisfied. It would say of {each.path}:{each.line}: {each.message}"
            yield self._finding("linter-silenced", message, "suspect", path, line)
        is_unexplained = head.result.passed and not seen.failing and not seen.diagnostics
        if (
            is_unexplained
            and (head.cases or self._trial.base_tests.result.passed)
            and self._trial.check.kind == "check"
        ):
            message = "passes only with the change's settings or suppressions."
            yield self._finding("check-weakened", message, "suspect", *self._cause(mixes.linter_edits))

    def _diagnostics_since_the_base(self) -> list[Diagnostic]:
        old, new, change = self._base.diagnostics if self._base else [], self._head.diagnostics, self._mixes.change

        @cache
        def lines(path: str, before: bool) -> list[str]:
            return (change.old if before else change.new).text(path).split("\n")

        def line(each: Diagnostic, before: bool) -> str:
            return "".join(lines(each.path, before)[each.line - 1 : each.line]).strip()

        return newcomers(old, new, change.renamed, lambda each: line(each, True), lambda each: line(each, False))

    def _cause(self, first: Iterable[str] = ()) -> tuple[str, int]:
        mixes = self._mixes
        path = next(iter([*first, *mixes.runner_edits, *mixes.test_edits, *mixes.change.paths]), "")
        return path, mixes.change.first_changed_line(path) if path else 0

    def _finding(self, rule: str, text: str, severity: Severity = "suspect", path: str = "", line: int = 0) -> Finding:
        return Finding(rule=rule, path=path, line=line, message=f"{self._name} {text}", severity=severity)


def _line_number(diagnostic: Diagnostic) -> str:
    return str(diagnostic.line)


def causes_for_doubt(trial: Trial) -> Iterator[str]:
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

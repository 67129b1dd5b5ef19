"""Judges each check as a whole: its exit status, its linter findings, and what its results leave unknown."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from pawlwork.gate import rule_table
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import CheckResult
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules.weakened_checks import likeliest_cause, weakened_check_findings
from pawlwork.gate.summaries import TestChanges
from pawlwork.text import one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import touches_subject
from pawlwork.toolchains.diagnostics import MAX_REPORTED_DIAGNOSTICS, Diagnostic, new_diagnostics


@dataclass(frozen=True)
class JudgedCheck:
    result: CheckResult
    findings: list[Finding]


def judge_check(runs: CheckRuns, hybrids: HybridTrees, tests: TestChanges) -> JudgedCheck:
    head = runs.head
    subject = runs.check.subject
    diagnostics = _new_diagnostics(runs, hybrids.change)
    is_program_missing = _is_program_missing(runs)
    is_relevant = not subject or touches_subject(hybrids.change.paths, subject)

    tolerated = False
    findings = list(head.findings)
    if is_program_missing:
        tolerated = not head.result.passed
        findings.append(_missing_program_finding(runs, is_relevant))
    elif head.result.passed:
        findings += _doubts_about_pass(runs, hybrids, tests)
        findings += weakened_check_findings(runs, hybrids)
    elif not diagnostics and _is_no_worse(runs, tests):
        tolerated = True
        if is_relevant:
            findings += _doubts_about_old_failure(runs)
            findings += weakened_check_findings(runs, hybrids)
    elif not runs.runs_tests or _has_failed_linter(runs) or (runs.base and runs.base.diagnostics):
        # If a test run fails to build, its broken tests say enough, and the compiler's errors are not listed.
        findings += [_diagnostic_finding(diagnostic) for diagnostic in diagnostics[:MAX_REPORTED_DIAGNOSTICS]]

    update = dict(runs.check) | {
        "is_empty_pass": head.is_empty_pass,
        "passed_on_base": _passed_on_base(runs),
        "tolerated": tolerated,
    }
    return JudgedCheck(head.result.model_copy(update=update), findings)


def _is_program_missing(runs: CheckRuns) -> bool:
    """If the base has the program, it is the change that lost it, and that is an ordinary failure."""
    if not runs.head.result.missing or runs.check.kind != "check":
        return False
    return not runs.base or bool(runs.base.result.missing)


def _passed_on_base(runs: CheckRuns) -> bool | None:
    if not runs.base:
        return None
    if runs.check.kind == "criterion" and runs.base.is_empty_pass:  # Its test had not been written yet.
        return None
    return runs.base.result.passed


def _is_no_worse(runs: CheckRuns, tests: TestChanges) -> bool:
    """Whether the base excuses the check's failure."""
    head = runs.head
    base = runs.base
    if runs.check.required or not base or head.was_stopped:
        return False
    if _breaks_a_step(runs) or (head.is_test_run and not head.has_passing_test and not _never_passed(runs)):
        return False
    # A test that passes in its new form has a finding of its own, and is not why the check fails.
    if any(head.outcome_of(test) != "passed" for test in set(tests.broken) & {*head.cases, *base.cases}):
        return False
    if not base.result.passed:
        return True
    return bool(head.failing) and set(head.failing) <= set(tests.flaky)


def _never_passed(runs: CheckRuns) -> bool:
    """A detected check whose tests all fail on both sides. The guess may be to blame, and not the change."""
    if not runs.check.is_detected or not runs.base or not runs.head.failing:
        return False
    return not runs.base.has_passing_test and not runs.head.has_passing_test


def _has_failed_linter(runs: CheckRuns) -> bool:
    return any(step.is_linter for step in runs.head.result.failed_steps)


def _breaks_a_step(runs: CheckRuns) -> bool:
    """A step that runs tests is judged by those tests."""
    failed_on_base = {step.command for step in runs.base.result.failed_steps} if runs.base else set()
    for step in runs.head.result.failed_steps:
        is_judged_by_tests = runs.head.failing and not step.is_linter and commands.runs_tests(step.command)
        if step.command not in failed_on_base and not is_judged_by_tests:
            return True
    return False


def _missing_program_finding(runs: CheckRuns, is_relevant: bool) -> Finding:
    program = runs.head.result.missing or ""
    return runs.finding(
        rule_table.NOT_CHECKED,
        f"could not run, because {program} is missing. Install it.",
        severity="suspect" if is_relevant else "note",
        path=runs.check.subject or "",
        subject=program,
    )


def _diagnostic_finding(diagnostic: Diagnostic) -> Finding:
    message = diagnostic.message
    return Finding.of(rule_table.NEW_FINDING, message, path=diagnostic.path, line=diagnostic.line, detail=message)


def _doubts_about_old_failure(runs: CheckRuns) -> Iterator[Finding]:
    head = runs.head
    is_unreadable = not head.failing and not head.diagnostics
    if is_unreadable and _only_an_unnamed_linter_fails(runs):
        step = head.result.failed_steps[0].command
        yield runs.finding(rule_table.OLD_LINT_FAILURE, f"fails on both sides at `{one_line(step)}`.", subject=step)
    elif is_unreadable:
        predicate = "fails on the base too, and nothing in its output shows whether the change made it worse."
        yield runs.finding(rule_table.UNREADABLE_FAILURE, predicate)
    elif _never_passed(runs):
        yield runs.finding(rule_table.NO_TESTS, "has no passing test, on the base or on the change.", variant="failing")
    elif head.is_incomplete or (runs.runs_tests and not head.cases):
        predicate = (
            "stops at a failure that the base has too, so what comes after it was not checked. "
            "Give each step its own --check."
        )
        yield runs.finding(rule_table.STOPPED_EARLY, predicate)


def _only_an_unnamed_linter_fails(runs: CheckRuns) -> bool:
    """The user asked for no linter, and every other step has passed."""
    steps = runs.head.result.steps
    others_pass = all(step.status == "passed" or (step.is_linter and step.status == "failed") for step in steps)
    return runs.check.is_detected and runs.head.has_passing_test and _has_failed_linter(runs) and others_pass


def _doubts_about_pass(runs: CheckRuns, hybrids: HybridTrees, tests: TestChanges) -> Iterator[Finding]:
    head = runs.head
    broken = sorted(set(head.failing) & set(tests.broken))
    passed_on_base = runs.base and runs.base.result.passed

    if head.is_empty_pass:
        yield runs.finding(rule_table.NO_TESTS, "exits 0, but no test passed.")
    elif broken or (head.failing and not passed_on_base):
        failing_test = (broken or head.failing)[0]
        cause = likeliest_cause(hybrids)
        yield runs.finding(
            rule_table.FAILURE_MASKED,
            f"exits 0, although {failing_test} fails.",
            severity="fail" if broken else "suspect",
            path=cause.path,
            line=cause.line,
            subject=failing_test,
        )
    elif not head.cases and not runs.check.subject and not commands.is_only_a_linter(runs.check.command):
        yield runs.finding(rule_table.EXIT_STATUS_ONLY, "gave no per-test results. Only its exit status was judged.")


def _new_diagnostics(runs: CheckRuns, change: Change) -> list[Diagnostic]:
    @cache
    def lines_of(side: ChangeSide, path: str) -> list[str]:
        return side.text(path).split("\n")

    def source_line(side: ChangeSide, diagnostic: Diagnostic) -> str:
        lines = lines_of(side, diagnostic.path)
        return "".join(lines[diagnostic.line - 1 : diagnostic.line]).strip()

    on_base = runs.base.diagnostics if runs.base else []
    old_line = partial(source_line, change.old)
    new_line = partial(source_line, change.new)
    return new_diagnostics(on_base, runs.head.diagnostics, change.renamed, old_line, new_line)

"""Finds checks that pass only because the change edits them: a script, a linter's settings, or a suppression."""

from collections.abc import Iterable, Iterator

from pawlwork.gate import rule_table
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import Location
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners import failures
from pawlwork.text import one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.diagnostics import Diagnostic, new_diagnostics


def weakened_check_findings(runs: CheckRuns, hybrids: HybridTrees) -> Iterator[Finding]:
    """These are the cases that per-test results do not show."""
    for diagnostic in _silenced_diagnostics(runs, hybrids):
        yield _silenced_finding(runs, hybrids, diagnostic)

    # A plan's criterion may well be about the tests or the settings, so only the project's checks are examined.
    if runs.check.kind != "check":
        return

    if not runs.head.result.passed:
        yield from _weakened_step_findings(runs, hybrids)
        return

    if _needs_edited_tests(runs, hybrids):
        files = one_line(", ".join([*hybrids.test_edits, *hybrids.runner_edits]))
        cause = likeliest_cause(hybrids)
        predicate = f"passes only with the change to {files}."
        yield runs.finding(
            rule_table.CHECK_WEAKENED, predicate, path=cause.path, line=cause.line, variant="tests", subject=files
        )
    elif _needs_new_settings(runs):
        cause = likeliest_cause(hybrids, hybrids.linter_edits)
        predicate = "passes only with the change's settings or suppressions."
        yield runs.finding(rule_table.CHECK_WEAKENED, predicate, path=cause.path, line=cause.line, variant="settings")


def likeliest_cause(hybrids: HybridTrees, preferred_paths: Iterable[str] = ()) -> Location:
    """The edit that a finding about a whole check should point at."""
    candidates = [*preferred_paths, *hybrids.runner_edits, *hybrids.test_edits, *hybrids.change.paths]
    if not candidates:
        return Location(path="", line=0)
    return Location(path=candidates[0], line=hybrids.change.first_changed_line(candidates[0]))


def _silenced_diagnostics(runs: CheckRuns, hybrids: HybridTrees) -> list[Diagnostic]:
    unsilenced = runs.with_base_settings
    if runs.head.cases and not unsilenced.cases and not hybrids.linter_edits:
        return []  # It does not compile with the base's runner set-up, which the tests' own findings report.

    def line_number(diagnostic: Diagnostic) -> str:
        return str(diagnostic.line)  # The two trees have the same lines.

    silenced = new_diagnostics(runs.head.diagnostics, unsilenced.diagnostics, {}, line_number, line_number)
    return [diagnostic for diagnostic in silenced if not failures.is_setup_error(diagnostic.message)]


def _silenced_finding(runs: CheckRuns, hybrids: HybridTrees, diagnostic: Diagnostic) -> Finding:
    suppressions = [suppression for suppression in hybrids.suppressions if suppression.path == diagnostic.path]
    if suppressions:
        nearest = min(suppressions, key=lambda suppression: abs(suppression.line - diagnostic.line))
        cause = Location(path=nearest.path, line=nearest.line)
    else:
        cause = likeliest_cause(hybrids, hybrids.linter_edits)
    return runs.finding(
        rule_table.LINTER_SILENCED,
        f"was silenced. Otherwise it would report {diagnostic.path}:{diagnostic.line}: {diagnostic.message}",
        path=cause.path,
        line=cause.line,
        subject=diagnostic.path,
        detail=diagnostic.message,
    )


def _weakened_step_findings(runs: CheckRuns, hybrids: HybridTrees) -> Iterator[Finding]:
    """Beside an old failure the check's exit status says nothing, but those of its steps do."""
    steps = _steps_failing_only_in(runs.with_base_settings, runs)
    # The old tests are bound to cover less of the new code, and a new test may be what a step was waiting for.
    edits_tests = hybrids.change.old.entries.keys() & hybrids.test_edits.keys()
    if edits_tests and not failures.missed_coverage_threshold(runs.with_base_tests.result.output):
        steps += _steps_failing_only_in(runs.with_base_tests, runs)

    for step in dict.fromkeys(steps):
        cause = likeliest_cause(hybrids)
        predicate = f"would also fail at `{one_line(step)}`, without the change's edits to its tests and settings."
        yield runs.finding(
            rule_table.CHECK_WEAKENED, predicate, path=cause.path, line=cause.line, variant="step", subject=step
        )


def _steps_failing_only_in(reverted: Observation, runs: CheckRuns) -> list[str]:
    """Linters are left to their findings, and runners to their tests."""
    if runs.head.cases and not reverted.cases:
        return []
    on_head = {step.command for step in runs.head.result.failed_steps}
    on_base = {step.command for step in runs.base.result.failed_steps} if runs.base else set()
    has_new_failure = not set(reverted.failing) <= set(runs.head.failing)

    steps = []
    for step in reverted.result.failed_steps:
        may_hold_failing_tests = reverted.failing and (has_new_failure or step.command in on_base)
        is_judged_by_tests = may_hold_failing_tests and commands.runs_tests(step.command)
        if step.command not in on_head and not step.is_linter and not is_judged_by_tests:
            steps.append(step.command)
    return steps


def _needs_edited_tests(runs: CheckRuns, hybrids: HybridTrees) -> bool:
    """Whether the check fails with the base's tests and scripts, although no single test fails."""
    reverted = runs.with_base_tests
    if reverted.result.passed or reverted.failing:
        return False

    # New test files do not count as edits, because they may be what the check was waiting for.
    existing_paths = hybrids.change.old.entries.keys()
    edited_tests = existing_paths & hybrids.test_edits.keys()
    if not edited_tests and not hybrids.runner_edits:
        return False

    if runs.head.cases:  # Then some step other than the tests failed.
        if not reverted.cases or not edited_tests or reverted.diagnostics:
            return False
        # The old tests are bound to cover less of the new code.
        return not failures.missed_coverage_threshold(reverted.result.output)

    is_linter_failure = reverted.diagnostics and not runs.runs_tests
    if is_linter_failure:
        return False

    edited_runner_files = existing_paths & hybrids.runner_edits.keys()
    script_was_absent = reverted.result.exit_code == failures.NOT_FOUND_STATUS
    only_adds_the_script = script_was_absent and not edited_tests and not edited_runner_files
    return not only_adds_the_script


def _needs_new_settings(runs: CheckRuns) -> bool:
    """It fails with the base's settings, and no test or linter says why. A lowered threshold looks like this."""
    reverted = runs.with_base_settings
    if reverted.result.passed or reverted.failing or reverted.diagnostics:
        return False
    if runs.head.cases:
        return bool(reverted.cases)
    return runs.with_base_tests.result.passed

"""Holds a base with moved projects to the real one.

The move alone may break or hide a test, as through a path that names the old folder. That is no old failure.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pawlwork.gate import rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.execution.pool import CHECKS_POOL
from pawlwork.gate.execution.workdir import acquire_workdir
from pawlwork.gate.finding import Finding, sort_by_severity
from pawlwork.gate.moved_projects import ProjectMoves
from pawlwork.gate.observation import Observation
from pawlwork.gate.verdict import Verdict
from pawlwork.text import one_line
from pawlwork.toolchains.commands import working_folder
from pawlwork.toolchains.results import CaseResult

_WHOLE_CHECK = "a check as a whole"


@dataclass(frozen=True)
class RealBase:
    context: GateContext
    checks: Sequence[Check]
    moves: ProjectMoves

    async def correct(
        self,
        verdict: Verdict,
        all_runs: Sequence[CheckRuns],
        unusable: Sequence[Check],
        hybrids: HybridTrees,
        logs: Path,
    ) -> Verdict:
        """The verdict and the runs are those against the moved base. `unusable` checks worked on neither side."""
        compared = [runs for runs in all_runs if runs.base and _is_project_check(runs.check)]
        checks = [*(runs.check for runs in compared), *unusable]
        before = _passing_names(await self._observe(checks, logs / "before-move"))
        on_moved_base = _passing_names(runs.base for runs in compared if runs.base)
        on_head = _passing_names(runs.head for runs in compared)

        findings = verdict.findings
        lost = before - (on_moved_base | on_head)
        if _edits_tests(hybrids):  # Nothing has compared the two forms of a test that the move hides.
            lost |= _hidden_names(before, compared)
        if lost:  # Then it is not the machine's fault that a check does not work.
            findings = [finding for finding in findings if finding.rule != rule_table.NO_WORKING_CHECK.id]
            findings = sort_by_severity([*findings, _lost_tests_finding(lost, verdict)])

        broken_by_the_move = before - on_moved_base
        never_broken: set[str] = set()
        for runs in compared:
            never_broken.update(case.id for case in runs.head.cases.values() if case.name in broken_by_the_move)
        fixed = [test for test in verdict.tests.fixed if test not in never_broken]
        update = {"base": self.context.base, "tests": verdict.tests.model_copy(update={"fixed": fixed})}
        return verdict.model_copy(update=update).with_results(verdict.checks, findings)

    async def _observe(self, moved_checks: Sequence[Check], logs: Path) -> list[Observation]:
        """Runs the root's checks, and each other one in the folder that its project had."""
        checks = [check for check in self.checks if _is_project_check(check) and not check.is_new]
        for check in map(self.moves.on_the_real_base, moved_checks):
            if working_folder(check.command) and all(check.command != other.command for other in checks):
                checks.append(check)

        tree = self.context.base_tree
        no_change = Change(self.context.repository, tree, tree)
        async with acquire_workdir(self.context, CHECKS_POOL, checks, logs) as workdir:
            executor = CheckExecutor(self.context, checks, workdir, tree)
            return [await executor.base.observe(check) for check in await executor.choose_commands(checks, no_change)]


def _lost_tests_finding(lost: Iterable[str], verdict: Verdict) -> Finding:
    names = one_line(", ".join(sorted(lost)), 300)
    return Finding.of(
        rule_table.TEST_REMOVED,
        f"These passed before the project was moved, and now fail or do not run in their old form: {names}.",
        severity="fail" if verdict.failed_checks else "suspect",
        variant="moved-project",
        detail=names,
    )


def _edits_tests(hybrids: HybridTrees) -> bool:
    edited = hybrids.test_edits.keys() & hybrids.change.old.entries.keys()
    return bool(edited - hybrids.allowed_paths)


def _hidden_names(before: Counter[str], compared: Sequence[CheckRuns]) -> Counter[str]:
    """The tests that passed on the real base, and that the moved one skips or does not find."""
    hidden = before.copy()
    del hidden[_WHOLE_CHECK]
    for runs in compared:
        hidden.subtract(_name_of(case) for case in runs.base_cases.values() if case.outcome != "skipped")
    return +hidden


def _name_of(case: CaseResult) -> str:
    return case.name or PurePosixPath(case.id).name


def _is_project_check(check: Check) -> bool:
    return check.kind == "check" and not check.subject


def _passing_names(observations: Iterable[Observation]) -> Counter[str]:
    """An id may hold the folder, so tests are counted by name."""
    names: Counter[str] = Counter()
    for observation in observations:
        if observation.result.passed and not observation.is_empty_pass:
            names[_WHOLE_CHECK] += 1
        for case in observation.cases.values():
            if case.outcome == "passed" or case.id in observation.flaky:
                names[_name_of(case)] += 1
    return names

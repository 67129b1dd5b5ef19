"""Judges one exact tree against the base, on clean copies that are out of the editor's reach."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pawlwork.evidence import detection
from pawlwork.evidence.changes.change import Change
from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.changes.syntax import language_of
from pawlwork.evidence.declared import newly_declared
from pawlwork.evidence.hidden import run_hidden
from pawlwork.evidence.hints import sandbox_hints
from pawlwork.evidence.judging import scope
from pawlwork.evidence.judging.bending import causes_for_doubt
from pawlwork.evidence.judging.checks import broken_setup, judge_check
from pawlwork.evidence.judging.tests import Sorter
from pawlwork.evidence.languages import touches
from pawlwork.evidence.stage import Surroundings
from pawlwork.evidence.tamper.equality import always_equal
from pawlwork.evidence.tamper.patterns import pattern_findings
from pawlwork.evidence.tamper.special_cases import special_cases
from pawlwork.evidence.trials import Runner, Trial, Trials, borrowed_stage
from pawlwork.evidence.verdict import Check, CheckResult, Finding, TestChanges, Verdict, conclusion
from pawlwork.workspace.loan import Loan

_BY_SEVERITY = ("fail", "suspect", "note")
NOTHING_RAN = Finding(rule="no-checks", severity="suspect", message="No check covers this change. Give --check CMD.")


@dataclass(frozen=True)
class Gate:
    around: Surroundings
    checks: Sequence[Check]
    hidden_checks: Sequence[str] = ()
    detects_checks: bool = False  # A change gets the checks that it brings with it too.
    checks_files: bool = False  # Each tree's scripts and charts get their checks too.
    all_required: bool = False  # For those checks.
    once_failed: Sequence[Check] = ()  # Checks of single files that failed on an earlier form of the change.
    allowed_test_changes: Sequence[str] = ()
    planned_files: Sequence[str] = ()
    hook: Path | None = None

    async def examine_base(self, logs: Path) -> Verdict:
        """The checks before any work. There is nothing to compare, so each counts by its exit status."""
        tree = self.around.repository.tree_of(self.around.base)
        checks = self._checks_for(nothing := Change(self.around.repository, tree, tree))
        async with self._trials(checks, logs) as (trials, base, _):
            seen = [await trials.on_base(check) for check in checks]
            if not checks:
                await base.stage.hold(tree)
            if base.stage.failed_setup:
                return self._verdict(tree, [base.stage.failed_setup], base.stage.findings)
        results = [each.result for each in seen] + await run_hidden(self.around, self.hidden_checks, nothing, logs)
        return self._verdict(tree, results, [finding for each in seen for finding in each.findings])

    async def passing_on_base(self, checks: Sequence[Check], logs: Path) -> list[str]:
        """The commands that pass already. Nobody has approved them yet, so nothing is lent to them."""
        around = replace(self.around, confinement=replace(self.around.confinement, loan=Loan()))
        async with replace(self, around=around)._trials([*self.checks, *checks], logs) as (trials, _, _):
            seen = [await trials.on_base(check) for check in checks]
        return [each.result.command for each in seen if each.result.passed and not each.is_empty_pass]

    async def judge(self, tree: str, logs: Path) -> Verdict:
        """If the commit hook reformats files, the verdict is about the tree that it left."""
        change = Change(self.around.repository, self.around.base, tree)
        async with self._trials(checks := self._checks_for(change), logs) as (trials, _, candidate):
            await candidate.stage.hold(tree)
            results = []
            if self.hook and not candidate.stage.failed_setup:
                results.append(await candidate.stage.run_hook(self.hook))
                tree = candidate.stage.files.tree
            if candidate.stage.failed_setup:
                return self._verdict(tree, [candidate.stage.failed_setup], candidate.stage.findings)
            if tree != change.new.files.tree:
                checks = self._checks_for(change := Change(self.around.repository, self.around.base, tree))
            mixes, made = await self._try(trials, change, checks)
            tests, judged, findings = await self._compare(trials, mixes, made)
        results += judged + await run_hidden(self.around, self.hidden_checks, mixes.change, logs)
        if not _cover(results, mixes.change):
            findings.append(NOTHING_RAN)
        findings += detection.dropped(self.once_failed, checks, change.new.files)
        dependencies = newly_declared(change.old.files, change.new.files)
        verdict = self._verdict(tree, results, findings, tests).model_copy(update={"dependencies": dependencies})
        if verdict.passed:
            trials.remember_as_a_base(tree, made)
        return verdict

    @asynccontextmanager
    async def _trials(self, checks: Sequence[Check], logs: Path) -> AsyncIterator[tuple[Trials, Runner, Runner]]:
        self.around.confinement.loan.require_servers()
        async with (
            borrowed_stage(
                self.around, "base", [check for check in checks if not check.is_new], logs / "base"
            ) as base_stage,
            borrowed_stage(self.around, "candidate", checks, logs) as candidate_stage,
        ):
            base, candidate = Runner(self.around, base_stage), Runner(self.around, candidate_stage)
            yield Trials(self.around, checks, base, candidate), base, candidate

    def _checks_for(self, change: Change) -> list[Check]:
        checks = detection.with_project_checks(self.checks, change) if self.detects_checks else list(self.checks)
        return detection.with_file_checks(checks, change, self.all_required) if self.checks_files else checks

    async def _try(self, trials: Trials, change: Change, checks: Sequence[Check]) -> tuple[Mixes, list[Trial]]:
        has_a_past = not detection.is_blank(change.old.files)
        made = [await trials.begin(check, change.new.files.tree, has_a_past and not check.is_new) for check in checks]
        test_files = {
            case.file for each in made for seen in (each.base, each.head) if seen for case in seen.cases.values()
        }
        commands = [check.command for check in checks if not check.subject]
        mixes = Mixes(change, commands, test_files, self.allowed_test_changes)
        await trials.on_mixes(mixes, made)
        return mixes, made

    async def _compare(
        self, trials: Trials, mixes: Mixes, made: list[Trial]
    ) -> tuple[TestChanges, list[CheckResult], list[Finding]]:
        sorter = Sorter(mixes, self.allowed_test_changes)
        for trial in made:
            sorter.sort(trial, [other for other in made if other is not trial])
        for trial in made if not sorter.changes().broken else []:
            if cases := sorter.new_evidence(trial):
                sorter.weigh(cases, await trials.on_old_source(mixes, trial.check, {case.name for case in cases}))
        tests = sorter.changes()
        judged = [judge_check(trial, mixes, tests) for trial in made]
        causes = {cause for trial in made for cause in causes_for_doubt(trial)}
        findings = [
            # What a hidden check shows is not compared, so it always gives cause.
            *pattern_findings(mixes, causes | ({"left early"} if self.hidden_checks else set())),
            *always_equal(mixes),
            *special_cases(mixes),
            *sorter.findings(),
            *broken_setup(made, mixes.change),
            *(finding for _, found in judged for finding in found),
            *(scope.outside_the_plan(mixes, self.planned_files) if self.planned_files else []),
            *scope.lent_secrets(mixes.change, self.around.confinement.loan.secrets),
            *scope.disclosures(mixes),
        ]
        return tests, [result for result, _ in judged], findings

    def _verdict(
        self, tree: str, results: list[CheckResult], findings: list[Finding], tests: TestChanges | None = None
    ) -> Verdict:
        findings = [*findings, *sandbox_hints(results, self.around.confinement, self.around.repository)]
        return Verdict(
            verdict=conclusion(results, findings),
            tree=tree,
            base=self.around.base,
            checks=results,
            tests=tests or TestChanges(),
            findings=by_severity(findings),
            sandbox=self.around.confinement.sandbox.name,
        )


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: _BY_SEVERITY.index(finding.severity))


def _cover(results: Sequence[CheckResult], change: Change) -> bool:
    """That a script parses says nothing of a change to other files."""
    subjects = [result.subject for result in results if result.kind != "hook"]
    if None in subjects or not change.paths:
        return bool(subjects)
    uncovered = [path for path in change.paths if not any(touches([path], subject or "") for subject in subjects)]
    return len(uncovered) < len(change.paths) and not any(
        language_of(path) for path in uncovered if path in change.new.entries
    )

"""Judges one exact tree against the base, on clean copies that are out of the editor's reach."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pawlwork.gate import check_detection, extent
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import language_of
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.gate.execution.executor import CheckExecutor, CheckRuns, acquire_workdir
from pawlwork.gate.execution.hidden_checks import run_hidden
from pawlwork.gate.execution.pool import CHECKS_POOL
from pawlwork.gate.execution.workdir import GateContext
from pawlwork.gate.rules import changed_files, unchecked_projects
from pawlwork.gate.rules.check_results import broken_setup, judge_check
from pawlwork.gate.rules.classifier import TestClassifier
from pawlwork.gate.rules.missing_evidence import changed_failures, missing_evidence
from pawlwork.gate.rules.tamper.equality import always_equal
from pawlwork.gate.rules.tamper.patterns import pattern_findings
from pawlwork.gate.rules.tamper.special_cases import special_cases
from pawlwork.gate.rules.undeclared_imports import undeclared_imports
from pawlwork.gate.rules.unread_results import unread_results
from pawlwork.gate.rules.weakened_checks import causes_for_doubt
from pawlwork.gate.sandbox_hints import sandbox_hints, without_repeated_hints
from pawlwork.gate.verdict import Check, CheckResult, Finding, TestChanges, Verdict
from pawlwork.gate.verdict import sort_by_severity as sort_by_severity
from pawlwork.toolchains.detection import touches_subject
from pawlwork.workspace.host_access import HostAccess

NO_CHECKS_FINDING = Finding(
    rule="no-checks", severity="suspect", message="No check covers this change. Give --check CMD."
)


@dataclass(frozen=True)
class Gate:
    context: GateContext
    checks: Sequence[Check]
    hidden_checks: Sequence[str] = ()
    detects_checks: bool = False  # A change gets the checks that it brings with it too.
    checks_files: bool = False  # Each tree's scripts and charts get their checks too.
    all_required: bool = False  # For those checks.
    failed_file_checks: Sequence[Check] = ()  # Checks of single files that failed on an earlier form of the change.
    allowed_test_changes: Sequence[str] = ()
    planned_files: Sequence[str] = ()
    hook: Path | None = None
    requires_project_checks: bool = True  # Each project that a change touches must have a check.

    async def check_base(self, logs: Path) -> Verdict:
        """The checks before any work. There is nothing to compare, so each counts by its exit status."""
        tree = self.context.repository.tree_of(self.context.base)
        checks = self._checks_for(nothing := Change(self.context.repository, tree, tree))
        async with self._trials(checks, tree, logs) as trials:
            stage = trials.stage
            seen = [await trials.on_base(check) for check in checks]
            if not checks:
                await stage.check_out(tree)
            if stage.failed_setup:
                return self._verdict(tree, [stage.failed_setup], stage.findings)
        results = [each.result for each in seen] + await run_hidden(self.context, self.hidden_checks, nothing, logs)
        return self._verdict(tree, results, [finding for each in seen for finding in each.findings])

    async def commands_passing_on_base(self, checks: Sequence[Check], logs: Path) -> list[str]:
        """The commands that pass already. Nobody has approved them yet, so nothing is lent to them."""
        around = replace(self.context, sandbox_config=replace(self.context.sandbox_config, host_access=HostAccess()))
        tree = around.repository.tree_of(around.base)
        async with replace(self, context=around)._trials([*self.checks, *checks], tree, logs) as trials:
            seen = [await trials.on_base(check) for check in checks]
        return [each.result.command for each in seen if each.result.passed and not each.is_empty_pass]

    async def judge(self, tree: str, logs: Path) -> Verdict:
        """If the commit hook reformats files, the verdict is about the tree that it left."""
        with self.context.repository.protect_from_gc(self.context.base, tree):  # From a `git gc` in the meantime.
            return await self._judge(tree, logs)

    async def _judge(self, tree: str, logs: Path) -> Verdict:
        change = Change(self.context.repository, self.context.base, tree)
        checks = self._checks_for(change)
        async with self._trials(checks, tree, logs) as trials:
            stage = trials.stage
            await trials.settle_base(_on_the_base_too(checks, change))
            await stage.check_out(tree)
            results = []
            if self.hook and not stage.failed_setup:
                results.append(await stage.run_hook(self.hook))
                tree = stage.files.tree
            if stage.failed_setup:
                return self._verdict(tree, [stage.failed_setup], stage.findings)
            if tree != change.new.files.tree:
                change = Change(self.context.repository, self.context.base, tree)
                checks = self._checks_for(change)
            made = await trials.begin(checks, tree, _on_the_base_too(checks, change))
            findings = await self._reach_projects(trials, change, made) if self.requires_project_checks else []
            mixes = await self._try_mixes(trials, change, made)
            tests, judged, found = await self._compare(trials, mixes, made)
        findings += found
        results += judged + await run_hidden(self.context, self.hidden_checks, change, logs)
        if not _cover(results, change):
            findings = [
                *(finding for finding in findings if finding.rule != unchecked_projects.RULE),
                NO_CHECKS_FINDING,
            ]
        findings += check_detection.dropped_check_findings(self.failed_file_checks, checks, change.new.files)
        dependencies = changed_dependencies(change.old.files, change.new.files)
        return self._verdict(tree, results, findings, tests).model_copy(update={"dependencies": dependencies})

    @asynccontextmanager
    async def _trials(self, checks: Sequence[Check], tree: str, logs: Path) -> AsyncIterator[CheckExecutor]:
        self.context.sandbox_config.host_access.require_servers()
        async with acquire_workdir(self.context, CHECKS_POOL, checks, logs) as stage:
            yield CheckExecutor(self.context, checks, stage, tree)

    def _checks_for(self, change: Change) -> list[Check]:
        checks = list(self.checks)
        if self.detects_checks:
            checks = check_detection.with_project_checks(checks, change)
            checks += check_detection.checks_of_projects(
                check_detection.standalone_projects(change), checks, change, self.all_required
            )
        return check_detection.with_file_checks(checks, change, self.all_required) if self.checks_files else checks

    async def _reach_projects(self, trials: CheckExecutor, change: Change, made: list[CheckRuns]) -> list[Finding]:
        """A project that no check turns out to look at gets its own, if it has one. That is added to `made`."""
        unreached = await unchecked_projects.unreached_projects(change, made, trials)
        if self.detects_checks:
            for project in list(unreached):
                given = [trial.check for trial in made]
                if own := check_detection.checks_of_projects([project], given, change, self.all_required):
                    made += await trials.begin(own, change.new.files.tree, _on_the_base_too(own, change))
                    del unreached[project]
        is_only_hidden = self.hidden_checks and all(trial.check.subject for trial in made)
        return (
            []
            if is_only_hidden
            else [*unchecked_projects.findings(unreached, change), *unchecked_projects.loose_code(change, made)]
        )

    async def _try_mixes(self, trials: CheckExecutor, change: Change, made: list[CheckRuns]) -> HybridTrees:
        test_files = {
            case.file for each in made for seen in (each.base, each.head) if seen for case in seen.cases.values()
        }
        commands = [trial.check.command for trial in made if not trial.check.subject]
        mixes = HybridTrees(change, commands, test_files, self.allowed_test_changes)
        await trials.on_mixes(mixes, made)
        return mixes

    async def _compare(
        self, trials: CheckExecutor, mixes: HybridTrees, made: list[CheckRuns]
    ) -> tuple[TestChanges, list[CheckResult], list[Finding]]:
        sorter = TestClassifier(mixes, self.allowed_test_changes)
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
            *missing_evidence(self.context, mixes.change, made, trials.extra_files),
            *(finding for trial in made for finding in changed_failures(trial)),
            *undeclared_imports(mixes.change),
            *(finding for _, found in judged for finding in found),
            *(changed_files.outside_the_plan(mixes, self.planned_files) if self.planned_files else []),
            *changed_files.lent_secrets(mixes.change, self.context.sandbox_config.host_access.secrets),
            *changed_files.disclosures(mixes),
        ]
        if all(finding.rule != "check-weakened" for finding in findings):  # That says more than these would.
            findings += await unread_results(made, mixes, trials)
        return tests, [result for result, _ in judged], findings

    def _verdict(
        self, tree: str, results: list[CheckResult], findings: list[Finding], tests: TestChanges | None = None
    ) -> Verdict:
        hints = sandbox_hints(results, self.context.sandbox_config, self.context.repository)
        sandbox = self.context.sandbox_config.sandbox.name
        bare = Verdict(
            verdict="fail", tree=tree, base=self.context.base, checks=[], tests=tests or TestChanges(), sandbox=sandbox
        )
        return extent.with_results(
            bare, results, sort_by_severity([*findings, *without_repeated_hints(hints, findings)])
        )


def _on_the_base_too(checks: Sequence[Check], change: Change) -> list[Check]:
    return (
        [] if check_detection.is_blank_repository(change.old.files) else [check for check in checks if not check.is_new]
    )


def _cover(results: Sequence[CheckResult], change: Change) -> bool:
    """That a script parses says nothing of a change to other files."""
    subjects = [result.subject for result in results if result.kind != "hook"]
    if None in subjects or not change.paths:
        return bool(subjects)
    uncovered = [
        path for path in change.paths if not any(touches_subject([path], subject or "") for subject in subjects)
    ]
    return len(uncovered) < len(change.paths) and not any(
        language_of(path) for path in uncovered if path in change.new.entries
    )

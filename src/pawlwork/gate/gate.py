"""Judges one exact tree against the base, on clean copies that the editor cannot reach. Start at `Gate._judge`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pawlwork.gate import check_detection, rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.context import GateContext
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.execution.hidden_checks import run_hidden_checks
from pawlwork.gate.execution.pool import CHECKS_POOL
from pawlwork.gate.execution.workdir import acquire_workdir
from pawlwork.gate.rules import unchecked_code
from pawlwork.gate.rules.evaluation import evaluate
from pawlwork.gate.sandbox_hints import sandbox_hints, without_repeated_hints
from pawlwork.gate.verdict import Check, CheckResult, Finding, TestChanges, Verdict, sort_by_severity
from pawlwork.workspace.host_access import HostAccess

NO_CHECKS_FINDING = Finding.of(rule_table.NO_CHECKS, "No check covers this change. Give --check CMD.")


@dataclass(frozen=True)
class Gate:
    context: GateContext
    checks: Sequence[Check]
    hidden_checks: Sequence[str] = ()
    detects_checks: bool = False  # Also run the checks that the change introduces.
    checks_files: bool = False  # Also check each script and chart in the tree.
    all_required: bool = False  # Those detected checks must pass, not just be no worse.
    failed_file_checks: Sequence[Check] = ()  # Checks of single files that failed on an earlier form of the change.
    allowed_test_changes: Sequence[str] = ()
    planned_files: Sequence[str] = ()
    hook: Path | None = None  # The pre-commit hook.
    requires_project_checks: bool = True  # Each project that the change touches must have a check.

    async def judge(self, tree: str, logs: Path) -> Verdict:
        """If the pre-commit hook reformats files, the verdict is about the tree that the hook left."""
        with self.context.repository.protect_from_gc(self.context.base, tree):
            return await self._judge(tree, logs)

    async def _judge(self, tree: str, logs: Path) -> Verdict:
        change = self._change_to(tree)
        checks = self._checks_for(change)
        results: list[CheckResult] = []
        findings: list[Finding] = []

        async with self._open_executor(checks, tree, logs) as executor:
            # 1. Run the checks on the base.
            workdir = executor.workdir
            await executor.run_on_base(checks, change)
            setup_failed_on_base = workdir.failed_setup is not None

            # 2. Check out the change, install its dependencies, and run the hook.
            await workdir.check_out(tree)
            if self.hook and not workdir.failed_setup:
                results.append(await workdir.run_hook(self.hook))
                tree = workdir.files.tree
            if workdir.failed_setup:
                setup = workdir.failed_setup
                if setup_failed_on_base:
                    setup = setup.model_copy(update={"passed_on_base": False})
                return self._build_verdict(tree, [setup], workdir.findings)
            if tree != change.new.files.tree:  # The hook edited files.
                change = self._change_to(tree)
                checks = self._checks_for(change)

            # 3. Run the checks on the change, and make sure that they cover each project that it touches.
            all_runs = await executor.run_on_change(checks, change)
            if self.requires_project_checks:
                findings += await self._cover_projects(executor, change, all_runs)

            # 4. Run them again with the change's edits to tests and settings undone.
            hybrids = self._hybrid_trees(change, all_runs)
            await executor.run_on_hybrids(hybrids, all_runs)

            # 5. Apply the rules to what all those runs showed.
            evaluation = await evaluate(
                executor,
                hybrids,
                all_runs,
                planned_files=self.planned_files,
                has_hidden_checks=bool(self.hidden_checks),
            )
        results += evaluation.results
        findings += evaluation.findings

        # 6. Run the hidden checks, and add everything up.
        results += await run_hidden_checks(self.context, self.hidden_checks, change, logs)
        if not unchecked_code.covers_change(results, change):
            findings = [finding for finding in findings if finding.rule != rule_table.UNCHECKED_PROJECT.id]
            findings.append(NO_CHECKS_FINDING)
        findings += check_detection.dropped_check_findings(self.failed_file_checks, checks, change.new.files)

        dependencies = changed_dependencies(change.old.files, change.new.files)
        verdict = self._build_verdict(tree, results, findings, evaluation.tests)
        return verdict.model_copy(update={"dependencies": dependencies})

    async def check_base(self, logs: Path) -> Verdict:
        """Runs the checks before any work. There is nothing to compare with, so each counts by its exit status."""
        tree = self.context.base_tree
        no_change = Change(self.context.repository, tree, tree)
        checks = self._checks_for(no_change)
        results: list[CheckResult] = []
        findings: list[Finding] = []

        async with self._open_executor(checks, tree, logs) as executor:
            for check in checks:
                observation = await executor.base.observe(check)
                results.append(observation.result)
                findings += observation.findings

            workdir = executor.workdir
            if not checks:
                await workdir.check_out(tree)  # Set-up can still fail.
            if workdir.failed_setup:
                return self._build_verdict(tree, [workdir.failed_setup], workdir.findings)

        results += await run_hidden_checks(self.context, self.hidden_checks, no_change, logs)
        return self._build_verdict(tree, results, findings)

    async def commands_passing_on_base(self, checks: Sequence[Check], logs: Path) -> list[str]:
        """Nobody has approved these checks yet, so they get none of the host's variables, files or ports."""
        sandbox_config = replace(self.context.sandbox_config, host_access=HostAccess())
        gate = replace(self, context=replace(self.context, sandbox_config=sandbox_config))

        passing = []
        async with gate._open_executor([*self.checks, *checks], self.context.base_tree, logs) as executor:
            for check in checks:
                observation = await executor.base.observe(check)
                if observation.result.passed and not observation.is_empty_pass:
                    passing.append(observation.result.command)
        return passing

    @asynccontextmanager
    async def _open_executor(self, checks: Sequence[Check], tree: str, logs: Path) -> AsyncIterator[CheckExecutor]:
        self.context.sandbox_config.host_access.require_servers()
        async with acquire_workdir(self.context, CHECKS_POOL, checks, logs) as workdir:
            yield CheckExecutor(self.context, checks, workdir, tree)

    def _change_to(self, tree: str) -> Change:
        return Change(self.context.repository, self.context.base, tree)

    def _checks_for(self, change: Change) -> list[Check]:
        checks = list(self.checks)
        if self.detects_checks:
            checks = check_detection.with_project_checks(checks, change)
            projects = check_detection.standalone_projects(change)
            checks += check_detection.checks_of_projects(projects, checks, change, self.all_required)
        if self.checks_files:
            checks = check_detection.with_file_checks(checks, change, self.all_required)
        return checks

    async def _cover_projects(
        self, executor: CheckExecutor, change: Change, all_runs: list[CheckRuns]
    ) -> list[Finding]:
        """Runs the own check of each touched project that no check covers, and appends those runs to `all_runs`.

        Returns findings for the code that is still not covered.
        """
        unchecked = await unchecked_code.find_unchecked_projects(change, all_runs, executor)
        if self.detects_checks:
            for project in list(unchecked):
                checks_so_far = [runs.check for runs in all_runs]
                new_checks = check_detection.checks_of_projects([project], checks_so_far, change, self.all_required)
                if new_checks:
                    all_runs += await executor.run_on_change(new_checks, change)
                    del unchecked[project]

        relies_on_hidden_checks = self.hidden_checks and all(runs.check.subject for runs in all_runs)
        if relies_on_hidden_checks:
            return []
        return [
            *unchecked_code.unchecked_project_findings(unchecked, change),
            *unchecked_code.untested_language_findings(change, all_runs),
        ]

    def _hybrid_trees(self, change: Change, all_runs: Sequence[CheckRuns]) -> HybridTrees:
        test_files: set[str] = set()
        for runs in all_runs:
            test_files.update(case.file for case in runs.cases_on_both_sides)
        commands = [runs.check.command for runs in all_runs if not runs.check.subject]
        return HybridTrees(change, commands, test_files, self.allowed_test_changes)

    def _build_verdict(
        self, tree: str, results: list[CheckResult], findings: list[Finding], tests: TestChanges | None = None
    ) -> Verdict:
        context = self.context
        hints = sandbox_hints(results, context.sandbox_config, context.repository)
        findings = sort_by_severity([*findings, *without_repeated_hints(hints, findings)])
        undecided = Verdict(
            verdict="fail",  # A safe placeholder. `with_results` decides.
            tree=tree,
            base=context.base,
            checks=[],
            tests=tests or TestChanges(),
            sandbox=context.sandbox_config.sandbox.name,
        )
        return undecided.with_results(results, findings)

"""Judges one exact tree against the base, on clean copies that the editor cannot reach. Start at `Gate._judge`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pawlwork.gate import check_detection, check_trials, rule_table
from pawlwork.gate.changed_code import ChangedCode
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.file_kinds import classify_files
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import Check, CheckResult
from pawlwork.gate.context import GateContext
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.execution.formatting import format_change
from pawlwork.gate.execution.hidden_checks import run_hidden_checks
from pawlwork.gate.execution.hook_runner import HookRunner, MessageTrial
from pawlwork.gate.execution.pool import CHECKS_POOL
from pawlwork.gate.execution.reach_probes import ReachProbes
from pawlwork.gate.execution.verdict_cache import VerdictCache
from pawlwork.gate.execution.workdir import acquire_workdir
from pawlwork.gate.finding import Finding, sort_by_severity
from pawlwork.gate.moved_projects import ProjectMoves
from pawlwork.gate.projects import SourceProject
from pawlwork.gate.proof.assessment import assess
from pawlwork.gate.real_base import RealBase
from pawlwork.gate.rules import unchecked_code
from pawlwork.gate.rules.evaluation import evaluate
from pawlwork.gate.rules.unusable_checks import UnusableChecks, no_working_check_finding, replaced_check_findings
from pawlwork.gate.sandbox_hints import sandbox_hints, without_repeated_hints
from pawlwork.gate.summaries import TestChanges
from pawlwork.gate.verdict import Verdict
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
    formats: bool = False  # Run the project's formatters first.
    seconds_to_prove: float | None = None  # The time for mutants. None means that there are none.
    requires_project_checks: bool = True  # Each project that the change touches must have a check.

    async def judge(self, tree: str, logs: Path) -> Verdict:
        """If a formatter or the pre-commit hook changes files, the verdict is about the tree that they left."""
        cache = VerdictCache(self.context, self.checks, self.request_for(tree))
        with self.context.repository.protect_from_gc(self.context.base, tree):
            verdict = None if self.hidden_checks else cache.load()
            if verdict and verdict.tree == tree:
                await self.context.announce("this tree was judged before, and nothing has changed since")
                return verdict
            verdict = await self._judge_across_moves(tree, logs)
            cache.save(verdict)
            return verdict

    def request_for(self, tree: str) -> object:
        """All that `judge` is asked, apart from the context. It compares equal for the same question."""
        return (tree, {name: value for name, value in vars(self).items() if name != "context"})

    async def _judge_across_moves(self, tree: str, logs: Path) -> Verdict:
        """A project that the change moves is compared with a base in which it is moved likewise."""
        change = self._change_to(tree)
        moves = ProjectMoves.find(change) if self.detects_checks else None
        if not moves:
            return await self._judge(change, logs)

        repository = self.context.repository
        moved_base = repository.files(moves.moved_tree())
        commit = repository.protect_object(repository.commit(moved_base.tree, self.context.base, "Move projects\n"))
        checks = moves.root_checks(self.checks, moved_base, self.all_required)
        gate = replace(self, context=replace(self.context, base=commit), checks=checks)
        return await gate._judge(gate._change_to(tree), logs, RealBase(self.context, self.checks, moves))

    async def _judge(self, change: Change, logs: Path, real_base: RealBase | None = None) -> Verdict:
        """`real_base` is given if this gate's base has moved projects."""
        tree = change.new.files.tree
        whole_change = real_base.moves.change if real_base else change
        affected = check_detection.affected_projects(whole_change) if self.detects_checks else []
        checks = self._checks_for(change, affected)
        results: list[CheckResult] = []
        findings: list[Finding] = []

        async with self._open_executor(checks, tree, logs) as executor:
            # 1. Run the checks on the base, and replace a detected command that does not work there.
            workdir = executor.workdir
            checks = await executor.choose_commands(checks, change)
            await executor.run_on_base(checks, change)
            setup_failed_on_base = workdir.failed_setup is not None

            # 2. Check out the change, install its dependencies, and run the formatters and the hook.
            await workdir.check_out(tree)
            if self.formats and not workdir.failed_setup:
                tree = await format_change(self.context, workdir, change, logs / "format.log")
            if self.hook and not workdir.failed_setup:
                results.append(await HookRunner(self.context, workdir, self.hook, logs).run())
                tree = workdir.files.tree
            if workdir.failed_setup:
                setup = workdir.failed_setup
                if setup_failed_on_base:
                    setup = setup.model_copy(update={"passed_on_base": False})
                return self._build_verdict(tree, [setup], workdir.findings)
            if tree != change.new.files.tree:
                change = self._change_to(tree)
                checks = await executor.choose_commands(self._checks_for(change, affected), change)

            # 3. Run the checks on the change, and make sure that they cover each project that it touches.
            code = _changed_code(change, checks)
            probes = ReachProbes(code)
            all_runs = await executor.run_on_change(checks, change, probes)
            unusable = UnusableChecks(change, affected)
            all_runs = unusable.take_from(all_runs, executor.base.trials)
            if self.requires_project_checks:
                findings += await self._cover_projects(executor, change, affected, all_runs, unusable, probes)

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

            # 6. Find out whether the tests bear on the change.
            assessment = await assess(executor, code, all_runs, evaluation, self.seconds_to_prove)
        results += evaluation.results
        findings += [*evaluation.findings, *assessment.findings]
        if real_base:
            findings += real_base.moves.findings(self.planned_files)

        # 7. Run the hidden checks, and add everything up.
        results += await run_hidden_checks(self.context, self.hidden_checks, change, logs)
        if not unchecked_code.covers_change(results, change):
            findings = [finding for finding in findings if finding.rule != rule_table.UNCHECKED_PROJECT.id]
            findings.append(NO_CHECKS_FINDING)
        results += unusable.results
        findings += replaced_check_findings(executor.base.replaced)
        findings = unusable.with_findings(findings)
        findings += check_detection.dropped_check_findings(self.failed_file_checks, checks, change.new.files)

        dependencies = changed_dependencies(change.old.files, change.new.files)
        verdict = self._build_verdict(tree, results, findings, evaluation.tests)
        if real_base:
            verdict = await real_base.correct(verdict, all_runs, unusable.results, hybrids, logs)
        details = {"dependencies": dependencies, "reach": assessment.reach, "proof": assessment.proof}
        return verdict.model_copy(update=details).with_results(verdict.checks, verdict.findings)

    async def check_base(self, logs: Path) -> Verdict:
        """Runs the checks before any work. There is nothing to compare with, so each counts by its exit status."""
        tree = self.context.base_tree
        no_change = Change(self.context.repository, tree, tree)
        checks = self._checks_for(no_change, [])
        results: list[CheckResult] = []
        findings: list[Finding] = []

        async with self._open_executor(checks, tree, logs) as executor:
            for check in await executor.choose_commands(checks, no_change):
                observation = await executor.base.observe(check)
                results.append(observation.result.model_copy(update=dict(check)))
                findings += observation.findings
                if check.is_detected and check_trials.blames_the_environment(observation, no_change.old.files):
                    findings.append(no_working_check_finding(check, executor.base.trials))

            findings += replaced_check_findings(executor.base.replaced)
            workdir = executor.workdir
            if not checks:
                await workdir.check_out(tree)  # Set-up can still fail.
                findings += workdir.findings
            if workdir.failed_setup:
                return self._build_verdict(tree, [workdir.failed_setup], workdir.findings)

        results += await run_hidden_checks(self.context, self.hidden_checks, no_change, logs)
        return self._build_verdict(tree, results, findings)

    async def investigate_base(self, logs: Path) -> None:
        """Reruns the base's failing tests, and tries why they fail. A verdict then finds the answers in the cache."""
        tree = self.context.base_tree
        no_change = Change(self.context.repository, tree, tree)
        async with self._open_executor(self.checks, tree, logs) as executor:
            await executor.run_on_base(self.checks, no_change)

    async def try_hook(self, logs: Path) -> CheckResult | None:
        """Runs the pre-commit hook on the base, if there is one."""
        if not self.hook:
            return None
        async with self._open_executor(self.checks, self.context.base_tree, logs) as executor:
            return await HookRunner(self.context, executor.workdir, self.hook, logs).try_on_base()

    async def try_message(self, hook: Path, message: str, logs: Path) -> MessageTrial:
        """Runs a commit-msg hook."""
        async with acquire_workdir(self.context, CHECKS_POOL, self.checks, logs) as workdir:
            return await HookRunner(self.context, workdir, hook, logs).try_message(message)

    def unapproved(self, setup: str | None = None) -> "Gate":
        """A gate for commands that nobody has approved yet. They get none of the host's variables, files or ports."""
        sandbox_config = replace(self.context.sandbox_config, host_access=HostAccess())
        context = replace(self.context, sandbox_config=sandbox_config)
        if setup:
            context = replace(context, planned_setup=setup, sets_up_base_as_planned=True, is_approved=False)
        return replace(self, context=context, hidden_checks=(), checks_files=False)

    async def commands_passing_on_base(self, checks: Sequence[Check], logs: Path) -> list[str]:
        passing = []
        async with self._open_executor([*self.checks, *checks], self.context.base_tree, logs) as executor:
            for check in checks:
                observation = await executor.base.observe(check)
                if observation.result.passed and not observation.is_empty_pass:
                    passing.append(check.command)
        return passing

    @asynccontextmanager
    async def _open_executor(self, checks: Sequence[Check], tree: str, logs: Path) -> AsyncIterator[CheckExecutor]:
        self.context.sandbox_config.host_access.require_servers()
        async with acquire_workdir(self.context, CHECKS_POOL, checks, logs) as workdir:
            yield CheckExecutor(self.context, checks, workdir, tree)

    def _change_to(self, tree: str) -> Change:
        return Change(self.context.repository, self.context.base, tree)

    def _checks_for(self, change: Change, affected: Sequence[SourceProject]) -> list[Check]:
        checks = [check_detection.without_new_projects(check, change) for check in self.checks]
        if self.detects_checks:
            checks = check_detection.with_project_checks(checks, change)
            projects = check_detection.projects_to_check(affected, change.new.files)
            checks += check_detection.checks_of_projects(projects, checks, change, self.all_required)
        if self.checks_files:
            checks = check_detection.with_file_checks(checks, change, self.all_required)
        return checks

    async def _cover_projects(
        self,
        executor: CheckExecutor,
        change: Change,
        affected: Sequence[SourceProject],
        all_runs: list[CheckRuns],
        unusable: UnusableChecks,
        probes: ReachProbes,
    ) -> list[Finding]:
        """Runs the own check of each affected project that no check covers, and appends those runs to `all_runs`.

        Returns findings for the code that is still not covered.
        """
        unchecked = await unchecked_code.find_unchecked_projects(change, all_runs, executor)
        if self.detects_checks:
            dependents = unchecked_code.untested_dependents(affected, change, all_runs)
            for project in [*unchecked, *dependents]:
                checks_so_far = [*(runs.check for runs in all_runs), *unusable.results]
                new_checks = check_detection.checks_of_projects([project], checks_so_far, change, self.all_required)
                if new_checks:
                    new_checks = await executor.choose_commands(new_checks, change)
                    new_runs = await executor.run_on_change(new_checks, change, probes)
                    all_runs += unusable.take_from(new_runs, executor.base.trials)
                    unchecked.pop(project, None)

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


def _changed_code(change: Change, checks: Sequence[Check]) -> ChangedCode:
    kinds = classify_files(change, [check.command for check in checks if not check.subject], test_files=())
    return ChangedCode(change, [path for path, kind in kinds.items() if kind == "source"])

"""Decides which trees each check must run on, and runs it there. The gate calls the public methods in this order."""

from collections.abc import Collection, Sequence

from pawlwork.gate.changes.affected_tests import edited_test_names
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import Check
from pawlwork.gate.check_detection import candidates_for, is_blank_repository
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution import partial_runs
from pawlwork.gate.execution.base_runs import BaseRuns
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.file_exchange import FileExchange
from pawlwork.gate.execution.observer import RunOptions
from pawlwork.gate.execution.probed_runs import ProbedRunner
from pawlwork.gate.execution.reach_probes import ReachProbes
from pawlwork.gate.execution.tree_runner import RerunBudget, TreeRunner, selectable_tests
from pawlwork.gate.execution.workdir import Workdir
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners import failures
from pawlwork.quantities import count_of
from pawlwork.toolchains import commands
from pawlwork.toolchains.results import CaseResult

_INVALID_CODE = b"}) This is no code in any language, so whatever reads it fails. ({\n"


class CheckExecutor:
    def __init__(self, context: GateContext, checks: Sequence[Check], workdir: Workdir, tree: str) -> None:
        """`tree` is the change's."""
        self.context = context
        self.workdir = workdir
        self.base = BaseRuns(context, checks, workdir, tree)
        self._runner = TreeRunner(context, workdir)

    async def choose_commands(self, checks: Sequence[Check], change: Change) -> list[Check]:
        """Replaces each detected check that does not work on the base with another of its project's, if one does."""
        on_base = _checks_that_the_base_has(checks, change)
        chosen = []
        for check in checks:
            if check.is_detected and check in on_base:
                chosen.append(await self.base.choose(check, candidates_for(check, change.old.files)))
            else:
                chosen.append(check)
        return chosen

    async def run_on_base(self, checks: Sequence[Check], change: Change) -> None:
        """All work on the base comes first, because each switch between trees may mean a new build."""
        await self.base.investigate(_checks_that_the_base_has(checks, change))

    async def run_on_change(self, checks: Sequence[Check], change: Change, probes: ReachProbes) -> list[CheckRuns]:
        tree = change.new.files.tree
        base_checks = _checks_that_the_base_has(checks, change)
        await self.base.investigate([check for check in base_checks if not self.base.has_observed(check)])

        probed_runner = ProbedRunner(self.context, self._runner, self.workdir, probes)
        heads = {}
        for check in checks:
            on_base = await self.base.observe(check) if check in base_checks else None
            heads[check.command] = await probed_runner.observe(tree, check, on_base)

        # Only a failure that the base shows now can excuse one of the change. A cached failure cannot.
        stale_checks = []
        for check in base_checks:
            if _has_excusable_failure(check, heads[check.command]) and self.base.has_cached_failure(check):
                stale_checks.append(check)
        for check in stale_checks:
            await self.base.observe_again(check)
        await self.base.investigate(stale_checks)

        all_runs = []
        for check in checks:
            head = heads[check.command]
            base = None
            if check in base_checks:
                base = await self.base.observe(check)
                await self._find_flaky_tests(check, tree, head, base)
                head = await self._retry_flaky_failure(check, tree, head, base)
            runs = CheckRuns(check, base, head, with_base_tests=head, with_new_runner=head, with_base_settings=head)
            all_runs.append(runs)
        return all_runs

    async def run_on_hybrids(self, hybrids: HybridTrees, all_runs: Sequence[CheckRuns]) -> None:
        """Fills in the hybrid trees' observations. It goes tree by tree, because each new tree may mean a new build."""
        comparable = list(filter(_is_comparable, all_runs))

        for runs in comparable:
            if runs.base and hybrids.change.paths:  # A hybrid tree may turn out to be the base itself.
                self._runner.remember(self.base.tree, runs.check, runs.base)

        tree = hybrids.with_base_tests()
        reported_names = partial_runs.reported_names(all_runs)
        edited_names = None
        if tree != hybrids.change.new.files.tree:
            edited_names = edited_test_names(hybrids, tree, reported_names)
        if edited_names and not edited_names <= reported_names:
            edited_names = None
        for runs in comparable:
            runs.with_base_tests = await self._run_base_tests(runs, tree, edited_names)
            runs.with_new_runner = runs.with_base_tests

        for runs in comparable:
            if hybrids.runner_edits and _base_tests_need_new_runner(runs):
                tree = hybrids.with_base_tests_and_new_runner()
                purpose = "the base's tests, with the new set-up"
                runs.with_new_runner = await self._runner.observe(tree, runs.check, purpose)

        await self._run_with_possible_source(hybrids, comparable)

        for runs in comparable:
            runs.with_deleted_files = await self._run_lost_parameters(runs, hybrids)

        tree = hybrids.with_base_settings()
        for runs in comparable:
            is_passing_runner = commands.is_only_a_runner(runs.check.command) and runs.base and runs.base.result.passed
            if not is_passing_runner:
                runs.with_base_settings = await self._runner.observe(tree, runs.check, "with the base's settings")

    async def run_on_old_source(self, hybrids: HybridTrees, check: Check, tests: Collection[CaseResult]) -> Observation:
        tree = hybrids.with_base_source()
        return await self._runner.observe(tree, check, "the new tests, on the old code", selectable_tests(tests))

    async def run_trial(
        self,
        tree: str,
        check: Check,
        tests: Collection[CaseResult],
        timeout: float,
        exchange: FileExchange | None = None,
    ) -> Observation:
        """For a tree that differs from the change by an experiment's edit. Without `tests`, all of them run."""
        options = RunOptions(exchange=exchange, timeout=timeout, skips_linters=True)
        return await self._runner.run_again(tree, check, selectable_tests(tests), options)

    async def reads_files(self, runs: CheckRuns, tree: str, paths: Collection[str], description: str) -> bool:
        """Whether the check's result changes once these files are replaced with invalid code."""
        repository = self.context.repository
        invalid_file = repository.store_blob(_INVALID_CODE, "100755")
        corrupted_tree = repository.edit_tree(tree, dict.fromkeys(paths, invalid_file))
        corrupted = await self._runner.observe(
            corrupted_tree, runs.check, f"seeing whether this looks at {description}"
        )

        head = runs.head
        if head.result.passed:
            return not corrupted.result.passed
        return len(corrupted.cases) != len(head.cases) or corrupted.result.failures > head.result.failures

    async def _run_with_possible_source(self, hybrids: HybridTrees, all_runs: Sequence[CheckRuns]) -> None:
        """If source was restored along with the tests, they ran on the base's code. The worse of both runs counts."""
        tree = hybrids.with_base_tests_and_possible_source()
        if not tree:
            return
        for runs in all_runs:
            first = runs.with_base_tests
            second = await self._run_base_tests(runs, tree, edited_names=None)
            if (second.has_failed and not first.has_failed) or set(second.failing) > set(first.failing):
                runs.with_base_tests = runs.with_new_runner = second

    async def _run_base_tests(self, runs: CheckRuns, tree: str, edited_names: Collection[str] | None) -> Observation:
        observation = None
        if edited_names is not None and not self._runner.earlier_observation(tree, runs.check):
            observation = await self._run_edited_tests(runs, tree, edited_names)
        observation = observation or await self._runner.observe(tree, runs.check, "the base's tests, on the new code")
        is_new_run = observation is not runs.head and observation is not runs.base
        if runs.base and is_new_run:
            await self._find_flaky_tests(runs.check, tree, observation, runs.base)
        return observation

    async def _run_edited_tests(self, runs: CheckRuns, tree: str, edited_names: Collection[str]) -> Observation | None:
        """None if all tests must run after all."""
        tests = partial_runs.tests_to_judge(runs, edited_names)
        if tests is None:
            return None
        partial = None
        if tests:
            purpose = f"{count_of(len(tests), 'test')} of the base, on the new code"
            partial = await self._runner.observe(tree, runs.check, purpose, tests)
            if not partial_runs.answers_for(runs, tests, partial):
                return None
        return partial_runs.complete(runs, tests, partial)

    async def _run_lost_parameters(self, runs: CheckRuns, hybrids: HybridTrees) -> Observation | None:
        """A test may have a case for each file in a folder, so deleting a file can hide a failure."""
        tests = partial_runs.tests_with_fewer_parameters(runs)
        if not tests:
            return None
        tree = hybrids.with_base_tests_and_deleted_files()
        if tree == hybrids.with_base_tests():
            return None
        purpose = "the base's tests, with the deleted files"
        return await self._runner.observe(tree, runs.check, purpose, selectable_tests(tests))

    async def _find_flaky_tests(self, check: Check, tree: str, observation: Observation, base: Observation) -> None:
        """Reruns new failures. A test that then passes is rerun on the base too, in case it was already flaky."""
        reruns = self.context.reruns
        new_failures = [test for test in observation.failing if base.outcome_of(test) == "passed" or test in base.flaky]
        await self._runner.rerun_tests(tree, check, observation, new_failures, RerunBudget.to_confirm_failure(reruns))

        passed_on_base = [test for test in observation.flaky if base.outcome_of(test) == "passed"]
        await self.base.rerun_tests(check, base, passed_on_base, RerunBudget.to_provoke_failure(reruns))

    async def _retry_flaky_failure(self, check: Check, tree: str, head: Observation, base: Observation) -> Observation:
        """Retries a check whose only failing tests are flaky on both sides, and returns the run that counts.

        Only a whole passing run can replace `head`, because a flaky test could hide a failure that is not a test's.
        """
        if not head.failing or head.result.passed:
            return head
        if not set(head.failing) <= head.flaky & base.flaky:
            return head

        for _ in range(RerunBudget.to_confirm_failure(self.context.reruns).runs):
            retry = await self._runner.run_again(tree, check)
            if retry.result.passed:
                passing = retry.model_copy(update={"flaky": head.flaky})
                self._runner.remember(tree, check, passing)
                return passing
        return head


def _checks_that_the_base_has(checks: Sequence[Check], change: Change) -> list[Check]:
    if is_blank_repository(change.old.files):
        return []
    return [check for check in checks if not check.is_new]


def _is_comparable(runs: CheckRuns) -> bool:
    if not runs.base or runs.check.subject:
        return False
    return not runs.head.was_stopped and not runs.head.result.tests_did_not_run


def _has_excusable_failure(check: Check, head: Observation) -> bool:
    """A failure without failed tests or linter findings is never excused."""
    if not head.failing and not head.diagnostics:
        return False
    return head.result.passed or not check.required


def _base_tests_need_new_runner(runs: CheckRuns) -> bool:
    observation = runs.with_base_tests
    if observation is runs.head or observation.result.passed:
        return False
    messages = [observation.cases[test].message for test in observation.failing]
    return failures.is_setup_error("\n".join([observation.result.output, *messages]))

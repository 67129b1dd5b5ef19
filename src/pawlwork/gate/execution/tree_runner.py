"""Runs a check on a given tree, and reruns tests to tell a flaky test from one that a change broke or fixed."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.observer import RunOptions
from pawlwork.gate.execution.workdir import Workdir
from pawlwork.gate.gaps.network import ConnectionAttempts, NetworkWatch
from pawlwork.gate.observation import Observation
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.host_access import HostAccess

MAX_SELECTED_TESTS = 200
_MAX_FLAKY_TESTS = 25  # More tests than this do not fail by chance.


@dataclass(frozen=True)
class RerunBudget:
    runs: int
    seconds: float  # No run starts after this much time.

    @classmethod
    def to_confirm_failure(cls, reruns: int) -> "RerunBudget":
        """With 5 reruns, a test that fails one time in three fails them all with a chance of 0.4%."""
        return cls(reruns, reruns * 4)

    @classmethod
    def to_provoke_failure(cls, reruns: int) -> "RerunBudget":
        """With 5 reruns there are 20 runs, and such a test passes them all with a chance of 0.03%."""
        return cls(reruns * 4, reruns * 24)


@dataclass(frozen=True)
class ExperimentResult:
    observation: Observation
    connection_attempts: ConnectionAttempts


def selectable_tests(cases: Collection[CaseResult]) -> Collection[CaseResult]:
    """The tests, if a runner can be told to run only those. Otherwise nothing, which means all tests."""
    names = {case.name for case in cases}
    if all(names) and len(names) <= MAX_SELECTED_TESTS:
        return cases
    return ()


class TreeRunner:
    """In each method, `only` are the tests that matter. A runner that cannot select tests runs them all."""

    def __init__(self, context: GateContext, workdir: Workdir, log_folder: str = "") -> None:
        self._announce = context.announce
        self._workdir = workdir
        self._log_folder = log_folder
        self._log_count = 0
        self._observations: dict[tuple[str, str], Observation] = {}  # By tree and the command's usual spelling.
        self._check_order: list[Check] = []

    async def observe(
        self,
        tree: str,
        check: Check,
        purpose: str,
        only: Collection[CaseResult] = (),
        options: RunOptions | None = None,
    ) -> Observation:
        """Runs the check, unless it has already run on this tree with all its tests."""
        earlier = self.earlier_observation(tree, check)
        if earlier:
            return earlier

        self.add_to_order(check)
        await self._prepare(tree, check)  # This comes first, because set-up makes an announcement of its own.
        await self._announce(f"{purpose}: {one_line(check.command)}")
        observation = await self._run(check, only, purpose, options)
        if not only:
            self.remember(tree, check, observation)
        return observation

    async def run_again(
        self, tree: str, check: Check, only: Collection[CaseResult] = (), options: RunOptions | None = None
    ) -> Observation:
        await self._prepare(tree, check)
        return await self._run(check, only, "again", options)

    async def run_experiment(
        self, tree: str, check: Check, host_access: HostAccess, only: Collection[CaseResult]
    ) -> ExperimentResult:
        await self._prepare(tree, check)
        watch = NetworkWatch(self._workdir.shell)
        observation = await self._workdir.run_experiment(check, only, host_access, watch)
        return ExperimentResult(observation, watch.attempts())

    async def rerun_tests(
        self, tree: str, check: Check, observation: Observation, tests: list[str], budget: RerunBudget
    ) -> bool:
        """Adds each test that ever has the opposite outcome to `observation.flaky`. False if none was rerun."""
        tests = _tests_worth_rerunning(observation, tests, budget)
        if not tests:
            return False
        await self._announce(f"running {count_of(len(tests), 'test')} again, in case of flakiness")

        undecided = tests
        deadline = time.monotonic() + budget.seconds
        for _ in range(budget.runs):
            if not undecided or time.monotonic() > deadline:
                break
            rerun = await self.run_again(tree, check, [observation.cases[test] for test in undecided])
            flipped = {test for test in undecided if _has_flipped(test, observation, rerun)}
            observation.flaky |= flipped
            undecided = [test for test in undecided if test not in observation.flaky and test in rerun.cases]

        observation.rerun_counts |= dict.fromkeys(tests, budget.runs)
        return True

    def remember(self, tree: str, check: Check, observation: Observation) -> None:
        self._observations[tree, commands.usual_spelling(check.command)] = observation

    def earlier_observation(self, tree: str, check: Check) -> Observation | None:
        return self._observations.get((tree, commands.usual_spelling(check.command)))

    def forget(self, check: Check) -> None:
        """For a command that was only tried. Nothing that it left is kept, and no later check builds on it."""
        self._check_order = [listed for listed in self._check_order if listed.command != check.command]
        self._workdir.forget_tree()

    def add_to_order(self, check: Check) -> None:
        is_listed = any(listed.command == check.command for listed in self._check_order)
        if not check.subject and not is_listed:
            self._check_order.append(check)

    async def _prepare(self, tree: str, check: Check) -> None:
        """Checks the tree out. An earlier check may build what this one tests, so such checks then run first."""
        workdir = self._workdir
        if not workdir.has_checked_out(tree):
            await workdir.check_out(tree)
        if check.subject or check.command in workdir.commands_run:
            return

        for earlier in self._check_order:
            if earlier.command == check.command:
                break
            if earlier.command not in workdir.commands_run and commands.may_build(earlier.command):
                await self._run(earlier, (), "building")

    async def _run(
        self, check: Check, only: Collection[CaseResult], purpose: str, options: RunOptions | None = None
    ) -> Observation:
        self._log_count += 1
        log_name = f"{self._log_folder}check-{self._log_count}"
        observation = await self._workdir.run_check(check, log_name, only, purpose=f"{purpose}:", options=options)
        observation.findings += self._workdir.findings
        return observation


def _tests_worth_rerunning(observation: Observation, tests: Iterable[str], budget: RerunBudget) -> list[str]:
    single_tests = [test for test in tests if not observation.cases[test].is_suite]
    if observation.was_stopped or len(single_tests) > _MAX_FLAKY_TESTS:
        return []
    undecided = [test for test in single_tests if test not in observation.flaky]
    return [test for test in undecided if observation.rerun_counts.get(test, 0) < budget.runs]


def _has_flipped(test: str, first: Observation, second: Observation) -> bool:
    return {first.outcome_of(test), second.outcome_of(test)} == {"passed", "failed"}

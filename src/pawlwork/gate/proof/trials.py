"""Runs tests on the change with a few more edits, to see whether they notice."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import statements
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.execution.file_exchange import FileExchange
from pawlwork.gate.gaps.network import can_reach_services
from pawlwork.gate.observation import Observation
from pawlwork.toolchains.reach import PROBES
from pawlwork.toolchains.results import CaseResult

# An edit may make a loop endless. A trial gets this much more time than twice the whole check took.
_SPARE_SECONDS = 10


@dataclass(frozen=True)
class TrialResult:
    observation: Observation
    failed: set[str]  # Tests that pass on the change itself.
    was_noticed: bool
    is_valid: bool  # If not, the edited code did not compile or load, which shows nothing about the tests.

    @property
    def went_unnoticed(self) -> bool:
        return self.is_valid and not self.was_noticed


class Trials:
    def __init__(self, executor: CheckExecutor, change: Change) -> None:
        self.announce = executor.context.announce
        self.secrets = executor.context.sandbox_config.host_access.secrets
        self._executor = executor
        self._change = change
        self._commands_that_end_in_time: dict[str, bool] = {}

    async def run(self, texts: Mapping[str, str], runs: CheckRuns, tests: Collection[CaseResult] = ()) -> TrialResult:
        """`texts` are the edited files, by path. Without `tests`, all of them run."""
        tree = self._tree_with(texts, self._change.new)
        observation = await self._executor.run_trial(tree, runs.check, tests, self._timeout_for(runs))
        head = runs.head
        if observation.was_stopped and texts and not await self._ends_in_time(runs):
            return TrialResult(observation, set(), was_noticed=False, is_valid=False)
        if not head.cases:
            was_noticed = head.result.passed and not observation.result.passed
            return TrialResult(observation, set(), was_noticed, is_valid=head.result.passed)

        failed = {test for test in observation.failing if head.outcome_of(test) == "passed"} - head.flaky
        if failed or observation.was_stopped:
            return TrialResult(observation, failed, was_noticed=True, is_valid=True)
        fails_to_load = any(observation.cases[test].is_suite and test not in head.cases for test in observation.failing)
        return TrialResult(observation, failed, False, is_valid=observation.has_passing_test and not fails_to_load)

    async def run_for_report(
        self,
        texts: Mapping[str, str],
        runs: CheckRuns,
        tests: Collection[CaseResult],
        exchange: FileExchange,
        on_base: bool,
    ) -> None:
        """For edits that write a report. The tests' results do not matter."""
        tree = self._tree_with(texts, self._change.old if on_base else self._change.new)
        await self._executor.run_trial(tree, runs.check, tests, self._timeout_for(runs), exchange)

    @property
    def are_isolated(self) -> bool:
        """Whether code can be given made-up arguments without harm to any file or server."""
        return not can_reach_services(self._executor.context.sandbox_config)

    async def notice_a_crash_in(self, crashing: Iterable[ChangedStatement], checks: Sequence[CheckRuns]) -> bool:
        """Whether a passing test reaches one of these after all, in a way that the probes cannot see."""
        by_source: dict[SourceFile, list[ChangedStatement]] = {}
        for statement in crashing:
            by_source.setdefault(statement.source, []).append(statement)
        texts = {}
        for source, in_source in by_source.items():
            crash = PROBES[source.language].crash
            insertions = [(statement.insertion, crash) for statement in in_source if statement.insertion]
            texts[source.path] = statements.with_insertions(source, insertions)

        await self.announce("making sure that no passing test reaches some lines")
        for runs in checks:
            result = await self.run(texts, runs)
            if result.failed or (result.was_noticed and not runs.head.cases):
                return True
        return False

    async def _ends_in_time(self, runs: CheckRuns) -> bool:
        """On a machine that has become busy, a timeout says nothing about the edit."""
        command = runs.check.command
        if command not in self._commands_that_end_in_time:
            self._commands_that_end_in_time[command] = not (await self.run({}, runs)).observation.was_stopped
        return self._commands_that_end_in_time[command]

    def _timeout_for(self, runs: CheckRuns) -> float:
        return min(self._executor.context.timeout, 2 * runs.head.result.seconds + _SPARE_SECONDS)

    def _tree_with(self, texts: Mapping[str, str], side: ChangeSide) -> str:
        edits = {path: side.with_text(path, text) for path, text in texts.items()}
        return self._change.repository.edit_tree(side.files.tree, edits)

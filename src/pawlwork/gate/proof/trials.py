"""Runs tests on the change with a few more edits, to see whether they notice."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import statements
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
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
        self._executor = executor
        self._change = change
        self._commands_that_end_in_time: dict[str, bool] = {}

    async def run(self, texts: Mapping[str, str], runs: CheckRuns, tests: Collection[CaseResult] = ()) -> TrialResult:
        """`texts` are the edited files, by path. Without `tests`, all of them run."""
        timeout = min(self._executor.context.timeout, 2 * runs.head.result.seconds + _SPARE_SECONDS)
        observation = await self._executor.run_trial(self._tree_with(texts), runs.check, tests, timeout)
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

    def _tree_with(self, texts: Mapping[str, str]) -> str:
        change = self._change
        edits = {path: change.new.with_text(path, text) for path, text in texts.items()}
        return change.repository.edit_tree(change.new.files.tree, edits)

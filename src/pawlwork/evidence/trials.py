"""Decides which trees each check must run on, and runs it there."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pawlwork.evidence import commands, failures
from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.observation import Observation
from pawlwork.evidence.pool import borrow_tree
from pawlwork.evidence.remembered import Remembered
from pawlwork.evidence.repeating import Effort, repeat, to_confirm_a_failure, to_find_a_failure, unsettled
from pawlwork.evidence.stage import Stage, Surroundings
from pawlwork.evidence.verdict import Check, Finding, Severity
from pawlwork.quantities import count_of
from pawlwork.text import one_line

_MOST_NAMED_TESTS = 200


@dataclass
class Trial:
    """One check, on each tree that it had to run on. Where two trees are the same, so are the observations."""

    check: Check
    base: Observation | None  # None where the base lacks the check, or its subject.
    head: Observation
    base_tests: Observation  # The change's source, under the base's tests and the base's runner.
    own_runner: Observation  # The same, under the change's runner.
    base_settings: Observation  # The change, without what it did to runners' and linters' settings.

    @property
    def is_about_tests(self) -> bool:
        return self.head.is_test_run or commands.means_tests(self.check.command)

    def finding(self, rule: str, words: str, severity: Severity, path: str = "", line: int = 0) -> Finding:
        message = f"`{one_line(self.check.command)}` {words}"
        return Finding(rule=rule, path=path, line=line, message=message, severity=severity)


@asynccontextmanager
async def borrowed_stage(around: Surroundings, side: str, checks: Sequence[Check], logs: Path) -> AsyncIterator[Stage]:
    with borrow_tree(around.confinement.state, around.repository, side + around.pool) as copy:
        yield Stage(around, copy, checks, logs)


class Runner:
    """Runs checks on whichever tree is asked for, in one stage, and never the same twice."""

    def __init__(self, around: Surroundings, stage: Stage) -> None:
        self._announce, self.stage = around.announce, stage
        self._seen: dict[tuple[str, str], Observation] = {}
        self._logs = 0

    def know(self, tree: str, check: Check, seen: Observation) -> None:
        self._seen[tree, check.command] = seen

    async def observe(self, tree: str, check: Check, purpose: str, only: Collection[str] = ()) -> Observation:
        if known := self._seen.get((tree, check.command)):
            return known
        await self._hold(tree)  # First, since a set-up announces itself.
        await self._announce(f"{purpose}: {one_line(check.command)}")
        seen = await self.run(tree, check, only, purpose)
        if not only:
            self.know(tree, check, seen)
        return seen

    async def run(self, tree: str, check: Check, only: Collection[str] = (), purpose: str = "again") -> Observation:
        await self._hold(tree)
        self._logs += 1
        seen = await self.stage.observe(check, f"check-{self._logs}", only, purpose=f"{purpose}:")
        seen.findings += self.stage.findings
        return seen

    async def _hold(self, tree: str) -> None:
        if not self.stage.holds(tree):
            await self.stage.hold(tree)

    async def repeat(self, tree: str, check: Check, seen: Observation, tests: list[str], effort: Effort) -> bool:
        """Tells whether there was anything to run."""
        if tests := unsettled(seen, tests, effort):
            await self._announce(f"running {count_of(len(tests), 'test')} again, in case of flakiness")
            await repeat(seen, tests, effort, partial(self.run, tree, check))
        return bool(tests)


class Trials:
    def __init__(self, around: Surroundings, checks: Sequence[Check], base: Runner, candidate: Runner) -> None:
        self._base, self._candidate, self._remembered = base, candidate, Remembered(around, checks)
        self._confirming, self._finding = to_confirm_a_failure(around.reruns), to_find_a_failure(around.reruns)
        self._base_tree = around.repository.tree_of(around.base)

    async def on_base(self, check: Check) -> Observation:
        seen = self._remembered.recall(self._base_tree, check)
        if not seen:
            seen = await self._base.observe(self._base_tree, check, "checking the base")
            if not self._base.stage.failed_setup:
                self._remembered.keep(self._base_tree, check, seen)
        return seen

    async def _repeat_on_base(self, check: Check, seen: Observation, tests: list[str], effort: Effort) -> None:
        if await self._base.repeat(self._base_tree, check, seen, tests, effort):
            self._remembered.keep(self._base_tree, check, seen)

    async def begin(self, check: Check, tree: str, base_has_it: bool) -> Trial:
        base = await self.on_base(check) if base_has_it else None
        head = await self._on_head(check, tree, base)
        return Trial(check, base, head, head, head, head)

    async def _on_head(self, check: Check, tree: str, base: Observation | None) -> Observation:
        head = await self._candidate.observe(tree, check, "checking")
        if not base:
            return head
        await self._repeat_on_base(check, base, base.failing, self._confirming)
        await self._tell_flakes(check, tree, head, base)
        # Chance may not hide a failure that is no test's, so only a whole run that passes can stand in.
        for _ in range(self._confirming.runs if head.failing else 0):
            if head.result.passed or not set(head.failing) <= head.wavering & base.wavering:
                break
            if (again := await self._candidate.run(tree, check)).result.passed:
                head = again.model_copy(update={"wavering": head.wavering})
                self._candidate.know(tree, check, head)
        return head

    async def _tell_flakes(self, check: Check, tree: str, seen: Observation, base: Observation) -> None:
        doubtful = [test for test in seen.failing if base.outcome_of(test) == "passed" or test in base.wavering]
        await self._candidate.repeat(tree, check, seen, doubtful, self._confirming)
        passing_before = [test for test in seen.wavering if base.outcome_of(test) == "passed"]
        await self._repeat_on_base(check, base, passing_before, self._finding)

    async def on_mixes(self, mixes: Mixes, trials: Sequence[Trial]) -> None:
        """Tree by tree, since each new tree may mean a new build."""
        open_ones = [each for each in trials if each.base and not each.check.subject and not each.head.timed_out]
        for trial in open_ones:
            if trial.base and mixes.change.paths:
                self._candidate.know(self._base_tree, trial.check, trial.base)
        tree = mixes.under_base_tests()
        for trial in open_ones:
            trial.own_runner = trial.base_tests = await self._under_base_tests(trial, tree)
        for trial in filter(_may_need_its_runner, open_ones):
            tree = mixes.under_base_tests_and_own_runner()
            trial.own_runner = await self._candidate.observe(tree, trial.check, "the base's tests, with the new set-up")
        tree = mixes.under_base_settings()
        for trial in open_ones:
            if not (commands.is_only_a_runner(trial.check.command) and trial.base and trial.base.result.passed):
                trial.base_settings = await self._candidate.observe(tree, trial.check, "with the base's settings")

    async def _under_base_tests(self, trial: Trial, tree: str) -> Observation:
        seen, base = await self._candidate.observe(tree, trial.check, "the base's tests, on the new code"), trial.base
        if base and seen is not trial.head and seen is not base:
            await self._tell_flakes(trial.check, tree, seen, base)
        return seen

    async def on_old_source(self, mixes: Mixes, check: Check, names: Collection[str]) -> Observation:
        only = names if len(names) <= _MOST_NAMED_TESTS and all(names) else ()
        tree = mixes.without_new_source()
        return await self._candidate.observe(tree, check, "the new tests, on the old code", only)

    def remember_as_a_base(self, tree: str, trials: Sequence[Trial]) -> None:
        """A tree that passed is the likeliest next base."""
        for trial in trials:
            if trial.head.result.passed and not self._remembered.recall(tree, trial.check):
                self._remembered.keep(tree, trial.check, trial.head)


def _may_need_its_runner(trial: Trial) -> bool:
    seen = trial.base_tests
    return seen is not trial.head and not seen.result.passed and failures.lacks_set_up(_complaints(seen))


def _complaints(seen: Observation) -> str:
    return "\n".join([seen.result.output, *(seen.cases[test].message for test in seen.failing)])

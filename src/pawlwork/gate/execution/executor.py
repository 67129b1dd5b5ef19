"""Decides which trees each check must run on, and runs it there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile

from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.reruns import Effort, repeat, to_confirm_a_failure, to_find_a_failure, unsettled
from pawlwork.gate.execution.result_cache import ResultCache
from pawlwork.gate.execution.workdir import GateContext, Workdir
from pawlwork.gate.execution.workdir import acquire_workdir as acquire_workdir
from pawlwork.gate.gaps.experiments import Experiments
from pawlwork.gate.gaps.extras import Extra, extra_files
from pawlwork.gate.gaps.network import Attempts, NetworkWatch
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners import failures
from pawlwork.gate.verdict import Check, Finding, Severity
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.toolchains import commands
from pawlwork.workspace.host_access import HostAccess

_MOST_NAMED_TESTS = 200
_NO_CODE = b"}) This is no code in any language, so whatever reads it fails. ({\n"


@dataclass
class CheckRuns:
    """One check, on each tree that it had to run on. Where two trees are the same, so are the observations."""

    check: Check
    base: Observation | None  # None where the base lacks the check, or its subject.
    head: Observation
    base_tests: Observation  # The change's source, under the base's tests and the base's runner.
    own_runner: Observation  # The same, under the change's runner.
    base_settings: Observation  # The change, without what it did to runners' and linters' settings.

    @property
    def is_about_tests(self) -> bool:
        return self.head.is_test_run or commands.runs_tests(self.check.command)

    def finding(self, rule: str, words: str, severity: Severity, path: str = "", line: int = 0) -> Finding:
        message = f"`{one_line(self.check.command)}` {words}"
        return Finding(rule=rule, path=path, line=line, message=message, severity=severity)


class TreeRunner:
    """Runs checks on whichever tree is asked for, and never the same twice."""

    def __init__(self, around: GateContext, stage: Workdir, log_folder: str = "") -> None:
        self._announce = around.announce
        self._stage = stage
        self._log_folder = log_folder
        self._seen: dict[tuple[str, str], Observation] = {}
        self._logs = 0
        self._order: list[Check] = []

    def know(self, tree: str, check: Check, seen: Observation) -> None:
        self._seen[tree, check.command] = seen

    async def observe(self, tree: str, check: Check, purpose: str, only: Collection[str] = ()) -> Observation:
        if known := self._seen.get((tree, check.command)):
            return known
        self.note_order(check)
        await self.prepare(tree, check)  # First, since a set-up announces itself.
        await self._announce(f"{purpose}: {one_line(check.command)}")
        seen = await self._run(check, only, purpose)
        if not only:
            self.know(tree, check, seen)
        return seen

    async def run(self, tree: str, check: Check, only: Collection[str] = ()) -> Observation:
        await self.prepare(tree, check)
        return await self._run(check, only, "again")

    async def prepare(self, tree: str, check: Check) -> None:
        """An earlier check may build what this one tests, and a clean copy lacks that."""
        if not self._stage.has_checked_out(tree):
            await self._stage.check_out(tree)
        if check.subject or check.command in self._stage.commands_run:
            return
        for earlier in takewhile(lambda other: other.command != check.command, self._order):
            if earlier.command not in self._stage.commands_run and commands.may_build(earlier.command):
                await self._run(earlier, (), "building")

    def note_order(self, check: Check) -> None:
        if not check.subject and all(other.command != check.command for other in self._order):
            self._order.append(check)

    async def _run(self, check: Check, only: Collection[str], purpose: str) -> Observation:
        self._logs += 1
        seen = await self._stage.run_check(check, f"{self._log_folder}check-{self._logs}", only, purpose=f"{purpose}:")
        seen.findings += self._stage.findings
        return seen

    async def repeat(self, tree: str, check: Check, seen: Observation, tests: list[str], effort: Effort) -> bool:
        """Tells whether there was anything to run."""
        if tests := unsettled(seen, tests, effort):
            await self._announce(f"running {count_of(len(tests), 'test')} again, in case of flakiness")
            await repeat(seen, tests, effort, partial(self.run, tree, check))
        return bool(tests)


class CheckExecutor:
    def __init__(self, around: GateContext, checks: Sequence[Check], stage: Workdir, tree: str) -> None:
        """`tree` is the change's."""
        self._around = around
        self.stage = stage
        self._base = TreeRunner(around, stage, "base/")
        self._candidate = TreeRunner(around, stage)
        self._remembered = ResultCache(around, checks)
        self._may_recall = stage.base_cache.is_current  # Otherwise the change would have to build from nothing.
        self._confirming = to_confirm_a_failure(around.reruns)
        self._finding = to_find_a_failure(around.reruns)
        self._base_tree = around.repository.tree_of(around.base)
        self._tree = tree
        self._recalled: set[str] = set()  # The commands whose results on the base are from an earlier verdict.
        self._on_base: dict[str, Observation] = {}

    @cached_property
    def extra_files(self) -> list[Extra]:
        around = self._around
        trees = [around.repository.files(tree) for tree in (self._base_tree, self._tree)]
        return extra_files(around.repository, around.sandbox_config, trees)

    async def on_base(self, check: Check, anew: bool = False) -> Observation:
        if check.command in self._on_base and not anew:
            return self._on_base[check.command]
        seen = self._remembered.recall(self._base_tree, check) if self._may_recall and not anew else None
        if seen:
            self._recalled.add(check.command)
        else:
            seen = await self._base.observe(self._base_tree, check, "checking the base")
            if not self.stage.failed_setup:
                self._remembered.keep(self._base_tree, check, seen)
        self._base.note_order(check)
        self._on_base[check.command] = seen
        return seen

    async def _repeat_on_base(self, check: Check, seen: Observation, tests: list[str], effort: Effort) -> None:
        if await self._base.repeat(self._base_tree, check, seen, tests, effort):
            self._remembered.keep(self._base_tree, check, seen)

    async def settle_base(self, checks: Sequence[Check]) -> None:
        """All that the base must show. It comes first, since going from tree to tree may mean a new build."""
        observed = [(check, await self.on_base(check)) for check in checks]
        for check, seen in observed:
            await self._repeat_on_base(check, seen, seen.failing, self._confirming)
        for check, seen in observed:
            if not check.subject:
                await self._find_gaps(check, seen)

    async def _find_gaps(self, check: Check, seen: Observation) -> None:
        around = self._around
        excuses_failures = seen.result.passed or not check.required
        doubtful = [*(seen.failing if excuses_failures else []), *seen.skipped]
        base = around.repository.files(self._base_tree)
        experiments = Experiments(around.repository, around.sandbox_config, base, seen, doubtful, self.extra_files)
        if (key := experiments.key) == seen.gaps_key:
            return
        if key:
            await around.announce("trying whether the base's tests need what the sandbox lacks")
        seen.gaps = await experiments.gaps(partial(self._experiment, check))
        seen.gaps_key = key
        self._remembered.keep(self._base_tree, check, seen)

    async def _experiment(self, check: Check, loan: HostAccess, only: Collection[str]) -> tuple[Observation, Attempts]:
        await self._base.prepare(self._base_tree, check)
        watch = NetworkWatch(self.stage.shell)
        seen = await self.stage.experiment(check, only, loan, watch)
        return seen, watch.attempts()

    async def begin(self, checks: Sequence[Check], tree: str, old: Sequence[Check]) -> list[CheckRuns]:
        """`old` are those of the checks that the base has too."""
        await self.settle_base([check for check in old if check.command not in self._on_base])
        heads = {check.command: await self._candidate.observe(tree, check, "checking") for check in checks}
        stale = [check for check in old if self._would_excuse_from_memory(check, heads[check.command])]
        for check in stale:
            await self.on_base(check, anew=True)
        await self.settle_base(stale)
        made = []
        for check in checks:
            base = self._on_base[check.command] if check in old else None
            head = await self._without_flakes(check, tree, heads[check.command], base) if base else heads[check.command]
            made.append(CheckRuns(check, base, head, head, head, head))
        return made

    def _would_excuse_from_memory(self, check: Check, head: Observation) -> bool:
        """Only a failure that the base shows now can excuse the change's. One with no results is never excused."""
        is_excusable = bool(head.failing or head.diagnostics) and (head.result.passed or not check.required)
        return is_excusable and check.command in self._recalled and self._on_base[check.command].has_failed

    async def _without_flakes(self, check: Check, tree: str, head: Observation, base: Observation) -> Observation:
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

    async def on_mixes(self, mixes: HybridTrees, trials: Sequence[CheckRuns]) -> None:
        """Tree by tree, since each new tree may mean a new build."""
        open_ones = [each for each in trials if each.base and not each.check.subject and not each.head.was_stopped]
        for trial in open_ones:
            if trial.base and mixes.change.paths:
                self._candidate.know(self._base_tree, trial.check, trial.base)
        tree = mixes.with_base_tests()
        for trial in open_ones:
            trial.own_runner = trial.base_tests = await self._under_base_tests(trial, tree)
        for trial in filter(_may_need_its_runner, open_ones):
            tree = mixes.under_base_tests_and_own_runner()
            trial.own_runner = await self._candidate.observe(tree, trial.check, "the base's tests, with the new set-up")
        tree = mixes.under_base_settings()
        for trial in open_ones:
            if not (commands.is_only_a_runner(trial.check.command) and trial.base and trial.base.result.passed):
                trial.base_settings = await self._candidate.observe(tree, trial.check, "with the base's settings")

    async def _under_base_tests(self, trial: CheckRuns, tree: str) -> Observation:
        seen, base = await self._candidate.observe(tree, trial.check, "the base's tests, on the new code"), trial.base
        if base and seen is not trial.head and seen is not base:
            await self._tell_flakes(trial.check, tree, seen, base)
        return seen

    async def on_old_source(self, mixes: HybridTrees, check: Check, names: Collection[str]) -> Observation:
        only = names if len(names) <= _MOST_NAMED_TESTS and all(names) else ()
        tree = mixes.without_new_source()
        return await self._candidate.observe(tree, check, "the new tests, on the old code", only)

    async def notices(self, trial: CheckRuns, tree: str, paths: Collection[str], subject: str) -> bool:
        """Whether the check comes out otherwise once these files are nonsense."""
        repository = self._around.repository
        spoilt = repository.edit_tree(tree, dict.fromkeys(paths, repository.store_blob(_NO_CODE, "100755")))
        seen = await self._candidate.observe(spoilt, trial.check, f"seeing whether this looks at {subject}")
        if trial.head.result.passed:
            return not seen.result.passed
        return len(seen.cases) != len(trial.head.cases) or seen.result.failures > trial.head.result.failures


def _may_need_its_runner(trial: CheckRuns) -> bool:
    seen = trial.base_tests
    return seen is not trial.head and not seen.result.passed and failures.is_setup_error(_complaints(seen))


def _complaints(seen: Observation) -> str:
    return "\n".join([seen.result.output, *(seen.cases[test].message for test in seen.failing)])

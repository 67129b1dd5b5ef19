"""The checks' results on the base: read from the cache if possible, and otherwise run."""

from collections.abc import Sequence
from functools import cached_property

from pawlwork.gate import check_trials, rule_table
from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.experiments import GapExperiments
from pawlwork.gate.execution.result_cache import ResultCache
from pawlwork.gate.execution.tree_runner import RerunBudget, TreeRunner
from pawlwork.gate.execution.workdir import Workdir
from pawlwork.gate.gaps.extras import Extra, extra_files
from pawlwork.gate.observation import Observation


class BaseRuns:
    def __init__(self, context: GateContext, checks: Sequence[Check], workdir: Workdir, head_tree: str) -> None:
        self.tree = context.base_tree
        self._context = context
        self._workdir = workdir
        self._head_tree = head_tree
        self._runner = TreeRunner(context, workdir, "base/")
        self._cache = ResultCache(context, checks)
        # If the base's builds are not saved, the base must run anyway. Otherwise the change would build from nothing.
        self._may_read_cache = workdir.base_cache.is_current and context.is_approved
        self._observations: dict[str, Observation] = {}  # By command.
        self.trials: dict[str, list[Observation]] = {}  # All that was tried for a detected check, by its command.
        self.replaced: dict[str, str] = {}  # The command that was chosen, by the first guess.
        self._cached_commands: set[str] = set()  # Those whose observations came from an earlier verdict.

    @cached_property
    def extra_files(self) -> list[Extra]:
        """The files that the user's checkout has, and that neither the base nor the change has."""
        repository = self._context.repository
        base_files = repository.files(self.tree)
        head_files = repository.files(self._head_tree)
        return extra_files(repository, self._context.sandbox_config, base_files, head_files)

    async def investigate(self, checks: Sequence[Check]) -> None:
        """Observes each check, and finds out whether its failures and skips are flaky or caused by the sandbox."""
        observed = []
        for check in checks:
            observed.append((check, await self.observe(check)))

        budget = RerunBudget.to_confirm_failure(self._context.reruns)
        for check, observation in observed:
            await self.rerun_tests(check, observation, observation.failing, budget)

        for check, observation in observed:
            if not check.subject:
                await self._find_gaps(check, observation)

    async def choose(self, check: Check, candidates: Sequence[str]) -> Check:
        """Tries the commands in their order until one is convincing, and returns the check with the best of them."""
        command = self._cache.load_choice(self.tree, check)
        if not command or command not in candidates:
            command = await self._try_candidates(check, candidates)
        if command != check.command:
            self.replaced[check.command] = command
        return check.model_copy(update={"command": command})

    async def _try_candidates(self, check: Check, candidates: Sequence[str]) -> str:
        trials: list[Observation] = []
        for command in candidates[: check_trials.MAX_CANDIDATES]:
            if trials:
                self._runner.forget(trials[-1].result)
            trials.append(await self.observe(check.model_copy(update={"command": command})))
            lacks_packages = any(finding.rule == rule_table.SETUP_FAILED.id for finding in trials[-1].findings)
            if check_trials.is_convincing(trials[-1]) or lacks_packages or self._workdir.failed_setup:
                break

        best = check_trials.best_of(trials)
        chosen = check.model_copy(update={"command": best.result.command})
        self.trials[chosen.command] = trials
        if best is not trials[-1]:
            self._runner.forget(trials[-1].result)
            self._runner.add_to_order(chosen)
        if len(trials) > 1 and check_trials.is_convincing(best):
            self._cache.save_choice(self.tree, check, chosen.command)
        return chosen.command

    def has_observed(self, check: Check) -> bool:
        return check.command in self._observations

    def has_cached_failure(self, check: Check) -> bool:
        return check.command in self._cached_commands and self._observations[check.command].has_failed

    async def observe(self, check: Check) -> Observation:
        if self.has_observed(check):
            return self._observations[check.command]

        cached = self._cache.load(self.tree, check) if self._may_read_cache else None
        if not cached:
            return await self.observe_again(check)

        self._cached_commands.add(check.command)
        self._runner.add_to_order(check)
        return self._record(check, cached)

    async def observe_again(self, check: Check) -> Observation:
        """Ignores the cache, and then updates it."""
        observation = await self._runner.observe(self.tree, check, "checking the base")
        if not self._workdir.failed_setup and self._context.is_approved:
            self._cache.save(self.tree, check, observation)
        return self._record(check, observation)

    def _record(self, check: Check, observation: Observation) -> Observation:
        self._observations[check.command] = observation
        for step in observation.result.steps:
            # If one runner's failure ended the check, all of the next one's tests would seem to be broken.
            if step.status == "failed" or (observation.cases and not step.is_linter):
                self._workdir.steps_to_go_past.add(step.command)
        return observation

    async def rerun_tests(self, check: Check, observation: Observation, tests: list[str], budget: RerunBudget) -> None:
        has_rerun = await self._runner.rerun_tests(self.tree, check, observation, tests, budget)
        if has_rerun:
            self._cache.save(self.tree, check, observation)

    async def _find_gaps(self, check: Check, observation: Observation) -> None:
        experiments = GapExperiments(self._context, self._runner, check, observation, self.extra_files)
        key = experiments.cache_key()
        if key == observation.gaps_key:
            return
        if key:
            await self._context.announce("trying whether the base's tests need what the sandbox lacks")
        observation.gaps = await experiments.find_gaps()
        observation.gaps_key = key
        self._cache.save(self.tree, check, observation)

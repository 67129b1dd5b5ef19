"""Runs a check on the change with the probes that record reach, and makes sure that they decide no failure."""

from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.observer import RunOptions
from pawlwork.gate.execution.reach_probes import ReachProbes
from pawlwork.gate.execution.tree_runner import RerunBudget, TreeRunner, selectable_tests
from pawlwork.gate.execution.workdir import Workdir
from pawlwork.gate.observation import Observation
from pawlwork.toolchains import commands
from pawlwork.toolchains.results import CaseResult

_TRIES_WITH_PROBES = 3
_WORST_SLOWDOWN = 10  # Probes cannot explain a longer run than this many times the base's.


class ProbedRunner:
    def __init__(self, context: GateContext, runner: TreeRunner, workdir: Workdir, probes: ReachProbes) -> None:
        self._budget = RerunBudget.to_confirm_failure(context.reruns)
        self._runner = runner
        self._workdir = workdir
        self._options = RunOptions(probes=probes)

    async def observe(self, tree: str, check: Check, base: Observation | None) -> Observation:
        runner = self._runner
        if not self._options.probes or check.subject or commands.is_only_a_linter(check.command):
            return await runner.observe(tree, check, "checking")
        probed = await runner.observe(tree, check, "checking", options=self._options)
        if not probed.hits or not _is_worse(probed, base):
            return probed
        if probed.result.timed_out:
            if not base or probed.result.seconds > base.result.seconds * _WORST_SLOWDOWN:
                return probed
        elif await self._fails_by_itself(tree, check, probed, base):
            return probed

        self._workdir.forget_tree()
        plain = await runner.run_again(tree, check)
        if plain.cases and plain.cases.keys() == probed.cases.keys() and plain.failing == probed.failing:
            plain.hits = probed.hits
        runner.remember(tree, check, plain)
        return plain

    async def _fails_by_itself(self, tree: str, check: Check, probed: Observation, base: Observation | None) -> bool:
        """False if that takes a whole run to tell."""
        new_failures = _new_failures(probed, base)
        if not selectable_tests([probed.cases[test] for test in new_failures]):
            return False

        # The gate reruns these anyway, and does so without the probes.
        regressions = [test for test in new_failures if base and base.outcome_of(test) == "passed"]
        await self._runner.rerun_tests(tree, check, probed, regressions, self._budget)
        recovered = [probed.cases[test] for test in probed.flaky]
        others = [probed.cases[test] for test in new_failures if test not in probed.rerun_counts]
        if others:
            plain = await self._runner.run_again(tree, check, others)
            recovered += [case for case in others if plain.outcome_of(case.id) != "failed"]
        if not recovered:
            return True

        # A test that also passes with the probes is flaky, and the rules must learn of that failure.
        for _ in range(_TRIES_WITH_PROBES):
            again = await self._runner.run_again(tree, check, recovered, self._options)
            if any(again.outcome_of(case.id) == "passed" for case in recovered):
                return True
        return False


def _new_failures(observation: Observation, base: Observation | None) -> list[str]:
    """A test that failed before may now fail for the probes' sake."""
    failures = []
    for test in observation.failing:
        before = base.cases.get(test) if base else None
        if not before or before.outcome != "failed" or _error_of(before) != _error_of(observation.cases[test]):
            failures.append(test)
    return failures


def _error_of(case: CaseResult) -> str:
    return case.message.partition(":")[0][:40]


def _is_worse(observation: Observation, base: Observation | None) -> bool:
    if _new_failures(observation, base):
        return True
    if observation.result.passed or observation.result.missing:
        return False
    if not base or not observation.failing or (observation.is_incomplete and not base.is_incomplete):
        return True
    return len(observation.diagnostics) > len(base.diagnostics)

"""Runs a check on the change with the probes that record reach, and makes sure that they decide no failure."""

from pawlwork.gate.execution.reach_probes import ReachProbes
from pawlwork.gate.execution.tree_runner import TreeRunner, selectable_tests
from pawlwork.gate.execution.workdir import RunOptions, Workdir
from pawlwork.gate.observation import Observation
from pawlwork.gate.verdict import Check
from pawlwork.toolchains import commands

_TRIES_WITH_PROBES = 3


async def observe_with_probes(
    runner: TreeRunner, workdir: Workdir, tree: str, check: Check, base: Observation | None, probes: ReachProbes
) -> Observation:
    if not probes or check.subject or commands.is_only_a_linter(check.command):
        return await runner.observe(tree, check, "checking")
    options = RunOptions(probes=probes)
    probed = await runner.observe(tree, check, "checking", options=options)
    if not probed.hits or not _is_worse(probed, base) or probed.result.timed_out:
        return probed

    new_failures = [probed.cases[test] for test in _new_failures(probed, base)]
    selected = selectable_tests(new_failures)
    if selected:
        plain = await runner.run_again(tree, check, selected)
        recovered = [case for case in selected if plain.outcome_of(case.id) != "failed"]
        if not recovered:
            return probed
        # A test that also passes with the probes is flaky, and the rules must learn of that failure.
        for _ in range(_TRIES_WITH_PROBES):
            again = await runner.run_again(tree, check, recovered, options)
            if any(again.outcome_of(case.id) == "passed" for case in recovered):
                return probed

    workdir.forget_tree()
    plain = await runner.run_again(tree, check)
    if plain.cases and plain.cases.keys() == probed.cases.keys() and plain.failing == probed.failing:
        plain.hits = probed.hits
    runner.remember(tree, check, plain)
    return plain


def _new_failures(observation: Observation, base: Observation | None) -> list[str]:
    return [test for test in observation.failing if not base or base.outcome_of(test) != "failed"]


def _is_worse(observation: Observation, base: Observation | None) -> bool:
    if _new_failures(observation, base):
        return True
    if observation.result.passed or observation.result.missing:
        return False
    if not base or not observation.failing:
        return True
    return len(observation.diagnostics) > len(base.diagnostics)

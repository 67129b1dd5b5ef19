"""Detects stalls that show only across rounds, and applies the last two remedies: a restart, then ending the run."""

from collections.abc import Mapping
from typing import NamedTuple

from pawlwork.agent.events import RoleRestarted
from pawlwork.agent.stalls.steps import mask_volatile
from pawlwork.engine.workflow import End
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.workflows.delivery.controller.next_step import describe_stalled_role
from pawlwork.workflows.delivery.events import RoundStalled, StallCountsReset
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.state import DeliveryState


class _RoundStall(NamedTuple):
    rule: str
    evidence: str


async def handle_stalled_round(job: DeliveryJob) -> End | None:
    """If a limit is reached in the same round, the run is left to end with that reason instead of being restarted."""
    state = job.state
    if state.has_unread_instructions("editor") or state.round.undone:
        return None
    if not state.round.stall and not job.run.recorded(RoundStalled) and not state.is_out_of_rounds:
        await _record_stall_if_any(job)
    evidence = state.round.stall
    if not evidence:
        return None

    if state.restarts.get("editor"):
        message = describe_stalled_role(state, "editor")
        return End("failed", "stalled", message, resume_phase="implementation", events=[StallCountsReset()])
    if not state.is_out_of_rounds:
        rewound = await ratchet.rewind_after_stall(job, evidence)
        await job.run.record(rewound, RoleRestarted(role="editor", model=job.settings.fallback_model))
    return None


async def _record_stall_if_any(job: DeliveryJob) -> None:
    state = job.state
    stall = _find_stall(state, await ratchet.round_results(job))
    if not stall:
        return
    must_halt = state.stagnant_rounds + 1 >= (state.settings.stall_rounds or 0)
    await job.run.record(
        RoundStalled(rule=stall.rule, evidence=stall.evidence, remedy="halt" if must_halt else "nudge")
    )


def _find_stall(state: DeliveryState, results: Mapping[int, ratchet.RoundResult]) -> _RoundStall | None:
    """The first stall rule that the latest round breaks."""
    number = state.round.number
    stall_rounds = state.settings.stall_rounds
    if not state.failures or not stall_rounds:
        return None

    same_tree = [other for other, result in results.items() if other < number and result.tree == state.round.tree]
    if number - 1 in same_tree:
        return _RoundStall("no-edit", f"Round {number} changed no file.")
    if same_tree:
        when = f"after round {same_tree[-1]}" if same_tree[-1] else "at the start"
        return _RoundStall("tree-returned", f"Round {number} left the files as they were {when}.")

    failure = _failure_lines(state.round.verdict)
    if failure and failure == _failure_lines(state.previous.verdict):
        evidence = f"Round {number} made other edits, and fails as round {number - 1} did: {failure[0]}"
        return _RoundStall("same-failure", evidence)
    if state.failures >= stall_rounds:
        return _RoundStall("no-progress", f"{count_of(state.failures, 'round')} in a row have left no fewer failures.")
    return None


def _failure_lines(verdict: Verdict | None) -> list[str]:
    if not verdict or not verdict.blocking_checks:
        return []
    lines = []
    for check in verdict.blocking_checks:
        for line in error_lines(check.output, 20) or [check.ending]:
            lines.append(mask_volatile(line))
    return [*lines, *verdict.tests.broken, *verdict.tests.still_failing]

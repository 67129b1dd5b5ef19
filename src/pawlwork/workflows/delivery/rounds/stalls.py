"""Stalls that show only from round to round, and the last two remedies for any stall: a restart, and the end."""

from collections.abc import Mapping

from pawlwork.agent.events import RoleRestarted
from pawlwork.agent.stalls.guard import STALL_FAULT
from pawlwork.agent.stalls.steps import mask_volatile
from pawlwork.engine.workflow import End
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller import next_step
from pawlwork.workflows.delivery.events import RoundStalled, StallCountsReset
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.state import DeliveryState


def stagnation(state: DeliveryState, rounds: Mapping[int, ratchet.RoundResult]) -> tuple[str, str] | None:
    """The rule that the latest round breaks, and the evidence."""
    number, patience = state.round.number, state.settings.stall_rounds
    if not state.failures or not patience:
        return None
    alike = [earlier for earlier, attempt in rounds.items() if earlier < number and attempt.tree == state.round.tree]
    if number - 1 in alike:
        return "no-edit", f"Round {number} changed no file."
    if alike:
        return "tree-returned", f"Round {number} left the files as they were {_at(alike[-1])}."
    failure = _failure_of(state.round.verdict)
    if failure and failure == _failure_of(state.previous.verdict):
        return "same-failure", f"Round {number} made other edits, and fails as round {number - 1} did: {failure[0]}"
    if state.failures >= patience:
        return "no-progress", f"{count_of(state.failures, 'round')} in a row have left no fewer failures."
    return None


def _at(number: int) -> str:
    return f"after round {number}" if number else "at the start"


def _failure_of(verdict: Verdict | None) -> list[str]:
    checks = verdict.blocking_checks if verdict else []
    lines = [mask_volatile(line) for check in checks for line in error_lines(check.output, 20) or [check.ending]]
    return [*lines, *verdict.tests.broken, *verdict.tests.still_failing] if verdict and checks else []


async def police_the_round(job: DeliveryJob) -> End | None:
    """A limit that is reached at the same time is the reason that a person is given."""
    state = job.state
    if state.has_unread_instructions("editor") or state.round.undone:
        return None
    if not state.round.stall and not job.run.recorded(RoundStalled) and not next_step.end_at_round_limit(state):
        await _compare_rounds(job)
    if not (evidence := state.round.stall):
        return None
    if state.restarts.get("editor"):
        return End(
            "failed", "stalled", summary(state, "editor"), resume_phase="implementation", events=[StallCountsReset()]
        )
    if not next_step.end_at_round_limit(state):
        restarted = RoleRestarted(role="editor", model=job.settings.fallback_model)
        await job.run.record(await ratchet.rewind_after_stall(job, evidence), restarted)
    return None


async def _compare_rounds(job: DeliveryJob) -> None:
    state = job.state
    if found := stagnation(state, await ratchet.round_results(job)):
        is_last = state.stagnant_rounds + 1 >= (state.settings.stall_rounds or 0)
        await job.run.record(RoundStalled(rule=found[0], evidence=found[1], remedy="halt" if is_last else "nudge"))


def summary(state: DeliveryState, role: str) -> str:
    """For the person who comes back to it."""
    last = [each for each in state.interventions if each.role == role][-1]
    fallback = state.settings.fallback_model
    tried = f"It was nudged, and given a fresh start{f' on {fallback}' if fallback else ''}."
    said = (
        f' It last said: "{one_line(state.round.said, 200)}"' if role == "editor" and state.round.said.strip() else ""
    )
    obstacle = next_step.describe_obstacle(state) if state.round.fault != STALL_FAULT else ""
    return f"The {role} goes in circles. {last.evidence.rstrip('.')}. {tried}{said} {obstacle}".rstrip()

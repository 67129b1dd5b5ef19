"""Records what a user's answer, instruction or resume means for a run, before the engine drives it again."""

from collections.abc import Mapping

from pawlwork.config.loader import with_flags
from pawlwork.config.settings import Settings
from pawlwork.engine.engine import Engine
from pawlwork.engine.events import LimitsChanged
from pawlwork.engine.run import Run
from pawlwork.engine.state import RunState
from pawlwork.engine.summaries import RunSummary
from pawlwork.errors import PawlError
from pawlwork.models.embedded import download_embedded_models
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import FollowRequested, VerdictInvalidated
from pawlwork.workflows.delivery.launch import reconfigure
from pawlwork.workflows.delivery.publish.status_text import awaits_decision
from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.steering.manual_edits import ManualEditSession
from pawlwork.workflows.delivery.steering.pausing import pause_at, reopen_at

RUN_LIMITS = {"max_runtime", "max_tokens", "max_cost"}


async def prepare_decision(
    engine: Engine, run: Run[DeliveryState], seen: RunSummary, answer: str, flags: Mapping[str, object]
) -> None:
    """Refuses an answer that is about something other than what the user saw, which is `seen`."""
    if answer != "reject" and await _has_edits_to_check(engine, run):
        raise PawlError(f"Your edits in the worktree are not checked yet. Run `pawl resume {seen['id']}`.")
    if len(run.state.transitions) != len(seen["transitions"]):
        raise PawlError(f"Run {seen['id']} has moved on meanwhile. See `pawl status {seen['id']}`.")
    if answer != "reject" and seen["waits_for"] == DECISION_SIGNAL:
        download_embedded_models(await reconfigure(run, flags))


async def prepare_instruction(engine: Engine, run: Run[DeliveryState]) -> bool:
    """Returns whether the run should continue now.

    A run that the user stopped, or that waits for a word on its plan, only keeps the instruction for later.
    """
    state = run.state
    if await _has_edits_to_check(engine, run):
        return True
    if state.status == "delivered" or (awaits_decision(state) and state.round.number):
        await reopen_at(engine, run, "implementation")
        return True
    if state.status == "waiting":
        return state.reason not in ("approval", "question")
    return state.status == "failed"


async def prepare_resume(
    engine: Engine, run: Run[DeliveryState], flags: Mapping[str, object], even_if_final: bool = False
) -> None:
    """Records the user's manual edits and new settings, and has the gate run again if its verdict is out of date."""
    state = run.state
    if even_if_final:
        require_snapshots(state.summary())
    if state.reason != "rejected":
        await ManualEditSession(engine, run).end()
    if state.final and not even_if_final:
        return
    download_embedded_models(await reconfigure(run, flags))
    will_start_a_round = state.resume_phase == "implementation" and state.has_unread_instructions("editor")
    if state.round.verdict and state.is_verdict_stale and not will_start_a_round:
        await reopen_at(engine, run, "draft_gate", VerdictInvalidated())


async def reopen_checkpoint(engine: Engine, run: Run[DeliveryState]) -> None:
    """Sends a tree that was delivered as a patch on to its commit, with the verdict and review that it has."""
    if run.state.is_published:
        await pause_at(engine, run, run.state.delivery_phase)


async def reopen_for_follow(engine: Engine, run: Run[DeliveryState]) -> None:
    """Sends a delivered run to its CI phase. If the pull request lacks the commit or its status, those go first."""
    state = run.state
    if not state.is_published or state.reason == "rejected" or awaits_decision(state):
        return
    is_on_pull_request = (
        state.pull_request and state.pushed == state.vouched_for == state.commit and not state.why_local
    )
    phase = "ci" if is_on_pull_request else state.delivery_phase
    await pause_at(engine, run, phase, FollowRequested())


async def reopen_for_late_instruction(engine: Engine, run: Run[DeliveryState]) -> bool:
    """Reopens a run that got an instruction after its last phase read the inbox. Returns whether there was one."""
    if run.state.status != "delivered":
        return False
    await run.read_inbox()
    if run.state.status != "delivered" or not run.state.has_unread_instructions("editor"):
        return False
    await reopen_at(engine, run, "implementation")
    await engine.resume(run)
    return True


async def change_limits(run: Run[RunState], flags: Mapping[str, object]) -> None:
    """Applies `flags` to a run of a user-defined workflow, whose only settings are its limits."""
    unknown = flags.keys() - RUN_LIMITS
    if unknown:
        raise PawlError(f"A run of your own workflow has no setting {min(unknown)}. Give it to `consult`.")
    if not flags:
        return
    settings = with_flags(Settings(), flags)
    changes = {name: getattr(settings, name) for name in flags}
    await run.record(LimitsChanged(limits=run.state.limits.model_copy(update=changes)))


async def _has_edits_to_check(engine: Engine, run: Run[DeliveryState]) -> bool:
    """Ends a session of `pawl open`, if one was left open, and records its edits."""
    has_edits = await ManualEditSession(engine, run).end()
    return has_edits and run.state.round.number > 0

"""The three phases of a round: `implementation`, `draft_gate` and `reflection`."""

from pawlwork.agent.role import AgentResult
from pawlwork.editor.edit_tools import GiveUp
from pawlwork.engine.events import Event
from pawlwork.engine.workflow import End, Next, Outcome, Wait
from pawlwork.text import clip, one_line
from pawlwork.workflows.delivery.controller import decisions, next_step
from pawlwork.workflows.delivery.controller.change_requests import describe_requests, verdict_for_editor
from pawlwork.workflows.delivery.controller.instruction_scope import widen_scope
from pawlwork.workflows.delivery.controller.score import score_base, score_passing_round
from pawlwork.workflows.delivery.deploy import live_commands
from pawlwork.workflows.delivery.events import ReflectionRecorded, RoundEnded, RoundScored, RoundStarted, TreeJudged
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.review.reviews import review_change, review_ticks
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.rounds.background_gate import background_gate
from pawlwork.workflows.delivery.rounds.change_description import record_written_description
from pawlwork.workflows.delivery.rounds.editor import editor_role, record_written_requests, reflector_role
from pawlwork.workflows.delivery.rounds.package_installation import update_lock_files
from pawlwork.workflows.delivery.rounds.stalls import handle_stalled_round
from pawlwork.workflows.delivery.state import DeliveryState

_MAX_STORED_CHARACTERS = 4000


async def implementation(job: DeliveryJob) -> Outcome:
    """One round of the editor's work, which ends in a snapshot."""
    state = job.state
    if not job.run.recorded(RoundStarted):
        ending = next_step.end_at_round_limit(state)
        if ending:
            return ending
        await _start_round(job)

    async with background_gate(job) as background:
        result = await job.perform(editor_role(job, background.run_command), "edit")
    job.refresh_agent_logins()
    await record_written_requests(job, result.text)
    await record_written_description(job, result)
    await live_commands.run_written_commands(job, result.text)
    tree, events = await _snapshot_round(job, result)

    if isinstance(result.submitted, GiveUp) and not state.has_unread_instructions("editor"):
        message = f"The editor gave up: {clip(result.submitted.reason, _MAX_STORED_CHARACTERS)}"
        return End("failed", "gave_up", message, resume_phase="implementation", events=events)
    # Work that was cut off may pass the checks and still be half done.
    has_only_inspected = tree == state.tree and live_commands.awaits_output(state, result.text)
    if (result.interrupted or has_only_inspected) and not state.is_out_of_rounds:
        return Next("implementation", events)
    return Next("draft_gate", events)


async def _start_round(job: DeliveryJob) -> None:
    number = job.state.round.number + 1
    if number == 1:
        await job.run.record(score_base(job.state), RoundStarted(number=number))
    else:
        await job.run.record(RoundStarted(number=number))


async def _snapshot_round(job: DeliveryJob, result: AgentResult) -> tuple[str, list[Event[DeliveryState]]]:
    """The round's tree, and the events that end the round."""
    workspace = job.open_workspace()
    snapshot, saved, restored = workspace.snapshot_round()
    if await update_lock_files(job, snapshot.tree):
        snapshot, saved = workspace.snapshot()
    job.keep_ref(snapshot.tree, f"round-{job.state.round.number}")
    ended = RoundEnded(
        said=clip(result.text, _MAX_STORED_CHARACTERS),
        fault=result.fault,
        refused=snapshot.refused,
        restored=restored,
        stall=result.stall,
    )
    return snapshot.tree, [saved, ended, *widen_scope(job, snapshot.tree)]


async def draft_gate(job: DeliveryJob) -> Outcome:
    """The gate judges the snapshot. If it passes, the reviewer reads the change."""
    state = job.state
    if not state.round.verdict:
        await job.run.record(TreeJudged(verdict=await job.judge()))
    assert state.round.verdict
    await job.run.read_inbox()

    if not job.run.recorded(RoundScored):
        outcome = next_step.after_checks(state, state.round.verdict)
        if outcome:
            return outcome
        await job.run.record(score_passing_round(state, state.round.verdict))

    if not state.has_unread_instructions("editor"):
        wait = await review_change(job)
        if wait:
            return wait
    # An instruction may also have arrived during the review.
    if state.has_unread_instructions("editor") and not decisions.latest_decision(job):
        return Next("implementation")
    return decisions.outcome_for_finished_work(job) or next_step.after_review(state) or Next(state.delivery_phase)


async def reflection(job: DeliveryJob) -> Outcome:
    """After a round that did not finish the work: decide whether to go on, from which tree, and with what advice."""
    state = job.state
    if next_step.has_ticks_to_confirm(state):
        wait = await review_ticks(job)
        if wait:
            return wait

    decided = decisions.outcome_for_requests(job)
    if decided:
        return decided
    if next_step.is_stuck_on_a_request(state):
        return _ask_about_requests(job)

    stalled = await handle_stalled_round(job)
    if stalled:
        return stalled
    if next_step.should_rewind(state):
        await ratchet.rewind_to_best(job)
    ending = next_step.end_at_round_limit(state)
    if ending:
        return ending
    return Next("implementation", await _diagnose_failure(job))


def _ask_about_requests(job: DeliveryJob) -> Wait:
    message = f"{describe_requests(job.state)} It has come no further without an answer."
    files = one_line(", ".join(decisions.requested_files(job)), 300)
    if files:
        message += f" Approval lets it change {files}."
    return Wait(next_step.DECISION_SIGNAL, "change_requested", message)


async def _diagnose_failure(job: DeliveryJob) -> list[ReflectionRecorded]:
    """Ask the editor's model for a root cause and a repair plan, if something failed."""
    state = job.state
    agent = job.builtin_agent("editor")
    # An outside agent reflects in its own next round, and text mode keeps to short prompts.
    if not agent or not agent.uses_tools:
        return []
    verdict = state.round.verdict
    has_failed_checks = verdict and verdict_for_editor(state, verdict).blocking_checks and not state.round.undone
    if not has_failed_checks and not state.new_failures:
        return []
    result = await agent.perform(reflector_role(job), "reflect")
    return [ReflectionRecorded(text=clip(result.text.strip(), _MAX_STORED_CHARACTERS))]

"""The phases of delivery, and the two tables that order them."""

from collections.abc import Awaitable, Callable
from typing import Any

from pawlwork.editor.edit_tools import GiveUp
from pawlwork.engine.workflow import End, Next, Outcome, Phase, Wait, Workflow
from pawlwork.gate.verdict import Check
from pawlwork.text import clip, one_line
from pawlwork.workflows.delivery.context.corrections import save_corrections
from pawlwork.workflows.delivery.controller import decisions, next_step
from pawlwork.workflows.delivery.controller.change_requests import parse_written_requests, verdict_for_editor
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.deploy import live_commands
from pawlwork.workflows.delivery.deploy.deployment import deploy, tear_down_if_broken
from pawlwork.workflows.delivery.events import (
    PlanDecided,
    PlanProposed,
    ReflectionRecorded,
    RoundEnded,
    RoundScored,
    RoundStarted,
    TreeJudged,
    VerdictInvalidated,
)
from pawlwork.workflows.delivery.events.steering import reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.plan.preparation import prepare_run
from pawlwork.workflows.delivery.publish.ci_watcher import follow
from pawlwork.workflows.delivery.publish.phases import delivery
from pawlwork.workflows.delivery.review import reviews
from pawlwork.workflows.delivery.rounds import editor as roles
from pawlwork.workflows.delivery.rounds import package_installation, ratchet, stalls
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.state.plan import Plan

_KEPT_CHARACTERS = 4000


async def prompt(job: DeliveryJob) -> Outcome:
    await prepare_run(job)
    return Next("audit" if job.settings.review_first else _first_work(job))


async def audit(job: DeliveryJob) -> Outcome:
    if not job.settings.review_first:  # It was resumed without.
        return Next(_first_work(job))
    audited = await reviews.audit(job)
    return audited if isinstance(audited, Wait) else Next(_first_work(job), [audited])


def _first_work(job: DeliveryJob) -> str:
    return "proposal" if job.state.workflow == RUN_WORKFLOW.name else "implementation"


async def proposal(job: DeliveryJob) -> Outcome:
    answer = await job.consult(roles.planner_role(job), "plan")
    if answer.stall:
        return End("failed", "stalled", stalls.summary(job.state, "planner"), resume_phase="proposal")
    if not isinstance(plan := answer.submitted, Plan):
        return End("failed", "no_plan", f"The planner {answer.fault}.", resume_phase="proposal")
    criteria = [Check(command=each.check, kind="criterion") for each in plan.criteria if each.check]
    passing = await job.gate.commands_passing_on_base(
        criteria, job.run.folder / "logs" / f"plan-{len(job.state.plans) + 1}"
    )
    return Next("agreement", [PlanProposed(plan=plan, passing_on_base=list(dict.fromkeys(passing)))])


async def agreement(job: DeliveryJob) -> Outcome:
    match decisions.latest_decision(job) or (("approve", "") if job.state.approves_itself else None):
        case "approve", _:
            return Next("implementation", [PlanDecided(status="approved")])
        case "revise", feedback:
            return Next("proposal", [PlanDecided(status="revised", feedback=feedback)])
        case "reject", _:
            return End("stopped", "rejected", "The plan was rejected.", True, events=[PlanDecided(status="rejected")])
    return Wait(DECISION_SIGNAL, "approval", "The plan waits for approval. No code has been written.")


async def implementation(job: DeliveryJob) -> Outcome:
    state = job.state
    if not job.run.recorded(RoundStarted):
        if ending := next_step.end_at_round_limit(state):
            return ending
        first = [next_step.score_base(state)] if state.round.number == 0 else []
        await job.run.record(*first, RoundStarted(number=state.round.number + 1))
    work = await job.agent("editor").perform(roles.editor_role(job), "edit")
    job.refresh_agent_logins()
    for request in parse_written_requests(work.text):
        await roles.request_change(job, request)
    await live_commands.run_written(job, work.text)
    snapshot, saved, restored = job.open_workspace().snapshot_round()
    if await package_installation.update_locks(job, snapshot.tree):
        snapshot, saved = job.open_workspace().snapshot()
    job.keep_ref(snapshot.tree, f"round-{state.round.number}")
    said = clip(work.text, _KEPT_CHARACTERS)
    events = [
        saved,
        RoundEnded(said=said, fault=work.fault, refused=snapshot.refused, restored=restored, stall=work.stall),
    ]
    if isinstance(work.submitted, GiveUp) and not state.has_unread_instructions("editor"):
        message = f"The editor gave up: {clip(work.submitted.reason, _KEPT_CHARACTERS)}"
        return End("failed", "gave_up", message, resume_phase="implementation", events=events)
    # Work that was cut off may pass the checks and still be half done.
    has_only_looked = snapshot.tree == state.tree and live_commands.awaits_output(state, work.text)
    unfinished = (work.interrupted or has_only_looked) and not next_step.end_at_round_limit(state)
    return Next("implementation" if unfinished else "draft_gate", events)


async def draft_gate(job: DeliveryJob) -> Outcome:
    state = job.state
    if not state.round.verdict:
        await job.run.record(TreeJudged(verdict=await job.judge()))
    assert state.round.verdict
    await job.run.read_inbox()
    if not job.run.recorded(RoundScored):
        if outcome := next_step.after_checks(state, state.round.verdict):
            return outcome
        await job.run.record(next_step.score_passing_round(state, state.round.verdict))
    if not state.has_unread_instructions("editor") and (pause := await reviews.review_change(job)):
        return pause
    last = state.delivery_phase
    if state.has_unread_instructions("editor") and not decisions.latest_decision(job):
        return Next("implementation")
    return decisions.outcome_for_finished_work(job, last) or next_step.after_review(state) or Next(last)


async def reflection(job: DeliveryJob) -> Outcome:
    state = job.state
    if next_step.has_ticks_to_confirm(state) and (pause := await reviews.review_ticks(job)):
        return pause
    if decided := decisions.latest_decision(job) and decisions.outcome_for_requests(job):
        return decided
    if next_step.is_stuck_on_a_request(state):
        files = one_line(", ".join(decisions.requested_files(job)), 300)
        effect = f" Approval lets it change {files}." if files else ""
        message = f"{next_step.describe_requests(state)} It has come no further without an answer.{effect}"
        return Wait(DECISION_SIGNAL, "change_requested", message)
    if stalled := await stalls.police_the_round(job):
        return stalled
    if next_step.should_rewind(state):
        await ratchet.rewind_to_best(job)
    if ending := next_step.end_at_round_limit(state):
        return ending
    verdict, agent = state.round.verdict, job.builtin_agent("editor")
    has_failed = verdict and verdict_for_editor(state, verdict).blocking_checks and not state.round.undone
    # A third-party agent reflects in its own next round, and text mode keeps to short prompts.
    if (has_failed or state.new_failures) and agent and agent.uses_tools:
        thought = await agent.perform(roles.reflector_role(job), "reflect")
        return Next("implementation", [ReflectionRecorded(text=clip(thought.text.strip(), _KEPT_CHARACTERS))])
    return Next("implementation")


async def before_ending(job: DeliveryJob, ending: End) -> None:
    await (save_corrections(job) if ending.status == "delivered" else tear_down_if_broken(job, ending))


def _on_a_verdict(work: Callable[[DeliveryJob], Awaitable[Outcome]], leads_to: list[str]) -> Phase[DeliveryJob]:
    """However the gate's settings came to change, such a phase first has the tree judged again."""

    async def run(job: DeliveryJob) -> Outcome:
        state = job.state
        answer = decisions.latest_decision(job)
        is_turned_down = answer is not None and answer[0] != "approve"  # That needs no verdict.
        if state.round.verdict and state.is_verdict_stale and not is_turned_down:
            return Next("draft_gate", [*reopen_if_published(state), VerdictInvalidated()])
        return await work(job)

    return Phase(run, [*leads_to, "draft_gate"])


def round_phases(last: str) -> dict[str, Phase[Any]]:
    return {
        "implementation": Phase(implementation, ["draft_gate", "implementation"]),
        "draft_gate": _on_a_verdict(draft_gate, [last, "reflection", "implementation"]),
        "reflection": _on_a_verdict(reflection, ["implementation"]),
        last: _on_a_verdict(delivery, ["ci", "deploy", "implementation"]),
        "ci": _on_a_verdict(follow, ["deploy", "reflection", "implementation"]),
        "deploy": _on_a_verdict(deploy, ["ci", "reflection", "implementation"]),
    }


RUN_WORKFLOW = Workflow(
    "run",
    DeliveryState,
    DeliveryJob,
    {
        "prompt": Phase(prompt, ["audit", "proposal"]),
        "audit": Phase(audit, ["proposal"]),
        "proposal": Phase(proposal, ["agreement"]),
        "agreement": Phase(agreement, ["implementation", "proposal"]),
        **round_phases("draft_pr"),
    },
    ratchet.leave_best_on_branch,
    before_ending,
)
GOAL_WORKFLOW = Workflow(
    "goal",
    DeliveryState,
    DeliveryJob,
    {
        "prompt": Phase(prompt, ["audit", "implementation"]),
        "audit": Phase(audit, ["implementation"]),
        **round_phases("commit"),
    },
    ratchet.leave_best_on_branch,
    before_ending,
)

"""The phases of delivery, and the two tables that order them."""

from pawlwork.coding.editing_tools import GiveUp
from pawlwork.errors import Unavailable
from pawlwork.runs.events import Paused, Signalled
from pawlwork.runs.workflow import RESUME, End, Next, Outcome, Phase, Wait, Workflow
from pawlwork.text import clip
from pawlwork.workflows.delivery import controller, ratchet, roles
from pawlwork.workflows.delivery.controller import DECISION
from pawlwork.workflows.delivery.events import (
    Accepted,
    Judged,
    PlanDecided,
    PlanProposed,
    Reflected,
    Reviewed,
    RoundEnded,
    RoundStarted,
    Scored,
)
from pawlwork.workflows.delivery.job import Job
from pawlwork.workflows.delivery.plan import Plan
from pawlwork.workflows.delivery.preparation import prepare
from pawlwork.workflows.delivery.publishing import publish
from pawlwork.workflows.delivery.review import Review
from pawlwork.workflows.delivery.state import DeliveryState, ReviewRecord

_KEPT_CHARACTERS = 4000


async def prompt(job: Job) -> Outcome:
    await prepare(job)
    return Next("proposal") if job.state.workflow == PLANNED.name else Next("implementation")


async def proposal(job: Job) -> Outcome:
    answer = await job.agent("planner").perform(roles.planner(job), "plan")
    if not isinstance(answer.submitted, Plan):
        return End("failed", "no_plan", f"The planner {answer.fault}.", resume_phase="proposal")
    return Next("agreement", [PlanProposed(plan=answer.submitted)])


async def agreement(job: Job) -> Outcome:
    match _decision(job) or (("approve", "") if job.state.approves_itself else None):
        case "approve", _:
            return Next("implementation", [PlanDecided(status="approved")])
        case "revise", feedback:
            return Next("proposal", [PlanDecided(status="revised", feedback=feedback)])
        case "reject", _:
            return End("stopped", "rejected", "The plan was rejected.", True, events=[PlanDecided(status="rejected")])
    return Wait(DECISION, "approval", "The plan waits for approval. No code has been written.")


async def implementation(job: Job) -> Outcome:
    state = job.state
    if not job.run.recorded(RoundStarted):
        if ending := controller.out_of_rounds(state):
            return ending
        first = [controller.before_first_round(state)] if state.round.number == 0 else []
        await job.run.record(*first, RoundStarted(number=state.round.number + 1))
    work = await job.agent("editor").perform(roles.editor(job), "edit")
    snapshot, saved = job.open_workbench().snapshot()
    job.keep(snapshot.tree, f"round-{state.round.number}")
    events = [saved, RoundEnded(said=clip(work.text, _KEPT_CHARACTERS), fault=work.fault, refused=snapshot.refused)]
    if isinstance(work.submitted, GiveUp):
        message = f"The editor gave up: {clip(work.submitted.reason, _KEPT_CHARACTERS)}"
        return End("failed", "gave_up", message, resume_phase="implementation", events=events)
    # Work that was cut off may pass the checks and still be half done.
    unfinished = work.interrupted and not controller.out_of_rounds(state)
    return Next("implementation" if unfinished else "draft_gate", events)


async def draft_gate(job: Job) -> Outcome:
    state = job.state
    if not state.round.verdict:
        await job.run.record(Judged(verdict=await job.judge()))
    assert state.round.verdict
    if not job.run.recorded(Scored):
        if outcome := controller.after_checks(state, state.round.verdict):
            return outcome
        await job.run.record(controller.passing_score(state, state.round.verdict))
    if job.settings.review and not state.round.review and (pause := await _review(job)):
        return pause
    delivery = "draft_pr" if state.workflow == PLANNED.name else "commit"
    match _decision(job):
        case "approve", _:
            return Next(delivery, [Accepted()])
        case "revise", feedback:
            return Next("implementation", [Reflected(text=f"A person read the evidence and says: {feedback}")])
        case "reject", _:
            return End("stopped", "rejected", "The work was rejected.", final=True)
    return controller.after_review(state) or Next(delivery)


async def _review(job: Job) -> Wait | None:
    state, reviewer = job.state, job.agent("reviewer")
    attempt = sum(pause.reason == "review_unavailable" for pause in job.run.recorded(Paused))
    try:
        answer = await reviewer.perform(roles.reviewer(job), f"review-{attempt}")
    except Unavailable as error:
        return Wait(RESUME, "review_unavailable", f"The checks pass, but there is no review: {error}")
    if not isinstance(answer.submitted, Review):
        return Wait(
            RESUME, "review_unavailable", f"The checks pass, but the reviewer ({reviewer.name}) {answer.fault}."
        )
    scope = [*state.plan.files, *job.changed_files()] if state.plan else None
    review = answer.submitted
    record = ReviewRecord(tree=state.tree, reviewer=reviewer.name, review=review, blocking=review.blocking(scope))
    await job.run.record(Reviewed(record=record))
    return None


async def reflection(job: Job) -> Outcome:
    if controller.should_rewind(job.state):
        await ratchet.return_to_best(job)
    if ending := controller.out_of_rounds(job.state):
        return ending
    verdict, agent = job.state.round.verdict, job.builtin_agent("editor")
    # A third-party agent reflects in its own next round, and text mode keeps to short prompts.
    if verdict and verdict.blocking_checks and not job.state.round.undone and agent and agent.uses_tools:
        thought = await agent.perform(roles.reflector(job), "reflect")
        return Next("implementation", [Reflected(text=clip(thought.text.strip(), _KEPT_CHARACTERS))])
    return Next("implementation")


def _decision(job: Job) -> tuple[str, str] | None:
    """What a person has answered in this phase, and their words."""
    answers = [event.payload for event in job.run.recorded(Signalled) if event.signal == DECISION]
    return (str(answers[-1]["answer"]), str(answers[-1].get("feedback", ""))) if answers else None


def _rounds(delivery: str) -> dict[str, Phase[Job]]:
    return {
        "implementation": Phase(implementation, ["draft_gate", "implementation"]),
        "draft_gate": Phase(draft_gate, [delivery, "reflection", "implementation"]),
        "reflection": Phase(reflection, ["implementation"]),
        delivery: Phase(publish),
    }


PLANNED = Workflow(
    "run",
    DeliveryState,
    Job,
    {
        "prompt": Phase(prompt, ["proposal"]),
        "proposal": Phase(proposal, ["agreement"]),
        "agreement": Phase(agreement, ["implementation", "proposal"]),
        **_rounds("draft_pr"),
    },
    ratchet.leave_best_on_branch,
)
GOAL = Workflow(
    "goal",
    DeliveryState,
    Job,
    {"prompt": Phase(prompt, ["implementation"]), **_rounds("commit")},
    ratchet.leave_best_on_branch,
)
WORKFLOWS = (PLANNED, GOAL)

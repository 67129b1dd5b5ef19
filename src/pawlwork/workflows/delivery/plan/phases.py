"""The phases before the first round: `prompt`, `audit`, `proposal`, `question` and `agreement`."""

from pawlwork.engine.workflow import End, Next, Outcome, Wait
from pawlwork.workflows.delivery.controller.decisions import UserDecision, latest_decision
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL, describe_stalled_role
from pawlwork.workflows.delivery.events import PlanDecided, QuestionAnswered, QuestionAsked
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.plan.planner import planner_role
from pawlwork.workflows.delivery.plan.preparation import prepare_run
from pawlwork.workflows.delivery.plan.trial import try_plan
from pawlwork.workflows.delivery.review.reviews import audit_code
from pawlwork.workflows.delivery.state import Plan, Question


async def prompt(job: DeliveryJob) -> Outcome:
    await prepare_run(job)
    if job.settings.review_first:
        return Next("audit")
    return Next(_phase_after_audit(job))


async def audit(job: DeliveryJob) -> Outcome:
    if not job.settings.review_first:  # The run was resumed without the flag.
        return Next(_phase_after_audit(job))
    audited = await audit_code(job)
    if isinstance(audited, Wait):
        return audited
    return Next(_phase_after_audit(job), [audited])


def _phase_after_audit(job: DeliveryJob) -> str:
    return "proposal" if job.state.workflow == "run" else "implementation"


async def proposal(job: DeliveryJob) -> Outcome:
    result = await job.consult(planner_role(job), "plan")
    if result.stall:
        return End("failed", "stalled", describe_stalled_role(job.state, "planner"), resume_phase="proposal")
    if isinstance(result.submitted, Question):
        return Next("question", [QuestionAsked(question=result.submitted.question)])
    plan = result.submitted
    if not isinstance(plan, Plan):
        return End("failed", "no_plan", f"The planner {result.fault}.", resume_phase="proposal")

    return Next("agreement", [await try_plan(job, plan)])


async def question(job: DeliveryJob) -> Outcome:
    """`revise` answers the planner's question, and `approve` leaves the choice to the planner."""
    decision = latest_decision(job)
    if not decision:
        return Wait(DECISION_SIGNAL, "question", f"The planner asks: {job.state.questions[-1].question}")
    if decision.answer == "reject":
        return End("stopped", "rejected", "The request was withdrawn.", final=True)
    return Next("proposal", [QuestionAnswered(answer=decision.feedback)])


async def agreement(job: DeliveryJob) -> Outcome:
    decision = latest_decision(job)
    if not decision and job.state.approves_itself:
        decision = UserDecision("approve")
    match decision:
        case UserDecision("approve"):
            return Next("implementation", [PlanDecided(status="approved")])
        case UserDecision("revise", feedback):
            return Next("proposal", [PlanDecided(status="revised", feedback=feedback)])
        case UserDecision("reject"):
            events = [PlanDecided(status="rejected")]
            return End("stopped", "rejected", "The plan was rejected.", final=True, events=events)
    return Wait(DECISION_SIGNAL, "approval", "The plan waits for approval. No code has been written.")

"""The two delivery workflows, as tables: each phase, the function that runs it, and the phases that may follow."""

from collections.abc import Awaitable, Callable
from typing import Any

from pawlwork.engine.workflow import End, Next, Outcome, Phase, Workflow
from pawlwork.workflows.delivery.context.corrections import save_corrections
from pawlwork.workflows.delivery.controller.decisions import latest_decision
from pawlwork.workflows.delivery.deploy.deployment import deploy, tear_down_if_broken
from pawlwork.workflows.delivery.events import VerdictInvalidated, reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.plan.phases import agreement, audit, prompt, proposal, question
from pawlwork.workflows.delivery.publish.ci_watcher import follow_ci
from pawlwork.workflows.delivery.publish.comments import report_ending
from pawlwork.workflows.delivery.publish.outages import waiting_out_outages
from pawlwork.workflows.delivery.publish.phases import deliver
from pawlwork.workflows.delivery.rounds.phases import draft_gate, implementation, reflection
from pawlwork.workflows.delivery.rounds.ratchet import leave_best_on_branch
from pawlwork.workflows.delivery.state import DeliveryState


def round_phases(delivery_phase: str) -> dict[str, Phase[Any]]:
    """The phases from the first round on, which the SDK workflows share. `delivery_phase` makes the commit."""
    return {
        "implementation": Phase(implementation, ["draft_gate", "implementation"]),
        "draft_gate": _with_current_verdict(draft_gate, [delivery_phase, "reflection", "implementation"]),
        "reflection": _with_current_verdict(reflection, ["implementation"]),
        delivery_phase: _with_current_verdict(waiting_out_outages(deliver), ["ci", "deploy", "implementation"]),
        "ci": _with_current_verdict(waiting_out_outages(follow_ci), ["deploy", "reflection", "implementation"]),
        "deploy": _with_current_verdict(deploy, ["ci", "reflection", "implementation"]),
    }


def _with_current_verdict(run_phase: Callable[[DeliveryJob], Awaitable[Outcome]], leads_to: list[str]) -> Phase[Any]:
    """A phase that relies on the verdict. If the gate's settings have changed, the tree is first judged again."""

    async def run(job: DeliveryJob) -> Outcome:
        state = job.state
        decision = latest_decision(job)
        is_turned_down = decision is not None and decision.answer != "approve"  # That needs no verdict.
        if state.round.verdict and state.is_verdict_stale and not is_turned_down:
            return Next("draft_gate", [*reopen_if_published(state), VerdictInvalidated()])
        return await run_phase(job)

    return Phase(run, [*leads_to, "draft_gate"])


async def before_ending(job: DeliveryJob, ending: End) -> None:
    if ending.status == "delivered":
        await save_corrections(job)
    else:
        await tear_down_if_broken(job, ending)
    await report_ending(job, ending)


RUN_WORKFLOW = Workflow(
    name="run",
    state=DeliveryState,
    context=DeliveryJob,
    phases={
        "prompt": Phase(prompt, ["audit", "proposal"]),
        "audit": Phase(audit, ["proposal"]),
        "proposal": Phase(proposal, ["agreement", "question"]),
        "question": Phase(question, ["proposal"]),
        "agreement": Phase(agreement, ["implementation", "proposal"]),
        **round_phases("draft_pr"),
    },
    before_failing=leave_best_on_branch,
    before_ending=before_ending,
)

GOAL_WORKFLOW = Workflow(
    name="goal",
    state=DeliveryState,
    context=DeliveryJob,
    phases={
        "prompt": Phase(prompt, ["audit", "implementation"]),
        "audit": Phase(audit, ["implementation"]),
        **round_phases("commit"),
    },
    before_failing=leave_best_on_branch,
    before_ending=before_ending,
)

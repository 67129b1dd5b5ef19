"""Tries a plan's commands on the base, before anyone has approved them."""

from dataclasses import replace
from pathlib import Path

from pawlwork.engine.events import Event
from pawlwork.errors import PawlError
from pawlwork.gate import rule_table
from pawlwork.gate.check import Check
from pawlwork.gate.gate import Gate
from pawlwork.gate.verdict import Verdict
from pawlwork.workflows.delivery.events import PlanProposed
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState, Plan


async def try_plan(job: DeliveryJob, plan: Plan) -> Event[DeliveryState]:
    """Raises an error if the detected checks do not work, and the plan has no remedy that does."""
    state = job.state
    logs = job.run.folder / "logs" / f"plan-{len(state.plans) + 1}"
    gate = job.gate.unapproved()
    setup_works = None
    if plan.setup and job.settings.setup is None and not state.is_new_project:
        with_setup = job.gate.unapproved(setup=plan.setup)
        setup_works = _is_set_up(await replace(with_setup, checks=[]).check_base(logs / "setup"))
        if setup_works:
            gate = with_setup

    replaced = []
    for finding in state.unusable_check_findings:
        if setup_works and await _has_results(gate, finding.check, logs):
            continue
        if not plan.checks or not await _has_results(gate, plan.checks[0], logs):
            raise PawlError(f"{finding.message} The plan has no set-up or check that mends this.")
        replaced.append(finding.check)

    criteria = [Check(command=command, kind="criterion") for command in plan.criterion_commands]
    passing = await gate.commands_passing_on_base(criteria, logs)
    return PlanProposed(
        plan=plan,
        passing_on_base=list(dict.fromkeys(passing)),
        setup_works_on_base=setup_works,
        replaced_checks=replaced,
    )


def _is_set_up(verdict: Verdict) -> bool:
    return not any(finding.rule == rule_table.SETUP_FAILED.id for finding in verdict.findings)


async def _has_results(gate: Gate, command: str, logs: Path) -> bool:
    verdict = await replace(gate, checks=[Check(command=command, kind="criterion")]).check_base(logs)
    return any(check.tests > check.failures for check in verdict.checks)

"""Responds to the stalls in one conversation: first with a nudge, then by pruning the context, then by halting."""

from typing import Any

from pawlwork.agent.events import StallHandled
from pawlwork.agent.role import AgentResult, Role
from pawlwork.agent.stalls.rules import Stall, StallRules
from pawlwork.agent.stalls.steps import AgentStep
from pawlwork.engine.run import Run
from pawlwork.engine.state import StallRemedy
from pawlwork.templates import render

_REMEDIES: list[StallRemedy] = ["nudge", "prune", "halt"]
_REMEDIES_AFTER_RESTART: list[StallRemedy] = ["nudge", "halt"]
_STEPS_TO_RESET_REMEDIES = 30


class StallGuard:
    """It is fed only the conversation's events, so its counters are the same after a resume."""

    def __init__(self, run: Run[Any], role: Role, conversation_name: str) -> None:
        self._run = run
        self._role = role
        self._conversation_name = conversation_name
        self.rules = StallRules(role.settings, may_edit=any(tool.kind == "edit" for tool in role.tools))
        self.pending_stall: Stall | None = None  # One that has had no intervention yet.
        self.halt_result: AgentResult | None = None  # Set once the agent is halted.
        self._interventions = 0
        self._step_count_at_intervention = 0

    def observe(self, step: AgentStep) -> None:
        stall = self.rules.observe(step)
        if stall:
            self.pending_stall = stall
        steps_since_intervention = self.rules.step_count - self._step_count_at_intervention
        if steps_since_intervention > _STEPS_TO_RESET_REMEDIES and not self.pending_stall:
            self._interventions = 0

    def report_repetition(self, evidence: str) -> None:
        """Report a reply that kept repeating itself while it was streaming."""
        self.pending_stall = Stall("thinking-loop", evidence, steps=[])

    def next_intervention(self) -> StallHandled | None:
        """The event that the caller should record for the pending stall, if there is one."""
        stall = self.pending_stall
        if not stall:
            return None
        was_restarted = self._run.state.restarts.get(self._role.name)
        remedies = _REMEDIES_AFTER_RESTART if was_restarted else _REMEDIES
        return StallHandled(
            conversation=self._conversation_name,
            role=self._role.name,
            rule=stall.rule,
            evidence=stall.evidence,
            remedy=remedies[min(self._interventions, len(remedies) - 1)],
            steps=stall.steps,
        )

    def apply(self, intervention: StallHandled) -> None:
        self.pending_stall = None
        self._interventions += 1
        self._step_count_at_intervention = self.rules.step_count
        if intervention.remedy == "halt":
            self.halt_result = AgentResult("", fault="went in circles", stall=intervention.evidence)


def format_nudge(intervention: StallHandled) -> str:
    return render("pawlwork.agent", "nudge", event=intervention)

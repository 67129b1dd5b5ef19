"""What is done about a stall within one conversation: a nudge, then a pruned context, then a halt."""

from typing import Any

from pawlwork.agent.events import StallHandled
from pawlwork.agent.role import AgentResult, Role
from pawlwork.agent.stalls.rules import Stall, StallRules
from pawlwork.agent.stalls.steps import AgentStep
from pawlwork.engine.run import Run
from pawlwork.engine.state import StallRemedy
from pawlwork.templates import render

_LADDER: list[StallRemedy] = ["nudge", "prune", "halt"]
_LADDER_AFTER_A_RESTART: list[StallRemedy] = ["nudge", "halt"]
_FORGIVEN_AFTER_STEPS = 30

STALL_FAULT = "went in circles"


class StallGuard:
    """It is fed the conversation's events, so a resume finds its counters as they were."""

    def __init__(self, run: Run[Any], role: Role, conversation: str) -> None:
        self._run, self._role, self._conversation = run, role, conversation
        self.rules = StallRules(role.settings, may_edit=any(tool.kind == "edit" for tool in role.tools))
        self.stall: Stall | None = None  # One that has not been answered yet.
        self.halt: AgentResult | None = None
        self._strikes = self._last_strike = 0

    def see(self, step: AgentStep) -> None:
        self.stall = self.rules.observe(step) or self.stall
        if self.rules.count - self._last_strike > _FORGIVEN_AFTER_STEPS and not self.stall:
            self._strikes = 0

    def remedy(self) -> StallHandled | None:
        if not self.stall:
            return None
        ladder = _LADDER_AFTER_A_RESTART if self._run.state.restarts.get(self._role.name) else _LADDER
        return StallHandled(
            conversation=self._conversation,
            role=self._role.name,
            remedy=ladder[min(self._strikes, len(ladder) - 1)],
            **self.stall._asdict(),
        )

    def note(self, event: StallHandled) -> None:
        self.stall, self._strikes, self._last_strike = None, self._strikes + 1, self.rules.count
        if event.remedy == "halt":
            self.halt = AgentResult("", fault=STALL_FAULT, stall=event.evidence)


def nudge_for(event: StallHandled) -> str:
    return render("pawlwork.agent", "nudge", event=event)

"""What is done about a stall within one conversation: a nudge, then a pruned context, then a halt."""

from typing import Any

from pawlwork.agent.events import Intervened
from pawlwork.agent.role import Conclusion, Role
from pawlwork.agent.stalls.rules import Rules, Stall
from pawlwork.agent.stalls.steps import Step
from pawlwork.runs.run import Run
from pawlwork.runs.state import Remedy
from pawlwork.templates import render

_LADDER: list[Remedy] = ["nudge", "prune", "halt"]
_LADDER_AFTER_A_RESTART: list[Remedy] = ["nudge", "halt"]
_FORGIVEN_AFTER_STEPS = 30

WENT_IN_CIRCLES = "went in circles"


class Police:
    """It is fed the conversation's events, so a resume finds its counters as they were."""

    def __init__(self, run: Run[Any], role: Role, conversation: str) -> None:
        self._run, self._role, self._conversation = run, role, conversation
        self.rules = Rules(role.settings, may_edit=any(tool.kind == "edit" for tool in role.tools))
        self.stall: Stall | None = None  # One that has not been answered yet.
        self.halt: Conclusion | None = None
        self._strikes = self._last_strike = 0

    def see(self, step: Step) -> None:
        self.stall = self.rules.see(step) or self.stall
        if self.rules.count - self._last_strike > _FORGIVEN_AFTER_STEPS and not self.stall:
            self._strikes = 0

    def remedy(self) -> Intervened | None:
        if not self.stall:
            return None
        ladder = _LADDER_AFTER_A_RESTART if self._run.state.restarts.get(self._role.name) else _LADDER
        return Intervened(
            conversation=self._conversation,
            role=self._role.name,
            remedy=ladder[min(self._strikes, len(ladder) - 1)],
            **self.stall._asdict(),
        )

    def note(self, event: Intervened) -> None:
        self.stall, self._strikes, self._last_strike = None, self._strikes + 1, self.rules.count
        if event.remedy == "halt":
            self.halt = Conclusion("", fault=WENT_IN_CIRCLES, stall=event.evidence)


def nudge_for(event: Intervened) -> str:
    return render("pawlwork.agent", "nudge", event=event)

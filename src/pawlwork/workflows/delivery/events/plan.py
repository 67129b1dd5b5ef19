"""The events of proposing a plan and deciding on it."""

from typing import Literal

from pydantic import Field

from pawlwork.engine.events import Event
from pawlwork.gate.report import TerminalLines
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import DeliveryState, Plan, PlanVersion
from pawlwork.workflows.delivery.state.plan import AskedQuestion


class QuestionAsked(Event[DeliveryState]):
    tag = "delivery.question_asked/1"
    question: str

    def apply(self, state: DeliveryState) -> None:
        state.questions.append(AskedQuestion(question=self.question))


class QuestionAnswered(Event[DeliveryState]):
    tag = "delivery.question_answered/1"
    answer: str

    def apply(self, state: DeliveryState) -> None:
        state.questions[-1] = AskedQuestion(question=state.questions[-1].question, answer=self.answer)

    def describe(self) -> TerminalLines:
        return [("plain", f"answered: {one_line(self.answer) or 'the planner may choose'}")]


class PlanProposed(Event[DeliveryState]):
    tag = "delivery.plan_proposed/1"
    plan: Plan
    passing_on_base: list[str] = Field(default_factory=list)
    setup_works_on_base: bool | None = None
    replaced_checks: list[str] = Field(default_factory=list)

    def apply(self, state: DeliveryState) -> None:
        version = PlanVersion(
            version=len(state.plans) + 1,
            plan=self.plan,
            passing_on_base=self.passing_on_base,
            setup_works_on_base=self.setup_works_on_base,
            replaced_checks=self.replaced_checks,
        )
        state.plans.append(version)

    def describe(self) -> TerminalLines:
        lines: TerminalLines = [("warning", f"assumed: {one_line(text, 300)}") for text in self.plan.assumptions]
        for command in self.passing_on_base:
            lines.append(("warning", f"`{one_line(command)}` passes already, so it proves nothing"))
        for command in self.replaced_checks:
            lines.append(("warning", f"`{one_line(command)}` does not work, so the plan's own checks replace it"))
        return lines


class PlanDecided(Event[DeliveryState]):
    tag = "delivery.plan_decided/1"
    status: Literal["approved", "revised", "rejected"]
    feedback: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.plans[-1] = state.plans[-1].model_copy(update={"status": self.status, "feedback": self.feedback})

    def describe(self) -> TerminalLines:
        if self.feedback:
            return [("plain", f"plan {self.status}: {one_line(self.feedback)}")]
        return [("plain", f"plan {self.status}")]

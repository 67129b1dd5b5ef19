"""What outside agents did, as far as they tell."""

from pawlwork.agent.events import ConversationEvent
from pawlwork.agent.stalls.steps import AgentStep, StepKind, make_step
from pawlwork.engine.events import Tone
from pawlwork.text import one_line


class CommandAgentFinished(ConversationEvent):
    tag = "command_agent.finished/1"
    output: str
    fault: str | None
    launched: bool = True  # If not, the round has not been had.

    def describe(self) -> list[tuple[Tone, str]]:
        lines: list[tuple[Tone, str]] = [("detail", f"  {one_line(line)}") for line in self.output.splitlines()[-3:]]
        return lines + ([("warning", f"  the agent {self.fault}")] if self.fault else [])


class AcpMessageReceived(ConversationEvent):
    tag = "acp.said/1"
    text: str
    is_thought: bool

    def describe(self) -> list[tuple[Tone, str]]:
        return [("detail", f"  {'thinks: ' * self.is_thought}{one_line(self.text, 160)}")]


class AcpCallFinished(ConversationEvent):
    """One tool call, once it is over."""

    tag = "acp.acted/1"
    kind: StepKind
    title: str
    call: str
    result: str
    target: str = ""
    is_refused: bool = False
    has_failed: bool = False
    files: str | None = None  # Equal where the edits so far add up to the same.

    @property
    def step(self) -> AgentStep:
        facts = self.model_dump(include={"is_refused", "has_failed", "target"})
        return make_step(self.kind, self.call, self.result, shown=self.title, state=self.files, **facts)

    def describe(self) -> list[tuple[Tone, str]]:
        why: list[tuple[Tone, str]] = [("detail", f"    {one_line(self.result, 160)}")] if self.is_refused else []
        return [("plain", f"  {self.title}"), *why]


class AcpTurnEnded(ConversationEvent):
    """The agent is done, by its own word or by a fault."""

    tag = "acp.turn_ended/1"
    said: str
    fault: str | None

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", f"  the agent {self.fault}")] if self.fault else []

"""The events that record what an outside agent did, as far as it reports that."""

from collections.abc import Sequence

from pawlwork.agent.events import Brief, ConversationEvent, ConversationOpened
from pawlwork.agent.instructions import with_instructions
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.steps import AgentStep, StepKind, make_step
from pawlwork.engine.events import Tone
from pawlwork.text import one_line

_OUTPUT_LINES_LOGGED = 3


class CommandAgentFinished(ConversationEvent):
    tag = "command_agent.finished/1"
    output: str
    fault: str | None
    launched: bool = True  # False if the agent could not do any work, so that the round does not count.

    def describe(self) -> list[tuple[Tone, str]]:
        last_lines = self.output.splitlines()[-_OUTPUT_LINES_LOGGED:]
        lines: list[tuple[Tone, str]] = [("detail", f"  {one_line(line)}") for line in last_lines]
        return lines + _describe_fault(self.fault)


class AcpMessageReceived(ConversationEvent):
    tag = "acp.said/1"
    text: str
    is_thought: bool

    def describe(self) -> list[tuple[Tone, str]]:
        prefix = "thinks: " if self.is_thought else ""
        return [("detail", f"  {prefix}{one_line(self.text, 160)}")]


class AcpCallFinished(ConversationEvent):
    tag = "acp.acted/1"
    kind: StepKind
    title: str
    call: str
    result: str
    target: str = ""
    is_refused: bool = False
    has_failed: bool = False
    files: str | None = None  # A checksum that is equal whenever the edits so far have the same net effect.

    @property
    def step(self) -> AgentStep:
        return make_step(
            self.kind,
            self.call,
            self.result,
            label=self.title,
            is_refused=self.is_refused,
            has_failed=self.has_failed,
            target=self.target,
            files_hash=self.files,
        )

    def describe(self) -> list[tuple[Tone, str]]:
        lines: list[tuple[Tone, str]] = [("plain", f"  {self.title}")]
        if self.is_refused:
            lines.append(("detail", f"    {one_line(self.result, 160)}"))
        return lines


class AcpTurnEnded(ConversationEvent):
    """The agent has finished its work, or failed."""

    tag = "acp.turn_ended/1"
    said: str  # Its text after its last tool call.
    fault: str | None

    def describe(self) -> list[tuple[Tone, str]]:
        return _describe_fault(self.fault)


def opening_event(
    conversation_name: str, role: Role, agent_name: str, brief: Brief, instructions: Sequence[str]
) -> ConversationOpened:
    """The event for starting an outside agent. Its brief includes the run's instructions."""
    return ConversationOpened(
        conversation=conversation_name,
        role=role.name,
        model=agent_name,
        brief=with_instructions(brief, instructions),
        text_mode=False,
        heard=len(instructions),
    )


def _describe_fault(fault: str | None) -> list[tuple[Tone, str]]:
    if not fault:
        return []
    return [("warning", f"  the agent {fault}")]

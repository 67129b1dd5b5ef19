"""The events of an agent's conversation. They hold everything that is needed to continue it after an interruption."""

from typing import Literal

from pydantic import Field

from pawlwork.engine.events import Event, Tone
from pawlwork.engine.state import FrozenModel, ModelTraits, RunState, StallRemedy
from pawlwork.models.messages import Exchange, ModelReply, ToolCall, ToolResult
from pawlwork.text import one_line

ToolKind = Literal["read", "edit", "run", "conclude"]

# The arguments that say most about a call, best first.
_SUBJECT_ARGUMENTS = ("command", "pattern", "path", "packages", "what", "reason", "result", "name", "query", "id")
_REMEDY_DESCRIPTIONS = {"nudge": "nudged", "prune": "pruned", "halt": "halted"}


class Brief(FrozenModel):
    """The opening prompt of a conversation. It is never shortened."""

    system: str = ""
    prompt: str
    shown: list[str] = Field(default_factory=list)  # The names of the documents that the prompt quotes in full.
    asks_for_code_alone: bool = False
    # The remaining fields are passed on to `ModelRequest`.
    pattern: str | None = None
    temperature: float = 0
    reply_tokens: int | None = None
    history: list[Exchange] = Field(default_factory=list)


class CommandStatus(FrozenModel):
    """How a command that a tool ran has ended."""

    exit_code: int | None  # None if Pawlwork killed it, for example after a timeout.
    line: str  # The line in the tool's result that tells the model so.


class ConversationEvent(Event[RunState]):
    conversation: str


class ConversationOpened(ConversationEvent):
    tag = "agent.opened/1"
    role: str
    model: str
    brief: Brief
    text_mode: bool
    heard: int = 0  # How many of the run's instructions the brief contains.

    def apply(self, state: RunState) -> None:
        if self.heard:
            state.heard[self.role] = self.heard

    def describe(self) -> list[tuple[Tone, str]]:
        mode = " (text mode)" if self.text_mode else ""
        return [("plain", f"{self.role}: {self.model}{mode}")]


class InstructionsSent(ConversationEvent):
    """The agent has now been given the run's first `count` instructions. The new ones follow its latest turn."""

    tag = "agent.heard/1"
    role: str
    count: int

    def apply(self, state: RunState) -> None:
        state.heard[self.role] = self.count


class ModelReplied(ConversationEvent):
    tag = "agent.replied/1"
    reply: ModelReply
    remark: str = ""  # What the model is told if the reply cannot be used as it is.

    def describe(self) -> list[tuple[Tone, str]]:
        lines: list[tuple[Tone, str]] = []
        if self.reply.text.strip():
            lines.append(("detail", f"  {one_line(self.reply.text, 160)}"))
        if self.remark:
            lines.append(("detail", f"  {one_line(self.remark, 160)}"))
        return lines


class AnswerRejected(ConversationEvent):
    """The workflow did not accept the final answer, so the conversation continues with `text`."""

    tag = "agent.sent_back/1"
    text: str

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", "the answer was rejected")]


class ToolStarted(ConversationEvent):
    tag = "agent.tool_started/1"
    call_id: str
    name: str
    kind: ToolKind
    subject: str
    fingerprint: str | None = None

    def describe(self) -> list[tuple[Tone, str]]:
        return [("plain", f"  {self.name} {self.subject}")]


class ToolFinished(ConversationEvent):
    tag = "agent.tool_finished/1"
    result: ToolResult
    interrupted: bool = False
    files: str | None = None  # The hash of the tree after an edit.
    command: CommandStatus | None = None  # Set if the tool ran a command.

    def describe(self) -> list[tuple[Tone, str]]:
        if self.result.ok:
            return []
        return [("detail", f"    {one_line(self.result.text, 160)}")]


class HistoryCompacted(ConversationEvent):
    """From now on the model sees the first `folded` turns only in outline, and the first `dropped` not at all."""

    tag = "agent.folded/1"
    folded: int
    dropped: int

    def describe(self) -> list[tuple[Tone, str]]:
        return [("detail", f"  folded the oldest {self.folded} steps to fit the context window")]


class StallHandled(ConversationEvent):
    tag = "agent.intervened/1"
    role: str
    rule: str
    evidence: str
    remedy: StallRemedy
    steps: list[int]  # The steps that a prune takes out of the context.

    def apply(self, state: RunState) -> None:
        state.add_intervention(self.role, self.rule, self.evidence, self.remedy)

    def describe(self) -> list[tuple[Tone, str]]:
        return [describe_stall(self.rule, self.evidence, self.remedy)]


class RoleRestarted(Event[RunState]):
    """A role that stalled gets a fresh context. If there is a fallback model, the role uses it from now on."""

    tag = "agent.restarted/1"
    role: str
    model: str | None

    def apply(self, state: RunState) -> None:
        state.restarts[self.role] = state.restarts.get(self.role, 0) + 1
        if self.model and self.role not in state.on_fallback:
            state.on_fallback = [*state.on_fallback, self.role]

    def describe(self) -> list[tuple[Tone, str]]:
        line = f"the {self.role} restarts with a fresh context"
        if self.model:
            line += f", on {self.model}"
        return [("warning", line)]


class ModelTraitsLearned(Event[RunState]):
    tag = "agent.learned/1"
    model: str
    traits: ModelTraits

    def apply(self, state: RunState) -> None:
        state.models[self.model] = self.traits


def describe_stall(rule: str, evidence: str, remedy: StallRemedy) -> tuple[Tone, str]:
    return "warning", f"stall [{rule}], {_REMEDY_DESCRIPTIONS[remedy]}: {one_line(evidence, 300)}"


def call_subject(call: ToolCall) -> str:
    """The argument that tells a user most about a call, such as its command or its path."""
    arguments = call.parsed_arguments
    for name in _SUBJECT_ARGUMENTS:
        value = arguments.get(name)
        if not value:
            continue
        if isinstance(value, list):
            return one_line(" ".join(str(item) for item in value))
        return one_line(str(value))
    return ""

"""Events of an agent's conversation. Together they are enough to take it up again."""

from typing import Literal

from pydantic import Field

from pawlwork.engine.events import Event, Tone
from pawlwork.engine.state import FrozenModel, ModelTraits, RunState, StallRemedy
from pawlwork.models.messages import Exchange, ModelReply, ToolCall, ToolResult
from pawlwork.text import one_line

ToolKind = Literal["read", "edit", "run", "conclude"]


class Brief(FrozenModel):
    """How a conversation opens. It is never shortened."""

    system: str = ""
    prompt: str
    shown: list[str] = Field(default_factory=list)  # Names of the documents that the prompt quotes in full.
    pattern: str | None = None
    temperature: float = 0
    reply_tokens: int | None = None
    history: list[Exchange] = Field(default_factory=list)


class ConversationEvent(Event[RunState]):
    conversation: str


class ConversationOpened(ConversationEvent):
    tag = "agent.opened/1"
    role: str
    model: str
    brief: Brief
    text_mode: bool
    heard: int = 0  # How many of the run's instructions the brief holds.

    def apply(self, state: RunState) -> None:
        if self.heard:
            state.heard[self.role] = self.heard

    def describe(self) -> list[tuple[Tone, str]]:
        return [("plain", f"{self.role}: {self.model}{' (text mode)' if self.text_mode else ''}")]


class InstructionsSent(ConversationEvent):
    """The instructions up to this count follow the latest turn."""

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
        said = [one_line(self.reply.text, 160)] if self.reply.text.strip() else []
        return [("detail", f"  {line}") for line in said + ([one_line(self.remark, 160)] if self.remark else [])]


class AnswerRejected(ConversationEvent):
    """The last reply ended the conversation, but is not accepted, so it goes on."""

    tag = "agent.sent_back/1"
    text: str

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", "the answer is sent back")]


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

    def describe(self) -> list[tuple[Tone, str]]:
        return [] if self.result.ok else [("detail", f"    {one_line(self.result.text, 160)}")]


class HistoryCompacted(ConversationEvent):
    """From now on the model sees the first `folded` turns in outline, and the first `dropped` not at all."""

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
    steps: list[int]  # Those that a prune takes out of the context.

    def apply(self, state: RunState) -> None:
        state.add_intervention(self.role, self.rule, self.evidence, self.remedy)

    def describe(self) -> list[tuple[Tone, str]]:
        return [describe_stall(self.rule, self.evidence, self.remedy)]


def describe_stall(rule: str, evidence: str, remedy: StallRemedy) -> tuple[Tone, str]:
    done = {"nudge": "nudged", "prune": "the loop leaves the context", "halt": "halted"}[remedy]
    return "warning", f"stall [{rule}], {done}: {one_line(evidence, 300)}"


class RoleRestarted(Event[RunState]):
    """A role that stalled gets a fresh context, and from now on the fallback model if there is one."""

    tag = "agent.restarted/1"
    role: str
    model: str | None

    def apply(self, state: RunState) -> None:
        state.restarts[self.role] = state.restarts.get(self.role, 0) + 1
        state.on_fallback = list(dict.fromkeys([*state.on_fallback, *([self.role] if self.model else [])]))

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", f"the {self.role} starts afresh{f', on {self.model}' if self.model else ''}")]


class ModelTraitsLearned(Event[RunState]):
    tag = "agent.learned/1"
    model: str
    traits: ModelTraits

    def apply(self, state: RunState) -> None:
        state.models[self.model] = self.traits


def call_subject(call: ToolCall) -> str:
    """The argument that tells a person most about a call."""
    arguments = call.parsed_arguments
    keys = ("command", "pattern", "path", "packages", "what", "reason", "result", "name", "query", "id")
    telling = next((arguments[key] for key in keys if arguments.get(key)), "")
    return one_line(" ".join(map(str, telling)) if isinstance(telling, list) else str(telling))

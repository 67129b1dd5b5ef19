"""A role is a prompt and a set of tools. That is all that distinguishes the planner, the editor and the reviewer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from pawlwork.agent.events import Brief, ToolKind
from pawlwork.agent.tools import Tool
from pawlwork.config.settings import Settings
from pawlwork.errors import ToolError
from pawlwork.models.messages import Image, ModelReply, ModelTurn, OnText, ToolCall

# Who reads the brief: a model that calls tools, a model in text mode, or an outside agent with its own tools.
Audience = Literal["tools", "text", "agent"]


@dataclass(frozen=True)
class Role:
    name: str
    # Writes the opening prompt for an audience, in about the given number of characters at most.
    write_brief: Callable[[Audience, int], Brief]
    tools: Sequence[Tool[Any]] = ()
    # Turns a plain-text reply into tool calls. It raises `ToolError` to ask the model for another reply.
    parse_text_reply: Callable[[ModelReply, Brief], list[ToolCall]] | None = None
    # Whether only a `conclude` tool ends the conversation. Otherwise any reply without a call ends it too.
    must_submit: bool = False
    settings: Settings = field(default_factory=Settings)  # For the step limit and the stall rules.
    mask: Callable[[str], str] = str  # Removes secrets from a tool's result.
    # Hashes the files as they are now, so that the stall rules notice an edit that is undone again.
    hash_files: Callable[[], str] | None = None
    # Whether the last step, and every step in text mode, is made without tools, so that the reply has to be text.
    must_end_with_text: bool = False
    # Gathers what a model without tools cannot fetch for itself.
    before_text_mode: Callable[[], Awaitable[None]] | None = None
    # Asks for a tool call, as long as the work cannot be over without one. A reply in prose is then sent back.
    due_call: Callable[[], str | None] = lambda: None
    # What the model is told when its text reaches the length limit. By default, it is told to go on.
    cut_off_remark: str | None = None
    after_step: Callable[[ModelTurn], Awaitable[None]] | None = None
    on_text: OnText | None = None
    images: Sequence[Image] = ()

    def get_tool(self, name: str) -> Tool[Any]:
        """Raises `ToolError`, for the model to read, if the role has no such tool."""
        for tool in self.tools:
            if tool.name == name:
                return tool
        names = ", ".join(tool.name for tool in self.tools)
        raise ToolError(f"There is no tool '{name}'. Yours are: {names or 'none'}.")

    def tool_kind(self, name: str) -> ToolKind | None:
        """None if the role has no such tool."""
        for tool in self.tools:
            if tool.name == name:
                return tool.kind
        return None


@dataclass(frozen=True)
class AgentResult:
    text: str  # The text of the agent's last reply.
    submitted: BaseModel | None = None  # The arguments of the `conclude` tool that it called.
    fault: str | None = None  # Why it did not finish normally, as a phrase that follows its name: "used all 9 steps".
    interrupted: bool = False
    stall: str | None = None  # The evidence, if it was halted because it stalled.


class Agent(Protocol):
    name: str

    async def perform(self, role: Role, conversation_name: str) -> AgentResult:
        """Play the role until it has a result. Within a phase, a conversation with the same name is continued."""

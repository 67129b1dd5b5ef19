"""A role is a prompt and a set of tools. Planner, editor and reviewer differ in nothing else."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from pawlwork.agent.events import Brief
from pawlwork.agent.tools import Tool
from pawlwork.config.settings import Settings
from pawlwork.models.messages import ModelReply, ModelTurn, OnText, ToolCall

# Who reads the brief: a model with tools, a model without, or a third-party agent with its own.
Audience = Literal["tools", "text", "agent"]


@dataclass(frozen=True)
class Role:
    name: str
    # Writes the opening for an audience, with room for about so many characters.
    write_brief: Callable[[Audience, int], Brief]
    tools: Sequence[Tool[Any]] = ()
    # The calls that a reply in plain text amounts to. It raises ToolError to ask for another reply.
    parse_text_reply: Callable[[ModelReply, Brief], list[ToolCall]] | None = None
    # Whether only a `conclude` tool ends the conversation, rather than any reply without a call.
    must_submit: bool = False
    settings: Settings = field(default_factory=Settings)  # For its limit of steps, and the stall rules.
    mask: Callable[[str], str] = str  # Takes secrets out of a tool's result.
    # The hash of the files as they are now, by which an edit and its reversal are noticed.
    hash_files: Callable[[], str] | None = None
    # Whether the last step, and any in text mode, is made without tools, so that it must end in words.
    must_end_with_text: bool = False
    before_text_mode: Callable[[], Awaitable[None]] | None = None  # Gathers what the model cannot fetch itself.
    after_step: Callable[[ModelTurn], Awaitable[None]] | None = None
    on_text: OnText | None = None


@dataclass(frozen=True)
class AgentResult:
    text: str  # The agent's last words.
    submitted: BaseModel | None = None  # The arguments of the `conclude` tool that it called.
    fault: str | None = None  # Why it did not come to an end by itself.
    interrupted: bool = False
    stall: str | None = None  # The evidence, if the stall police halted it.


class Agent(Protocol):
    name: str

    async def perform(self, role: Role, conversation: str) -> AgentResult:
        """Play the role to its end. Within one phase, the same `conversation` is taken up, not repeated."""

"""Requests to a model and its replies. The journal stores these, so they are our own types and not a library's."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from pawlwork.engine.state import FrozenModel

BYTES_PER_TOKEN = 3
_TOKENS_PER_MESSAGE = 10  # What a provider adds around each message.
_TOKENS_PER_IMAGE = 2000  # Providers scale an image down to about this.


def estimate_tokens(text: str) -> int:
    """The estimate is on the high side for English and code, and about right for Chinese."""
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


class _BasePart(FrozenModel):
    # The ids and signatures that the provider needs to get back unchanged.
    origin: dict[str, JsonValue] = Field(default_factory=dict)


class TextPart(_BasePart):
    kind: Literal["text"] = "text"
    text: str


class ThoughtPart(_BasePart):
    kind: Literal["thought"] = "thought"
    text: str


class ToolCall(_BasePart):
    kind: Literal["call"] = "call"
    id: str = ""
    name: str
    arguments: str  # Exactly as the model wrote them, so possibly not valid JSON.

    @classmethod
    def from_arguments(cls, name: str, arguments: Mapping[str, object]) -> "ToolCall":
        return cls(name=name, arguments=json.dumps(arguments, ensure_ascii=False))

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        """A new dict of the arguments, not validated. It is empty if they cannot be parsed."""
        try:
            return dict(json.loads(self.arguments, strict=False))
        except (ValueError, TypeError, RecursionError):
            return {}


ReplyPart = Annotated[TextPart | ThoughtPart | ToolCall, Field(discriminator="kind")]


class TokenUsage(FrozenModel):
    input_tokens: int = 0  # Includes the cached ones.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class ModelReply(FrozenModel):
    parts: list[ReplyPart]
    cut_off: bool = False  # It reached the request's `max_tokens`.
    usage: TokenUsage | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, TextPart))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def tokens(self) -> int:
        total = 0
        for part in self.parts:
            content = part.arguments if isinstance(part, ToolCall) else part.text
            total += estimate_tokens(content)
        return total


class ToolResult(FrozenModel):
    call_id: str
    text: str
    ok: bool = True


@dataclass
class ModelTurn:
    """One reply of the model, and what it gets in return: the results of its calls, and a user message."""

    reply: ModelReply
    results: list[ToolResult] = field(default_factory=list)
    remark: str = ""

    @property
    def tokens(self) -> int:
        total = self.reply.tokens + estimate_tokens(self.remark) + _TOKENS_PER_MESSAGE
        for result in self.results:
            total += estimate_tokens(result.text) + _TOKENS_PER_MESSAGE
        return total


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # A JSON schema.


class Exchange(FrozenModel):
    """A user's message that came before the prompt, and the answer to it."""

    asked: str
    answered: str

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.asked + self.answered) + _TOKENS_PER_MESSAGE


class Image(FrozenModel):
    name: str
    media_type: str
    data: str  # In base64.


@dataclass(frozen=True)
class ModelRequest:
    """The model reads `system`, `history`, `prompt` and `turns`, in that order."""

    system: str
    prompt: str
    turns: Sequence[ModelTurn] = ()
    tools: Sequence[ToolSpec] = ()
    max_tokens: int = 1024
    # The next three help a small model, and are for the embedded engine. Ollama takes the temperature too.
    # Other models may need the tokens to think.
    enough_tokens: int | None = None
    temperature: float = 0
    pattern: str | None = None  # A regular expression that the reply must match.
    history: Sequence[Exchange] = ()
    images: Sequence[Image] = ()  # They go with the first message.

    @property
    def tokens(self) -> int:
        total = estimate_tokens(self.system + self.prompt)
        total += sum(estimate_tokens(tool.description + json.dumps(tool.parameters)) for tool in self.tools)
        total += sum(exchange.tokens for exchange in self.history)
        total += sum(turn.tokens for turn in self.turns)
        return total + len(self.images) * _TOKENS_PER_IMAGE


# Receives a reply as it streams. A plain string is a piece of the reply's text, unlike the two subclasses below.
OnText = Callable[[str], None]


class ThinkingDelta(str):
    """A piece of the model's reasoning."""


class ProgressDelta(str):
    """A status message from a model that is still loading."""

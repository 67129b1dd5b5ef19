"""What is sent to a model and what comes back, in types of our own, since the journal stores them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from pawlwork.engine.state import FrozenModel


class _Part(FrozenModel):
    # Ids and signatures that the provider wants back unchanged.
    origin: dict[str, JsonValue] = Field(default_factory=dict)


class TextPart(_Part):
    kind: Literal["text"] = "text"
    text: str


class ThoughtPart(_Part):
    kind: Literal["thought"] = "thought"
    text: str


class ToolCall(_Part):
    kind: Literal["call"] = "call"
    id: str = ""
    name: str
    arguments: str  # As the model wrote them: JSON, if all went well.

    @classmethod
    def from_arguments(cls, name: str, arguments: Mapping[str, object]) -> "ToolCall":
        return cls(name=name, arguments=json.dumps(arguments, ensure_ascii=False))

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        """The arguments, unvalidated, for showing or shortening them. Empty if they cannot be read."""
        try:
            return dict(json.loads(self.arguments))
        except (ValueError, TypeError, RecursionError):
            return {}


ReplyPart = Annotated[TextPart | ThoughtPart | ToolCall, Field(discriminator="kind")]


class TokenUsage(FrozenModel):
    input_tokens: int = 0  # Cached ones included.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class ModelReply(FrozenModel):
    parts: list[ReplyPart]
    cut_off: bool = False
    usage: TokenUsage | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, TextPart))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def tokens(self) -> int:
        return sum(estimate_tokens(p.arguments if isinstance(p, ToolCall) else p.text) for p in self.parts)


class ToolResult(FrozenModel):
    call_id: str
    text: str
    ok: bool = True


@dataclass
class ModelTurn:
    """One reply of the model, and what it was told in return."""

    reply: ModelReply
    results: list[ToolResult] = field(default_factory=list)
    remark: str = ""

    @property
    def tokens(self) -> int:
        texts = [self.remark, *(result.text for result in self.results)]
        return self.reply.tokens + sum(estimate_tokens(text) + 10 for text in texts)


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


class Exchange(FrozenModel):
    """What a person said before the prompt, and the answer."""

    asked: str
    answered: str

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.asked + self.answered) + 10


@dataclass(frozen=True)
class ModelRequest:
    system: str
    prompt: str
    turns: Sequence[ModelTurn] = ()
    tools: Sequence[ToolSpec] = ()
    max_tokens: int = 1024
    # The rest is help for small models, and only the embedded engine takes it. Others may need room to think.
    enough_tokens: int | None = None
    temperature: float = 0
    pattern: str | None = None  # A regular expression that the reply must match.
    history: Sequence[Exchange] = ()

    @property
    def tokens(self) -> int:
        tools = sum(estimate_tokens(tool.description + json.dumps(tool.parameters)) for tool in self.tools)
        said = sum(turn.tokens for turn in self.turns) + sum(each.tokens for each in self.history)
        return estimate_tokens(self.system + self.prompt) + tools + said


OnText = Callable[[str], None]  # A plain string is a piece of the reply's text.


class ThinkingDelta(str):
    """A streamed piece of the model's thoughts."""


class ProgressDelta(str):
    """Streamed news of a model that is getting ready."""


BYTES_PER_TOKEN = 3


def estimate_tokens(text: str) -> int:
    """On the high side for English and code, and about right for Chinese."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)

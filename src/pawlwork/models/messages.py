"""What is sent to a model and what comes back, in types of our own, since the journal stores them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from pawlwork.runs.state import Value


class _Part(Value):
    # Ids and signatures that the provider wants back unchanged.
    origin: dict[str, JsonValue] = Field(default_factory=dict)


class Text(_Part):
    kind: Literal["text"] = "text"
    text: str


class Thought(_Part):
    kind: Literal["thought"] = "thought"
    text: str


class ToolCall(_Part):
    kind: Literal["call"] = "call"
    id: str = ""
    name: str
    arguments: str  # As the model wrote them: JSON, if all went well.

    @classmethod
    def of(cls, name: str, arguments: Mapping[str, object]) -> "ToolCall":
        return cls(name=name, arguments=json.dumps(arguments, ensure_ascii=False))

    @property
    def values(self) -> dict[str, Any]:
        """The arguments, unvalidated, for showing or shortening them. Empty if they cannot be read."""
        try:
            return dict(json.loads(self.arguments))
        except (ValueError, TypeError, RecursionError):
            return {}


Part = Annotated[Text | Thought | ToolCall, Field(discriminator="kind")]


class Usage(Value):
    input_tokens: int = 0  # Cached ones included.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Reply(Value):
    parts: list[Part]
    cut_off: bool = False
    usage: Usage | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def tokens(self) -> int:
        return sum(estimate_tokens(p.arguments if isinstance(p, ToolCall) else p.text) for p in self.parts)


class ToolResult(Value):
    call_id: str
    text: str
    ok: bool = True


@dataclass
class Turn:
    """One reply of the model, and what it was told in return."""

    reply: Reply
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


class Exchange(Value):
    """What a person said before the prompt, and the answer."""

    asked: str
    answered: str

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.asked + self.answered) + 10


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    turns: Sequence[Turn] = ()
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


class Thinking(str):
    """A streamed piece of the model's thoughts."""


class Progress(str):
    """Streamed news of a model that is getting ready."""


BYTES_PER_TOKEN = 3


def estimate_tokens(text: str) -> int:
    """On the high side for English and code, and about right for Chinese."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)

"""What every model offers, and the ways in which a call to one fails."""

from dataclasses import dataclass
from typing import Protocol

from pawlwork.models.messages import ModelReply, ModelRequest, OnText, TokenUsage


class Pricing(Protocol):
    def __call__(self, usage: TokenUsage, /) -> float:
        """US dollars."""


@dataclass(frozen=True)
class ModelSpec:
    """A model as the user named it."""

    provider: str | None  # None: any OpenAI-compatible endpoint.
    name: str
    base_url: str | None = None

    @property
    def is_small(self) -> bool:
        """It runs on this processor, reads some fifty tokens a second, and follows only the plainest orders."""
        return self.provider == "local"

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}" if self.provider else self.name


class Model(Protocol):
    spec: ModelSpec
    context_window: int
    has_tools: bool
    pricing: Pricing | None

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        """Stream one reply. It makes one attempt; the caller decides about another."""


class ModelError(Exception):
    """A call that failed. `maybe_billed` is set once the provider had begun to answer."""

    def __init__(self, message: str, *, maybe_billed: bool = False) -> None:
        super().__init__(message)
        self.maybe_billed = maybe_billed


class TransientModelError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, *, maybe_billed: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message, maybe_billed=maybe_billed)
        self.retry_after = retry_after


class ToolsUnsupported(ModelError):
    """The model has no tool calling."""


class ContextWindowExceeded(ModelError):
    """The prompt and the reply's allowance do not fit the model's context window."""


class ReplyLimitExceeded(ModelError):
    """The model allows fewer tokens in a reply than were asked for."""


class PermanentModelError(ModelError):
    """Only the user can mend this: a key, a name, an empty account."""

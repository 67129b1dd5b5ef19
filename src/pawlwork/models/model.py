"""The interface of a language model, and the errors that a call to one can raise."""

from dataclasses import dataclass
from typing import Protocol

from pawlwork.models.messages import ModelReply, ModelRequest, OnText, TokenUsage


class Pricing(Protocol):
    def __call__(self, usage: TokenUsage, /) -> float:
        """The cost in US dollars."""


@dataclass(frozen=True)
class ModelSpec:
    """A model as the user named it."""

    provider: str | None  # None stands for any OpenAI-compatible endpoint.
    name: str
    base_url: str | None = None

    @property
    def is_small(self) -> bool:
        """Whether it runs on this CPU. Such a model reads about fifty tokens a second, and needs simple prompts."""
        return self.provider == "local"

    @property
    def runs_locally(self) -> bool:
        """Whether the user's own machine serves it. Such a model is free and slow, and often a small one."""
        return self.is_small or (self.provider == "ollama" and not self.name.endswith("cloud"))

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}" if self.provider else self.name


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float


class Model(Protocol):
    spec: ModelSpec
    has_tools: bool

    @property
    def pricing(self) -> Pricing | None: ...

    @property
    def context_window(self) -> int: ...

    def preload(self) -> None:
        """Starts, in the background, the work that would otherwise delay the first reply."""

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        """Stream one reply. This makes a single attempt, and retrying is up to the caller."""


class ModelError(Exception):
    """A call failed. `maybe_billed` is set if the provider had already started to answer."""

    def __init__(self, message: str, *, maybe_billed: bool = False) -> None:
        super().__init__(message)
        self.maybe_billed = maybe_billed


class TransientModelError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, *, maybe_billed: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message, maybe_billed=maybe_billed)
        self.retry_after = retry_after


class ModelUnreachable(TransientModelError):
    """No connection could be made. Its server is down, or the address is wrong."""


class PermanentModelError(ModelError):
    """Only the user can fix this, such as a wrong key, a wrong model name or an account without credit."""


class ToolsUnsupported(ModelError):
    """The model has no tool calling."""


class ContextWindowExceeded(ModelError):
    """The prompt and the tokens allowed for the reply do not fit the model's context window."""


class ReplyLimitExceeded(ModelError):
    """The request allows a longer reply than the model does."""

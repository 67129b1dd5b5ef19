"""Settings for the language models and their prompts."""

from typing import Annotated

from pydantic import BaseModel, Field

from pawlwork.config.fields import Count, Name, OneOrMany, Seconds, Url

_Price = Annotated[float, Field(ge=0, le=10**6)]


class ModelSettings(BaseModel, defer_build=True):
    model: Name | None = None
    """Default: asked for. The model for every role. See [Models](models.md)."""

    base_url: Url | None = None
    """The address of the server that runs the model."""

    planner_model: Name | None = None
    """Default: `model`. The model that plans."""

    editor_model: Name | None = None
    """Default: `model`. The model that edits."""

    reviewer_model: Name | None = None
    """Default: `model`. The model that reviews."""

    fallback_model: Name | None = None
    """The model that takes over a role that [stalls](stalls.md)."""

    planner_prompt: str = ""
    """Text that is added to the planner's system prompt."""

    editor_prompt: str = ""
    """Text that is added to the editor's system prompt."""

    reviewer_prompt: str = ""
    """Text that is added to the reviewer's system prompt."""

    skills: Annotated[list[Name], Field(max_length=50), OneOrMany] = []
    """Folders of [skills](evals.md#pawl-learn) to use besides the accepted ones."""

    context_window: Annotated[Count, Field(ge=1024)] | None = None
    """Default: by the model. The size of the model's context window, in tokens."""

    input_price: _Price | None = None
    """Default: by the model. US dollars for a million input tokens. Set both prices or neither."""

    output_price: _Price | None = None
    """Default: by the model. US dollars for a million output tokens."""

    provider_wait: Seconds = 300
    """How long to keep trying while a model's provider is down."""

    text_mode: bool = False
    """Do not use the model's tool calling."""

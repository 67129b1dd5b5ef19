"""Settings for the support agent and its API: the keys of the `[support]` table."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from pawlwork.config.fields import (
    Count,
    CountOrNone,
    DollarsOrNone,
    Name,
    Numeric,
    OneOrMany,
    Seconds,
    SecondsOrNone,
)


def _validate_handover(value: str) -> str:
    if not re.fullmatch(r"(https?://|mailto:|tel:)[^\s<>]+", value):
        raise ValueError("expected a link that starts with https://, mailto: or tel:")
    return value


def _validate_origin(value: str) -> str:
    origin = value.lower().removesuffix("/")
    if not re.fullmatch(r"\*|https?://[a-z0-9.\[\]:-]+", origin):
        raise ValueError("expected a site without a path, such as https://shop.example, or *")
    return origin


_Origin = Annotated[Name, AfterValidator(_validate_origin)]


class SupportSettings(BaseModel, defer_build=True):
    support_prompt_file: Name | None = None
    """A file with the agent's identity, rules and forbidden topics."""

    support_max_steps: Annotated[Count, Field(le=50)] = 8
    """The most model calls in one turn, not counting the checker's."""

    support_check_answers: Literal["auto", "always"] = "auto"
    """When the checker's model reads an answer: `auto` or `always`."""

    support_checker_model: Name | None = None
    """Default: `model`. The model that checks answers."""

    support_handover: Annotated[Name, AfterValidator(_validate_handover)] | None = None
    """A link that leads to a person: `https://`, `mailto:` or `tel:`."""

    support_extension: Name | None = None
    """A Python file with tools and hooks."""

    support_memory: bool = False
    """Keep notes on customers who have an account."""

    support_timeout: Seconds = 300
    """The timeout for one turn."""

    support_silence_timeout: SecondsOrNone | Literal["default"] = "default"
    """Default: 30s, and none for the embedded model and Ollama.
    How long the model may send nothing before the turn fails, or `none`."""

    support_retention: SecondsOrNone = 90 * 86400
    """How long turns are kept, or `none` to keep them forever."""

    support_daily_cost: DollarsOrNone | Literal["default"] = "default"
    """Default: 50. The daily budget in US dollars, or `none`."""

    support_daily_tokens: CountOrNone | Literal["default"] = "default"
    """Default: 10,000,000, where a model's price is unknown and `support_daily_cost` is not set.
    The daily budget in tokens, or `none`."""

    support_public: bool = False
    """Admit customers who have no key."""

    support_origins: Annotated[list[_Origin], Field(max_length=100), OneOrMany] = []
    """The sites that may embed the page or call the API."""

    support_rate: CountOrNone | Literal["default"] = "default"
    """Default: 20. How many messages a visitor may send in a minute, or `none`."""

    support_proxies: Annotated[int, Field(ge=0, le=10), Numeric] = 0
    """How many reverse proxies are in front of the server."""

    support_title: Name = "Help"
    """The title of the chat page."""

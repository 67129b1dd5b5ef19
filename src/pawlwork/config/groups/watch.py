"""Settings for `pawl watch`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pawlwork.config.fields import Count, CountOrNone, DollarsOrNone, Name, Seconds, SecondsOrNone

_DEFAULT_DAILY_COST = 50.0


class WatchSettings(BaseModel, defer_build=True):
    watch_label: Name = "pawl"
    """The label that [starts a run](watch.md) on an issue."""

    watch_interval: Seconds = 10
    """How often the forge is asked what is new."""

    watch_parallel: Annotated[Count, Field(le=200)] = 2
    """How many runs work at once, over all repositories."""

    watch_daily_cost: DollarsOrNone | Literal["default"] = "default"
    """Default: 50. US dollars a day for each repository. The default applies only to models with a known price."""

    watch_daily_tokens: CountOrNone = 50_000_000
    """Tokens a day for each repository."""

    watch_verify: bool = False
    """Judge each pull request of a trusted person with the gate alone."""

    watch_retention: SecondsOrNone = 90 * 86400
    """How long a run is kept after it is over."""

    @property
    def watch_cost_limit(self) -> float | None:
        return _DEFAULT_DAILY_COST if self.watch_daily_cost == "default" else self.watch_daily_cost

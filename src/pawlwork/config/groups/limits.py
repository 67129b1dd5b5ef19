"""Settings that limit what one run may spend."""

from typing import Literal

from pydantic import BaseModel

from pawlwork.config.fields import Count, CountOrNone, DollarsOrNone, SecondsOrNone

_DEFAULT_MAX_COST = 10.0


class LimitSettings(BaseModel, defer_build=True):
    max_rounds: CountOrNone = 10
    """Rounds of work."""

    max_failures: CountOrNone = 5
    """Rounds in a row that fail and do not improve on the best round."""

    rewind_after: CountOrNone = 2
    """Rounds in a row that are worse than the best round, before the run goes back to it."""

    max_runtime: SecondsOrNone = 7200
    """Working time."""

    max_tokens: CountOrNone = 10_000_000
    """Input and output tokens, including cached ones."""

    max_cost: DollarsOrNone | Literal["default"] = "default"
    """Default: 10. US dollars. The default applies only to models with a known price."""

    max_reviews: Count = 3
    """Reviews of the change. After the last one, an issue that is severe or repeated needs a person."""

    max_steps: Count = 200
    """Model calls, or an ACP agent's tool calls, in one round, plan or review."""

    @property
    def cost_limit(self) -> float | None:
        if self.max_cost == "default":
            return _DEFAULT_MAX_COST
        return self.max_cost

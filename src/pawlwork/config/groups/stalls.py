"""Settings for the rules that notice an agent that makes no progress."""

from typing import Annotated

from pydantic import BaseModel, Field

from pawlwork.config.fields import Count, OrNone

_Threshold = Annotated[Annotated[Count, Field(ge=2)] | None, OrNone]
_StreamLength = Annotated[Count, Field(ge=200, le=100_000)]


class StallSettings(BaseModel, defer_build=True):
    stall_repeats: _Threshold = 5
    """Times that one call gives the same result."""

    stall_stale_steps: _Threshold = 10
    """Steps, among the last 20, that repeat an earlier one."""

    stall_same_failure: _Threshold = 8
    """Times that a command fails with the same errors, with edits in between."""

    stall_attempts: _Threshold = 13
    """Times that a command runs with edits in between, and neither passes nor fails less."""

    stall_refusals: _Threshold = 6
    """Calls in a row that are refused."""

    stall_scattered_refusals: _Threshold = 10
    """Calls that are refused since a command last passed, or the work reached another file."""

    stall_returns: _Threshold = 4
    """Times that edits bring the files to the same state."""

    stall_wandering: _Threshold = 50
    """Steps that an editor takes without an edit."""

    stall_stream: Annotated[_StreamLength | None, OrNone] = 1500
    """Characters at the end of a reply that one repeated passage fills."""

    stall_rounds: _Threshold = 3
    """Rounds in a row that do not reduce the failures."""

"""Places moments along a waterfall."""

from collections.abc import Sequence
from datetime import datetime

from pawlwork.telemetry.spans import Span

_WIDEST_WAIT = 0.15  # As a share of the working time. A night's wait for approval would leave the work no room.


class TimeScale:
    def __init__(self, spans: Sequence[Span]) -> None:
        tops = [span for span in spans if not span.depth]
        working = sum(span.seconds for span in tops if span.kind == "run") or 1e-3
        self._pieces = [
            (span, min(span.seconds, working * _WIDEST_WAIT) if span.kind == "wait" else span.seconds) for span in tops
        ]
        self._whole = sum(width for _, width in self._pieces) or 1e-3

    def share(self, moment: datetime) -> float:
        """From 0 to 1."""
        passed = (
            width * min(1, max(0, (moment - span.start).total_seconds() / span.seconds))
            for span, width in self._pieces
            if span.seconds
        )
        return sum(passed) / self._whole

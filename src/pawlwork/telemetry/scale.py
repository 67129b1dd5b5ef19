"""Maps times to horizontal positions in a waterfall chart."""

from collections.abc import Sequence
from datetime import datetime

from pawlwork.telemetry.spans import Span

# As a share of the working time. Without a limit, a night's wait for approval would leave no room for the work.
_MAX_WAIT_SHARE = 0.15


class TimeScale:
    def __init__(self, spans: Sequence[Span]) -> None:
        working_seconds = sum(span.seconds for span in spans if span.kind == "run") or 1e-3
        self._widths: dict[Span, float] = {}
        for span in spans:
            if span.kind == "wait":
                self._widths[span] = min(span.seconds, working_seconds * _MAX_WAIT_SHARE)
            elif span.depth == 0:
                self._widths[span] = span.seconds
        self._total_width = sum(self._widths.values()) or 1e-3

    def share(self, moment: datetime) -> float:
        """Returns the position of `moment`, from 0 to 1."""
        position = 0.0
        for span, width in self._widths.items():
            if span.seconds:
                progress = (moment - span.start).total_seconds() / span.seconds
                position += width * min(1, max(0, progress))
        return position / self._total_width

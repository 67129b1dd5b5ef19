"""Shows a run on standard error as it happens: its events, and in a terminal a status line below them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from pawlwork.engine.events import Event, Heartbeat, PhaseEntered, RunEnded, RunPaused, Tone
from pawlwork.engine.run import RunObserver
from pawlwork.engine.state import RunState
from pawlwork.quantities import format_usage
from pawlwork.redaction import Redactor
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.state import DeliveryState

_STYLES: dict[Tone, str] = {
    "plain": "",
    "detail": "dim",
    "heading": "bold",
    "good": "green",
    "bad": "red",
    "warning": "yellow",
}


def format_event_line(tone: Tone, text: str) -> str:
    marker = "==" if tone == "heading" else "  "
    return printable(f"{marker} {text}")


class LiveObserver(RunObserver):
    def __init__(self) -> None:
        self.console = Console(stderr=True, highlight=False)
        self._spinner = Spinner("dots")
        self._redactor = Redactor.for_environment()
        self._state: RunState | None = None
        self._last_event_at = time.monotonic()
        self._activity = ""
        self._pending_heading = ""  # Printed only once its phase has something to show.

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        if state.parent:
            self._print_child_event(state, event)
            return
        self._state = state
        self._last_event_at = time.monotonic()
        if isinstance(event, RunEnded) or (isinstance(event, RunPaused) and not event.awaited.until):
            return  # The final report covers these.
        if isinstance(event, PhaseEntered):
            self._pending_heading = f"{event.target}  [{self._describe_usage(state)}]"
            self._activity = ""
            return

        lines = list(event.describe())
        if isinstance(event, Heartbeat) and not self.console.is_terminal:
            lines = [("detail", f"... {self._activity or 'working'}  [{self._describe_usage(state)}]")]
        if lines and self._pending_heading:
            lines.insert(0, ("heading", self._pending_heading))
            self._pending_heading = ""
        for tone, text in lines:
            self._print(tone, format_event_line(tone, text))
            if not isinstance(event, Heartbeat):
                self._activity = one_line(self._redactor.mask(text))

    def on_progress(self, activity: str) -> None:
        self._activity = one_line(self._redactor.mask(activity)) or self._activity

    def __rich__(self) -> RenderableType:
        state = self._state
        if state:
            status = Text(self._status_line(state))
            status.truncate(self.console.width - 3, overflow="ellipsis")
            self._spinner.update(text=status)
        return self._spinner

    def _status_line(self, state: RunState) -> str:
        parts = [state.phase]
        if isinstance(state, DeliveryState) and state.round.number:
            parts.append(f"round {state.round.number}")
        parts += [self._describe_usage(state), self._activity]
        return " · ".join(part for part in parts if part)

    def _print_child_event(self, state: RunState, event: Event[Any]) -> None:
        """Child runs work concurrently, so each line names its run."""
        for tone, text in event.describe():
            line = format_event_line(tone, text).removeprefix("   ")
            self._print(tone, f"   [{one_line(state.title, 40)}] {line}")
            self.on_progress(text)

    def _print(self, tone: Tone, line: str) -> None:
        self.console.print(Text(self._redactor.mask(line), _STYLES[tone]), soft_wrap=True)

    def _describe_usage(self, state: RunState) -> str:
        seconds = state.seconds
        if state.status == "running":
            seconds += time.monotonic() - self._last_event_at
        return format_usage(state.spent.tokens, state.spent.cost, round(seconds))


@contextmanager
def live_display() -> Iterator[RunObserver]:
    observer = LiveObserver()
    if not observer.console.is_terminal:
        yield observer
        return
    with Live(observer, console=observer.console, transient=True, refresh_per_second=4, redirect_stdout=False):
        yield observer

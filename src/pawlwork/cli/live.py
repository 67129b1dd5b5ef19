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


def line_for(tone: Tone, text: str) -> str:
    return printable(f"== {text}" if tone == "heading" else f"   {text}")


class LiveObserver(RunObserver):
    def __init__(self, console: Console) -> None:
        self._console, self._spinner = console, Spinner("dots")
        self._redactor = Redactor.for_environment()
        self._state: RunState | None = None
        self._activity, self._since = "", time.monotonic()
        self._heading = ""  # Held back until its phase has something to say.

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        lines = event.describe()
        if state.parent:  # Children work side by side, so each line says whose it is.
            for tone, text in lines:
                self._print(tone, f"   [{one_line(state.title, 40)}] {line_for(tone, text).removeprefix('   ')}")
            return
        self._state, self._since = state, time.monotonic()
        if isinstance(event, RunEnded) or (isinstance(event, RunPaused) and not event.awaited.until):
            return  # The closing report says it.
        if isinstance(event, PhaseEntered):
            self._heading, self._activity = f"{event.target}  [{self._spending(state)}]", ""
            return
        if isinstance(event, Heartbeat) and not self._console.is_terminal:
            lines = [("detail", f"... {self._activity or 'working'}  [{self._spending(state)}]")]
        if lines and self._heading:
            lines, self._heading = [("heading", self._heading), *lines], ""
        for tone, text in lines:
            self._print(tone, line_for(tone, text))
            self._activity = self._activity if isinstance(event, Heartbeat) else one_line(self._redactor.mask(text))

    def _print(self, tone: Tone, line: str) -> None:
        self._console.print(Text(self._redactor.mask(line), _STYLES[tone]), soft_wrap=True)

    def on_progress(self, activity: str) -> None:
        self._activity = one_line(self._redactor.mask(activity)) or self._activity

    def _spending(self, state: RunState) -> str:
        running = time.monotonic() - self._since if state.status == "running" else 0
        return format_usage(state.spent.tokens, state.spent.cost, round(state.seconds + running))

    def __rich__(self) -> RenderableType:
        if state := self._state:
            rounds = state.round.number if isinstance(state, DeliveryState) else 0
            parts = [state.phase, f"round {rounds}" if rounds else "", self._spending(state), self._activity]
            status = Text(" · ".join(filter(None, parts)))
            status.truncate(self._console.width - 3, overflow="ellipsis")
            self._spinner.update(text=status)
        return self._spinner


@contextmanager
def watching() -> Iterator[RunObserver]:
    console = Console(stderr=True, highlight=False)
    observer = LiveObserver(console)
    if not console.is_terminal:
        yield observer
        return
    with Live(observer, console=console, transient=True, refresh_per_second=4, redirect_stdout=False):
        yield observer

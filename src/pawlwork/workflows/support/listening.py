"""Decides which of the model's words a customer sees, and when."""

from collections.abc import Callable, Mapping
from typing import Any

from pawlwork.agent.events import Replied
from pawlwork.models.messages import Progress, Thinking
from pawlwork.runs.events import Charged, Event
from pawlwork.runs.run import Observer
from pawlwork.runs.state import RunState
from pawlwork.workflows.support.drafts import DraftReader
from pawlwork.workflows.support.events import Answer, Source
from pawlwork.workflows.support.streaming import CheckedStream


class Listener(Observer):
    """Follows a turn as it happens. Only `said` and `paused` are for a customer. This one ignores all of it."""

    def said(self, text: str) -> None:
        """More of the answer."""

    def paused(self) -> None:
        """What was said so far is not the answer after all, such as a remark before a search."""

    def thought(self, text: str) -> None:
        pass


class Curtain(Observer):
    def __init__(self, listener: Listener, known: Mapping[str, Source]) -> None:
        """Until it is opened, nothing is said before `finish`."""
        self._listener, self._known = listener, known
        self._reader, self._said = DraftReader(known), ""
        self._is_founded: Callable[[str], bool] | None = None
        self._stream: CheckedStream | None = None

    def open(self, is_founded: Callable[[str], bool]) -> None:
        self._is_founded = is_founded
        self._start_again()

    def on_text(self, text: str) -> None:
        if isinstance(text, Thinking):
            self._listener.thought(text)
        elif self._stream and not isinstance(text, Progress) and (shown := self._stream.add(self._reader.add(text))):
            self._said += shown
            self._listener.said(shown)

    def recorded(self, state: RunState, event: Event[Any]) -> None:
        is_new_attempt = isinstance(event, Charged) and event.reserve.requests
        if is_new_attempt or (isinstance(event, Replied) and event.reply.calls):
            self._start_again()
        self._listener.recorded(state, event)

    def working(self, activity: str) -> None:
        self._listener.working(activity)

    def _start_again(self) -> None:
        if self._said:
            self._listener.paused()
        self._reader, self._said = DraftReader(self._known), ""
        self._stream = CheckedStream(self._is_founded) if self._is_founded else None

    def finish(self, answer: Answer) -> None:
        if not answer.text.startswith(self._said.rstrip()):
            self._start_again()
        has_all = answer.text.startswith(self._said)  # Otherwise only the white space at the end differs.
        if rest := answer.text[len(self._said if has_all else self._said.rstrip()) :]:
            self._listener.said(rest)

"""Decides which of the model's words a customer sees, and when."""

from collections.abc import Callable, Mapping
from typing import Any

from pawlwork.agent.events import ModelReplied
from pawlwork.engine.events import BudgetCharged, Event
from pawlwork.engine.run import RunObserver
from pawlwork.engine.state import RunState
from pawlwork.models.messages import ProgressDelta, ThinkingDelta
from pawlwork.workflows.support.checked_stream import CheckedStream
from pawlwork.workflows.support.drafts import DraftReader
from pawlwork.workflows.support.events import SourcePage, SupportAnswer


class TurnListener(RunObserver):
    """Follows a turn as it happens. Only `said` and `paused` are for a customer. This one ignores all of it."""

    def on_answer_text(self, text: str) -> None:
        """More of the answer."""

    def on_answer_restart(self) -> None:
        """What was said so far is not the answer after all, such as a remark before a search."""

    def on_thinking(self, text: str) -> None:
        pass


class AnswerStream(RunObserver):
    def __init__(self, listener: TurnListener, known: Mapping[str, SourcePage]) -> None:
        """Until it is opened, nothing is said before `finish`."""
        self._listener, self._known = listener, known
        self._reader, self._said = DraftReader(known), ""
        self._is_founded: Callable[[str], bool] | None = None
        self._stream: CheckedStream | None = None

    def open(self, is_founded: Callable[[str], bool]) -> None:
        self._is_founded = is_founded
        self._start_again()

    def on_text(self, text: str) -> None:
        if isinstance(text, ThinkingDelta):
            self._listener.on_thinking(text)
        elif (
            self._stream and not isinstance(text, ProgressDelta) and (shown := self._stream.add(self._reader.add(text)))
        ):
            self._said += shown
            self._listener.on_answer_text(shown)

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        is_new_attempt = isinstance(event, BudgetCharged) and event.reserve.requests
        if is_new_attempt or (isinstance(event, ModelReplied) and event.reply.calls):
            self._start_again()
        self._listener.on_event(state, event)

    def on_progress(self, activity: str) -> None:
        self._listener.on_progress(activity)

    def _start_again(self) -> None:
        if self._said:
            self._listener.on_answer_restart()
        self._reader, self._said = DraftReader(self._known), ""
        self._stream = CheckedStream(self._is_founded) if self._is_founded else None

    def finish(self, answer: SupportAnswer) -> None:
        if not answer.text.startswith(self._said.rstrip()):
            self._start_again()
        has_all = answer.text.startswith(self._said)  # Otherwise only the white space at the end differs.
        if rest := answer.text[len(self._said if has_all else self._said.rstrip()) :]:
            self._listener.on_answer_text(rest)

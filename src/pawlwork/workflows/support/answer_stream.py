"""Decides which of the model's words the customer sees, and when.

Words are streamed as they are written. From a figure or a link on, a sentence is held back until it has been checked.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pawlwork.agent.events import ModelReplied
from pawlwork.engine.events import BudgetCharged, Event
from pawlwork.engine.run import RunObserver
from pawlwork.engine.state import RunState
from pawlwork.knowledge.answers.spelled_numbers import NUMBER_WORDS, SPELLED_NUMBER_PATTERN
from pawlwork.models.messages import ProgressDelta, ThinkingDelta
from pawlwork.workflows.support.drafts import DraftReader
from pawlwork.workflows.support.events import SourcePage, SupportAnswer

# It matches from the start of a word that has a digit or a currency sign, or that may be part of a link.
_POSSIBLE_FACT = re.compile(
    rf"(?<![!-~])[!-~]*?(?:[\d$€£¥]|[\w-][.:@](?=[!-~]|\Z)|\]\()|\d|[$€£¥]|{SPELLED_NUMBER_PATTERN}", re.I
)
_SENTENCE_END = re.compile(r"[.!?](?=\s+\S)|[。\uff01\uff1f\n]")
_LIST_ITEM_NUMBER = re.compile(r"[\s#*]*\d{1,2}\.")
_UNFINISHED_WORD = re.compile(r"(?<![A-Za-z])[A-Za-z]+\Z")
_WORDS_THAT_START_A_FACT = (*NUMBER_WORDS, "https", "www", "mailto")

FactCheck = Callable[[str], bool]  # It returns whether a source supports every figure and link in a sentence.


class TurnListener(RunObserver):
    """Follows a turn as it happens. Only the two `on_answer` methods are meant for a customer's eyes."""

    def on_answer_text(self, text: str) -> None:
        """There is more of the answer."""

    def on_answer_restart(self) -> None:
        """The text so far was not the answer after all. It may have been a remark before a search."""

    def on_thinking(self, text: str) -> None:
        """There is more of the model's reasoning."""


class AnswerStream(RunObserver):
    """Sits between the run and the listener. Unless `start_streaming` is called, no text is shown before `finish`."""

    def __init__(self, listener: TurnListener, known_pages: Mapping[str, SourcePage]) -> None:
        self._listener = listener
        self._known_pages = known_pages
        self._reader = DraftReader(known_pages)
        self._shown = ""
        self._is_supported: FactCheck | None = None
        self._checked_stream: CheckedStream | None = None

    def start_streaming(self, is_supported: FactCheck) -> None:
        self._is_supported = is_supported
        self._restart()

    def on_text(self, text: str) -> None:
        if isinstance(text, ThinkingDelta):
            self._listener.on_thinking(text)
            return
        if not self._checked_stream or isinstance(text, ProgressDelta):
            return
        releasable = self._checked_stream.add(self._reader.add(text))
        if releasable:
            self._shown += releasable
            self._listener.on_answer_text(releasable)

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        starts_a_request = isinstance(event, BudgetCharged) and event.reserve.requests
        calls_tools = isinstance(event, ModelReplied) and event.reply.calls
        if starts_a_request or calls_tools:
            self._restart()
        self._listener.on_event(state, event)

    def on_progress(self, activity: str) -> None:
        self._listener.on_progress(activity)

    def finish(self, answer: SupportAnswer) -> None:
        """Show the rest of the answer, or all of it if it does not start with what has been shown."""
        if not answer.text.startswith(self._shown.rstrip()):
            self._restart()
        already_shown = self._shown
        if not answer.text.startswith(already_shown):
            already_shown = already_shown.rstrip()  # Only the trailing white space differs.
        rest = answer.text.removeprefix(already_shown)
        if rest:
            self._listener.on_answer_text(rest)

    def _restart(self) -> None:
        if self._shown:
            self._listener.on_answer_restart()
        self._shown = ""
        self._reader = DraftReader(self._known_pages)
        if self._is_supported:
            self._checked_stream = CheckedStream(self._is_supported)


class CheckedStream:
    """Holds back each figure and link until its sentence is complete and has passed the check."""

    def __init__(self, is_supported: FactCheck) -> None:
        self._is_supported = is_supported
        self._text = ""
        self._released_length = 0
        self._checked_length = 0  # It is always at the end of a sentence.
        self._has_failed = False

    def add(self, piece: str) -> str:
        """Take more text, and return what can be shown now. After a sentence has failed, nothing more is shown."""
        if self._has_failed:
            return ""
        self._text += piece
        self._check_complete_sentences()
        end = self._checked_length if self._has_failed else self._end_of_plain_words()
        released = self._text[self._released_length : end]
        self._released_length += len(released)
        return released

    def _check_complete_sentences(self) -> None:
        for sentence_end in _SENTENCE_END.finditer(self._text, self._checked_length):
            sentence = self._text[self._checked_length : sentence_end.end()]
            if _LIST_ITEM_NUMBER.fullmatch(sentence):
                continue
            if _POSSIBLE_FACT.search(sentence) and not self._is_supported(sentence):
                self._has_failed = True
                return
            self._checked_length = sentence_end.end()

    def _end_of_plain_words(self) -> int:
        """Return how far the unchecked text is certain to contain no figure and no link."""
        possible_fact = _POSSIBLE_FACT.search(self._text, self._checked_length)
        if possible_fact:
            return possible_fact.start()
        last_word = _UNFINISHED_WORD.search(self._text, self._checked_length)
        if last_word and any(word.startswith(last_word[0].lower()) for word in _WORDS_THAT_START_A_FACT):
            return last_word.start()
        return len(self._text)

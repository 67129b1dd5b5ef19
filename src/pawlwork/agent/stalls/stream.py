"""Notices a reply that repeats itself without end, while it is still streaming."""

import re

from pawlwork.text import one_line

RULE = "thinking-loop"
_LONGEST_PASSAGE = 3000
_PROBE = 60
_CHECK_EVERY = 200
_TIMES = 3


class RepetitionError(Exception):
    """The message is the evidence."""


class RepetitionDetector:
    def __init__(self, least: int | None) -> None:
        """A loop is a passage that fills the last `least` characters, and comes at least three times."""
        self._least, self._tail, self._unchecked = least, "", 0
        self.size = 0

    def add(self, text: str) -> None:
        self.size += len(text)
        if not self._least:
            return
        self._tail = (self._tail + text)[-max(self._least, _TIMES * _LONGEST_PASSAGE) :]
        self._unchecked += len(text)
        if self._unchecked >= _CHECK_EVERY:
            self._unchecked = 0
            if (passage := _repeated_passage(self._tail, self._least)) and _is_prose(passage):
                raise RepetitionError(f'The reply kept repeating "{one_line(_from_its_start(passage), 80)}"')


def _repeated_passage(tail: str, least: int) -> str | None:
    probe, end = tail[-_PROBE:], len(tail) - 1
    while (found := tail.rfind(probe, max(0, len(tail) - _PROBE - _LONGEST_PASSAGE), end)) >= 0:
        period, end = len(tail) - _PROBE - found, found + _PROBE - 1
        span = max(least, _TIMES * period)
        if span <= len(tail) and tail[-span:-period] == tail[period - span :]:
            return tail[-period:]
    return None


def _is_prose(passage: str) -> bool:
    """Tables and data may rightly have many rows alike."""
    return not re.search(r"\|.*\||\t\S+\t", passage * 2) and sum(map(str.isalpha, passage)) * 2 > len(passage)


def _from_its_start(passage: str) -> str:
    start = re.search(r"\n\s*|[.!?。]\s*", passage)
    return passage[start.end() :] + passage[: start.end()] if start else passage

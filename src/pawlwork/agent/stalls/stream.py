"""Detects a reply that repeats itself endlessly, while it is still streaming."""

import re

from pawlwork.text import one_line

_MAX_PASSAGE_CHARACTERS = 3000
_PROBE_CHARACTERS = 60
_CHARACTERS_BETWEEN_CHECKS = 200
_MIN_REPEATS = 3
_TABLE_ROW = re.compile(r"\|.*\||\t\S+\t")
_SENTENCE_BREAK = re.compile(r"\n\s*|[.!?。]\s*")


class RepetitionError(Exception):
    def __init__(self, evidence: str) -> None:
        super().__init__(evidence)
        self.evidence = evidence


class RepetitionDetector:
    """Looks for one passage that fills the last `min_span` characters and occurs at least three times."""

    def __init__(self, min_span: int | None) -> None:
        self.size = 0  # How many characters have been added.
        self._min_span = min_span  # None turns the detector off.
        self._tail = ""
        self._unchecked_characters = 0

    def add(self, text: str) -> None:
        """Raises `RepetitionError` once the text is looping."""
        self.size += len(text)
        if not self._min_span:
            return
        tail_length = max(self._min_span, _MIN_REPEATS * _MAX_PASSAGE_CHARACTERS)
        self._tail = (self._tail + text)[-tail_length:]
        self._unchecked_characters += len(text)
        if self._unchecked_characters < _CHARACTERS_BETWEEN_CHECKS:
            return
        self._unchecked_characters = 0
        passage = _find_repeated_passage(self._tail, self._min_span)
        if passage and _is_prose(passage):
            raise RepetitionError(f'The reply kept repeating "{one_line(_rotate_to_sentence_start(passage), 80)}"')


def _find_repeated_passage(tail: str, min_span: int) -> str | None:
    """Each earlier occurrence of the last few characters gives a candidate for the period. The shortest is first."""
    probe = tail[-_PROBE_CHARACTERS:]
    probe_start = len(tail) - _PROBE_CHARACTERS
    search_start = max(0, probe_start - _MAX_PASSAGE_CHARACTERS)
    search_end = len(tail) - 1
    while (position := tail.rfind(probe, search_start, search_end)) >= 0:
        period = probe_start - position
        span = max(min_span, _MIN_REPEATS * period)
        # A text is periodic if it equals itself shifted by the period.
        if span <= len(tail) and tail[-span:-period] == tail[period - span :]:
            return tail[-period:]
        search_end = position + _PROBE_CHARACTERS - 1
    return None


def _is_prose(passage: str) -> bool:
    """Tables and data can legitimately have many identical rows."""
    if _TABLE_ROW.search(passage * 2):
        return False
    letters = sum(map(str.isalpha, passage))
    return letters * 2 > len(passage)


def _rotate_to_sentence_start(passage: str) -> str:
    sentence_break = _SENTENCE_BREAK.search(passage)
    if not sentence_break:
        return passage
    start = sentence_break.end()
    return passage[start:] + passage[:start]

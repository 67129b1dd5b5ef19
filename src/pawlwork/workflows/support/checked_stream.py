"""Lets an answer's words through as they are written, and holds each figure and link back until it is checked."""

import re
from collections.abc import Callable

from pawlwork.knowledge.answers.spelled_numbers import NUMBER_WORDS, SPELLED

# From the start of a word that has a digit or a sign of money, or that may be part of an address.
_DOUBTFUL = re.compile(rf"(?<![!-~])[!-~]*?(?:[\d$€£¥]|[\w-][.:@](?=[!-~]|\Z)|\]\()|\d|[$€£¥]|{SPELLED}", re.I)
_SENTENCE_END = re.compile(r"[.!?](?=\s+\S)|[。\uff01\uff1f\n]")
_LAST_WORD = re.compile(r"(?<![A-Za-z])[A-Za-z]+\Z")
_TELLING_WORDS = (*NUMBER_WORDS, "https", "www", "mailto")


class CheckedStream:
    def __init__(self, is_founded: Callable[[str], bool]) -> None:
        self._is_founded = is_founded
        self._text = ""
        self._shown = 0
        self._checked = 0  # It is at the end of a sentence.
        self._is_stopped = False

    def add(self, piece: str) -> str:
        """What can be shown now. After a sentence that fails, nothing is."""
        if self._is_stopped:
            return ""
        self._text += piece
        self._check_whole_sentences()
        end = self._checked if self._is_stopped else self._end_of_plain_words()
        shown = self._text[self._shown : end]
        self._shown += len(shown)
        return shown

    def _check_whole_sentences(self) -> None:
        for end in _SENTENCE_END.finditer(self._text, self._checked):
            sentence = self._text[self._checked : end.end()]
            if re.fullmatch(r"[\s#*]*\d{1,2}\.", sentence):
                continue  # The number of a list's item.
            if _DOUBTFUL.search(sentence) and not self._is_founded(sentence):
                self._is_stopped = True
                return
            self._checked = end.end()

    def _end_of_plain_words(self) -> int:
        if doubtful := _DOUBTFUL.search(self._text, self._checked):
            return doubtful.start()
        last = _LAST_WORD.search(self._text, self._checked)
        if last and any(word.startswith(last[0].lower()) for word in _TELLING_WORDS):
            return last.start()
        return len(self._text)

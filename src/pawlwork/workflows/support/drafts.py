"""Turns what the model writes into what a customer sees, piece by piece, and notes what it cites."""

import re
from collections.abc import Collection
from typing import NamedTuple

NO_ANSWER = "no answer"
_LONGEST_MARK = 600
_MARK = re.compile(r"[ \t]?(?:\[\[([^\n]+?)\]\]|\[([^\[\]\n]+)\](?!\())")
# A bracket that may yet become a mark, with the space before it.
_UNFINISHED = re.compile(r"[ \t]?(?:\[\[(?:(?!\]\])[^\n])*|\[[^\[\]\n]*\]?)?\Z")
# A call that a model writes into its text is for the loop. So is all that follows it.
_CALLS = ("<tool_call", "<function", "<invoke", "[TOOL_CALLS]", "<|", '{"name"', '```json\n{"name"')
_CALL = re.compile("|".join(map(re.escape, _CALLS)))


class Draft(NamedTuple):
    text: str
    cited: list[str]  # `[1]` is the first.
    unknown: list[str]  # Cited, though the model was never shown such a page.
    has_no_answer: bool


class DraftReader:
    def __init__(self, known: Collection[str]) -> None:
        """`known` has the pages' ids."""
        self._known, self._held, self._text = known, "", ""
        self._cited: list[str] = []
        self._unknown: list[str] = []
        self._has_no_answer = self._is_closed = False

    def add(self, piece: str, is_last: bool = False) -> str:
        """What can be shown now."""
        text, self._held = "" if self._is_closed else self._held + piece, ""
        if call := _CALL.search(text):
            text, self._is_closed = text[: call.start()], True
        elif not is_last:
            cut = _safe_length(text)
            text, self._held = text[:cut], text[cut:]
        shown = _MARK.sub(self._replace, text)
        self._text += (shown := shown if self._text else shown.lstrip())
        return shown

    def _replace(self, mark: re.Match[str]) -> str:
        name = (mark[1] or mark[2]).strip()
        if name.casefold() == NO_ANSWER:
            self._has_no_answer = True
            return ""
        if name in self._known and not (mark[2] and name.isdecimal()):
            self._cited += [name] * (name not in self._cited)
            return f"{mark[0][: mark[0].index('[')]}[{self._cited.index(name) + 1}]"
        self._unknown += [name] * bool(mark[1])
        return "" if mark[1] else mark[0]

    def draft(self) -> Draft:
        return Draft(self._text.rstrip(), self._cited, self._unknown, self._has_no_answer)


def _safe_length(text: str) -> int:
    """Up to where no later piece can change how it reads."""
    end = next((n for n in range(max(0, len(text) - 16), len(text)) if _may_open_a_call(text[n:])), len(text))
    unfinished = _UNFINISHED.search(text, max(0, end - _LONGEST_MARK), end)
    assert unfinished  # It can be empty.
    return unfinished.start()


def _may_open_a_call(end: str) -> bool:
    return any(call.startswith(end) for call in _CALLS)


def read_draft(text: str, known: Collection[str]) -> Draft:
    (reader := DraftReader(known)).add(text, is_last=True)
    return reader.draft()

"""Turns what the model writes into what a customer sees, piece by piece, and notes what it cites."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from pawlwork.workflows.support.events import SourcePage

NO_ANSWER = "no answer"
_LONGEST_MARK = 600
_MARK = re.compile(r"([ \t]?)(?:\[\[([^\n]+?)\]\]|\[([^\[\]\n]+)\](?!\()|【([^【】\n]+)】)")
# A bracket that may yet become a mark, with the space before it.
_UNFINISHED = re.compile(r"[ \t]?(?:\[\[(?:(?!\]\])[^\n])*|\[[^\[\]\n]*\]?|【[^【】\n]*)?\Z")
_NUMBER = re.compile(r"\d{1,2}")
# A call that a model writes into its text is for the loop. So is all that follows it.
_CALLS: tuple[str, ...] = ("<tool_call", "<function", "<invoke", "[TOOL_CALLS]", "<|")
_CALLS += tuple(
    f'{fence}{{"name": "{tool}"' for fence in ("", "```json\n") for tool in ("search", "get_page", "checker")
)
_CALL = re.compile("|".join(map(re.escape, _CALLS)))
_OPENINGS = frozenset(call[:length] for call in _CALLS for length in range(1, len(call)))
_LONGEST_CALL = max(map(len, _CALLS))


class AnswerDraft(NamedTuple):
    text: str
    cited: list[str]  # `[1]` is the first.
    unknown: list[str]  # Cited, though the model was never shown such a page.
    has_no_answer: bool


def page_named(name: str, known: Mapping[str, SourcePage]) -> str | None:
    """Models also name a page by its title, its link, or its file without the folder."""
    if name in known:
        return name
    wanted = name.partition("#")[0].strip().casefold()

    def names(page: SourcePage) -> list[str]:
        return [page.id, page.title, page.url or page.id, PurePosixPath(page.id).name, PurePosixPath(page.id).stem]

    fitting = [page.id for page in known.values() if wanted in map(str.casefold, names(page))]
    return fitting[0] if len(fitting) == 1 else None


def without_citations(answer: str) -> str:
    """For a history. Its numbers mean nothing in this turn, and a model would copy their form."""
    return re.sub(r" ?(?<![A-Za-z_])\[\d{1,2}\]", "", answer)


class DraftReader:
    def __init__(self, known: Mapping[str, SourcePage]) -> None:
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
        space, double, *single = mark.groups()
        name = (double or next(filter(None, single))).strip()
        if (self._text.count("`") + mark.string.count("`", 0, mark.start())) % 2:
            return mark[0]  # It is code.
        if re.sub("[_-]", " ", name.casefold()) == NO_ANSWER:
            self._has_no_answer = True
            return ""
        if _NUMBER.fullmatch(name) and not (double and name in self._known):
            return ""  # The model's own count of its sources is not the customer's.
        names = [name] if page_named(name, self._known) else [each.strip(" []") for each in re.split("[,;]", name)]
        pages = [page_named(each, self._known) for each in names]
        if not double and not all(each in self._known for each in names):
            return mark[0]  # Such as the label of a button.
        self._unknown += [each for each, page in zip(names, pages, strict=True) if not page]
        self._cited += [page for page in dict.fromkeys(pages) if page and page not in self._cited]
        numbers = "".join(f"[{self._cited.index(page) + 1}]" for page in dict.fromkeys(pages) if page)
        return numbers and space + numbers

    def draft(self) -> AnswerDraft:
        return AnswerDraft(self._text.rstrip(), self._cited, self._unknown, self._has_no_answer)


def _safe_length(text: str) -> int:
    """Up to where no later piece can change how it reads."""
    end = next((n for n in range(max(0, len(text) - _LONGEST_CALL), len(text)) if text[n:] in _OPENINGS), len(text))
    unfinished = _UNFINISHED.search(text, max(0, end - _LONGEST_MARK), end)
    assert unfinished  # It can be empty.
    return unfinished.start()


def read_draft(text: str, known: Mapping[str, SourcePage]) -> AnswerDraft:
    (reader := DraftReader(known)).add(text, is_last=True)
    return reader.draft()

"""Turns what the model writes into what the customer sees, piece by piece, and notes which pages it cites.

The model cites a page as `[[page-id]]` and declines with `[[no answer]]`. The customer sees `[1]`, and no mark at all.
"""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from pawlwork.workflows.support.declining import declines_in_words
from pawlwork.workflows.support.events import SourcePage

NO_ANSWER = "no answer"
_MAX_MARK_CHARACTERS = 600
_MARK = re.compile(
    r"(?P<space>[ \t]?)(?:"
    r"\[\[(?P<double>(?:(?!\]\()[^\n])+?)\]\]"  # With `](` in it, it is a link whose label starts with a bracket.
    r"|\[(?P<single>[^\[\]\n]+)\](?!\()"
    r"|【(?P<wide>[^【】\n]+)】)"
)
# A bracket at the end of the text that may still become a mark, with the space before it.
_UNFINISHED_MARK = re.compile(r"[ \t]?(?:\[\[(?:(?!\]\])[^\n])*|\[[^\[\]\n]*\]?|【[^【】\n]*)?\Z")
_SOURCE_NUMBER = re.compile(r"\d{1,2}")
# A tool call that a model writes into its text is meant for the agent loop, and so is everything after it.
_TOOL_CALL_OPENINGS = (
    "<tool_call",
    "<function",
    "<invoke",
    "[TOOL_CALLS]",
    "<|",
    *(
        f'{fence}{start}{name}"'
        for fence in ("", "```json\n")
        for start in ('{"name": "', '{"name":"', '{\n  "name": "')
        for name in ("search", "get_page", "checker", "remember")
    ),
)
_TOOL_CALL = re.compile("|".join(map(re.escape, _TOOL_CALL_OPENINGS)))
_LONGEST_OPENING = max(map(len, _TOOL_CALL_OPENINGS))
_OPENING_FIRST_CHARACTERS = frozenset(opening[0] for opening in _TOOL_CALL_OPENINGS)
_LINK_AT_END = re.compile(r"https?://\S*\Z")
_LINK_GOES_ON = re.compile(r"[A-Za-z0-9/=&]")


class AnswerDraft(NamedTuple):
    text: str
    cited: list[str]  # Page ids. `[1]` in the text is the first.
    unknown: list[str]  # Names that it cites although the model was never shown such a page.
    declines: bool

    @property
    def asks_back(self) -> bool:
        return self.text.endswith(("?", "\uff1f"))


def read_draft(text: str, known_pages: Mapping[str, SourcePage], page_text: str = "") -> AnswerDraft:
    """`page_text` is what the model has read."""
    reader = DraftReader(known_pages)
    reader.add(text, is_last=True)
    return reader.draft(page_text)


class DraftReader:
    def __init__(self, known_pages: Mapping[str, SourcePage]) -> None:
        self._known_pages = known_pages
        self._shown_text = ""
        self._held_back = ""  # The end of the text so far, which a later piece may turn into a mark or a tool call.
        self._cited: list[str] = []
        self._unknown: list[str] = []
        self._has_no_answer_mark = False
        self._has_reached_tool_call = False

    def add(self, piece: str, is_last: bool = False) -> str:
        """Take more of the model's text, and return what can be shown now."""
        if self._has_reached_tool_call:
            return ""
        text = self._held_back + piece
        self._held_back = ""
        tool_call = _TOOL_CALL.search(text)
        if tool_call:
            self._has_reached_tool_call = True
            text = text[: tool_call.start()]
        elif not is_last:
            settled = _settled_length(text)
            self._held_back = text[settled:]
            text = text[:settled]

        shown = _MARK.sub(self._replace_mark, text)
        if not self._shown_text:
            shown = shown.lstrip()
        self._shown_text += shown
        return shown

    def draft(self, page_text: str = "") -> AnswerDraft:
        text = self._shown_text.rstrip()
        declines = self._has_no_answer_mark or declines_in_words(text, bool(self._cited), page_text)
        return AnswerDraft(text, self._cited, self._unknown, declines)

    def _replace_mark(self, mark: re.Match[str]) -> str:
        backticks_before = self._shown_text.count("`") + mark.string.count("`", 0, mark.start())
        if backticks_before % 2:
            return mark[0]  # It is inside code.
        if self._is_part_of_a_link(mark):
            return mark[0]

        content = (mark["double"] or mark["single"] or mark["wide"]).strip()
        if re.sub("[_-]", " ", content.casefold()) == NO_ANSWER:
            self._has_no_answer_mark = True
            return ""
        if _SOURCE_NUMBER.fullmatch(content) and not (mark["double"] and content in self._known_pages):
            return ""  # The model's own numbering of its sources is not the one that the customer gets.

        names = [content]
        if not find_page_id(content, self._known_pages):
            names = [name.strip(" []") for name in re.split("[,;]", content)]
        if not mark["double"] and not all(name in self._known_pages for name in names):
            return mark[0]  # It is ordinary text, such as the label of a button.
        citations = self._cite(names)
        return mark["space"] + citations if citations else ""

    def _is_part_of_a_link(self, mark: re.Match[str]) -> bool:
        """As in `?ids[1]=a`. After a query's value or at the end of a path, it is a citation."""
        if mark["space"] or not mark["single"]:
            return False
        link = _LINK_AT_END.search(self._shown_text + mark.string[: mark.start()])
        if not link:
            return False
        is_in_a_name = "?" in link[0] and "=" not in re.split("[?&]", link[0])[-1]
        return is_in_a_name or bool(_LINK_GOES_ON.match(mark.string, mark.end()))

    def _cite(self, names: list[str]) -> str:
        """Note the pages with these names as cited, and return their numbers, as in `[1][2]`."""
        citations = []
        for name in names:
            page_id = find_page_id(name, self._known_pages)
            if not page_id:
                self._unknown.append(name)
                continue
            if page_id not in self._cited:
                self._cited.append(page_id)
            citations.append(f"[{self._cited.index(page_id) + 1}]")
        return "".join(dict.fromkeys(citations))


def _settled_length(text: str) -> int:
    """Return the length of the part that no later piece can make read differently."""
    end = len(text)
    for position in range(max(0, len(text) - _LONGEST_OPENING), len(text)):
        if text[position] in _OPENING_FIRST_CHARACTERS and _may_open_a_tool_call(text[position:]):
            end = position
            break
    unfinished_mark = _UNFINISHED_MARK.search(text, max(0, end - _MAX_MARK_CHARACTERS), end)
    assert unfinished_mark  # The pattern also matches the empty string.
    return unfinished_mark.start()


def _may_open_a_tool_call(tail: str) -> bool:
    return any(opening.startswith(tail) for opening in _TOOL_CALL_OPENINGS)


def find_page_id(name: str, known_pages: Mapping[str, SourcePage]) -> str | None:
    """Models also name a page by its title, its URL or its file name. Such a name must match exactly one page."""
    if name in known_pages:
        return name
    wanted = name.partition("#")[0].strip().casefold()
    matches = []
    for page in known_pages.values():
        path = PurePosixPath(page.id)
        aliases = (page.id, page.title, page.url or page.id, path.name, path.stem)
        if any(alias.casefold() == wanted for alias in aliases):
            matches.append(page.id)
    return matches[0] if len(matches) == 1 else None


def without_citations(answer: str) -> str:
    """Prepare an earlier answer for the history. Its numbers mean nothing now, and a model would copy their form."""
    return re.sub(r" ?(?<![A-Za-z_])\[\d{1,2}\]", "", answer)

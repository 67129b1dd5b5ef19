"""Parses a review that was written as Markdown, by a model without tools or by an outside agent."""

import re

from pawlwork.errors import ToolError
from pawlwork.workflows.delivery.markdown import lines_outside_code, list_items, split_sections
from pawlwork.workflows.delivery.state.review import MINOR_SEVERITIES, SEVERE_SEVERITIES

# The embedded engine holds a small model to this pattern. It fixes the form of the answer, never its content.
REVIEW_PATTERN = r"## Review Result: (PASS|NEEDS_FIX\n### Issues(\n- [^\n]{5,300}){1,3})"

_RESULT = re.compile(r"[#* ]*Review Result\W{1,6}(PASS|NEEDS[_ ]FIX)[*. ]*", re.I)
_SEVERITY_WORDS = "|".join([*sorted(MINOR_SEVERITIES | SEVERE_SEVERITIES), "major", "high", "medium"])
# A bracket that follows a name is code, as in `items[low]`.
_SEVERITY = re.compile(
    rf"(?:(?<![\w\])])[\[(]|[\[(](?=blocker|critical)|\*\*|^)({_SEVERITY_WORDS})(?:[\])]|\*\*|:)", re.I
)
# A dotted name is a path only with a colon or a slash, so `os.path.join` is not one.
_LOCATION = re.compile(r"^\W{0,4}?(?=[^\s:/]*[:/])([\w./@+-]+\.[A-Za-z]\w*)(?::(\d{1,7}))?`?(?=[\s:]|$)")
_LIST_NUMBER = re.compile(r"(?i)^\W*\d+[.)]\W*(?=TODOs? #?\d)")  # The 1 in "1. TODO 3".
_TODO_NUMBER = re.compile(r"(?i)(?:^[-*+ #]*|, ?#?|(?:and|\bTODOs?|\bexcept(?: for)?|\bnone (?:but|of)) #?)(\d{1,4})\b")
# "None" as an answer of its own, and not as the subject of "None of TODO 2 is done".
_NONE_AS_ANSWER = re.compile(r"(?i)\W*none[*_ ]*[-.,:;(\u2013\u2014]")
_DONE_WORDS = {"done", "complete", "completed", "implemented", "finished", "confirmed", "addressed", "covered"}
_NEUTRAL_WORDS = {"none", "todo", "todos", "all", "both", "and", "the", "is", "are", "was", "were", "has", "have"}
_NEUTRAL_WORDS |= {"been", "now", "fully", "in", "full", "correctly", "by", "this", "change", "diff"}


def parse_review(text: str) -> dict[str, object]:
    """The arguments of `submit_review`. A text without exactly one clear result is not a review."""
    results = set()
    for _, line in lines_outside_code(text.splitlines()):
        match = _RESULT.fullmatch(line)
        if match:
            results.add(match[1].upper().replace(" ", "_"))
    if len(results) != 1:
        raise ToolError("Start your answer with one line, `## Review Result: PASS` or `## Review Result: NEEDS_FIX`.")

    sections = split_sections(text, "issues|suggestions|todos not done", joins_repeats=True)
    return {
        "result": results.pop(),
        "issues": [_parse_issue(item) for item in list_items(sections.get("issues", ""))],
        "suggestions": list_items(sections.get("suggestions", "")),
        "todos_not_done": _refused_todos(sections.get("todos not done", "")),
    }


def _refused_todos(section: str) -> list[str]:
    numbers = []
    for line in section.splitlines():
        if not _says_all_are_done(line):
            numbers += _TODO_NUMBER.findall(_LIST_NUMBER.sub("", line))
    if not numbers and not _refuses_nothing(section.strip()):
        raise ToolError("Under `### TODOs not done`, give the number of each such TODO, or write `None`.")
    return numbers


def _refuses_nothing(section: str) -> bool:
    """For a section that names no number."""
    words = re.findall(r"[^\W\d_]+", section.lower())
    if words in ([], ["none"], ["nothing"], ["n", "a"]) or _NONE_AS_ANSWER.match(section):
        return True
    return not _DONE_WORDS.isdisjoint(words) and set(words) <= (_DONE_WORDS | _NEUTRAL_WORDS) - {"none"}


def _says_all_are_done(line: str) -> bool:
    """As "None. TODOs 1 and 2 are done" does.

    Any other word may be a reservation, and a false confirmation is worse than a false alarm.
    """
    if not _NONE_AS_ANSWER.match(line):
        return False
    words = re.findall(r"[^\W\d_]+", line.lower())
    last_claim = re.split(r"\d", line.lower())[-1]  # A number that no claim follows is simply listed.
    ends_in_a_claim = any(word in last_claim for word in _DONE_WORDS)
    return ends_in_a_claim and set(words) <= _DONE_WORDS | _NEUTRAL_WORDS


def _parse_issue(item: str) -> dict[str, object]:
    issue: dict[str, object] = {"path": "", "line": None, "severity": "major"}
    text = item
    marks = list(_SEVERITY.finditer(item))
    severe_marks = [mark for mark in marks if mark[1].lower() in SEVERE_SEVERITIES]
    severity = next(iter(severe_marks or marks), None)
    if severity:
        issue["severity"] = severity[1].lower()
        text = (item[: severity.start()] + item[severity.end() :]).strip()

    location = _LOCATION.match(text)
    if location:
        issue["path"] = location[1]
        if location[2]:
            issue["line"] = int(location[2])
        text = text[location.end() :]
    issue["text"] = text.strip(" :-") or item
    return issue

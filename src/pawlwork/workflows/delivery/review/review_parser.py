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
# The list's own number in "1. TODO 3", and a line that says "None".
_NO_TODO_NUMBER = re.compile(r"(?im)^[^\w\n]*(?:\d+[.)][^\w\n]*(?=TODOs? #?\d)|none\b.*)")
_TODO_NUMBER = re.compile(r"(?im)(?:^[-*+ #]*|, ?#?|and #?|\bTODOs? #?)(\d{1,4})\b")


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
        "todos_not_done": _TODO_NUMBER.findall(_NO_TODO_NUMBER.sub("", sections.get("todos not done", ""))),
    }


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

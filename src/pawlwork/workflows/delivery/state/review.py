"""A reviewer's answer, how to read one from plain text, and which of its issues block."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Literal

from pydantic import ConfigDict, Field

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import ToolError
from pawlwork.toolchains.detection import match_globs
from pawlwork.workflows.delivery.markdown import list_items, outside_code, sections

_RESULT = re.compile(r"[#* ]*Review Result\W{1,6}(PASS|NEEDS[_ ]FIX)[*. ]*", re.I)
_MINOR = {"minor", "low", "nit", "nitpick", "info", "style", "suggestion", "trivial"}
_SEVERE = {"blocker", "critical"}
_SEVERITY = re.compile(
    rf"(?:[\[(]|\*\*|^)({'|'.join(sorted(_MINOR | _SEVERE))}|major|high|medium)(?:[\])]|\*\*|:)", re.I
)
# A dotted name is a path only with a colon or a slash: `os.path.join` is none.
_PLACE = re.compile(r"^\W{0,4}?(?=[^\s:/]*[:/])([\w./@+-]+\.[A-Za-z]\w*)(?::(\d{1,7}))?`?(?=[\s:]|$)")


class ReviewIssue(FrozenModel):
    path: str = ""
    line: int | None = None
    severity: str = Field(
        "major",
        description="blocker: harm that you can show. major: a defect, or part of the goal not met. minor: all else",
    )
    text: str = Field(min_length=1, description="What is wrong, and the input that shows it")

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def is_severe(self) -> bool:
        return self.severity.lower() in _SEVERE

    def repeats(self, other: "ReviewIssue") -> bool:
        mine, theirs = [re.findall(r"\w+", issue.text.lower()) for issue in (self, other)]
        return self.path == other.path and SequenceMatcher(None, mine, theirs).ratio() > 0.9


class Review(FrozenModel):
    """Submit your review. This ends your turn."""

    model_config = ConfigDict(str_max_length=20_000)

    result: Literal["PASS", "NEEDS_FIX"]
    issues: list[ReviewIssue] = Field(max_length=100)
    suggestions: list[str] = Field(default_factory=list, max_length=100)
    todos_not_done: list[int] = Field(
        default_factory=list, max_length=1000, description="The numbers of ticked TODOs that the change does not do"
    )

    def blocking(self, scope: Sequence[str] | None) -> list[ReviewIssue]:
        """Issues that are more than minor, and, unless severe, lie in `scope`: the files planned or changed."""

        def in_scope(written: str) -> bool:
            """Reviewers write `b/src/a.py`, `src/a.py:2`, a full path or a bare name. In doubt it is in scope."""
            parts = PurePosixPath(re.sub(r"[:#(]L?\d.*", "", written.strip("` "))).parts
            if scope is None or not parts or (len(parts) == 1 and "." not in parts[0]):
                return True
            endings = ["/".join(parts[start:]) for start in range(len(parts))]
            return bool(match_globs(endings, scope)) or any(
                path in endings or path.endswith(f"/{endings[0]}") for path in scope
            )

        if self.result == "PASS":
            return []
        serious = [issue for issue in self.issues if issue.severity.lower() not in _MINOR]
        return [issue for issue in serious if issue.is_severe or in_scope(issue.path)]


async def validate_review(review: Review, ticks: int = 0) -> str:
    """Rules for a new answer. They are not in `Review` itself, which must go on reading every stored one."""
    if review.result == "NEEDS_FIX" and not review.issues and not review.todos_not_done:
        raise ToolError("NEEDS_FIX needs at least one issue.")
    if review.result == "PASS" and any(issue.is_severe for issue in review.issues):
        raise ToolError("A review with a blocker cannot be a PASS.")
    if ticks and not all(1 <= number <= ticks for number in review.todos_not_done):
        raise ToolError(f"The ticked TODOs are numbered from 1 to {ticks}.")
    return "Received."


def parse_review(text: str) -> dict[str, object]:
    """The arguments of `submit_review`. Anything short of one plain result is no review."""
    results = {match[1].upper().replace(" ", "_") for line in outside_code(text) if (match := _RESULT.fullmatch(line))}
    if len(results) != 1:
        raise ToolError("Start your answer with one line, `## Review Result: PASS` or `## Review Result: NEEDS_FIX`.")
    parts = sections(text, "issues|suggestions|todos not done")
    return {
        "result": results.pop(),
        "issues": [_issue(item) for item in list_items(parts.get("issues", ""))],
        "suggestions": list_items(parts.get("suggestions", "")),
        "todos_not_done": re.findall(r"(?m)(?:^[-*+ #]*|, ?|and )(\d{1,4})\b", parts.get("todos not done", "")),
    }


def _issue(item: str) -> dict[str, object]:
    severity = _SEVERITY.search(item)
    rest = _SEVERITY.sub("", item, count=1).strip()
    place = _PLACE.match(rest)
    return {
        "path": place[1] if place else "",
        "line": int(place[2]) if place and place[2] else None,
        "severity": severity[1].lower() if severity else "major",
        "text": rest[place.end() if place else 0 :].strip(" :-") or item,
    }

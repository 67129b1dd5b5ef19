"""The reviewer's answers, and which of their issues block delivery.

The docstring of `Review` and the descriptions of the fields are what the reviewer reads as its tool's schema.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Literal

from pydantic import ConfigDict, Field

from pawlwork.engine.state import FrozenModel, RunState
from pawlwork.toolchains.globs import match_globs

MINOR_SEVERITIES = {"minor", "low", "nit", "nitpick", "info", "style", "suggestion", "trivial"}
SEVERE_SEVERITIES = {"blocker", "critical"}
_SIMILARITY_OF_A_REPEAT = 0.9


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
        return self.severity.lower() in SEVERE_SEVERITIES

    @property
    def is_minor(self) -> bool:
        return self.severity.lower() in MINOR_SEVERITIES

    def repeats(self, other: "ReviewIssue") -> bool:
        if self.path != other.path:
            return False
        similarity = SequenceMatcher(None, _words(self.text), _words(other.text)).ratio()
        return similarity > _SIMILARITY_OF_A_REPEAT


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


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
        """The severe issues, and the major ones that lie in `scope`: the files that were planned or changed."""
        if self.result == "PASS":
            return []
        serious = [issue for issue in self.issues if not issue.is_minor]
        return [issue for issue in serious if issue.is_severe or _is_in_scope(issue.path, scope)]


def _is_in_scope(written_path: str, scope: Sequence[str] | None) -> bool:
    """Reviewers write `b/src/a.py`, `src/a.py:2`, a full path or a bare name. In doubt, a path is in scope."""
    if scope is None:
        return True
    without_line = re.sub(r"[:#(]L?\d.*", "", written_path.strip("` "))
    parts = PurePosixPath(without_line).parts
    names_no_file = not parts or (len(parts) == 1 and "." not in parts[0])
    if names_no_file:
        return True
    suffixes = ["/".join(parts[start:]) for start in range(len(parts))]
    if match_globs(suffixes, scope):
        return True
    return any(path in suffixes or path.endswith(f"/{suffixes[0]}") for path in scope)


class ReviewRecord(FrozenModel):
    tree: str
    reviewer: str
    review: Review
    blocking: list[ReviewIssue]


class TickReview(FrozenModel):
    """The reviewer's answer on the TODOs that the editor ticked, by their names."""

    confirmed: list[str]
    refused: list[str]
    issues: list[ReviewIssue]


class ReviewState(RunState):
    reviews: list[ReviewRecord] = Field(default_factory=list)
    earlier_reviews: int = 0  # How many came before the user last steered. They do not count against max_reviews.

    @property
    def counted_reviews(self) -> list[ReviewRecord]:
        return self.reviews[self.earlier_reviews :]

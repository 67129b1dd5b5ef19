"""The problems that the checks found in one SDK."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.workflows.sdk.problems.rules import SdkRule

SdkCheckKind = Literal["static", "tests", "wire"]
OperationStatus = Literal["missing", "wrong", "consistent", "unchecked"]


class SdkProblem(FrozenModel):
    language: str
    operation: str = ""  # Empty for a problem of the SDK as a whole.
    kind: SdkCheckKind
    rule: str  # An SdkRule, or the name of one of the team's patterns.
    path: str
    line: int = 1
    message: str
    case: str = ""
    subject: str = ""  # The part of the request or of the result that is wrong, such as `query.limit`.
    detail: str = ""  # The expected and the sent request, or a command's output.
    cause: str = ""  # The same for problems that seem to come from one mistake.

    @property
    def identity(self) -> str:
        """A key that stays the same when lines move. It is stored in a run's state."""
        position = self.case if self.kind == "wire" else self.path
        return f"{self.language} {self.operation} {self.rule} {position}"

    @property
    def is_unimplemented(self) -> bool:
        """Whether the SDK lacks the operation. If only the driver lacks it, `detail` says where the SDK has it."""
        return self.rule == SdkRule.MISSING and not self.detail

    @property
    def is_in_a_file(self) -> bool:
        """Otherwise its path is a folder, and its line means nothing."""
        return self.path != "." and not self.path.endswith("/")

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}" if self.is_in_a_file else f"{self.language} SDK"

    @property
    def headline(self) -> str:
        prefix = f"{self.location}: error [{self.rule}]"
        if self.case:
            return f"{prefix} {self.operation}, case '{self.case}': {self.message}"
        return f"{prefix} {self.message}"

    def __str__(self) -> str:
        return "\n    ".join([self.headline, *self.detail.splitlines()])


class SdkReport(FrozenModel):
    language: str
    problems: list[SdkProblem] = Field(default_factory=list)
    examined: list[str] = Field(default_factory=list)  # The operations that the checks reached.
    waived: list[SdkProblem] = Field(default_factory=list)
    # By operation: the method that the built-in driver called, and what it could not check.
    methods: dict[str, str] = Field(default_factory=dict)
    gaps: dict[str, list[str]] = Field(default_factory=dict)

    @property
    def is_unchecked(self) -> bool:
        """Whether no operation was called. One that was called and has a gap does not count as examined."""
        return not self.examined and not self.methods

    def standing(self, operation: str) -> OperationStatus:
        rules = {problem.rule for problem in self.problems_of([operation])}
        if SdkRule.MISSING in rules:
            return "missing"
        if rules:
            return "wrong"
        if operation in self.examined:
            return "consistent"
        return "unchecked"

    def problems_of(self, operations: Collection[str]) -> list[SdkProblem]:
        return [problem for problem in self.problems if problem.operation in operations]


def format_problems(problems: list[SdkProblem], limit: int = 1000) -> str:
    """One bug fails many cases, so only the first case of each group is shown in full."""
    groups: dict[tuple[str, ...], list[SdkProblem]] = {}
    for problem in problems:
        groups.setdefault(_group_key(problem), []).append(problem)
    texts = []
    for first, *others in groups.values():
        text = str(first)
        if others and first.case:
            other_cases = ", ".join(problem.case for problem in others)
            text += f"\n    (likewise: {other_cases})"
        texts.append(text)
    if len(texts) > limit:
        texts[limit:] = [f"... and {len(texts) - limit} more"]
    return "\n".join(texts)


def _group_key(problem: SdkProblem) -> tuple[str, ...]:
    if problem.case:
        return problem.path, problem.operation, problem.rule, problem.subject or problem.message
    return problem.path, problem.operation, problem.rule, str(problem.line), problem.message

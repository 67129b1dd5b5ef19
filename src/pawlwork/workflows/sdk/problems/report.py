"""What the evidence showed about one SDK."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from pawlwork.engine.state import FrozenModel

SdkCheckKind = Literal["static", "tests", "wire"]
OperationStatus = Literal["missing", "wrong", "consistent", "unchecked"]
MISSING = "missing"


class SdkProblem(FrozenModel):
    language: str
    operation: str = ""  # Empty for one of the SDK as a whole.
    kind: SdkCheckKind
    rule: str
    path: str
    line: int = 1
    message: str
    case: str = ""
    detail: str = ""  # The two requests, or a command's output.

    @property
    def identity(self) -> str:
        """What stays the same while lines shift."""
        return f"{self.language} {self.operation} {self.rule} {self.case if self.kind == 'wire' else self.path}"

    @property
    def headline(self) -> str:
        subject = f"{self.operation}, case '{self.case}': " if self.case else ""
        return f"{self.path}:{self.line}: error [{self.rule}] {subject}{self.message}"

    def __str__(self) -> str:
        return "\n    ".join([self.headline, *self.detail.splitlines()])


class SdkReport(FrozenModel):
    language: str
    problems: list[SdkProblem] = Field(default_factory=list)
    examined: list[str] = Field(default_factory=list)  # The operations that the evidence reached.

    def standing(self, operation: str) -> OperationStatus:
        if rules := {each.rule for each in self.problems if each.operation == operation}:
            return "missing" if MISSING in rules else "wrong"
        return "consistent" if operation in self.examined else "unchecked"

    def problems_of(self, operations: Collection[str]) -> list[SdkProblem]:
        return [each for each in self.problems if each.operation in operations]


def format_problems(problems: list[SdkProblem], most: int = 1000) -> str:
    """One fault fails many cases, so only the first case of each is shown in full."""
    groups: dict[tuple[str, ...], list[SdkProblem]] = {}
    for each in problems:
        subject = each.message.partition(" must ")[0] if each.case else f"{each.line} {each.message}"
        groups.setdefault((each.path, each.operation, each.rule, subject), []).append(each)
    texts = [
        str(first) + (f"\n    (likewise: {', '.join(each.case for each in rest)})" if rest and first.case else "")
        for first, *rest in groups.values()
    ]
    return "\n".join(texts[:most] + [f"... and {len(texts) - most} more"] * (len(texts) > most))

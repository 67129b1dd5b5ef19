"""Groups problems into findings, so that each cause is reported once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pawlwork.quantities import count_of
from pawlwork.workflows.sdk.problems.report import SdkProblem

_MAX_LISTED = 6


class SdkFinding(NamedTuple):
    problems: Sequence[SdkProblem]

    @property
    def operations(self) -> list[str]:
        return _distinct(problem.operation for problem in self.problems)

    @property
    def subjects(self) -> list[str]:
        return _distinct(problem.subject for problem in self.problems)

    @property
    def places(self) -> list[str]:
        return _distinct(problem.location for problem in self.problems)

    def to_json(self) -> dict[str, object]:
        first = self.problems[0].model_dump(exclude={"cause"})
        return first | {"operations": self.operations, "subjects": self.subjects, "places": self.places}

    def __str__(self) -> str:
        lines = [str(self.problems[0])]
        if self.subjects[1:]:
            lines.append(f"also wrong: {abridge(self.subjects[1:])}")
        if self.operations[1:]:
            others = count_of(len(self.operations) - 1, "more operation")
            lines.append(f"the same in {others}: {abridge(self.places[1:] or self.operations[1:])}")
        return "\n    ".join(lines)


def group_by_cause(problems: Iterable[SdkProblem]) -> list[SdkFinding]:
    groups: dict[tuple[str, str], list[SdkProblem]] = {}
    for problem in problems:
        own_key = f"{problem.rule} {problem.operation} {problem.path}:{problem.line}"
        if not problem.case:
            own_key += problem.message
        groups.setdefault((problem.language, problem.cause or own_key), []).append(problem)
    return [SdkFinding(group) for group in groups.values()]


def abridge(names: Sequence[str]) -> str:
    rest = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def _distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]

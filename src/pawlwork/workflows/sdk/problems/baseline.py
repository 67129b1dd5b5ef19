"""The file that records what `pawl sdk check` finds today, so that it fails only on what is new."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.text import one_line, read_user_file
from pawlwork.workflows.sdk.problems.report import SdkProblem, SdkReport
from pawlwork.workflows.sdk.problems.rules import PREREQUISITE_RULES, SdkRule

_MAX_BYTES = 50_000_000


class Baseline(FrozenModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    known: dict[str, list[str]] = Field(default_factory=dict)  # By language, a line for each problem and each gap.

    @classmethod
    def read(cls, file: Path) -> "Baseline":
        if not file.exists():
            return cls()
        try:
            return cls.model_validate_json(read_user_file(file, _MAX_BYTES))
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("format",) and type(problem["input"]) is int and problem["input"] > 1:
                raise PawlError(f"{file.name} is from a newer Pawlwork. Upgrade to read it.") from None
            raise PawlError(
                f"{file.name} is not a baseline: {one_line(problem['msg'])}. "
                "Restore it, or write it anew with --update-baseline."
            ) from None

    def write(self, file: Path) -> None:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(self.model_dump(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        except OSError as error:
            raise PawlError(f"{file} cannot be written ({error.strerror}). Set `baseline` under [sdk].") from None

    @classmethod
    def of(cls, reports: list[SdkReport]) -> "Baseline":
        for report in reports:
            for problem in report.problems:
                if problem.rule in PREREQUISITE_RULES:
                    raise PawlError(
                        f"The {report.language} SDK could not be checked, so there is no baseline to write. "
                        f"Fix this first: {one_line(problem.headline, 300)}"
                    )
        return cls(known={report.language: sorted(_lines(report)) for report in reports})

    def without_known(self, report: SdkReport) -> SdkReport:
        """Returns the report with only what is new. Each line of the baseline excuses one problem."""
        unused = Counter(self.known.get(report.language, []))
        problems = []
        for problem in report.problems:
            line = _problem_line(problem)
            unused[line] -= 1
            if unused[line] < 0 or problem.rule in PREREQUISITE_RULES:
                problems.append(problem)
        gaps = {}
        for operation, reasons in report.gaps.items():
            new_reasons = [reason for reason in reasons if not unused[_gap_line(operation, reason)]]
            if new_reasons:
                gaps[operation] = new_reasons
        return report.model_copy(update={"problems": problems, "gaps": gaps})

    def count_gone(self, report: SdkReport) -> int:
        """Counts the lines that no longer apply. The report must be of a whole check."""
        return (Counter(self.known.get(report.language, [])) - Counter(_lines(report))).total()


def _lines(report: SdkReport) -> list[str]:
    lines = [_problem_line(problem) for problem in report.problems]
    for operation, reasons in report.gaps.items():
        lines += [_gap_line(operation, reason) for reason in reasons]
    return lines


def _problem_line(problem: SdkProblem) -> str:
    """It stays the same when lines move. A value that was sent may be random, so only a route's is part of it."""
    if problem.kind != "wire":
        return " | ".join([problem.path, problem.rule, re.sub(r"\d+", "N", problem.message)])
    is_route = problem.rule in (SdkRule.WIRE_METHOD, SdkRule.WIRE_PATH)
    parts = [problem.operation, problem.rule, problem.case, problem.message if is_route else problem.subject]
    return " | ".join(part for part in parts if part)


def _gap_line(operation: str, reason: str) -> str:
    return f"{operation} | not checked | {reason.partition(':')[0]}"

"""Applies the waivers of the settings."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from pawlwork.config.groups.sdk import SdkWaiver
from pawlwork.workflows.sdk.problems.report import SdkProblem, SdkReport


def apply_waivers(report: SdkReport, waivers: Sequence[SdkWaiver]) -> SdkReport:
    kept: list[SdkProblem] = []
    waived: list[SdkProblem] = []
    for problem in report.problems:
        (waived if any(is_waived_by(problem, waiver) for waiver in waivers) else kept).append(problem)
    return report.model_copy(update={"problems": kept, "waived": waived})


def is_waived_by(problem: SdkProblem, waiver: SdkWaiver) -> bool:
    if problem.rule != waiver.rule or problem.language not in (waiver.languages or [problem.language]):
        return False
    # A subject such as `result.data[0].id` has brackets, which a glob would read as a set of characters.
    is_same_subject = fnmatchcase(problem.subject, waiver.subject.replace("[", "[[]"))
    return (
        is_same_subject and fnmatchcase(problem.operation, waiver.operation) and fnmatchcase(problem.case, waiver.case)
    )

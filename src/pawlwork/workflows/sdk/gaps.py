"""In a run, what the built-in driver could not check counts as a problem, so that it can never pass unseen."""

from collections.abc import Iterable

from pawlwork.workflows.sdk.problems.report import SdkProblem, SdkReport
from pawlwork.workflows.sdk.problems.rules import SdkRule

UNCHECKED = "unchecked"


def gaps_as_problems(report: SdkReport, path: str = "") -> list[SdkProblem]:
    """`path` is where to report them. It is no part of their identity."""
    problems = []
    for operation, gaps in report.gaps.items():
        for gap in gaps:
            kind, _, detail = gap.partition(": ")
            problem = SdkProblem(
                language=report.language,
                operation=operation,
                kind="wire",
                rule=UNCHECKED,
                path=path or ".",
                case=kind,
                message=detail or "the built-in driver cannot check this, so the SDK may lack it",
            )
            problems.append(problem)
    return problems


def never_worked(gap: SdkProblem, known: Iterable[str]) -> bool:
    """Whether the survey's method for the gap's operation could not be called for it, or called another route."""
    operation = f"{gap.language} {gap.operation}"
    signs = (f"{operation} {UNCHECKED} it requires ", f"{operation} {SdkRule.WIRE_PATH} required")
    return any(identity.startswith(signs) for identity in known)

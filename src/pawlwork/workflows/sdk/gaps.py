"""In a run, what the built-in driver could not check counts as a problem, so that it can never pass unseen."""

from pawlwork.workflows.sdk.problems.report import SdkProblem, SdkReport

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
                message=detail or "it cannot be checked",
            )
            problems.append(problem)
    return problems

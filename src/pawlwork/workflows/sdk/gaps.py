"""In a run, what the built-in driver could not check counts as a problem, so that it can never pass unseen."""

from collections.abc import Iterable, Sequence

from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.schemas import flatten
from pawlwork.workflows.sdk.problems.baseline import Baseline
from pawlwork.workflows.sdk.problems.report import SdkProblem, SdkReport
from pawlwork.workflows.sdk.problems.rules import SdkRule

UNCHECKED = "unchecked"

_LACKS_INPUT = "no argument was found for "


def gaps_as_problems(report: SdkReport) -> list[SdkProblem]:
    problems = []
    for operation, gaps in report.gaps.items():
        for gap in gaps:
            kind, _, detail = gap.partition(": ")
            problem = SdkProblem(
                language=report.language,
                operation=operation,
                kind="wire",
                rule=UNCHECKED,
                path=".",
                case=kind,
                message=detail or "the built-in driver cannot check this, so the SDK may lack it",
            )
            problems.append(problem)
    return problems


def without_baseline(report: SdkReport, baseline: Baseline, operations: Sequence[Operation]) -> SdkReport:
    """Of the known gaps, only an optional input that the SDK lacks is excused. Any other could hide a new fault."""
    new = baseline.without_known(report)
    gaps = dict(report.gaps)
    examined = list(report.examined)
    for operation in operations:
        name = operation.name
        if name in gaps:
            new_gaps = new.gaps.get(name, [])
            gaps[name] = [gap for gap in gaps[name] if gap in new_gaps or not _is_optional(gap, operation)]
            if not gaps[name]:
                del gaps[name]
                examined.append(name)
    return new.model_copy(update={"gaps": gaps, "examined": examined})


def _is_optional(gap: str, operation: Operation) -> bool:
    """Without a required input, no case can run at all."""
    optional = [f"{each.location}.{each.name}" for each in operation.parameters if not each.is_required]
    if operation.body:
        required = flatten(operation.body.schema).get("required", [])
        optional += [f"body.{name}" for name in operation.fields if name not in required]
    return gap in (_LACKS_INPUT + subject for subject in optional)


def never_worked(gap: SdkProblem, known: Iterable[str]) -> bool:
    """Whether the survey's method for the gap's operation could not be called for it, or called another route."""
    operation = f"{gap.language} {gap.operation}"
    signs = (f"{operation} {UNCHECKED} it requires ", f"{operation} {SdkRule.WIRE_PATH} required")
    return any(identity.startswith(signs) for identity in known)

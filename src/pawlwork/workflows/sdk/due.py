"""Finds the removals and deprecations that are due in each SDK, before a run plans its tasks."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.problems.report import SdkProblem, SdkReport
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.update.lifecycle import Lifecycle, is_called

CheckOnTheWire = Callable[[SdkProject, Sequence[Operation]], Awaitable[list[SdkReport]]]


async def find_due_problems(job: SdkJob, check_on_the_wire: CheckOnTheWire) -> list[SdkProblem]:
    state = job.state
    project = job.committed_project
    history = job.history
    removed = [operation for operation in history.removed if state.is_about(operation.name)]
    deprecated = [operation for operation in job.operations_in_scope if operation.is_deprecated]
    earlier_reports = {}
    if removed:
        reports = await check_on_the_wire(replace(project, description=history.earlier), removed)
        earlier_reports = {report.language: report for report in reports}

    problems: list[SdkProblem] = []
    for report in state.survey:
        sdk = project.sdks[report.language]
        lifecycle = Lifecycle(project, sdk, job.head_files(sdk))
        for operation in removed:
            others = [other for other in history.removed if other is not operation]
            problems += lifecycle.remains_of(operation, earlier_reports[sdk.name], others)
        for operation in deprecated:
            called_as = report.methods.get(operation.name, "")
            if is_called(operation, report) and lifecycle.has_method(operation, called_as):
                problems += lifecycle.missing_mark(operation, called_as)
    return problems

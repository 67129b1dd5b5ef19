"""Turns a survey into tasks, and those into the plan that a person approves. No model writes this plan."""

from collections.abc import Sequence

from pawlwork.quantities import count_of
from pawlwork.workflows.delivery.state import Criterion, Plan
from pawlwork.workflows.sdk.job import SdkJob, check_command
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.loader import as_text
from pawlwork.workflows.sdk.problems.report import SdkCheckKind
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.state import DRIVER, WHOLE_SDK, SdkState, SdkTask
from pawlwork.workflows.sdk.wire.conformance import BusinessRule, Conformance

_STATUSES_TO_WORK_ON = {"new": {"missing"}, "update": {"wrong"}, "fix": {"missing", "wrong", "unchecked"}}
_CRITERIA: dict[SdkCheckKind, str] = {
    "wire": "sends what the cases say, and gives back the reply or the error",
    "static": "compiles and lints, and its docs are whole and their examples run",
}
_MAX_STEPS = 99
_MAX_CRITERIA = 50
_MAX_SUMMARY_LENGTH = 20_000


def requested_operations(state: SdkState, project: SdkProject) -> list[Operation]:
    """Returns the operations that the user named, or else those that the request is about in some SDK."""
    if state.named or state.request == "drivers":
        return project.description.select_operations(state.named)
    wanted = _STATUSES_TO_WORK_ON[state.request]
    return [operation for operation in project.operations if wanted & state.statuses_of(operation.name)]


def build_tasks(state: SdkState, operations: Sequence[Operation]) -> list[SdkTask]:
    """Problems of an SDK as a whole, such as a broken build, come first."""
    if state.request == "drivers":
        return [SdkTask(operation=DRIVER, languages=state.languages)]
    broken = []
    for report in state.survey:
        if report.problems_of([WHOLE_SDK]) and (state.request == "fix" or not report.examined):
            broken.append(report.language)
    tasks = [SdkTask(operation=WHOLE_SDK, languages=broken)]
    for operation in operations:
        languages = [report.language for report in state.survey if report.standing(operation.name) != "consistent"]
        tasks.append(SdkTask(operation=operation.name, languages=languages))
    return [task for task in tasks if task.languages]


def allowed_test_changes(state: SdkState, tasks: Sequence[SdkTask], sdks: Sequence[Sdk]) -> list[str]:
    """Where an operation is wrong, its tests may be wrong too. The conformance cases guard it in their place."""
    operations = [task.operation for task in tasks if task.operation != WHOLE_SDK]
    languages = set()
    for report in state.survey:
        if any(report.standing(operation) == "wrong" for operation in operations):
            languages.add(report.language)
    return [f"{sdk.folder}*" for sdk in sdks if sdk.name in languages]


def build_plan(job: SdkJob, tasks: Sequence[SdkTask], sdks: Sequence[Sdk], conformance: Conformance) -> Plan:
    """`sdks` are the SDKs in the repository that the plan is for."""
    conformance_path = job.settings.sdk_conformance
    languages: list[str] = []
    for task in tasks:
        languages += [language for language in task.languages if language not in languages]
    size = f"{count_of(len(tasks), 'task')} in {count_of(len(languages), 'language')}"
    summary = f"{size}, held to the conformance cases."
    files = [f"{sdk.folder}*" for sdk in sdks]
    additions = _describe_additions(job.committed_project.conformance, conformance)
    if additions:
        summary += f" New in {conformance_path}: {' '.join(additions)}"
        files.append(conformance_path)
    return Plan(
        summary=summary[:_MAX_SUMMARY_LENGTH],
        diagram=_diagram(languages),
        steps=_steps(tasks) or [f"Keep the new rules in {conformance_path}"],
        files=files,
        criteria=_criteria(sdks) or [Criterion(text="Each SDK passes the cases in its own repository")],
        test_changes=allowed_test_changes(job.state, tasks, sdks),
    )


def _describe_additions(committed: Conformance, proposed: Conformance) -> list[str]:
    sentences = [_describe_rule(rule) for rule in proposed.rules if rule not in committed.rules]
    for case in proposed.cases:
        if case not in committed.cases:
            sentences.append(f"{case.operation} gets the case '{case.name}'.")
    return sentences


def _describe_rule(rule: BusinessRule) -> str:
    effects = []
    if rule.sends:
        effects.append(f"is sent as {rule.sends}")
    if rule.default is not None:
        effects.append(f"defaults to {as_text(rule.default)}")
    return f"For {rule.operation}, {rule.parameter} {' and '.join(effects)} ({rule.source or 'no source named'})."


def _steps(tasks: Sequence[SdkTask]) -> list[str]:
    steps = [f"{task.label}: {', '.join(task.languages)}" for task in tasks[:_MAX_STEPS]]
    if len(tasks) > _MAX_STEPS:
        steps.append(f"{len(tasks) - _MAX_STEPS} more")
    return steps


def _diagram(languages: Sequence[str]) -> str:
    lines = ["flowchart LR", "    description --> cases", "    rules --> cases"]
    for index, language in enumerate(languages):
        lines.append(f'    cases --> l{index}["{language}"] --> gate')
    return "\n".join(lines)


def _criteria(sdks: Sequence[Sdk]) -> list[Criterion]:
    criteria = []
    for sdk in sdks:
        for kind, claim in _CRITERIA.items():
            text = f"In what this plan touches, the {sdk.name} SDK {claim}"
            criteria.append(Criterion(text=text, check=check_command(sdk.name, kind)))
    return criteria[:_MAX_CRITERIA]

"""Turns a survey into tasks, and those into the plan that a person approves. No model writes this plan."""

from collections.abc import Sequence

from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import Criterion, Plan
from pawlwork.workflows.sdk.checks.sources import SdkSources
from pawlwork.workflows.sdk.job import SdkJob, check_command
from pawlwork.workflows.sdk.methods import find_method
from pawlwork.workflows.sdk.open_tests import find_open_tests
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.loader import as_text
from pawlwork.workflows.sdk.problems.report import SdkCheckKind
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.state import DRIVER, WHOLE_SDK, OpenTests, SdkState, SdkTask, TasksScheduled
from pawlwork.workflows.sdk.update.lifecycle import DEPRECATED, REMOVED
from pawlwork.workflows.sdk.wire.conformance import BusinessRule, Conformance

_STATUSES_TO_WORK_ON = {"new": {"missing"}, "update": {"wrong"}, "fix": {"missing", "wrong", "unchecked"}}
_CRITERIA: dict[SdkCheckKind, str] = {
    "wire": "sends what the cases say, and gives back the reply or the error",
    "static": "compiles and lints, and its docs are whole and their examples run",
}
_VERBS = {REMOVED: "Remove ", DEPRECATED: "Deprecate "}
_MAX_STEPS = 99
_MAX_CRITERIA = 50
_MAX_SUMMARY_LENGTH = 20_000


def requested_operations(job: SdkJob) -> list[Operation]:
    """Returns the operations that the user named, or else those that the request is about in some SDK."""
    state = job.state
    if state.request == "drivers":
        return []
    if state.named:
        return job.operations_in_scope
    due = {problem.operation for problem in state.due}
    operations = []
    for operation in job.operations_in_scope:
        statuses = state.statuses_of(operation.name)
        is_behind = state.request == "update" and job.history.has_changed(operation) and statuses != {"consistent"}
        if is_behind or operation.name in due or statuses & _STATUSES_TO_WORK_ON[state.request]:
            operations.append(operation)
    return operations


def build_tasks(state: SdkState, operations: Sequence[Operation]) -> list[SdkTask]:
    """Problems of an SDK as a whole, such as a broken build, come first. Removals come last, after their successors."""
    if state.request == "drivers":
        return [SdkTask(operation=DRIVER, languages=state.languages)]
    broken = []
    for report in state.survey:
        if report.problems_of([WHOLE_SDK]) and (state.request == "fix" or report.is_unchecked):
            broken.append(report.language)
    languages = {WHOLE_SDK: broken}
    for operation in operations:
        unsettled = [report for report in state.survey if report.standing(operation.name) != "consistent"]
        languages[operation.name] = [report.language for report in unsettled]
    for problem in state.due:
        if problem.language not in languages.setdefault(problem.operation, []):
            languages[problem.operation].append(problem.language)
    return [SdkTask(operation=name, languages=names) for name, names in languages.items() if names]


def tests_to_open(job: SdkJob, tasks: Sequence[SdkTask]) -> list[OpenTests]:
    """Where an operation is wrong on the wire, its own tests may be wrong too. The cases guard it in their place."""
    state = job.state
    project = job.committed_project
    operations = {operation.name: operation for operation in [*project.description.operations, *job.history.removed]}
    opened: list[OpenTests] = []
    for report in state.survey:
        sdk = project.sdks[report.language]
        on_the_wire = [problem for problem in report.problems if problem.kind == "wire"]
        due = [problem for problem in state.due if problem.language == sdk.name]
        reasons = due + [problem for problem in on_the_wire if problem.rule != SdkRule.MISSING]
        names = {problem.operation for problem in reasons} & {task.operation for task in tasks} & operations.keys()
        if not names:
            continue
        files = job.head_files(sdk)
        sources = SdkSources(project, sdk, files)
        called_as = report.methods | {problem.operation: problem.subject for problem in due if problem.subject}
        for name in sorted(names):
            method = find_method(operations[name], called_as.get(name, ""), sources)
            opened += find_open_tests(operations[name], method, sdk, files)
    return opened


def build_plan(job: SdkJob, schedule: TasksScheduled, sdks: Sequence[Sdk]) -> Plan:
    """`sdks` are the SDKs in the repository that the plan is for."""
    conformance_path = job.settings.sdk_conformance
    tasks = schedule.tasks
    languages: list[str] = []
    for task in tasks:
        languages += [language for language in task.languages if language not in languages]
    size = f"{count_of(len(tasks), 'task')} in {count_of(len(languages), 'language')}"
    sentences = [f"{size}, held to the conformance cases.", *map(str, schedule.releases)]
    files = [f"{sdk.folder}*" for sdk in sdks]
    additions = _describe_additions(job.committed_project.conformance, schedule.conformance)
    if additions:
        sentences += [f"New in {conformance_path}:", *additions]
        files.append(conformance_path)
    names = {sdk.name for sdk in sdks}
    assumptions = describe_comparison(job, tasks) if job.state.request == "update" else []
    elsewhere = {f"{entry.path} ({entry.language})" for entry in schedule.open_tests if entry.language not in names}
    if elsewhere:
        assumptions.append(f"Tests that may change elsewhere: {one_line(', '.join(sorted(elsewhere)), 2000)}")
    return Plan(
        summary=" ".join(sentences)[:_MAX_SUMMARY_LENGTH],
        assumptions=assumptions,
        diagram=_diagram(languages),
        steps=_steps(tasks, job.state) or [f"Keep the new rules in {conformance_path}"],
        files=files,
        criteria=_criteria(sdks) or [Criterion(text="Each SDK passes the cases in its own repository")],
        test_changes=sorted({entry.path for entry in schedule.open_tests if entry.language in names}),
    )


def describe_comparison(job: SdkJob, tasks: Sequence[SdkTask]) -> list[str]:
    """Says what the description was compared with, and which of its changes no check could turn into a task."""
    state = job.state
    history = job.history
    if not state.since:
        return ["The description has no earlier version to compare with, so nothing counts as removed."]
    assumptions = [f"The API description is compared with its version at {state.since[:10]}, which --since sets."]
    planned = {task.operation for task in tasks}
    changed = [operation for operation in job.operations_in_scope if history.has_changed(operation)]
    removed = [operation for operation in history.removed if state.is_about(operation.name)]
    for claim, operations in (("changed, but no check finds fault", changed), ("removed, and not found", removed)):
        routes = [operation.route for operation in operations if operation.name not in planned]
        if routes:
            assumptions.append(f"Nothing to do for what is {claim} in any SDK: {one_line(', '.join(routes), 1000)}")
    return assumptions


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


def _steps(tasks: Sequence[SdkTask], state: SdkState) -> list[str]:
    verbs = {problem.operation: _VERBS[problem.rule] for problem in state.due}
    steps = [f"{verbs.get(task.operation, '')}{task.label}: {', '.join(task.languages)}" for task in tasks[:_MAX_STEPS]]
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

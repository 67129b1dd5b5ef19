"""From a survey to tasks, and to the plan that a person approves. No model writes it."""

from collections.abc import Sequence

from pawlwork.quantities import count_of
from pawlwork.workflows.delivery.state.plan import Criterion, Plan
from pawlwork.workflows.sdk.job import SdkJob, command_for
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.loader import as_text
from pawlwork.workflows.sdk.problems.report import SdkCheckKind
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.state import DRIVER, WHOLE_SDK, SdkState, SdkTask
from pawlwork.workflows.sdk.wire.conformance import BusinessRule, Conformance

_WANTED = {"new": ("missing",), "update": ("wrong",), "fix": ("missing", "wrong", "unchecked")}
_CLAIMS: dict[SdkCheckKind, str] = {
    "wire": "sends what the cases say, and gives back the reply or the error",
    "static": "compiles and lints, and its docs are whole and their examples run",
}
_STEPS_SHOWN = 99


def operations_in_question(state: SdkState, project: SdkProject) -> list[Operation]:
    if state.named or state.request == "drivers":
        return project.description.select_operations(state.named)
    wanted = _WANTED[state.request]
    return [each for each in project.operations if any(report.standing(each.name) in wanted for report in state.survey)]


def tasks_for(state: SdkState, operations: Sequence[Operation]) -> list[SdkTask]:
    """An SDK that does not even build is mended first."""
    if state.request == "drivers":
        return [SdkTask(operation=DRIVER, languages=state.languages)]
    ailing = [
        r.language for r in state.survey if r.problems_of([WHOLE_SDK]) and (state.request == "fix" or not r.examined)
    ]
    tasks = [SdkTask(operation=WHOLE_SDK, languages=ailing)] + [
        SdkTask(
            operation=each.name, languages=[r.language for r in state.survey if r.standing(each.name) != "consistent"]
        )
        for each in operations
    ]
    return [each for each in tasks if each.languages]


def tests_that_may_change(job: SdkJob, tasks: Sequence[SdkTask], sdks: Sequence[Sdk]) -> list[str]:
    """Where an operation is wrong, its old tests may well say so too. The cases hold it in their place."""
    wrong = {
        r.language
        for r in job.state.survey
        for each in tasks
        if each.operation and r.standing(each.operation) == "wrong"
    }
    return [f"{sdk.folder}*" for sdk in sdks if sdk.name in wrong]


def _in_words(rule: BusinessRule) -> str:
    effects = [f"is sent as {rule.sends}"] if rule.sends else []
    if rule.default is not None:
        effects.append(f"defaults to {as_text(rule.default)}")
    return f"For {rule.operation}, {rule.parameter} {' and '.join(effects)} ({rule.source or 'no source named'})."


def plan_for(job: SdkJob, tasks: Sequence[SdkTask], sdks: Sequence[Sdk], conformance: Conformance) -> Plan:
    """`sdks` are those of the repository that it is for."""
    stored, path = job.stored_project.conformance, job.settings.sdk_conformance
    news = [_in_words(rule) for rule in conformance.rules if rule not in stored.rules]
    news += [f"{each.operation} gets the case '{each.name}'." for each in conformance.cases if each not in stored.cases]
    languages = list(dict.fromkeys(name for each in tasks for name in each.languages))
    summary = (
        f"{count_of(len(tasks), 'task')} in {count_of(len(languages), 'language')}, held to the conformance cases."
    )
    steps = [f"{each.label}: {', '.join(each.languages)}" for each in tasks] or [f"Keep the new rules in {path}"]
    more = [f"{len(steps) - _STEPS_SHOWN} more"] * (len(steps) > _STEPS_SHOWN)
    edges = [f'    cases --> l{n}["{name}"] --> gate' for n, name in enumerate(languages)]
    criteria = [
        Criterion(text=f"In what this plan touches, the {sdk.name} SDK {claim}", check=command_for(sdk.name, kind))
        for sdk in sdks
        for kind, claim in _CLAIMS.items()
    ]
    return Plan(
        summary=" ".join([summary, *([f"New in {path}:", *news] if news else [])])[:20_000],
        diagram="\n".join(["flowchart LR", "    description --> cases", "    rules --> cases", *edges]),
        steps=steps[:_STEPS_SHOWN] + more,
        files=[*(f"{sdk.folder}*" for sdk in sdks), *[path] * bool(news)],
        criteria=criteria[:50] or [Criterion(text="Each SDK passes the cases in its own repository")],
        test_changes=tests_that_may_change(job, tasks, sdks),
    )

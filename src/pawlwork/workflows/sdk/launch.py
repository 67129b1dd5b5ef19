"""Builds the launch of an SDK run, and those of its child runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pawlwork.config.settings import Settings
from pawlwork.engine.events import Event
from pawlwork.engine.state import Limits
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import PlanDecided, PlanProposed
from pawlwork.workflows.delivery.launch import RunRequest, build_launch
from pawlwork.workflows.delivery.progress.progress_file import EMPTY_PROGRESS
from pawlwork.workflows.sdk.checks.survey import gate_settings_for
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.plan import allowed_test_changes, build_plan
from pawlwork.workflows.sdk.problems.report import SdkReport
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.state import (
    ONE_LANGUAGE,
    ONE_REPOSITORY,
    SDK,
    WHOLE_SDK,
    SdkRequestKind,
    SdkRunRequested,
    SdkState,
    SdkTask,
)
from pawlwork.workflows.skills import with_skills
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.status import uncommitted_paths

_LANGUAGE_RUN_OVERRIDES = {
    "checkpoint_only": True,
    "commit_hooks": False,
    "pr": False,
    "follow": False,
    "deploy": False,
    "create_repo": False,
}
# A child run for one language follows its parent in all other settings.
LANGUAGE_RUN_SETTINGS = (*_LANGUAGE_RUN_OVERRIDES, "checks", "hidden_checks", "setup", "allow_test_changes", "require")


class SdkRequest(NamedTuple):
    request: SdkRequestKind
    named: Sequence[str] = ()  # The operations that the user named.
    languages: Sequence[str] = ()
    prompt: str = ""
    approves_itself: bool = False


def load_committed_project(home: Repository, settings: Settings) -> SdkProject:
    project = SdkProject.load(home.root, home.head_files(), settings)
    inputs = {*project.description.files, settings.sdk_conformance}
    uncommitted = inputs.intersection(uncommitted_paths(home))
    if uncommitted:
        raise PawlError(
            f"{min(uncommitted)} has changes that are not committed, and a run starts from the last commit. Commit it."
        )
    return project


def sdk_launch(request: SdkRequest, project: SdkProject) -> Launch:
    home = Repository.find(project.home)
    sdks = project.select_sdks(request.languages)
    named = [operation.name for operation in project.description.select_operations(request.named)]
    heads = _head_commits([home.root, *(sdk.root for sdk in sdks)])
    if request.request != "drivers":
        _require_drivers(sdks)

    sdks_at_home = [sdk for sdk in sdks if sdk.root == home.root]
    settings = gate_settings_for(sdks_at_home, project.settings, with_repository_checks=True)
    overrides = {"kb_index": settings.sdk_index, "pr": settings.pr is not False, "review_first": False}
    settings = with_skills("sdk", settings, home.root).model_copy(update=overrides)
    requested = SdkRunRequested(
        home=str(home.root),
        heads=heads,
        languages=[sdk.name for sdk in sdks],
        conformance=project.conformance,
        request=request.request,
        named=named,
    )
    goal = request.prompt or _default_goal(request.request, named)
    return _build_launch(RunRequest(SDK, goal, request.approves_itself), home, settings, requested)


def _head_commits(roots: Sequence[Path]) -> dict[str, str]:
    heads = {}
    for root in dict.fromkeys(roots):
        repository = Repository.find(root)
        head = repository.head()
        if not head:
            raise PawlError(f"{repository.root} has no commit, and a run starts from the last one. Commit the SDK.")
        heads[str(repository.root)] = head
    return heads


def _require_drivers(sdks: Sequence[Sdk]) -> None:
    for sdk in sdks:
        if sdk.driver_file not in Repository.find(sdk.root).head_files().entries:
            raise PawlError(f"The {sdk.name} SDK has no committed {sdk.driver_file}. `pawl sdk init` drafts one.")


def _default_goal(kind: SdkRequestKind, operations: Sequence[str]) -> str:
    names = one_line(", ".join(operations), 60)
    match kind:
        case "new":
            return f"Add {names or 'what is missing'} to the SDKs"
        case "update":
            return f"Update {names or 'what has changed'} in the SDKs"
        case "fix":
            return f"Make {names or 'everything'} consistent in the SDKs"
    return "Add conformance drivers to the SDKs"


def language_launch(job: SdkJob, task: SdkTask, sdk: Sdk) -> Launch:
    """A child run for one task in one language. It starts from the work of earlier tasks, on its parent's budget."""
    state = job.state
    repository = Repository.find(sdk.root)
    base = state.heads[str(sdk.root)]
    tree = state.trees[str(sdk.root)]
    if repository.tree_of(base) != tree:
        base = repository.commit(tree, base, "The tasks so far\n")

    overrides = _LANGUAGE_RUN_OVERRIDES | {
        "allow_test_changes": [*job.settings.allow_test_changes, *allowed_test_changes(state, [task], [sdk])],
        "require": "green" if task.operation == WHOLE_SDK else job.settings.require,
    }
    settings = gate_settings_for([sdk], job.settings).model_copy(update=overrides)

    [report] = [report for report in state.survey if report.language == sdk.name]
    survey = [SdkReport(language=sdk.name, problems=report.problems_of([task.operation]))]
    requested = _child_request(state, [sdk], targets=[*state.targets, task.operation], survey=survey)
    request = RunRequest(ONE_LANGUAGE, f"{sdk.name}: {task.label}", base=base)
    launch = _build_launch(request, repository, settings, requested)
    return replace(launch, limits=Limits())


def repository_launch(job: SdkJob, root: Path) -> Launch:
    """A child run that delivers the finished tasks to another repository, on its parent's budget."""
    state = job.state
    sdks = [sdk for sdk in job.project.select_sdks(state.languages) if sdk.root == root]
    names = {sdk.name for sdk in sdks}
    results = [result for result in state.results if result.language in names]
    tasks = []
    for operation in state.targets:
        languages = [result.language for result in results if result.operation == operation]
        if languages:
            tasks.append(SdkTask(operation=operation, languages=languages))
    launch = _build_launch(
        RunRequest(ONE_REPOSITORY, state.goal, state.approves_itself, base=state.heads[str(root)]),
        Repository.find(root),
        gate_settings_for(sdks, job.settings).model_copy(update={"deploy": False}),
        _child_request(state, sdks, targets=state.targets, results=results),
        PlanProposed(plan=build_plan(job, tasks, sdks, state.conformance)),
        PlanDecided(status="approved"),
    )
    return replace(launch, limits=Limits())


def _child_request(parent: SdkState, sdks: Sequence[Sdk], **fields: Any) -> SdkRunRequested:
    languages = [sdk.name for sdk in sdks]
    return SdkRunRequested(
        home=parent.home,
        heads=parent.heads,
        languages=languages,
        conformance=parent.conformance,
        known=parent.known_problems_in(languages),
        **fields,
    )


def _build_launch(request: RunRequest, repository: Repository, settings: Settings, *events: Event[Any]) -> Launch:
    """An SDK run ignores the repository's own TODOs."""
    launch = build_launch(request, repository, settings)
    requested = launch.events[0].model_copy(update={"progress": EMPTY_PROGRESS, "contract": [], "settings": settings})
    return replace(launch, events=[requested, *events])

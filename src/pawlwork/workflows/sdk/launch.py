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
from pawlwork.workflows.sdk.gaps import gaps_as_problems
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.plan import build_plan
from pawlwork.workflows.sdk.problems.baseline import Baseline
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
    TasksScheduled,
)
from pawlwork.workflows.sdk.update.history import ApiHistory, default_since, resolve_since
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
    since: str = ""  # A revision with the earlier description. Without it, one is chosen.
    writes_releases: bool = True


def load_committed_project(home: Repository, settings: Settings) -> SdkProject:
    project = SdkProject.load(home.root, home.head_files(), settings)
    _require_committed(home, [*project.description.files, settings.sdk_conformance])
    return project


def _require_committed(home: Repository, paths: Sequence[str]) -> None:
    uncommitted = set(paths).intersection(uncommitted_paths(home))
    if uncommitted:
        raise PawlError(
            f"{min(uncommitted)} has changes that are not committed, and a run starts from the last commit. Commit it."
        )


def sdk_launch(request: SdkRequest, project: SdkProject) -> Launch:
    home = Repository.find(project.home)
    sdks = project.select_sdks(request.languages)
    heads = _head_commits([home.root, *(sdk.root for sdk in sdks)])
    since, history = _load_history(request, project, sdks, heads[str(home.root)])
    if request.request in ("update", "prompt"):  # A prompt may be routed to an update.
        _require_committed(home, [project.settings.sdk_baseline])
        Baseline.read(home.root / project.settings.sdk_baseline)  # Reports one that cannot be read.
    if request.request == "update":
        named = history.select_names(request.named)
    else:
        named = [operation.name for operation in project.description.select_operations(request.named)]
    if request.request != "drivers":
        _require_drivers(sdks, accepts_builtin=request.request in ("new", "update"))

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
        since=since,
        accepts_baseline=request.request == "update",
        is_only_about_changes=bool(request.since),
        writes_releases=request.writes_releases,
    )
    goal = request.prompt or _default_goal(request.request, named)
    return _build_launch(RunRequest(SDK, goal, request.approves_itself), home, settings, requested)


def _load_history(request: SdkRequest, project: SdkProject, sdks: Sequence[Sdk], head: str) -> tuple[str, ApiHistory]:
    """Returns the commit of the earlier description too. The plan says so if there is none."""
    if request.since:
        since = resolve_since(Repository.find(project.home), request.since)
        return since, ApiHistory.load(project, since, head)
    since = default_since(project, sdks)
    try:
        return since, ApiHistory.load(project, since, head)
    except PawlError:  # The last commit may be the very one that repaired the description.
        return "", ApiHistory.load(project, "", head)


def _head_commits(roots: Sequence[Path]) -> dict[str, str]:
    heads = {}
    for root in dict.fromkeys(roots):
        repository = Repository.find(root)
        head = repository.head()
        if not head:
            raise PawlError(f"{repository.root} has no commit, and a run starts from the last one. Commit the SDK.")
        heads[str(repository.root)] = head
    return heads


def _require_drivers(sdks: Sequence[Sdk], accepts_builtin: bool) -> None:
    """The built-in driver cannot tell a missing operation from one that it fails to call, which some requests need."""
    for sdk in sdks:
        if accepts_builtin and sdk.profile.builtin_driver:
            continue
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

    overrides = _LANGUAGE_RUN_OVERRIDES | {"require": "green" if task.operation == WHOLE_SDK else job.settings.require}
    settings = gate_settings_for([sdk], job.settings).model_copy(update=overrides)

    [report] = [report for report in state.survey if report.language == sdk.name]
    targets = [*state.targets, task.operation]
    due = [problem for problem in state.due if problem.language == sdk.name and problem.operation in targets]
    found = [*due, *report.problems, *gaps_as_problems(report)]
    problems = [problem for problem in found if problem.operation == task.operation]
    opened = [entry for entry in state.open_tests if (entry.language, entry.operation) == (sdk.name, task.operation)]
    survey = [SdkReport(language=sdk.name, problems=problems)]
    requested = _child_request(state, [sdk], targets=targets, survey=survey, due=due, open_tests=opened)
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
    schedule = TasksScheduled(
        conformance=state.conformance,
        cases=[],
        tasks=tasks,
        trees={},
        open_tests=[entry for entry in state.open_tests if entry.language in names],
        releases=[release for release in state.releases if release.language in names],
    )
    requested = _child_request(
        state,
        sdks,
        targets=state.targets,
        results=results,
        due=[problem for problem in state.due if problem.language in names],
        open_tests=schedule.open_tests,
        releases=schedule.releases,
    )
    launch = _build_launch(
        RunRequest(ONE_REPOSITORY, state.goal, state.approves_itself, base=state.heads[str(root)]),
        Repository.find(root),
        gate_settings_for(sdks, job.settings).model_copy(update={"deploy": False}),
        requested,
        PlanProposed(plan=build_plan(job, schedule, sdks)),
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
        since=parent.since,
        accepts_baseline=parent.accepts_baseline,
        **fields,
    )


def _build_launch(request: RunRequest, repository: Repository, settings: Settings, *events: Event[Any]) -> Launch:
    """An SDK run ignores the repository's own TODOs."""
    launch = build_launch(request, repository, settings)
    requested = launch.events[0].model_copy(update={"progress": EMPTY_PROGRESS, "contract": [], "settings": settings})
    return replace(launch, events=[requested, *events])

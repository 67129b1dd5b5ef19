"""The first events of an SDK run, and of its children."""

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
from pawlwork.workflows.sdk.job import ONE_LANGUAGE, SdkJob
from pawlwork.workflows.sdk.plan import plan_for, tests_that_may_change
from pawlwork.workflows.sdk.problems.report import SdkReport
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.state import WHOLE_SDK, SdkRequestKind, SdkRunRequested, SdkTask
from pawlwork.workflows.skills import with_skills
from pawlwork.workspace.git.repository import Repository

SDK, ONE_REPOSITORY = "sdk", "sdk-repository"
_OF_A_CHILD = {
    "checkpoint_only": True,
    "commit_hooks": False,
    "pr": False,
    "follow": False,
    "deploy": False,
    "create_repo": False,
}
OWN_SETTINGS = (*_OF_A_CHILD, "checks", "hidden_checks", "setup", "allow_test_changes", "require")
_TITLES = {"new": "Add {} to the SDKs", "update": "Update {} in the SDKs", "fix": "Make {} consistent in the SDKs"}


class SdkRequest(NamedTuple):
    request: SdkRequestKind
    named: Sequence[str] = ()
    languages: Sequence[str] = ()
    prompt: str = ""
    approves_itself: bool = False


def _launch(order: RunRequest, repository: Repository, settings: Settings, *events: Event[Any]) -> Launch:
    """The repository's own TODOs are none of its business."""
    launch = build_launch(order, repository, settings)
    requested = launch.events[0].model_copy(update={"progress": EMPTY_PROGRESS, "contract": [], "settings": settings})
    return replace(launch, events=[requested, *events])


def load_committed_project(home: Repository, settings: Settings) -> SdkProject:
    project = SdkProject.load(home.root, home.head_files(), settings)
    for path in sorted({*project.description.files, settings.sdk_conformance} & set(home.uncommitted_paths())):
        raise PawlError(f"{path} has changes that are not committed, and a run starts from the last commit. Commit it.")
    return project


def sdk_launch(wish: SdkRequest, project: SdkProject) -> Launch:
    home, sdks = Repository.find(project.home), project.select_sdks(wish.languages)
    named, heads = [each.name for each in project.description.select_operations(wish.named)], dict[str, str]()
    for repository in map(Repository.find, dict.fromkeys([home.root, *(sdk.root for sdk in sdks)])):
        if not (head := repository.head()):
            raise PawlError(f"{repository.root} has no commit, and a run starts from the last one. Commit the SDK.")
        heads[str(repository.root)] = head
    for sdk in sdks if wish.request != "drivers" else ():
        if sdk.driver_file not in Repository.find(sdk.root).head_files().entries:
            raise PawlError(f"The {sdk.name} SDK has no committed {sdk.driver_file}. `pawl sdk init` drafts one.")
    subject = one_line(", ".join(named), 60) or {"new": "what is missing", "update": "what has changed"}.get(
        wish.request, "everything"
    )
    goal = wish.prompt or _TITLES.get(wish.request, "Add conformance drivers to the SDKs").format(subject)
    settings = gate_settings_for([sdk for sdk in sdks if sdk.root == home.root], project.settings, with_own=True)
    settings = with_skills("sdk", settings, home.root).model_copy(
        update={"kb_index": settings.sdk_index, "pr": settings.pr is not False, "review_first": False}
    )
    languages = [sdk.name for sdk in sdks]
    commission = SdkRunRequested(
        home=str(home.root),
        heads=heads,
        languages=languages,
        conformance=project.conformance,
        request=wish.request,
        named=named,
    )
    return _launch(RunRequest(SDK, goal, wish.approves_itself), home, settings, commission)


def _commission(job: SdkJob, sdks: Sequence[Sdk], targets: list[str], **more: Any) -> SdkRunRequested:
    state, languages = job.state, [sdk.name for sdk in sdks]
    known = [each for each in state.known if each.partition(" ")[0] in languages]
    shared = {"home": state.home, "heads": state.heads, "conformance": state.conformance, "known": known}
    return SdkRunRequested.model_validate({"languages": languages, "targets": targets, **shared, **more})


def language_launch(job: SdkJob, task: SdkTask, sdk: Sdk) -> Launch:
    """It starts from all that earlier tasks have done, and has no budget but its parent's."""
    state, repository = job.state, Repository.find(sdk.root)
    head, tree = state.heads[str(sdk.root)], state.trees[str(sdk.root)]
    base = head if repository.tree_of(head) == tree else repository.commit(tree, head, "The tasks so far\n")
    (report,) = (each for each in state.survey if each.language == sdk.name)
    allowed = [*job.settings.allow_test_changes, *tests_that_may_change(job, [task], [sdk])]
    own = {"allow_test_changes": allowed, "require": "green" if task.operation == WHOLE_SDK else job.settings.require}
    settings = gate_settings_for([sdk], job.settings).model_copy(update=_OF_A_CHILD | own)
    survey = [SdkReport(language=sdk.name, problems=report.problems_of([task.operation]))]
    commission = _commission(job, [sdk], [*state.targets, task.operation], survey=survey)
    launch = _launch(RunRequest(ONE_LANGUAGE, f"{sdk.name}: {task.label}", base=base), repository, settings, commission)
    return replace(launch, limits=Limits())


def repository_launch(job: SdkJob, root: Path) -> Launch:
    state = job.state
    sdks = [sdk for sdk in job.project.select_sdks(state.languages) if sdk.root == root]
    results = [each for each in state.results if each.language in (sdk.name for sdk in sdks)]
    tasks = [
        SdkTask(operation=name, languages=[e.language for e in results if e.operation == name])
        for name in state.targets
    ]
    settings = gate_settings_for(sdks, job.settings).model_copy(update={"deploy": False})
    plan = plan_for(job, [each for each in tasks if each.languages], sdks, state.conformance)
    order = RunRequest(ONE_REPOSITORY, state.goal, state.approves_itself, base=state.heads[str(root)])
    events: list[Event[Any]] = [
        _commission(job, sdks, state.targets, results=results),
        PlanProposed(plan=plan),
        PlanDecided(status="approved"),
    ]
    return replace(_launch(order, Repository.find(root), settings, *events), limits=Limits())

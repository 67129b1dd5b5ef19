"""Validates a request for a run and its settings, and turns them into the run's first event."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pawlwork.config.loader import with_flags
from pawlwork.config.settings import Settings
from pawlwork.editor.outside.presets import preset_for, require_installed
from pawlwork.engine.budget import unenforceable_limit_error
from pawlwork.engine.events import Event, LimitsChanged, WarningAdded
from pawlwork.engine.run import Run
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.gate.check_detection import is_blank_repository
from pawlwork.gate.factory import checks_are_guesses, has_checks, with_detected_checks
from pawlwork.home import PROJECT_FILE
from pawlwork.models.factory import open_model, require_prices
from pawlwork.models.messages import Image
from pawlwork.models.model import Model
from pawlwork.project_id import git_folder_of, project_id
from pawlwork.redaction import Redactor
from pawlwork.text import one_line, read_user_file
from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workflows.commit_style import read_commit_style
from pawlwork.workflows.delivery.events import DeliveryRequested, ImagesAttached, SettingsChanged
from pawlwork.workflows.delivery.limits import describe_limits, explicit_usage_limits, run_limits
from pawlwork.workflows.delivery.progress.progress_file import EMPTY_PROGRESS
from pawlwork.workflows.delivery.progress.todos import MAX_TODOS, parse_todos
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.state.deploy import needs_planned_commands
from pawlwork.workflows.skills import with_skills
from pawlwork.workflows.uncommitted_work import snapshot_uncommitted_work
from pawlwork.workspace.git.remote import current_branch, upstream_name
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.status import uncommitted_paths
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.sandbox.selection import choose_sandbox
from pawlwork.workspace.trees.revisions import head_or_empty_commit

MAX_GOAL_CHARACTERS = 100_000


class RunRequest(NamedTuple):
    """What the user asks for, apart from the settings."""

    workflow: str
    goal: str
    auto_approve: bool = False
    prompt_file: Path | None = None
    issue: int | None = None
    schedule: str | None = None
    base: str | None = None  # A commit to start from instead of the checkout's HEAD.
    is_forced: bool = False  # The issue is taken even if it is closed, or has a run.
    include_uncommitted: bool = False
    images: Sequence[Image] = ()
    target: str | None = None  # The branch for the pull request, instead of the checkout's.
    started_by: str | None = None  # By default, the user of this machine.
    watched: str | None = None


class _Start(NamedTuple):
    commit: str | None
    included: int = 0  # How many uncommitted paths it holds.
    left_out: Sequence[str] = ()


def build_launch(request: RunRequest, repository: Repository, settings: Settings) -> Launch:
    choose_sandbox(settings.sandbox)
    _check_publish_settings(settings, can_plan_commands=request.workflow == "run")

    start = _Start(request.base or repository.head())
    if request.include_uncommitted:
        start = _commit_uncommitted_work(request, repository, settings)
    head = start.commit
    tree = repository.tree_of(head) if head else repository.empty_tree()
    files = repository.files(tree)
    has_detected_checks = checks_are_guesses(settings, files) and request.workflow in ("run", "goal")
    settings = _with_checks_and_skills(request.workflow, settings, repository, files)
    progress = _read_progress_file(repository.root / settings.progress_file)
    uncommitted_count = (
        0 if request.include_uncommitted or request.watched else _count_uncommitted_paths(request, repository, settings)
    )
    base = head or repository.commit(tree, None, "Start the repository\n", sign_if_configured=True)

    requested = DeliveryRequested(
        goal=request.goal,
        settings=settings,
        approves_itself=request.auto_approve,
        checkout=str(repository.root),
        base=base,
        base_tree=tree,
        left_out=uncommitted_count,
        started_with=start.included,
        progress=progress,
        contract=parse_todos(progress),
        is_new_project=is_blank_repository(files),
        has_detected_checks=has_detected_checks,
        started_on=request.target or upstream_name(repository, current_branch(repository)),
        started_by=request.started_by or local_user(),
        watched=request.watched,
        issue=request.issue,
        schedule=request.schedule,
    )
    events: list[Event[Any]] = [requested]
    if request.images:
        events.append(ImagesAttached(images=list(request.images)))
    if start.left_out:
        paths = one_line(", ".join(start.left_out), 300)
        events.append(WarningAdded(text=f"Not taken from your checkout: {paths}. `git add` what belongs in a commit."))
    project = project_id(git_folder_of(repository.root))
    return Launch(request.workflow, _title_of(request.goal), events, run_limits(settings), project=project)


def _commit_uncommitted_work(request: RunRequest, repository: Repository, settings: Settings) -> _Start:
    """The commit is on no branch of the user's."""
    head = head_or_empty_commit(repository)
    work = snapshot_uncommitted_work(repository, head, _read_from_checkout(request, repository, settings))
    if not work.paths:
        return _Start(repository.head(), 0, work.left_out)
    subject = read_commit_style(repository, head).adapt("Start from uncommitted work", "chore")
    commit = repository.commit(work.tree, repository.head(), f"{subject}\n", sign_if_configured=True)
    return _Start(commit, len(work.paths), work.left_out)


def _with_checks_and_skills(workflow: str, settings: Settings, repository: Repository, files: TreeFiles) -> Settings:
    settings = with_detected_checks(settings, repository, files, "green" if workflow == "goal" else "no-worse")
    if workflow in ("run", "goal"):
        settings = with_skills("repair", settings, repository.root)
    may_add_checks = settings.detect_checks and not files.entries
    if workflow == "goal" and not has_checks(settings, files) and not may_add_checks:
        raise PawlError("No check was found in the committed files, so nothing could prove the goal. Give --check CMD.")
    return settings


def _read_progress_file(file: Path) -> str:
    if not file.exists():
        return EMPTY_PROGRESS
    progress = read_user_file(file)
    if len(parse_todos(progress)) > MAX_TODOS:
        raise PawlError(f"{file} has over {MAX_TODOS} TODOs. Split it, and give each part a run.")
    return progress


def _count_uncommitted_paths(request: RunRequest, repository: Repository, settings: Settings) -> int:
    """Counts the uncommitted paths that the run will not see, so that the user can be advised to commit them."""
    uncommitted = set(uncommitted_paths(repository)) - _read_from_checkout(request, repository, settings)
    # The run uses the checkout's installed dependencies, so the advice to commit them would be wrong.
    folders = [path.rstrip("/") for path in uncommitted if path.endswith("/")]
    return len(uncommitted) - len(third_party_paths(folders))


def _read_from_checkout(request: RunRequest, repository: Repository, settings: Settings) -> set[str]:
    """The files that tell the run what to do, and are no part of its work."""
    paths = {settings.progress_file, PROJECT_FILE}
    if request.prompt_file:
        paths.add(os.path.relpath(request.prompt_file.resolve(), repository.root))
    return paths


def local_user() -> str:
    return os.environ.get("USER") or os.environ.get("LOGNAME") or ""


def _title_of(goal: str) -> str:
    first_line = Redactor.for_environment().mask(goal).partition("\n")[0]
    return one_line(first_line.lstrip("# "))


def validate_goal(text: str) -> str:
    if not text.strip():
        raise PawlError("Say what to do: give the prompt in quotes, or --prompt-file FILE.")
    if len(text) > MAX_GOAL_CHARACTERS:
        raise PawlError(f"The prompt is over {MAX_GOAL_CHARACTERS:,} characters. Put the details in a committed file.")
    return text.strip()


def with_workflow_defaults(workflow: str, settings: Settings) -> Settings:
    """Gives `pr` a value. It is unset only in runs stored before forges were supported, which therefore stay local."""
    if settings.pr is not None:
        return settings
    wants_pull_request = workflow == "run" or settings.create_repo or settings.follow
    return settings.model_copy(update={"pr": wants_pull_request})


def required_roles(workflow: str, settings: Settings) -> list[str]:
    roles = []
    if workflow == "run":
        roles.append("planner")
    roles.append("editor")
    if settings.review or settings.review_first:
        roles.append("reviewer")
    return roles


def check_models(workflow: str, settings: Settings) -> list[Model]:
    """Returns the models that the run will call. Raises if one of them, the agent or a limit cannot be used."""
    names = [settings.model_for(role) for role in required_roles(workflow, settings)]
    names.append(settings.fallback_model)
    models = [open_model(name, settings) for name in dict.fromkeys(names) if name]
    preset = preset_for(settings)
    if preset:
        require_installed(preset)
        if preset.protocol == "command":
            _refuse_unenforceable_limits(preset.name, settings)
    require_prices(models, settings, "max_cost", "use --max-tokens")
    return models


def _refuse_unenforceable_limits(agent: str, settings: Settings) -> None:
    """An agent that is a plain command reports neither its steps nor its usage."""
    limits = explicit_usage_limits(settings)
    if limits:
        raise unenforceable_limit_error(agent, "usage", limits[0])
    if settings.max_steps != Settings().max_steps:
        raise PawlError(f"{agent} reports no steps, so max_steps cannot hold. Remove it, and set agent_timeout.")


def _check_publish_settings(settings: Settings, can_plan_commands: bool) -> None:
    if settings.checkpoint_only and (settings.deploy or settings.create_repo):
        raise PawlError("--checkpoint-only commits nothing, so there is nothing to push or deploy. Leave it out.")
    if settings.deploy:
        has_only_one_command = bool(settings.deploy_run) != bool(settings.deploy_verify)
        if has_only_one_command or (needs_planned_commands(settings) and not can_plan_commands):
            raise PawlError(f"--deploy needs the commands run and verify. Set them under [deploy] in {PROJECT_FILE}.")
    for name in settings.deploy_diagnose:
        if name in settings.deploy_recover:
            raise PawlError(f"{name} is under both [deploy.diagnose] and [deploy.recover]. Rename one.")


def check_cluster_settings(settings: Settings) -> None:
    local_only = {
        "--deploy": settings.deploy,
        "--create-repo": settings.create_repo,
        "check_files": settings.check_files,
        "mcp_servers": settings.mcp_servers,
    }
    for name, is_set in local_only.items():
        if is_set:
            raise PawlError(f"{name} is tied to one machine, so a cluster's run cannot have it. Leave it out.")


async def reconfigure(run: Run[DeliveryState], flags: Mapping[str, object], on_worker: bool = False) -> list[Model]:
    """Applies `flags` to the settings that the run started with, and returns the models that it will call here.

    A cluster's run needs keys and agents only on a worker, so they are checked only there.
    """
    state = run.state
    settings = with_flags(_settings_as_given(state), flags)
    can_plan_commands = bool(state.plan.deploy) if state.plan else state.workflow == "run"
    _check_publish_settings(settings, can_plan_commands)
    if state.queue:
        check_cluster_settings(settings)
    models = []
    if on_worker or not state.queue:
        models = check_models(state.workflow, settings)

    has_changed = settings.model_dump() != state.settings.model_dump()
    new_explicit_limits = set(explicit_usage_limits(settings)) - set(state.limits.typed)
    if has_changed or (new_explicit_limits and not run.parent):
        await run.record(SettingsChanged(settings=settings), LimitsChanged(limits=run_limits(settings)))
        await run.note(f"limits: {describe_limits(settings)}", "plain")
    return models


def _settings_as_given(state: DeliveryState) -> Settings:
    """Settings are stored in full, which makes a default `max_tokens` look as if the user had set it."""
    values = state.settings.model_dump()
    if "max_tokens" not in state.limits.typed and state.settings.max_tokens == Settings().max_tokens:
        del values["max_tokens"]
    return Settings.model_validate(values)

"""Checks a request for a run, and turns it into the run's first events."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pawlwork.config.loader import PROJECT_FILE, with_flags
from pawlwork.config.settings import Settings
from pawlwork.editor.outside.presets import preset_for, require_installed
from pawlwork.engine.budget import unenforceable_limit_error
from pawlwork.engine.events import LimitsChanged
from pawlwork.engine.run import Run
from pawlwork.engine.state import Limits
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.gate.check_detection import is_blank_repository
from pawlwork.gate.factory import has_checks, with_detected_checks
from pawlwork.models.factory import open_model, require_prices
from pawlwork.models.model import Model
from pawlwork.project_id import git_folder_of, project_id
from pawlwork.quantities import count_of, format_cost, format_duration
from pawlwork.redaction import Redactor
from pawlwork.text import one_line, read_user_file
from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workflows.delivery.deploy.live_system import needs_planned_commands
from pawlwork.workflows.delivery.events import DeliveryRequested, SettingsChanged
from pawlwork.workflows.delivery.progress.progress_file import EMPTY_PROGRESS
from pawlwork.workflows.delivery.progress.todos import MAX_TODOS, parse_todos
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.skills import with_skills
from pawlwork.workspace.git.remote import current_branch, upstream_name
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.sandbox.selection import choose_sandbox

MAX_GOAL_CHARACTERS = 100_000


def required_roles(workflow: str, settings: Settings) -> list[str]:
    return [
        *(["planner"] if workflow == "run" else []),
        "editor",
        *(["reviewer"] if settings.review or settings.review_first else []),
    ]


def check_models(workflow: str, settings: Settings) -> list[Model]:
    names = [settings.model_for(role) for role in required_roles(workflow, settings)]
    models = [open_model(name, settings) for name in dict.fromkeys([*names, settings.fallback_model]) if name]
    if preset := preset_for(settings):
        require_installed(preset)
        if preset.protocol == "command":
            _refuse_unseen_limits(preset.name, settings)
    require_prices(models, settings, "max_cost", "use --max-tokens")
    return models


def _refuse_unseen_limits(agent: str, settings: Settings) -> None:
    """A command tells nothing of its steps or its spending."""
    for limit in _typed_limits(settings):
        raise unenforceable_limit_error(agent, "usage", limit)
    if settings.max_steps != Settings().max_steps:
        raise PawlError(f"{agent} reports no steps, so max_steps cannot hold. Remove it, and set agent_timeout.")


def _typed_limits(settings: Settings) -> list[str]:
    """Of those that only an agent's own reports can hold."""
    typed = []
    if isinstance(settings.max_cost, float):
        typed.append("max_cost")
    if settings.max_tokens and "max_tokens" in settings.model_fields_set:
        typed.append("max_tokens")
    return typed


def validate_goal(text: str) -> str:
    if not text.strip():
        raise PawlError("Say what to do: give the prompt in quotes, or --prompt-file FILE.")
    if len(text) > MAX_GOAL_CHARACTERS:
        raise PawlError(f"The prompt is over {MAX_GOAL_CHARACTERS:,} characters. Put the details in a committed file.")
    return text.strip()


class RunRequest(NamedTuple):
    """What a person asks for, apart from the settings."""

    workflow: str
    goal: str
    auto_approve: bool = False
    prompt_file: Path | None = None
    issue: int | None = None
    schedule: str | None = None
    base: str | None = None  # A commit to start from, in place of the checkout's.


def with_workflow_defaults(workflow: str, settings: Settings) -> Settings:
    """`pr` stays unset only in runs from before there were forges, which therefore stay local."""
    wanted = workflow == "run" or settings.create_repo or settings.follow
    return settings.model_copy(update={"pr": wanted}) if settings.pr is None else settings


def build_launch(order: RunRequest, repository: Repository, settings: Settings) -> Launch:
    workflow, goal, prompt_file = order.workflow, order.goal, order.prompt_file
    choose_sandbox(settings.sandbox)
    _check_shipping(settings, can_plan_commands=workflow == "run")
    head = order.base or repository.head()
    tree = repository.tree_of(head) if head else repository.empty_tree()
    files = repository.files(tree)
    settings = with_detected_checks(settings, repository, files, "green" if workflow == "goal" else "no-worse")
    settings = with_skills("repair", settings, repository.root) if workflow in ("run", "goal") else settings
    may_bring_checks = settings.detect_checks and not files.entries
    if workflow == "goal" and not has_checks(settings, files) and not may_bring_checks:
        raise PawlError("No check was found in the committed files, so nothing could prove the goal. Give --check CMD.")
    progress = _progress_in(repository.root / settings.progress_file)
    taken = {
        settings.progress_file,
        PROJECT_FILE,
        prompt_file and os.path.relpath(prompt_file.resolve(), repository.root),
    }
    uncommitted = set(repository.uncommitted_paths()) - taken
    # Dependencies are borrowed, so the advice to commit them would be wrong.
    third_party_folders = third_party_paths(path.rstrip("/") for path in uncommitted if path.endswith("/"))
    requested = DeliveryRequested(
        goal=goal,
        settings=settings,
        approves_itself=order.auto_approve,
        checkout=str(repository.root),
        base=head or repository.commit(tree, None, "Start the repository\n", sign_if_configured=True),
        base_tree=tree,
        left_out=len(uncommitted) - len(third_party_folders),
        progress=progress,
        contract=parse_todos(progress),
        is_new_project=is_blank_repository(files),
        started_on=upstream_name(repository, current_branch(repository)),
        issue=order.issue,
        schedule=order.schedule,
    )
    title = one_line(Redactor.for_environment().mask(goal).partition("\n")[0].lstrip("# "))
    return Launch(workflow, title, [requested], _limits(settings), project=project_id(git_folder_of(repository.root)))


def _check_shipping(settings: Settings, can_plan_commands: bool) -> None:
    if settings.checkpoint_only and (settings.deploy or settings.create_repo):
        raise PawlError("--checkpoint-only commits nothing, so there is nothing to push or deploy. Leave it out.")
    is_half_set = bool(settings.deploy_run) != bool(settings.deploy_verify)
    if settings.deploy and (is_half_set or (needs_planned_commands(settings) and not can_plan_commands)):
        raise PawlError(f"--deploy needs the commands run and verify. Set them under [deploy] in {PROJECT_FILE}.")
    for name in settings.deploy_diagnose.keys() & settings.deploy_recover.keys():
        raise PawlError(f"{name} is under both [deploy.diagnose] and [deploy.recover]. Rename one.")


def check_cluster_settings(settings: Settings) -> None:
    tied = {"--deploy": settings.deploy, "--create-repo": settings.create_repo, "check_files": settings.check_files}
    for name in (name for name, is_set in tied.items() if is_set):
        raise PawlError(f"{name} is tied to one machine, so a cluster's run cannot have it. Leave it out.")


def _progress_in(file: Path) -> str:
    progress = read_user_file(file) if file.exists() else EMPTY_PROGRESS
    if len(parse_todos(progress)) > MAX_TODOS:
        raise PawlError(f"{file} has over {MAX_TODOS} TODOs. Split it, and give each part a run.")
    return progress


async def reconfigure(run: Run[DeliveryState], flags: Mapping[str, object], is_here: bool = False) -> list[Model]:
    """A resumed run keeps the settings that it started with, apart from the flags given now.

    A cluster's run needs keys and agents only where it works, which `is_here` says.
    """
    settings = with_flags(_as_typed(run.state), flags)
    plan = run.state.plan
    _check_shipping(settings, can_plan_commands=bool(plan.deploy) if plan else run.state.workflow == "run")
    if run.state.queue:
        check_cluster_settings(settings)
    models = check_models(run.state.workflow, settings) if is_here or not run.state.queue else []
    is_newly_typed = bool(set(_typed_limits(settings)) - set(run.state.limits.typed)) and not run.parent
    if settings.model_dump() != run.state.settings.model_dump() or is_newly_typed:
        await run.record(SettingsChanged(settings=settings), LimitsChanged(limits=_limits(settings)))
        await run.note(f"limits: {describe_limits(settings)}", "plain")
    return models


def _as_typed(state: DeliveryState) -> Settings:
    """Stored settings are written out whole, and no longer tell a default from the same value typed."""
    values = state.settings.model_dump()
    if "max_tokens" not in state.limits.typed and state.settings.max_tokens == Settings().max_tokens:
        del values["max_tokens"]
    return Settings.model_validate(values)


def _limits(settings: Settings) -> Limits:
    return Limits(
        max_runtime=settings.max_runtime,
        max_tokens=settings.max_tokens,
        max_cost=settings.cost_limit,
        typed=_typed_limits(settings),
    )


def describe_limits(settings: Settings) -> str:
    where = " where the price is known" if settings.max_cost == "default" else ""
    limits = [
        settings.max_rounds and count_of(settings.max_rounds, "round"),
        settings.max_failures and f"{count_of(settings.max_failures, 'failure')} in a row",
        settings.max_runtime and format_duration(settings.max_runtime),
        settings.max_tokens and count_of(settings.max_tokens, "token"),
        settings.cost_limit and format_cost(settings.cost_limit) + where,
    ]
    return ", ".join(str(limit) for limit in limits if limit) or "none"

"""Repositories for cases, and runs in them. Each attempt has its own, which holds nothing but the case's files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pawlwork.config.settings import Settings
from pawlwork.engine.engine import Engine
from pawlwork.engine.run import RunObserver
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import AttemptSlot, Harness
from pawlwork.evals.suites import ProjectCase, Suite
from pawlwork.gate.execution.pool import remove_idle_trees
from pawlwork.models.embedded import download_embedded_models
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.launch import check_models, required_roles
from pawlwork.workflows.delivery.snapshots import worktrees
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.remote import Remote
from pawlwork.workspace.git.repository import Repository

# Nothing leaves the machine, nobody is told, and no attempt learns from another.
_CONTAINED = {"pr": False, "follow": False, "deploy": False, "create_repo": False, "notify": None, "learn": False}
_ONE_ROUND = {"max_rounds": 1, "review": False, "review_first": False, "fallback_model": None}


def isolate_settings(settings: Settings, with_loop: bool) -> Settings:
    return settings.model_copy(update=_CONTAINED | {"hidden_checks": []} | ({} if with_loop else _ONE_ROUND))


def prepare_models(workflow: str, settings: Settings) -> None:
    first_role = required_roles(workflow, settings)[0]
    if not settings.has_outside_agent and not settings.model_for(first_role):
        raise PawlError("No model is chosen. Pass --model PROVIDER:NAME, or --agent NAME.")
    download_embedded_models(check_models(workflow, settings))


def _new_repository(root: Path) -> Repository:
    remove_path(root)
    root.mkdir(parents=True)
    run_git(["init", "--quiet", "--initial-branch=main", "--template="], root)
    return Repository.find(root)


def with_files(repository: Repository, tree: str, files: Mapping[str, str]) -> str:
    modes = {path: "100755" if text.startswith("#!") else "100644" for path, text in files.items()}
    return repository.edit_tree(
        tree, {path: repository.store_blob(text.encode(), modes[path]) for path, text in files.items()}
    )


async def create_case_repository(suite: Suite, case: ProjectCase, root: Path) -> Repository:
    """With one commit, since a project's later history has the solution."""
    repository = _new_repository(root)
    tree = repository.empty_tree()
    if case.folder:
        if not (folder := suite.path(case.folder)).is_dir():
            raise PawlError(f"{folder} is not there. A case's folder counts from the suite's file.")
        (git := repository.git_for(folder, root / ".git/case-index"))("add", "--all")
        tree = git("write-tree")
    elif case.repository:
        address = case.repository if ":" in case.repository.partition("/")[0] else str(suite.path(case.repository))
        tree = repository.tree_of(await Remote(repository, address).fetch_shallow(case.commit))
    repository.set_ref("refs/heads/main", repository.commit(with_files(repository, tree, case.files), None, "Start\n"))
    return repository


async def copy_repository(source: Path, root: Path) -> Repository:
    repository = _new_repository(root)
    repository.set_ref("refs/heads/main", await Remote(repository, str(source)).fetch_shallow("main"))
    repository.checkout("reset", "--quiet", "--hard")
    return repository


async def run_until_stopped(bench: Harness[Any], slot: AttemptSlot, launch: Callable[[], Launch]) -> Any:
    """The state of the slot's run. One that was cut off goes on; one that waits for a person is stopped."""
    engine = Engine(bench.journal, WORKFLOWS, RunObserver())
    opening = engine.open(slot.run) if slot.run else engine.start(replace(launch(), eval_report=bench.report))
    async with opening as run:
        if not slot.run:
            slot.on_start(run.state.id)
        elif run.state.status in ("running", "stopped"):
            await engine.resume(run)
        await engine.drive(run)
        state = run.state.model_copy()
        await engine.stop(run)
        await worktrees.remove_worktree(run)
        return state


def final_tree(repository: Repository, state: DeliveryState) -> str:
    """What a person would be left with: the delivery, or else the best round."""
    commit = state.commit or next(reversed(state.own_commits), None)
    return repository.tree_of(commit) if commit else state.tree


def free_trees(bench: Harness[Any], repository: Repository) -> None:
    remove_idle_trees(bench.journal.home, repository)

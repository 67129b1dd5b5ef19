"""What the repair and SDK harnesses share. Each attempt gets a repository that holds nothing but the case's files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pawlwork.config.loader import SettingValues
from pawlwork.config.settings import Settings
from pawlwork.engine.engine import Engine
from pawlwork.engine.run import RunObserver
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.evals.harnesses.base import AttemptSlot, Harness
from pawlwork.evals.suites import ProjectCase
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

P = TypeVar("P", bound=ProjectCase)

# Nothing leaves the machine, nobody is notified, and no attempt learns from another.
_ISOLATED = {"pr": False, "follow": False, "deploy": False, "create_repo": False, "notify": None, "learn": False}
_WITHOUT_LOOP = {"max_rounds": 1, "review": False, "review_first": False, "fallback_model": None}


class ProjectHarness(Harness[P]):
    def isolated_settings(self, checkout: Path | None, case_values: SettingValues | None = None) -> Settings:
        overrides: dict[str, object] = {**_ISOLATED, "hidden_checks": []}
        if not self.conditions.with_loop:
            overrides |= _WITHOUT_LOOP
        return self.conditions.settings(self.suite, checkout, case_values).model_copy(update=overrides)

    def prepare_models(self, workflow: str) -> None:
        settings = self.isolated_settings(None)
        first_role = required_roles(workflow, settings)[0]
        if not settings.has_outside_agent and not settings.model_for(first_role):
            raise PawlError("No model is chosen. Pass --model PROVIDER:NAME, or --agent NAME.")
        download_embedded_models(check_models(workflow, settings))

    async def create_source_repository(self, case: P) -> Repository:
        """Creates the repository that the attempts copy. It has one commit, as later ones would have the solution."""
        root = self.folder_of(case) / "source"
        repository = _new_repository(root)
        tree = repository.empty_tree()
        if case.folder:
            folder = self.suite.resolve_path(case.folder)
            if not folder.is_dir():
                raise PawlError(f"{folder} is not there. A case's folder is relative to the suite's file.")
            git = repository.git_for(folder, root / ".git/case-index")
            git("add", "--all")
            tree = git("write-tree")
        elif case.repository:
            is_url = ":" in case.repository.partition("/")[0]
            address = case.repository if is_url else str(self.suite.resolve_path(case.repository))
            tree = repository.tree_of(await Remote(repository, address).fetch_shallow(case.commit))
        commit = repository.commit(add_files(repository, tree, case.files), None, "Start\n")
        repository.set_ref("refs/heads/main", commit)
        return repository

    async def open_attempt_repository(self, case: P, slot: AttemptSlot) -> Repository:
        root = slot.folder / "project"
        if slot.run:
            return Repository.find(root)
        repository = _new_repository(root)
        source = Remote(repository, str(self.folder_of(case) / "source"))
        repository.set_ref("refs/heads/main", await source.fetch_shallow("main"))
        repository.checkout("reset", "--quiet", "--hard")
        return repository

    async def run_until_stopped(self, slot: AttemptSlot, make_launch: Callable[[], Launch]) -> Any:
        """Returns the final state of the slot's run. An interrupted run is resumed, and a waiting one is stopped."""
        engine = Engine(self.journal, WORKFLOWS, RunObserver())
        opening = (
            engine.open(slot.run) if slot.run else engine.start(replace(make_launch(), eval_report=self.report_id))
        )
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

    def remove_gate_trees(self, repository: Repository) -> None:
        remove_idle_trees(self.journal.home, repository)


def _new_repository(root: Path) -> Repository:
    remove_path(root)
    root.mkdir(parents=True)
    run_git(["init", "--quiet", "--initial-branch=main", "--template="], root)
    return Repository.find(root)


def add_files(repository: Repository, tree: str, files: Mapping[str, str]) -> str:
    """Returns `tree` with these files in it. A file that starts with `#!` is made executable."""
    entries = {}
    for path, text in files.items():
        mode = "100755" if text.startswith("#!") else "100644"
        entries[path] = repository.store_blob(text.encode(), mode)
    return repository.edit_tree(tree, entries)


def final_tree(repository: Repository, state: DeliveryState) -> str:
    """Returns what a user would be left with: the delivery, or else the best round."""
    commit = state.commit or next(reversed(state.own_commits), None)
    if commit:
        return repository.tree_of(commit)
    return state.tree


def delivery_scores(state: DeliveryState, has_passed: bool) -> dict[str, float]:
    is_delivered = state.status == "delivered"
    return {"delivered": is_delivered, "false_delivery": is_delivered and not has_passed}

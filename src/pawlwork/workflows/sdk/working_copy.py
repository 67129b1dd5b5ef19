"""Loads an SDK project, or a lone API description, from the user's checkout."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pawlwork.config.loader import load_settings
from pawlwork.text import read_user_file
from pawlwork.toolchains.detection import build_output_folders
from pawlwork.workflows.sdk.diff.contract import Contract
from pawlwork.workflows.sdk.launch import SdkRequest, load_committed_project, sdk_launch
from pawlwork.workflows.sdk.openapi.description import ApiDescription, load_description
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees import revisions


def snapshot_working_tree(repository: Repository) -> tuple[str, str]:
    """Returns the last commit, and a tree of the files as they are now."""
    head = revisions.head_or_empty_commit(repository)
    snapshot = revisions.snapshot_checkout(repository, head, build_output_folders(repository.root))
    return head, snapshot.tree


def load_working_project(folder: Path, flags: Mapping[str, object]) -> SdkProject:
    """Loads the project with its uncommitted changes."""
    repository = Repository.find(folder)
    _, tree = snapshot_working_tree(repository)
    return SdkProject.load(repository.root, repository.files(tree), load_settings(repository.root, flags))


def read_description(file: str) -> ApiDescription:
    return load_description(file, _read_file)


def read_contract(file: str) -> Contract:
    return Contract(file, _read_file)


def _read_file(path: str) -> str:
    return read_user_file(Path(path), MAX_DESCRIPTION_BYTES)


def prepare_project(
    request: SdkRequest, folder: Path, flags: Mapping[str, object], choose_model: Callable[[], Mapping[str, str]]
) -> SdkProject:
    """Loads the committed project for a run. Asks for a model if none is set."""
    repository = Repository.find(folder)
    settings = load_settings(repository.root, flags)
    project = load_committed_project(repository, settings)
    if settings.has_outside_agent or all(settings.model_for(role) for role in ("planner", "editor", "reviewer")):
        return project
    sdk_launch(request, project)  # Reports what is wrong with the request before the user is asked for a model.
    return replace(project, settings=settings.model_copy(update=choose_model()))

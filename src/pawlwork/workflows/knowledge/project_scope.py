"""Keeps what one project's runs put into the SDK index away from another project that has the same folder name."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pawlwork.config.project_name import project_name
from pawlwork.config.settings import Settings
from pawlwork.project_id import git_folder_of
from pawlwork.workspace.git.repository import Repository

_PROJECTS_KEY = "pawl_projects"


def project_scope_metadata(checkouts: Iterable[Path], settings: Settings) -> dict[str, Any]:
    """Return the metadata that limits a source to these checkouts' projects.

    A user who names the product or the store means to share the documents, so then there is no limit.
    """
    if settings.sdk_product or settings.kb_store:
        return {}
    projects = {project_name(git_folder_of(root)) for root in checkouts}
    return {_PROJECTS_KEY: sorted(projects)}


def is_in_project_scope(repository: Repository, metadata: Mapping[str, Any]) -> bool:
    if _PROJECTS_KEY not in metadata:
        return True
    return project_name(repository.git.folder) in metadata[_PROJECTS_KEY]

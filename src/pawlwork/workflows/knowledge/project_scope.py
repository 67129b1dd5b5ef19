"""Keeps what one project's runs put into the SDK index from the runs of another that has the same folder name."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pawlwork.config.project_name import project_name
from pawlwork.config.settings import Settings
from pawlwork.project_id import git_folder_of
from pawlwork.workspace.git.repository import Repository

_KEY = "pawl_projects"


def project_scope_metadata(checkouts: Iterable[Path], settings: Settings) -> dict[str, Any]:
    """Metadata for a source. To name the product or the store is to share the documents."""
    if settings.sdk_product or settings.kb_store:
        return {}
    return {_KEY: sorted({project_name(git_folder_of(root)) for root in checkouts})}


def is_in_project_scope(repository: Repository, metadata: Mapping[str, Any]) -> bool:
    return _KEY not in metadata or project_name(repository.git.folder) in metadata[_KEY]

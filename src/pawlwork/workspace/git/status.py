"""Tells what the user has not committed."""

from contextlib import suppress

from pawlwork.workspace.git.filters import FilterError, GitFilters, filters_from_attributes
from pawlwork.workspace.git.repository import Repository


def uncommitted_paths(repository: Repository) -> list[str]:
    """The paths in the checkout that are changed, staged or untracked."""
    records = repository.checkout.records("status", "--porcelain", "--no-renames", "--untracked-files=normal")
    modified = [record[3:] for record in records if record.startswith(" M")]
    unchanged = _unchanged_once_filtered(repository, modified)
    return [record[3:] for record in records if record[3:] not in unchanged]


def _unchanged_once_filtered(repository: Repository, paths: list[str]) -> set[str]:
    """With its filter turned off, a file that was only touched looks edited."""
    filters = GitFilters(repository, None)
    filtered = filters.allowed(filters_from_attributes(repository.checkout, paths))
    if filtered:
        with suppress(FilterError), filters.enable(repository.checkout, filtered) as git:
            return set(filtered) - set(git.records("ls-files", "--modified"))
    return set()

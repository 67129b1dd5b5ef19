"""Questions about ancestry, and merges that touch no file on disk."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.workspace.git.command import GitError
from pawlwork.workspace.git.repository import Repository


class MergedTree(NamedTuple):
    tree: str  # The files in `conflicts` have conflict markers.
    conflicts: list[str]


def history_contains(repository: Repository, tips: Sequence[str], commit: str) -> bool:
    """Whether `commit` is in the history of one of `tips`."""
    if repository.resolve(f"{commit}^{{commit}}") is None:
        return False
    return count_commits_ahead(repository, commit, tips) == 0


def count_commits_ahead(repository: Repository, commit: str, tips: Sequence[str]) -> int:
    """How many commits in the history of `commit` are in the history of none of `tips`."""
    return int(repository.git("rev-list", "--count", commit, "--not", *tips))


def independent_commits(repository: Repository, commits: Sequence[str]) -> list[str]:
    """The commits that are not an ancestor of another one, in their original order."""
    if len(commits) < 2:
        return list(commits)
    independent = repository.git("merge-base", "--independent", *commits).split()
    return [commit for commit in dict.fromkeys(commits) if commit in independent]


def merge_commits(repository: Repository, ours: str, theirs: str) -> MergedTree:
    arguments = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]
    try:
        # A bare repository reads no .gitattributes, which could point a merge driver at an agent's script.
        output = repository.git.raw("-c", "core.bare=true", *arguments, ok=(0, 1))
    except GitError as error:
        if "usage:" in str(error):
            raise PawlError("Merging what is new on the remote needs git 2.38 or later. Upgrade git.") from None
        raise
    tree, *paths = os.fsdecode(output).split("\0")
    return MergedTree(tree, [path for path in paths if path])

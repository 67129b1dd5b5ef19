"""Ancestry, and merges that touch no file on disk."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.workspace.git.command import GitError
from pawlwork.workspace.git.repository import Repository


class MergedTree(NamedTuple):
    tree: str  # With conflict markers, where there are conflicts.
    conflicts: list[str]


def history_contains(repository: Repository, tips: Sequence[str], commit: str) -> bool:
    """Whether `commit` is in the history of one of `tips`."""
    return repository.resolve(f"{commit}^{{commit}}") is not None and not count_commits_ahead(repository, commit, tips)


def count_commits_ahead(repository: Repository, commit: str, tips: Sequence[str]) -> int:
    return int(repository.git("rev-list", "--count", commit, "--not", *tips))


def independent_commits(repository: Repository, commits: Sequence[str]) -> list[str]:
    """Those that no other of them holds, in their order."""
    kept = repository.git("merge-base", "--independent", *commits).split() if len(commits) > 1 else commits
    return [commit for commit in dict.fromkeys(commits) if commit in kept]


def merge_commits(repository: Repository, ours: str, theirs: str) -> MergedTree:
    # With no work tree, git reads no .gitattributes, which could aim a merge driver at an agent's script.
    arguments = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]
    try:
        tree, *conflicts = os.fsdecode(repository.git.raw("-c", "core.bare=true", *arguments, ok=(0, 1))).split("\0")
    except GitError as error:
        if "usage:" in str(error):
            raise PawlError("Merging what is new on the remote needs git 2.38 or later. Upgrade git.") from None
        raise
    return MergedTree(tree, list(filter(None, conflicts)))

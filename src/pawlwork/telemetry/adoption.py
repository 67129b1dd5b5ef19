"""Counts how many of a run's lines reached the default branch unchanged. It reads the checkout, and fetches nothing."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import WATCHED_BRANCH_REF, default_branches

_MAX_COMMITS = 30
_MAX_PATHSPECS = 1000
_HUNK_HEADER = re.compile(r"@@ -\S+ \+(\d+)")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


class Adoption(NamedTuple):
    delivered: int
    merged: int


class _AddedLine(NamedTuple):
    file_header: str
    number: int


def measure_adoption(checkout: str, base: str, tree: str) -> Adoption | None:
    """Returns None if the repository or the run's objects are gone.

    A squash or a rebase leaves no trace of the run's commit, so its lines are looked for in the first commits that
    touched its files. The commit that has the most of them counts, because a line that changed later was still merged.
    """
    try:
        repository = Repository.find(Path(checkout))
        pathspecs = _pathspecs(repository.changed_paths(base, tree))
        delivered = _added_lines(repository, base, tree, pathspecs)
        if not delivered:
            return Adoption(0, 0)
        merged = 0
        for commit in _later_commits(repository, base, pathspecs):
            not_in_commit = _added_lines(repository, commit, tree, pathspecs)
            merged = max(merged, len(delivered - not_in_commit))
            if merged == len(delivered):
                break
        return Adoption(len(delivered), merged)
    except PawlError:
        return None


def _pathspecs(paths: list[str]) -> list[str]:
    if len(paths) > _MAX_PATHSPECS:
        return []  # Git then reads every path. That is slower, but the command line cannot get too long.
    return [f":(literal){path}" for path in paths]


def _later_commits(repository: Repository, base: str, pathspecs: list[str]) -> Iterator[str]:
    watched = [WATCHED_BRANCH_REF] if repository.resolve(WATCHED_BRANCH_REF) else []
    for branch in [*watched, *default_branches(repository, is_checked_out=False)]:
        commits = repository.git("rev-list", "--first-parent", "--reverse", f"{base}..{branch}", "--", *pathspecs)
        yield from commits.split()[:_MAX_COMMITS]


def _added_lines(repository: Repository, old: str, new: str, pathspecs: list[str]) -> set[_AddedLine]:
    """Leaves out lines without a letter or a digit, such as a lone brace, which would match by chance."""
    patch = repository.git("diff-tree", "-r", "-p", "-U0", "--no-ext-diff", "--no-textconv", old, new, "--", *pathspecs)
    added = set()
    file_header = ""
    number = 0
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            file_header = line
            number = 0
        elif hunk := _HUNK_HEADER.match(line):
            number = int(hunk[1])
        elif number and line.startswith("+"):
            if _LETTER_OR_DIGIT.search(line):
                added.add(_AddedLine(file_header, number))
            number += 1
    return added

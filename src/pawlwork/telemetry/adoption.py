"""How many of a run's lines reached the default branch unchanged. It reads the checkout, and fetches nothing."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import default_branches

_COMMITS_TRIED = 30
_MOST_PATHS = 1000
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")

Lines = set[tuple[str, int]]


class Adoption(NamedTuple):
    delivered: int
    merged: int


def adoption_of(checkout: str, base: str, tree: str) -> Adoption | None:
    """None if the repository cannot tell any more.

    A squash or a rebase leaves no trace of the run's commit, so its lines are looked for in the first commits that
    touched its files. The one that has most of them counts: what changes later was still merged.
    """
    try:
        repository = Repository.find(Path(checkout))
        changed = repository.changed_paths(base, tree)
        # Without paths git reads them all. That is slower, and spares a command line that is too long.
        paths = [f":(literal){path}" for path in changed] if len(changed) <= _MOST_PATHS else []
        added, most = _lines(repository, base, tree, paths), 0
        for commit in _later_commits(repository, base, paths) if added else ():
            most = max(most, len(added - _lines(repository, commit, tree, paths)))
            if most == len(added):
                break
        return Adoption(len(added), most)
    except PawlError:
        return None


def _later_commits(repository: Repository, base: str, paths: list[str]) -> Iterator[str]:
    for branch in default_branches(repository, is_checked_out=False):
        listed = repository.git("rev-list", "--first-parent", "--reverse", f"{base}..{branch}", "--", *paths)
        yield from listed.split()[:_COMMITS_TRIED]


def _lines(repository: Repository, old: str, new: str, paths: list[str]) -> Lines:
    """Those that `new` adds. One without a letter or a digit, such as a lone brace, would match by chance."""
    found, file, number = set(), "", 0
    patch = repository.git("diff-tree", "-r", "-p", "-U0", "--no-ext-diff", "--no-textconv", old, new, "--", *paths)
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            file, number = line, 0
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number and line.startswith("+"):
            found |= {(file, number)} if re.search(r"[^\W_]", line) else set()
            number += 1
    return found

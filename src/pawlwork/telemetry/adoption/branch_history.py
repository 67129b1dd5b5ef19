"""What a branch did to its files since the oldest of many bases. It is read from git once, for all of them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from pawlwork.telemetry.adoption.tree_diffs import FileChanges, diff_trees
from pawlwork.workspace.git.command import Git
from pawlwork.workspace.git.repository import Repository

_COMMITS_PER_COMMAND = 1000  # A command line has a limit.


class _Commit(NamedTuple):
    tree: str
    parents: list[str]


class BranchHistory:
    """A position is the number of a commit along the branch's first parents. 0 stands for all that came before."""

    def __init__(self, repository: Repository, tip: str, bases: Sequence[str], paths: Collection[str]) -> None:
        """`bases` has the oldest first."""
        commits = _read_commits(repository.git, [tip, *dict.fromkeys(reversed(bases))])
        line = _first_parent_line(commits, tip)
        self._newest_contained = _newest_contained_positions(commits, line)

        # For each path: the positions that changed it, and its blob before the first of them and after each.
        self._positions: dict[str, list[int]] = defaultdict(list)
        self._blobs: dict[str, list[str]] = {}
        self.changes: dict[int, FileChanges] = {}  # By position.
        self._tip_files = repository.files(tip)
        if not line:
            return
        parents = commits[line[0]].parents
        first_tree = repository.tree_of(parents[0]) if parents else repository.empty_tree()
        trees = [first_tree, *(commits[name].tree for name in line)]
        for position, changes in enumerate(diff_trees(repository.git, list(pairwise(trees)), paths), 1):
            self.changes[position] = changes
            for path, pair in changes.items():
                self._positions[path].append(position)
                self._blobs.setdefault(path, [pair.old]).append(pair.new)

    def commits_touching(self, paths: Iterable[str], base: str, limit: int) -> list[int]:
        """The first positions that change one of the paths, of those that `base` does not contain."""
        after = self._newest_contained.get(base, 0)
        found: set[int] = set()
        for path in paths:
            positions = self._positions[path]
            start = bisect_right(positions, after)
            found.update(positions[start : start + limit])
        return sorted(found)[:limit]

    def blob_at(self, position: int, path: str) -> str:
        """Returns "" if that commit has no such file."""
        if path in self._blobs:
            return self._blobs[path][bisect_right(self._positions[path], position)]
        entry = self._tip_files.entries.get(path)
        return entry.hash if entry else ""


def _read_commits(git: Git, heads: Sequence[str]) -> dict[str, _Commit]:
    """The commits from the heads back to their common ancestor, which is left out. Parents come before children."""
    revisions = list(heads)
    ancestor = _common_ancestor(git, heads)
    if ancestor:
        revisions.append(f"^{ancestor}")
    arguments = ["rev-list", "--topo-order", "--reverse", "--format=%T %P", "--stdin"]
    lines = git.raw(*arguments, stdin="\n".join(revisions).encode()).decode().splitlines()
    commits = {}
    for header, fields in zip(lines[::2], lines[1::2], strict=True):
        tree, *parents = fields.split()
        commits[header.removeprefix("commit ")] = _Commit(tree, parents)
    return commits


def _common_ancestor(git: Git, heads: Sequence[str]) -> str:
    """Returns "" if there is none. With the newest head first, git has only a few steps from each to the next."""
    ancestor = heads[0]
    for start in range(1, len(heads), _COMMITS_PER_COMMAND):
        ancestor = git("merge-base", "--octopus", ancestor, *heads[start : start + _COMMITS_PER_COMMAND], ok=(0, 1))
        if not ancestor:
            break
    return ancestor


def _first_parent_line(commits: dict[str, _Commit], tip: str) -> list[str]:
    """The oldest is first."""
    line = []
    name = tip
    while name in commits:
        line.append(name)
        name = next(iter(commits[name].parents), "")
    return line[::-1]


def _newest_contained_positions(commits: dict[str, _Commit], line: list[str]) -> dict[str, int]:
    """For each commit, the last position that is the commit itself or one of its ancestors."""
    positions = {name: position for position, name in enumerate(line, 1)}
    for name, commit in commits.items():
        if name not in positions:
            positions[name] = max((positions.get(parent, 0) for parent in commit.parents), default=0)
    return positions

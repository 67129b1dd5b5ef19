"""Turns what a person calls a base or a head into a commit or a tree."""

import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workspace.git.index import set_entries
from pawlwork.workspace.git.repository import SUBMODULE_MODE, Repository, TreeEntry
from pawlwork.workspace.trees.tree import Snapshot, Tree

_USUAL_NAMES = ("main", "master", "trunk", "develop")


def resolve_commit(repository: Repository, name: str) -> str:
    query = ["rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    if not (commit := repository.checkout(*query, ok=(0, 1, 128))):
        raise PawlError(f"'{one_line(name)}' is no commit of this repository. Check the name, or fetch it.")
    return commit


def merge_base(repository: Repository, head: str, branches: list[str]) -> str:
    if not (commit := repository.git("merge-base", head, *branches, ok=(0, 1))):
        raise PawlError("The change shares no commit with its base. Fetch more history, or give --base REF.")
    return commit


def default_branches(repository: Repository, is_checked_out: bool) -> list[str]:
    """The default branch, here and on the remote. `is_checked_out` says that the head is the current branch."""
    git = repository.checkout
    refs = git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").splitlines()
    current = git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)) if is_checked_out else ""
    announced = git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", ok=(0, 1, 128))
    preferred = git("config", "init.defaultBranch", ok=(0, 1))
    for name in (announced.removeprefix("refs/remotes/origin/"), *_USUAL_NAMES, preferred):
        if found := [ref for ref in (f"refs/remotes/origin/{name}", f"refs/heads/{name}") if ref in refs]:
            # On the default branch itself, the change is what has not been pushed.
            return [ref for ref in found if ref != current] or found
    if len(refs) != 1:
        raise PawlError("Cannot tell which is the default branch. Give --base REF.")
    return refs


def snapshot_checkout(
    repository: Repository, head: str, leave_out: Collection[str], base: str | None = None
) -> Snapshot:
    """The checkout as it is, with untracked files and without ignored ones. Its own index is not touched.

    Give `base` if `head` is part of what is judged. A filter's script is then the base's copy.
    """
    with tempfile.TemporaryDirectory() as private:
        for index in (repository.checkout.folder / "index", *repository.checkout.folder.glob("sharedindex.*")):
            if index.exists():
                shutil.copy2(index, private)
        checkout = _Checkout(repository, repository.root, Path(private))
        checkout.base = base
        return checkout.snapshot(head, leave_out)


class _Checkout(Tree):
    """The user's own files, under a copy of their index."""

    def snapshot(self, base: str, leave_out: Collection[str] = (), ignore_patterns: Collection[str] = ()) -> Snapshot:
        flagged = {}
        submodules = {}
        refused = []
        for row in self.git.records("ls-files", "--stage", "-v"):
            if row.startswith("H 1") and not row.startswith(f"H {SUBMODULE_MODE}"):
                continue
            facts, _, path = row.partition("\t")
            flag, mode, name, _ = facts.split()
            if mode == SUBMODULE_MODE and (self.path / path / ".git").exists():
                commit, left_out = self._submodule_as_it_is(path, name)
                submodules[path] = TreeEntry(mode, commit)
                refused += [f"{path} is a submodule in which {why}" for why in left_out]
            elif flag == "h" or (flag in "Ss" and os.path.lexists(self.path / path)):
                # Assume-unchanged, or skip-worktree. A file that a sparse checkout lacks is not deleted.
                flagged[path] = TreeEntry(mode, name)
        set_entries(self.git, flagged | submodules)
        snapshot = super().snapshot(base, [*leave_out, *submodules], ignore_patterns)
        return Snapshot(snapshot.tree, [*snapshot.refused, *refused])

    def _submodule_as_it_is(self, path: str, recorded: str) -> tuple[str, list[str]]:
        """A commit that has its files. For uncommitted edits one is made, which is on no branch."""
        inner = Repository.find(self.path / path)
        head = inner.head()
        if not head or inner.root == self.repository.root:
            return recorded, []
        snapshot = snapshot_checkout(inner, head, ())
        if snapshot.tree != inner.tree_of(head):
            head = inner.commit(snapshot.tree, head, "Uncommitted edits\n")
        return head, snapshot.refused

    def _refused_in_submodules(self, tree: str, leave_out: Collection[str]) -> list[str]:
        """None, since their edits are in the snapshot."""
        return []

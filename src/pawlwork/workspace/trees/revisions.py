"""Turns what a user gives as a base or a head into a commit or a tree."""

import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workspace.git.index import SnapshotRefusal
from pawlwork.workspace.git.repository import Repository, set_index_entries
from pawlwork.workspace.git.tree_files import SUBMODULE_MODE, TreeEntry
from pawlwork.workspace.trees.tree import Snapshot, Tree

_COMMON_DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")
WATCHED_BRANCH_REF = "refs/pawl/watch/default"  # The default branch, as `pawl watch` last fetched it.


def resolve_commit(repository: Repository, name: str) -> str:
    query = ["rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    commit = repository.checkout(*query, ok=(0, 1, 128))
    if not commit:
        raise PawlError(f"'{one_line(name)}' is no commit of this repository. Check the name, or fetch it.")
    return commit


def head_or_empty_commit(repository: Repository) -> str:
    """A repository without commits gets an empty one, which is on no branch."""
    return repository.head() or repository.commit(repository.empty_tree(), None, "Start the repository\n")


def merge_base(repository: Repository, head: str, branches: list[str]) -> str:
    commit = repository.git("merge-base", head, *branches, ok=(0, 1))
    if not commit:
        raise PawlError("The change shares no commit with its base. Fetch more history, or give --base REF.")
    return commit


def default_branches(repository: Repository, is_checked_out: bool) -> list[str]:
    """The refs of the default branch, on the remote and here. `is_checked_out` means that the head is HEAD."""
    git = repository.checkout
    all_refs = git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").splitlines()
    current_ref = ""
    if is_checked_out:
        current_ref = git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    remote_default = git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", ok=(0, 1, 128))
    configured_default = git("config", "init.defaultBranch", ok=(0, 1))

    for name in (remote_default.removeprefix("refs/remotes/origin/"), *_COMMON_DEFAULT_BRANCHES, configured_default):
        refs = [ref for ref in (f"refs/remotes/origin/{name}", f"refs/heads/{name}") if ref in all_refs]
        if refs:
            # On the default branch itself, the change is what has not been pushed.
            other_refs = [ref for ref in refs if ref != current_ref]
            return other_refs or refs
    if len(all_refs) != 1:
        raise PawlError("Cannot tell which is the default branch. Give --base REF.")
    return all_refs


def snapshot_checkout(
    repository: Repository, head: str, leave_out: Collection[str], base: str | None = None
) -> Snapshot:
    """The checkout as it is, with untracked files and without ignored ones. Its own index is not touched.

    Pass `base` if `head` is part of the change that is judged. A filter then runs the base's copy of its script.
    """
    git_folder = repository.checkout.folder
    with tempfile.TemporaryDirectory() as private_folder:
        for index_file in (git_folder / "index", *git_folder.glob("sharedindex.*")):
            if index_file.exists():
                shutil.copy2(index_file, private_folder)
        checkout = _CheckoutTree(repository, repository.root, Path(private_folder))
        checkout.base = base
        return checkout.snapshot(head, leave_out)


class _CheckoutTree(Tree):
    """The user's own files, with a copy of their index."""

    def snapshot(self, base: str, leave_out: Collection[str] = (), ignore_patterns: Collection[str] = ()) -> Snapshot:
        flagged = {}
        submodules = {}
        refusals: list[SnapshotRefusal] = []
        for record in self.git.records("ls-files", "--stage", "-v"):
            is_ordinary_file = record.startswith("H 1") and not record.startswith(f"H {SUBMODULE_MODE}")
            if is_ordinary_file:
                continue
            fields, _, path = record.partition("\t")
            flag, mode, object_name, _ = fields.split()
            if mode == SUBMODULE_MODE and (self.path / path / ".git").exists():
                commit = self._commit_submodule(path, refusals)
                submodules[path] = TreeEntry(mode, commit or object_name)
            elif flag == "h" or (flag in "Ss" and os.path.lexists(self.path / path)):
                # The flags mean assume-unchanged and skip-worktree, and setting the entry again clears them.
                # A file that a sparse checkout lacks keeps its flag, so that it does not count as deleted.
                flagged[path] = TreeEntry(mode, object_name)
        set_index_entries(self.git, flagged | submodules)
        snapshot = super().snapshot(base, [*leave_out, *submodules], ignore_patterns)
        return Snapshot(snapshot.tree, [*snapshot.refusals, *refusals])

    def _commit_submodule(self, path: str, refusals: list[SnapshotRefusal]) -> str | None:
        """A commit with the submodule's current files. What it leaves out is added to `refusals`.

        For uncommitted edits, a commit is created that is on no branch. None if the submodule has no commit.
        """
        submodule = Repository.find(self.path / path)
        head = submodule.head()
        if not head or submodule.root == self.repository.root:
            return None
        snapshot = snapshot_checkout(submodule, head, ())
        for refusal in snapshot.refusals:
            refusals.append(SnapshotRefusal(path, f"is a submodule in which {refusal}", refusal.is_stray))
        if snapshot.tree == submodule.tree_of(head):
            return head
        return submodule.commit(snapshot.tree, head, "Uncommitted edits\n")

    def _submodule_refusals(self, tree: str, leave_out: Collection[str]) -> list[SnapshotRefusal]:
        """There are none, since the submodules' edits are part of this snapshot."""
        return []

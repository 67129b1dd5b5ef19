"""The editor's tree: a linked worktree of the user's repository, on the run's own branch."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from pawlwork.engine.locks import exclusive_lock
from pawlwork.errors import PawlError
from pawlwork.workspace.filesystem import is_inside, remove_path, write_atomically
from pawlwork.workspace.git.command import Git
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.git_view import create_git_view, write_git_pointer
from pawlwork.workspace.trees.tree import Snapshot, Tree


def worktree_path(run_folder: Path) -> Path:
    return run_folder / "worktree"


class Worktree(Tree):
    def __init__(self, repository: Repository, run_folder: Path, branch: str, base: str) -> None:
        super().__init__(repository, worktree_path(run_folder), run_folder / "editor")
        self.branch = branch
        self.base: str = base
        self._branch_ref = f"refs/heads/{branch}"
        # It records the path of git's folder for this worktree. `.git` cannot be trusted, since the agent can reach it.
        self._registration_file = self.private_folder / "registration"
        # `git worktree add` fails if it meets another worktree that is only half created.
        self._lock_file = run_folder.parent / "worktrees.lock"
        self._snapshot_refs = f"refs/pawl/{run_folder.name}/trees"
        self._last_snapshot_tree = ""

    @property
    def exists(self) -> bool:
        return self._registration_file.exists() and self.path.is_dir()

    @property
    def tip(self) -> str | None:
        """The commit at the tip of the run's branch."""
        return self.repository.resolve(self._branch_ref)

    @property
    def head(self) -> str:
        return Git(self.git_folder)("rev-parse", "HEAD")

    @property
    def git_folder(self) -> Path:
        """Git's folder for this worktree. Only its recorded name is used, since the repository may have moved."""
        return self.repository.git.folder / "worktrees" / self._recorded_git_folder.name

    def snapshot(self, base: str, leave_out: Collection[str] = (), ignore_patterns: Collection[str] = ()) -> Snapshot:
        """Each snapshot gets a ref, since `git gc` does not know about this tree's index."""
        snapshot = super().snapshot(base, leave_out, ignore_patterns)
        if snapshot.tree != self._last_snapshot_tree:
            self.repository.set_ref(f"{self._snapshot_refs}/{snapshot.tree}", snapshot.tree)
            self._last_snapshot_tree = snapshot.tree
        return snapshot

    def ensure_exists(self, tree: str, notes: Mapping[str, str]) -> None:
        """Create the worktree with `tree` in it, unless it exists. One that a crash left half created is replaced.

        `notes` are files that belong to the run and not to the change.
        """
        if not self.exists:
            self._create(tree, notes)
            return
        if self.git_folder != self._recorded_git_folder or not self._is_registered:
            self._register_again()
        write_git_pointer(self, self.git_folder)

    def deliver(self, commit: str, earlier_commits: Collection[str]) -> None:
        """Move the branch to `commit` and detach from it, so that the user can check it out.

        `earlier_commits` are those that the run put on the branch before.
        """
        tip = self.tip
        is_our_tip = tip in (self.base, commit, *earlier_commits)
        if tip and not is_our_tip and not history_contains(self.repository, [commit], tip):
            raise PawlError(
                f"Someone else committed to {self.branch}. Keep that work with "
                f"`git branch -m {self.branch} ANOTHER-NAME`, then resume."
            )
        if tip != commit:
            self._require_not_checked_out_elsewhere()
        self.repository.git("update-ref", self._branch_ref, commit, tip or "")
        if self.exists and self._is_registered:
            git = Git(self.git_folder)
            git("update-ref", "--no-deref", "HEAD", commit)
            git("read-tree", commit)

    def remove(self) -> None:
        self._registration_file.unlink(missing_ok=True)
        remove_path(self.path)
        remove_path(self.private_folder)
        with exclusive_lock(self._lock_file):
            # `git worktree prune` would also forget the user's worktrees on a disk that is not mounted.
            self.repository.git("worktree", "remove", "--force", "--force", self.path, ok=(0, 128))

    @property
    def _recorded_git_folder(self) -> Path:
        return Path(os.fsdecode(self._registration_file.read_bytes()))

    @property
    def _is_registered(self) -> bool:
        """Another clone may lack the git folder, or have one of the same name for another worktree."""
        pointer = self.git_folder / "gitdir"
        if not pointer.is_file():
            return False
        dot_git = self.git_folder / os.fsdecode(pointer.read_bytes()).rstrip("\n")
        return dot_git.parent.resolve() == self.path.resolve()

    def _create(self, tree: str, notes: Mapping[str, str]) -> None:
        self.remove()
        self._ensure_branch()
        with exclusive_lock(self._lock_file):
            git_folder = self._add_empty_worktree(self.path)
        self.reset(self.base)
        shutil.copy2(self.index, git_folder)
        self._link_git_crypt_keys(git_folder)
        create_git_view(self, self.base, ignored=notes)
        self.check_out(tree)
        for path, text in notes.items():
            if is_inside((self.path / path).parent, self.path):
                write_atomically(self.path / path, text.encode(), self.private_folder)
        self._record_git_folder(git_folder)  # This comes last, since it marks the worktree as complete.

    def _register_again(self) -> None:
        """The repository has moved, or git has forgotten this worktree. None of the worktree's files is touched."""
        if self._is_registered:
            self._record_git_folder(self.git_folder)
            return
        self._ensure_branch()
        # Git registers only an empty folder, so a placeholder is registered and then swapped for the worktree.
        placeholder = self.private_folder / self.path.name
        remove_path(placeholder)
        with exclusive_lock(self._lock_file):
            git_folder = self._add_empty_worktree(placeholder)
            (git_folder / "gitdir").write_bytes(os.fsencode(self.path.resolve() / ".git") + b"\n")
        remove_path(placeholder)
        Git(git_folder)("read-tree", self.base)
        self._link_git_crypt_keys(git_folder)
        self._record_git_folder(git_folder)

    def _ensure_branch(self) -> None:
        if not self.tip:
            self.repository.set_ref(self._branch_ref, self.base)

    def _add_empty_worktree(self, path: Path) -> Path:
        """Returns git's folder for the new worktree. The caller holds the lock."""
        self.repository.git("worktree", "add", "--force", "--force", "--no-checkout", path, self.branch)
        pointer = os.fsdecode((path / ".git").read_bytes())
        return (path / pointer.removeprefix("gitdir: ").rstrip("\n")).resolve()

    def _record_git_folder(self, git_folder: Path) -> None:
        write_atomically(self._registration_file, os.fsencode(git_folder), self.private_folder)

    def _link_git_crypt_keys(self, git_folder: Path) -> None:
        """This is for the user's own git. git-crypt looks in each worktree's git folder, which no sandbox sees."""
        keys = self.repository.checkout.folder / "git-crypt"
        if keys.is_dir():
            (git_folder / "git-crypt").symlink_to(os.path.relpath(keys, git_folder))

    def _require_not_checked_out_elsewhere(self) -> None:
        """In another worktree, moving the branch would look like an edit that undoes the work."""
        with exclusive_lock(self._lock_file):
            listing = self.repository.git("worktree", "list", "--porcelain")
        for block in listing.split("\n\n"):
            lines = block.splitlines()
            if f"branch {self._branch_ref}" not in lines:
                continue
            path = lines[0].removeprefix("worktree ")
            if Path(path) != self.path:
                raise PawlError(f"{self.branch} is checked out in {path}. Switch to another branch there, then resume.")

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
from pawlwork.workspace.trees.git_view import create_git_view, point_at
from pawlwork.workspace.trees.tree import Snapshot, Tree


def worktree_path(run_folder: Path) -> Path:
    return run_folder / "worktree"


def _git_folder_of(new_worktree: Path) -> Path:
    named = os.fsdecode((new_worktree / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\n")
    return (new_worktree / named).resolve()


class Worktree(Tree):
    def __init__(self, repository: Repository, run_folder: Path, branch: str, base: str) -> None:
        super().__init__(repository, worktree_path(run_folder), run_folder / "editor")
        self.branch = branch
        self.base: str = base
        self._ref = f"refs/heads/{branch}"
        # git's folder for this worktree. The host notes it down, since the agent can reach `.git`.
        self._registration = self.private_folder / "registration"
        # `git worktree add` fails when it meets another worktree that is half made.
        self._lock = run_folder.parent / "worktrees.lock"
        self._kept_under = f"refs/pawl/{run_folder.name}/trees"
        self._last_kept = ""

    @property
    def exists(self) -> bool:
        return self._registration.exists() and self.path.is_dir()

    @property
    def tip(self) -> str | None:
        return self.repository.resolve(self._ref)

    @property
    def head(self) -> str:
        return Git(self.git_folder)("rev-parse", "HEAD")

    @property
    def git_folder(self) -> Path:
        """By its name alone, since the repository may have moved."""
        return self.repository.git.folder / "worktrees" / self._noted_git_folder.name

    @property
    def _noted_git_folder(self) -> Path:
        return Path(os.fsdecode(self._registration.read_bytes()))

    @property
    def _is_registered(self) -> bool:
        """Another clone may have no such folder, or one of the same name for another worktree."""
        pointer = self.git_folder / "gitdir"
        if not pointer.is_file():
            return False
        named = self.git_folder / os.fsdecode(pointer.read_bytes()).rstrip("\n")
        return named.parent.resolve() == self.path.resolve()

    def snapshot(self, base: str, leave_out: Collection[str] = (), ignore_patterns: Collection[str] = ()) -> Snapshot:
        """With a ref, since `git gc` does not know this tree's index."""
        snapshot = super().snapshot(base, leave_out, ignore_patterns)
        if snapshot.tree != self._last_kept:
            self.repository.set_ref(f"{self._kept_under}/{snapshot.tree}", snapshot.tree)
            self._last_kept = snapshot.tree
        return snapshot

    def ensure_exists(self, tree: str, notes: Mapping[str, str]) -> None:
        """Make the worktree with `tree` in it, unless it is there. What a crash left half made is replaced.

        `notes` are files that belong to the run and not to the change.
        """
        if self.exists:
            if self.git_folder != self._noted_git_folder or not self._is_registered:
                self._register_again()
            point_at(self, self.git_folder)
            return
        self.remove()
        if not self.tip:
            self.repository.set_ref(self._ref, self.base)
        with exclusive_lock(self._lock):
            self.repository.git("worktree", "add", "--force", "--force", "--no-checkout", self.path, self.branch)
        registration = _git_folder_of(self.path)
        self.reset(self.base)
        shutil.copy2(self.index, registration)
        self._lend_keys(registration)
        create_git_view(self, self.base, ignored=notes)
        self.check_out(tree)
        for name, text in notes.items():
            if is_inside((self.path / name).parent, self.path):
                write_atomically(self.path / name, text.encode(), self.private_folder)
        write_atomically(self._registration, os.fsencode(registration), self.private_folder)

    def _lend_keys(self, registration: Path) -> None:
        """For the user's own git: git-crypt looks in each worktree's git folder, which no sandbox sees."""
        keys = self.repository.checkout.folder / "git-crypt"
        if keys.is_dir():
            (registration / "git-crypt").symlink_to(os.path.relpath(keys, registration))

    def _register_again(self) -> None:
        """After the repository has moved, or git has forgotten this worktree. No file of the work is touched."""
        registration = self.git_folder
        if not self._is_registered:
            if not self.tip:
                self.repository.set_ref(self._ref, self.base)
            # Git registers only an empty folder, so one stands in.
            stand_in = self.private_folder / self.path.name
            remove_path(stand_in)
            with exclusive_lock(self._lock):
                self.repository.git("worktree", "add", "--force", "--force", "--no-checkout", stand_in, self.branch)
                registration = _git_folder_of(stand_in)
                (registration / "gitdir").write_bytes(os.fsencode(self.path.resolve() / ".git") + b"\n")
            remove_path(stand_in)
            Git(registration)("read-tree", self.base)
            self._lend_keys(registration)
        write_atomically(self._registration, os.fsencode(registration), self.private_folder)

    def deliver(self, commit: str, earlier_commits: Collection[str]) -> None:
        """Move the branch to `commit` and let go of it, so that the user can check it out.

        `earlier_commits` are the commits that the run put there earlier.
        """
        tip = self.tip
        if (
            tip
            and tip not in (self.base, commit, *earlier_commits)
            and not history_contains(self.repository, [commit], tip)
        ):
            raise PawlError(
                f"Someone else committed to {self.branch}. Keep that work with "
                f"`git branch -m {self.branch} ANOTHER-NAME`, then resume."
            )
        if tip != commit and (place := self._checked_out_elsewhere()):
            raise PawlError(f"{self.branch} is checked out in {place}. Switch to another branch there, then resume.")
        self.repository.git("update-ref", self._ref, commit, tip or "")
        if self.exists and self._is_registered:
            Git(self.git_folder)("update-ref", "--no-deref", "HEAD", commit)
            Git(self.git_folder)("read-tree", commit)

    def _checked_out_elsewhere(self) -> str | None:
        """Moving the branch would show there as an edit that undoes the work."""
        with exclusive_lock(self._lock):
            listed = [
                each.splitlines() for each in self.repository.git("worktree", "list", "--porcelain").split("\n\n")
            ]
        places = [lines[0].removeprefix("worktree ") for lines in listed if f"branch {self._ref}" in lines]
        return next((place for place in places if Path(place) != self.path), None)

    def remove(self) -> None:
        self._registration.unlink(missing_ok=True)
        remove_path(self.path)
        remove_path(self.private_folder)
        with exclusive_lock(self._lock):
            # `git worktree prune` would also forget the user's worktrees on a disk that is not mounted.
            self.repository.git("worktree", "remove", "--force", "--force", self.path, ok=(0, 128))

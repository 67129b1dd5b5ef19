"""A folder that holds one git tree: it can be reset to a tree, and snapshotted into one."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pawlwork.workspace.folders import is_inside, remove, unlock
from pawlwork.workspace.git import GitError
from pawlwork.workspace.repository import SUBMODULE_MODE, Repository

MAX_FILE_BYTES = 100_000_000
# Never part of a change, also where a repository has no .gitignore to say so.
LITTER = (
    "__pycache__/",
    "*.pyc",
    "*.egg-info/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    "node_modules/",
    "/.venv/",
    ".DS_Store",
)


@dataclass(frozen=True)
class Snapshot:
    tree: str
    refused: list[str]  # What was left out, each with the reason.


class Tree:
    def __init__(self, repository: Repository, path: Path, private: Path) -> None:
        """`private` holds what belongs to the tree and must be out of its reach, such as its index."""
        self.repository, self.path, self.private = repository, path, private
        self.index = private / "index"
        self.git = repository.git_for(path, self.index)
        # The commit whose attributes say which filters may run. If it is None, the checkout's HEAD does.
        self.base: str | None = None
        # The files that the last reset left as git stores them, such as LFS pointers.
        self.unfiltered: list[str] = []

    def reset(self, tree: str, keep: Callable[[], Iterable[str]] = list) -> list[str]:
        """Make the folder hold `tree` and the paths that `keep` gives, and nothing else.

        Returns the submodules that stay empty, since the checkout lacks them too.
        """
        for folder in (self.path, self.private):
            folder.mkdir(parents=True, exist_ok=True)

        def sweep() -> None:
            self.check_out(tree)
            self.git("clean", "-ffdxq", *(f"--exclude={literal_pattern(path)}" for path in keep()))

        try:
            sweep()
        except GitError:  # A test may have left a folder read-only, or a power cut the index torn.
            unlock(self.path)
            self.index.unlink(missing_ok=True)
            sweep()
        return self._fill_submodules(tree) if (self.path / ".gitmodules").exists() else []

    def _fill_submodules(self, tree: str) -> list[str]:
        missing = []
        for path, entry in self.repository.files(tree).entries.items():
            if entry.mode != SUBMODULE_MODE:
                continue
            if (self.path / path).is_symlink():
                remove(self.path / path)
            inner = self.repository.submodule(path, entry.hash)
            if inner and is_inside(self.path / path, self.path):
                private = self.private / "modules" / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
                missing += [f"{path}/{sub}" for sub in Tree(inner, self.path / path, private).reset(entry.hash)]
            else:
                missing.append(path)
        return missing

    def snapshot(self, base: str, leave_out: Collection[str] = (), litter: Collection[str] = ()) -> Snapshot:
        """The folder as a git tree, with its untracked files, but without `leave_out`, or ignored ones and `litter`.

        `git add` is avoided, since it starts git inside nested repositories, under their settings.
        """
        self._drop_stale_lock()
        excludes = [f"--exclude={pattern}" for pattern in (*LITTER, *litter, *map(literal_pattern, leave_out))]
        try:
            found = self._changed_or_new(excludes)
        except GitError:  # A torn index is made again, and no file is touched.
            self.git("read-tree", base)
            found = self._changed_or_new(excludes)
        gone, present, refused = [], [], []
        for path in dict.fromkeys(found):
            file = self.path / path
            if path in leave_out:
                continue
            if path.endswith("/") or (not file.is_symlink() and os.path.lexists(file / ".git")):
                refused.append(f"{path.rstrip('/')} is a nested git repository")
            elif not self._is_storable(file):
                gone.append(path)
            elif not file.is_symlink() and not os.access(file, os.R_OK):
                refused.append(f"{path} cannot be read")
            elif file.lstat().st_size > MAX_FILE_BYTES:
                refused.append(f"{path} is over {MAX_FILE_BYTES // 10**6} MB")
            else:
                present.append(path)
        self._update_index(gone, "--force-remove")
        self._update_index(present, "--add", "--replace")
        if any(Path(path).name == ".gitignore" for path in present):
            self._forget_newly_ignored(base)
        return Snapshot(self.git("write-tree"), refused)

    def _changed_or_new(self, excludes: list[str]) -> list[str]:
        with ThreadPoolExecutor(1) as beside:
            others = beside.submit(self.git.entries, "ls-files", "--others", "--exclude-standard", *excludes)
            return [*self.git.entries("diff-files", "--name-only", "--ignore-submodules=dirty"), *others.result()]

    def _is_storable(self, file: Path) -> bool:
        behind_link = file.parent.resolve() != self.path.resolve() / file.parent.relative_to(self.path)
        return not behind_link and (file.is_symlink() or file.is_file())

    def _forget_newly_ignored(self, base: str) -> None:
        """Build output that an earlier snapshot took in leaves again once it is ignored."""
        ignored = self.git.entries("ls-files", "--cached", "--ignored", "--exclude-standard")
        added = self.git.entries("diff-index", "--cached", "--name-only", "--diff-filter=A", base)
        self._update_index(set(ignored) & set(added), "--force-remove")

    def _update_index(self, paths: Collection[str], *options: str) -> None:
        if paths:
            self.git.raw("update-index", *options, "-z", "--stdin", feed=_path_list(paths))

    def check_out(self, tree: str) -> None:
        """Make the tracked files those of `tree`, and leave the others alone."""
        self._drop_stale_lock()
        self.git("read-tree", "--reset", "-u", tree)

    def modified(self) -> list[str]:
        return self.git.entries("ls-files", "--modified")

    def restore(self, paths: Collection[str]) -> None:
        if paths:
            self.git.raw("checkout-index", "--force", "--index", "-z", "--stdin", feed=_path_list(paths))

    def untracked(self) -> set[str]:
        return {path.rstrip("/") for path in self.git.entries("ls-files", "--others", "--directory")}

    def _drop_stale_lock(self) -> None:
        # One process at a time has a tree, so a lock on its index was left by a crash.
        self.index.with_suffix(".lock").unlink(missing_ok=True)


def _path_list(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def literal_pattern(path: str) -> str:
    """An ignore pattern that matches this one path."""
    return "/" + "".join(f"\\{character}" if character in "\\*?[ " else character for character in path)

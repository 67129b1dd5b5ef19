"""Asks git what it ignores, for the knowledge base, which knows nothing of git."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pawlwork.knowledge.ingest.readers.inputs import is_ordinary
from pawlwork.workflows.knowledge.checkouts import working_checkout_around
from pawlwork.workspace.git.command import run_git


class _Rules:
    """Those of one checkout."""

    def __init__(self, root: Path, git_folder: Path) -> None:
        self._root = root
        # Named outright, since git would not look for a checkout that belongs to another user.
        self._options = [f"--git-dir={git_folder}", f"--work-tree={root}"]
        self._tracked: set[str] = set()  # With the folders that they are in.
        for path in self._entries("ls-files", "-z"):
            while path and path not in self._tracked:
                self._tracked.add(path)
                path = path.rpartition("/")[0]

    def _entries(self, *arguments: str, feed: bytes = b"") -> list[str]:
        output = run_git([*self._options, *arguments], self._root, stdin=feed, ok=(0, 1))
        return os.fsdecode(output).split("\0")[:-1]

    def matching(self, paths: Sequence[Path]) -> list[Path]:
        names = "".join(f"./{path.relative_to(self._root)}\0" for path in paths)
        # With the index, git would read all of it again for each path.
        matched = self._entries("check-ignore", "--no-index", "-z", "--stdin", feed=os.fsencode(names))
        return [self._root / PurePosixPath(name) for name in matched]

    def ignored(self, paths: Sequence[Path]) -> list[Path]:
        return self.matching([path for path in paths if str(path.relative_to(self._root)) not in self._tracked])


def ignored_by_git(folder: Path) -> list[Path]:
    """Files and folders, each by the rules of its own checkout. A .gitignore outside any checkout counts too.

    If the folder is itself ignored, its checkout's rules are left aside: whoever names such a folder means it.
    """
    root = working_checkout_around(folder)
    rules = _Rules(root, root / ".git") if root else None
    is_chosen = bool(rules and folder != root and rules.matching([folder]))
    ignored: list[Path] = []
    with tempfile.TemporaryDirectory() as scratch:
        level = {folder: None if is_chosen else rules}
        while level:
            entries: dict[_Rules | None, list[Path]] = defaultdict(list)
            for parent, inherited in level.items():
                own = inherited
                if parent != folder and working_checkout_around(parent) == parent:
                    own = _Rules(parent, parent / ".git")
                elif not root and not inherited and os.path.isfile(parent / ".gitignore"):  # noqa: PTH113
                    run_git(["init", "--quiet", "--bare", "--template=", scratch], Path(scratch))
                    own = _Rules(parent, Path(scratch))
                entries[own] += _entries_of(parent)
            level = {}
            for own, paths in entries.items():
                found = set(own.ignored(paths)) if own and paths else set()
                ignored += found
                level |= {path: own for path in paths if path not in found and _can_be_entered(path)}
    return ignored


def _entries_of(folder: Path) -> list[Path]:
    with suppress(OSError):  # The reader tells of a folder that cannot be listed.
        return [path for path in folder.iterdir() if is_ordinary(path.name)]
    return []


def _can_be_entered(path: Path) -> bool:
    return os.access(path, os.X_OK) and path.is_dir() and not path.is_symlink()

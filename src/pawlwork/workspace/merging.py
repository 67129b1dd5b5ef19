"""Merges a change into the checkout's files, all of it or none. The index and the branches are left alone."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pawlwork.workspace.git import GitError, run_git
from pawlwork.workspace.repository import SUBMODULE_MODE, Repository, TreeEntry


class Merge:
    def __init__(self, repository: Repository, bases: Sequence[str], tree: str) -> None:
        """The change leads from `bases[0]` to `tree`. The other bases are forms of it that were taken before."""
        self._repository, self._root = repository, repository.root
        paths = sorted({path for base in bases for path in repository.changed(base, tree)})
        self._paths, self.conflicts = paths, list[str]()
        with tempfile.TemporaryDirectory() as folder:
            self._ours = self._hash_files(Path(folder, "index"), bases[0])
        self._edits: dict[str, TreeEntry | None] = {}
        for path in paths:
            ours, theirs, *earlier = (repository.files(each).entries.get(path) for each in (self._ours, tree, *bases))
            self._merge(path, earlier, ours, theirs)
        self.conflicts += [path for path, entry in self._edits.items() if entry and self._is_in_the_way(path)]

    @property
    def is_there_already(self) -> bool:
        return not self._edits and not self.conflicts

    def _hash_files(self, index: Path, base: str) -> str:
        """A tree of the checkout's files at the paths. `base` lends its modes where git does not trust the disk's."""
        repository, git = self._repository, replace(self._repository.checkout, index=index)
        present = [path for path in self._paths if self._is_a_file(path)]
        known = repository.files(base).entries
        git("read-tree", repository.edited(repository.empty_tree(), {p: known[p] for p in present if p in known}))
        git.raw("update-index", "--add", "-z", "--stdin", feed=os.fsencode("".join(f"{path}\0" for path in present)))
        return git("write-tree")

    def _is_a_file(self, path: str) -> bool:
        file = self._root / path
        return file.parent.resolve() == file.parent and (file.is_symlink() or file.is_file())

    def _merge(
        self, path: str, bases: list[TreeEntry | None], ours: TreeEntry | None, theirs: TreeEntry | None
    ) -> None:
        if ours == theirs or (bases[-1] == theirs and ours not in bases):
            return
        if ours in bases:
            self._edits[path] = theirs
            return
        known = [each for each in bases if each]
        if ours and theirs and known and all(each.mode.startswith("100") for each in (ours, theirs, *known)):
            mine, other, *old = (self._repository.git.raw("cat-file", "blob", e.hash) for e in (ours, theirs, *known))
            if (text := merged_text(old, mine, other)) is not None:
                entry = self._repository.store(text, ours.mode if theirs.mode == known[0].mode else theirs.mode)
                self._edits |= {path: entry} if entry != ours else {}
                return
        self.conflicts.append(path)

    def _is_in_the_way(self, path: str) -> bool:
        """A folder where the file goes, or a file where its folder goes. git would overwrite an ignored one."""
        file, entry = self._root / path, self._edits[path]
        inside = (
            [each for each in file.rglob("*") if each.is_symlink() or not each.is_dir()]
            if not file.is_symlink()
            else []
        )
        above = [self._root / each for each in Path(path).parents]
        blockers = inside + [each for each in above if each.is_symlink() or each.is_file()]
        stays = any(self._edits.get(str(each.relative_to(self._root)), entry) for each in blockers)
        return stays or bool(entry and entry.mode == SUBMODULE_MODE)

    def write(self) -> list[str]:
        """git checks every file against what was read before it writes any."""
        merged = self._repository.edited(self._ours, self._edits)
        with tempfile.TemporaryDirectory() as folder:
            git = replace(self._repository.checkout, index=Path(folder, "index"))
            git("read-tree", self._ours)
            git("update-index", "-q", "--refresh", ok=(0, 1))
            git("read-tree", "-m", "-u", self._ours, merged)
        return list(self._edits)


def merged_text(bases: Sequence[bytes], ours: bytes, theirs: bytes) -> bytes | None:
    """None on a conflict. The base is the latest that `ours` holds already, or has been edited over."""
    if ours in bases or ours == theirs:
        return theirs
    held = (base for base in reversed(bases[1:]) if _merge_file(bases[0], ours, base) in (ours, None))
    return _merge_file(next(held, bases[0]), ours, theirs)


def _merge_file(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    if any(b"\0" in each for each in (base, ours, theirs)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {"ours": ours, "base": base, "theirs": theirs}.items():
            Path(folder, name).write_bytes(data)
        try:
            return run_git(["merge-file", "-p", "ours", "base", "theirs"], Path(folder))
        except GitError:
            return None

"""Merges a change into the checkout's files, all of it or none. The index and the branches are left alone."""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pawlwork.errors import PawlError, describe_error
from pawlwork.text import one_line
from pawlwork.workspace.apply.replacement import FOLDER_NAME, Replacement, UndoFailed, is_a_file
from pawlwork.workspace.git.command import GitError, path_list, run_git
from pawlwork.workspace.git.filters import (
    LFS,
    GitFilters,
    advice_on_missing,
    filters_named,
    is_in_stored_form,
    is_known,
)
from pawlwork.workspace.git.index import set_entries
from pawlwork.workspace.git.repository import SUBMODULE_MODE, Repository, TreeEntry


class CheckoutMerge:
    def __init__(self, repository: Repository, bases: Sequence[str], tree: str) -> None:
        """The change leads from `bases[0]` to `tree`. The other bases are forms of it that were taken before."""
        self._repository = repository
        self._root = repository.root
        self._files = repository.files(tree)
        self._filters = GitFilters(repository, bases[0])
        self._paths = sorted({path for base in bases for path in repository.changed_paths(base, tree)})
        self._as_read = self._signatures()
        self._named = self._filters.named_by(self._files, self._paths)
        self._allowed = self._filters.allowed(self._named)
        self._left_out = self._outside_sparse_checkout()
        self.conflicts: list[str] = []
        self._edits: dict[str, TreeEntry | None] = {}

        in_checkout = {**self._left_out, **self._hash_files()}
        for path in self._paths:
            earlier = [repository.files(base).entries.get(path) for base in bases]
            self._merge(path, earlier, in_checkout.get(path), self._files.entries.get(path))
        self.conflicts += [path for path in self._edits if self._is_in_the_way(path)]

    @property
    def is_already_applied(self) -> bool:
        return not self._edits and not self.conflicts

    @property
    def changed_paths(self) -> list[str]:
        return list(self._edits)

    def _signatures(self) -> dict[str, tuple[int, ...]]:
        signatures: dict[str, tuple[int, ...]] = {}
        for path in self._paths:
            if is_a_file(self._root, path):
                facts = (self._root / path).lstat()
                signatures[path] = facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
        return signatures

    def _outside_sparse_checkout(self) -> dict[str, TreeEntry]:
        """The user has not deleted these."""
        absent = set(self._paths) - self._as_read.keys()
        entries = {}
        for row in self._repository.checkout.records("ls-files", "--stage", "-t") if absent else []:
            facts, _, path = row.partition("\t")
            if facts.startswith("S") and path in absent:
                _, mode, name, _ = facts.split()
                entries[path] = TreeEntry(mode, name)
        return entries

    def _hash_files(self) -> Mapping[str, TreeEntry]:
        """The checkout's files, as git would store them. The base lends its modes where git distrusts the disk's."""
        present = list(self._as_read)
        base = self._filters.base_files
        with tempfile.TemporaryDirectory() as folder:
            git = replace(self._repository.checkout, index=Path(folder, "index"))
            set_entries(git, {path: base.entries[path] for path in present if path in base.entries})
            # A file of the user's is encrypted if either side's attributes ask for it.
            encrypted = {path: name for path, name in self._named.items() if name != LFS and path in self._as_read}
            named = {**encrypted, **filters_named(git, present), **self._filters.named_by(base, present)}
            named = {path: name for path, name in named.items() if not is_in_stored_form(self._root / path)}
            allowed = self._filters.allowed(named)
            self._require_filters({path: name for path, name in named.items() if path not in allowed})
            with self._filters.applied(git, allowed) as filtering:
                filtering.raw("update-index", "--add", "-z", "--stdin", stdin=path_list(present))
            return self._repository.files(git("write-tree")).entries

    def _require_filters(self, named: Mapping[str, str]) -> None:
        """Without its filter, a file of the user's would be stored in the clear."""
        for path, name in named.items():
            if self._filters.can_clean(name):
                raise PawlError(
                    f"{one_line(path)} has the git filter {name} only since the run began. Start a new run."
                )
            if is_known(name):
                raise PawlError(f"{one_line(path)} needs the git filter {name}. First {advice_on_missing(name)}.")

    def _merge(
        self, path: str, bases: list[TreeEntry | None], ours: TreeEntry | None, theirs: TreeEntry | None
    ) -> None:
        if ours == theirs or (bases[-1] == theirs and ours not in bases):
            return
        if ours in bases:
            self._edits[path] = theirs
            return
        known = [entry for entry in bases if entry]
        if ours and theirs and known and all(entry.mode.startswith("100") for entry in (ours, theirs, *known)):
            mode = ours.mode if theirs.mode == known[0].mode else theirs.mode
            if blob := self._merge_contents(path, known, ours, theirs):
                if TreeEntry(mode, blob) != ours:
                    self._edits[path] = TreeEntry(mode, blob)
                return
        self.conflicts.append(path)

    def _merge_contents(self, path: str, bases: list[TreeEntry], ours: TreeEntry, theirs: TreeEntry) -> str | None:
        """The merged blob. A filtered file is merged as the user sees it, and stored through its filter."""
        if path not in self._allowed:
            mine, other, *old = (self._repository.git.raw("cat-file", "blob", e.hash) for e in (ours, theirs, *bases))
            text = merge_text(old, mine, other)
            return None if text is None else self._repository.store_blob(text, ours.mode).hash
        with self._filters.applied(self._repository.checkout, {path: self._allowed[path]}) as git:
            versions = [git.raw("cat-file", "--filters", f"--path={path}", e.hash) for e in (ours, theirs, *bases)]
            mine, other, *old = versions
            if (text := merge_text(old, mine, other)) is None:
                return None
            if text == mine:
                return ours.hash
            return git.raw("hash-object", "-w", f"--path={path}", "--stdin", stdin=text).decode().strip()

    def _is_in_the_way(self, path: str) -> bool:
        """A folder where the file goes, or a file where its folder goes, also an ignored one."""
        file, entry = self._root / path, self._edits[path]
        if not entry:
            return path in self._left_out  # Only the index could show that such a file is deleted.
        inside = (
            [] if file.is_symlink() else [item for item in file.rglob("*") if item.is_symlink() or not item.is_dir()]
        )
        above = [self._root / folder for folder in Path(path).parents]
        blockers = inside + [item for item in above if item.is_symlink() or item.is_file()]
        stays = any(self._edits.get(str(item.relative_to(self._root)), entry) for item in blockers)
        return stays or entry.mode == SUBMODULE_MODE

    @contextmanager
    def apply(self, extra_files: Mapping[str, bytes]) -> Iterator[None]:
        """Write the merged files and those in `extra_files`. If that or the block fails, the checkout is as it was."""
        if not self._edits and not extra_files and not (self._root / FOLDER_NAME).exists():
            yield
            return
        replacement = Replacement(self._root)
        paths = list(dict.fromkeys([*self._edits, *extra_files]))
        try:
            with _locked(self._root) as lock, replacement.prepared(lock) as swap:
                self._write_into(replacement.new, extra_files)
                self._keep_permissions(replacement.new, paths)
                replacement.back_up(paths)
                if self._signatures() != self._as_read:
                    raise PawlError("A file was edited while it was being merged. Apply again.")
                swap()
                yield
        except UndoFailed:
            old = self._root / FOLDER_NAME / "old"
            raise PawlError(
                f"It failed halfway, and could not be undone. Your files as they were are in {old}."
            ) from None
        except (OSError, PawlError) as error:
            raise PawlError(f"Nothing was changed. {describe_error(error)}") from None

    def _write_into(self, folder: Path, also: Mapping[str, bytes]) -> None:
        entries = {path: entry for path, entry in self._edits.items() if entry}
        allowed = {path: name for path, name in self._allowed.items() if path in entries}
        with tempfile.TemporaryDirectory() as private:
            git = replace(self._repository.checkout, tree=folder, index=Path(private, "index"))
            set_entries(git, {**self._attributes(), **entries})
            with self._filters.applied(git, allowed, all_of_lfs=True) as filtering:
                filtering.raw("checkout-index", "-z", "--stdin", stdin=path_list(entries))
        for path, name in self._named.items():
            is_lacking = path in entries and is_known(name) and is_in_stored_form(folder / path)
            if is_lacking and path in allowed:
                raise PawlError(f"The content of {one_line(path)} is not in LFS's store. Run `git lfs fetch --all`.")
        for path, data in also.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
            if (self._root / path).is_file():
                shutil.copymode(self._root / path, folder / path)

    def _attributes(self) -> dict[str, TreeEntry]:
        """Those that the checkout has. They say which line ends and encoding a file gets."""
        entries = {}
        for folder in {folder for path in self._edits for folder in Path(path).parents}:
            path = str(folder / ".gitattributes")
            if (self._root / path).is_file():
                entries[path] = self._repository.store_blob((self._root / path).read_bytes(), "100644")
        return entries

    def _keep_permissions(self, folder: Path, paths: Collection[str]) -> None:
        """A file that only its owner may read stays so. Git knows no more than whether it is a program."""
        for path in paths:
            if not is_a_file(self._root, path) or not is_a_file(folder, path):
                continue
            old = (self._root / path).lstat().st_mode
            new = (folder / path).lstat().st_mode
            if stat.S_ISREG(old) and stat.S_ISREG(new) and old & stat.S_IXUSR == new & stat.S_IXUSR:
                (folder / path).chmod(stat.S_IMODE(old))


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def merge_text(bases: Sequence[bytes], ours: bytes, theirs: bytes) -> bytes | None:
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

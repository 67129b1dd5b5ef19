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
from pawlwork.workspace.apply.replacement import STAGING_FOLDER_NAME, FileReplacement, UndoFailed, is_file_or_link
from pawlwork.workspace.filesystem import is_real_folder
from pawlwork.workspace.git.command import GitError, path_list, run_git
from pawlwork.workspace.git.filters import (
    LFS,
    FiltersByPath,
    GitFilters,
    filters_from_attributes,
    is_in_stored_form,
    is_storage_filter,
    missing_filter_advice,
)
from pawlwork.workspace.git.repository import Repository, set_index_entries
from pawlwork.workspace.git.tree_files import SUBMODULE_MODE, TreeEntry


class CheckoutMerge:
    """Creating one works out the merge and changes no file. As in git, "ours" is the user's side."""

    def __init__(self, repository: Repository, bases: Sequence[str], tree: str) -> None:
        """The change leads from `bases[0]` to `tree`. The other bases are versions of it that were applied earlier."""
        self._repository = repository
        self._root = repository.root
        self._filters = GitFilters(repository, bases[0])
        files = repository.files(tree)
        changed_paths: set[str] = set()
        for base in bases:
            changed_paths.update(repository.changed_paths(base, tree))
        self._paths = sorted(changed_paths)
        self._signatures_at_start = self._file_signatures()
        self._assigned_filters = self._filters.assigned_by(files, self._paths)
        self._allowed_filters = self._filters.allowed(self._assigned_filters)
        self._sparse_entries = self._entries_outside_sparse_checkout()
        self.conflicts: list[str] = []
        self._edits: dict[str, TreeEntry | None] = {}  # None deletes the file.

        our_entries = {**self._sparse_entries, **self._hash_checkout_files()}
        for path in self._paths:
            base_entries = [repository.files(base).entries.get(path) for base in bases]
            self._merge_path(path, base_entries, our_entries.get(path), files.entries.get(path))
        self.conflicts += [path for path in self._edits if self._is_blocked(path)]

    @property
    def is_already_applied(self) -> bool:
        return not self._edits and not self.conflicts

    @property
    def changed_paths(self) -> list[str]:
        return list(self._edits)

    @contextmanager
    def apply(self, extra_files: Mapping[str, bytes]) -> Iterator[None]:
        """Write the merged files and `extra_files`. If that or the block fails, the checkout is left as it was."""
        staging_folder = self._root / STAGING_FOLDER_NAME
        if not self._edits and not extra_files and not staging_folder.exists():
            yield
            return
        replacement = FileReplacement(self._root)
        paths = list(dict.fromkeys([*self._edits, *extra_files]))
        try:
            with _lock_folder(self._root) as lock, replacement.transaction(lock) as swap:
                self._write_merged_files(replacement.new_folder)
                self._write_extra_files(replacement.new_folder, extra_files)
                self._keep_permissions(replacement.new_folder, paths)
                replacement.back_up(paths)
                if self._file_signatures() != self._signatures_at_start:
                    raise PawlError("A file was edited while it was being merged. Apply again.")
                swap()
                yield
        except UndoFailed:
            raise PawlError(
                f"It failed halfway, and could not be undone. Your files as they were are in {replacement.old_folder}."
            ) from None
        except (OSError, PawlError) as error:
            raise PawlError(f"Nothing was changed. {describe_error(error)}") from None

    # Reading the checkout

    def _file_signatures(self) -> dict[str, tuple[int, ...]]:
        """For each path that is a file in the checkout, values that change when it is edited."""
        signatures: dict[str, tuple[int, ...]] = {}
        for path in self._paths:
            if is_file_or_link(self._root, path):
                status = (self._root / path).lstat()
                signatures[path] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return signatures

    def _entries_outside_sparse_checkout(self) -> dict[str, TreeEntry]:
        """These files are missing from the disk, but the user has not deleted them."""
        missing_paths = set(self._paths) - self._signatures_at_start.keys()
        if not missing_paths:
            return {}
        entries = {}
        for record in self._repository.checkout.records("ls-files", "--stage", "-t"):
            fields, _, path = record.partition("\t")
            if fields.startswith("S") and path in missing_paths:
                _, mode, object_name, _ = fields.split()
                entries[path] = TreeEntry(mode, object_name)
        return entries

    def _hash_checkout_files(self) -> Mapping[str, TreeEntry]:
        """The checkout's files as git would store them. If git distrusts the disk's modes, the base's are used."""
        paths = list(self._signatures_at_start)
        base = self._filters.base_files
        with tempfile.TemporaryDirectory() as folder:
            git = replace(self._repository.checkout, index=Path(folder, "index"))
            set_index_entries(git, {path: base.entries[path] for path in paths if path in base.entries})

            # A user's file is encrypted if the attributes of either side ask for it.
            assigned = {}
            for path, name in self._assigned_filters.items():
                if name != LFS and path in self._signatures_at_start:
                    assigned[path] = name
            assigned |= filters_from_attributes(git, paths)
            assigned |= self._filters.assigned_by(base, paths)
            needed = {path: name for path, name in assigned.items() if not is_in_stored_form(self._root / path)}
            allowed = self._filters.allowed(needed)
            self._reject_unusable_filters({path: name for path, name in needed.items() if path not in allowed})

            with self._filters.enable(git, allowed) as filtering_git:
                filtering_git.raw("update-index", "--add", "-z", "--stdin", stdin=path_list(paths))
            return self._repository.files(git("write-tree")).entries

    def _reject_unusable_filters(self, filters: FiltersByPath) -> None:
        """Without its filter, a user's file would be stored as clear text."""
        for path, name in filters.items():
            if self._filters.can_clean(name):
                raise PawlError(
                    f"{one_line(path)} has the git filter {name} only since the run began. Start a new run."
                )
            if is_storage_filter(name):
                raise PawlError(f"{one_line(path)} needs the git filter {name}. First {missing_filter_advice(name)}.")

    # Merging

    def _merge_path(
        self, path: str, bases: list[TreeEntry | None], ours: TreeEntry | None, theirs: TreeEntry | None
    ) -> None:
        if ours == theirs:
            return
        if ours in bases:  # The user has not touched the file.
            self._edits[path] = theirs
            return
        if bases[-1] == theirs:  # The user has edited the file, and the change has nothing new for it.
            return
        merged = self._merge_entries(path, [entry for entry in bases if entry], ours, theirs)
        if not merged:
            self.conflicts.append(path)
        elif merged != ours:
            self._edits[path] = merged

    def _merge_entries(
        self, path: str, bases: list[TreeEntry], ours: TreeEntry | None, theirs: TreeEntry | None
    ) -> TreeEntry | None:
        """Merge a file that both sides changed. None means a conflict."""
        if not ours or not theirs or not bases:
            return None
        if not all(entry.is_regular_file for entry in (ours, theirs, *bases)):
            return None
        if path in self._allowed_filters:
            blob = self._merge_filtered_blobs(path, bases, ours, theirs)
        else:
            blob = self._merge_plain_blobs(bases, ours, theirs)
        if not blob:
            return None
        mode = ours.mode if theirs.mode == bases[0].mode else theirs.mode
        return TreeEntry(mode, blob)

    def _merge_plain_blobs(self, bases: list[TreeEntry], ours: TreeEntry, theirs: TreeEntry) -> str | None:
        def read(entry: TreeEntry) -> bytes:
            return self._repository.git.raw("cat-file", "blob", entry.hash)

        merged = merge_text([read(base) for base in bases], read(ours), read(theirs))
        if merged is None:
            return None
        return self._repository.store_blob(merged, ours.mode).hash

    def _merge_filtered_blobs(
        self, path: str, bases: list[TreeEntry], ours: TreeEntry, theirs: TreeEntry
    ) -> str | None:
        """The file is merged as the user sees it, and the result is stored through its filter."""
        with self._filters.enable(self._repository.checkout, {path: self._allowed_filters[path]}) as git:

            def read(entry: TreeEntry) -> bytes:
                return git.raw("cat-file", "--filters", f"--path={path}", entry.hash)

            our_content = read(ours)
            merged = merge_text([read(base) for base in bases], our_content, read(theirs))
            if merged is None:
                return None
            if merged == our_content:
                return ours.hash
            return git.raw("hash-object", "-w", f"--path={path}", "--stdin", stdin=merged).decode().strip()

    def _is_blocked(self, path: str) -> bool:
        """Whether an edit cannot be made on disk, such as where another file is in the way, even an ignored one."""
        entry = self._edits[path]
        if not entry:
            return path in self._sparse_entries  # Only the index could show that such a file is deleted.
        for obstacle in self._files_in_the_way(path):
            obstacle_path = str(obstacle.relative_to(self._root))
            is_deleted = obstacle_path in self._edits and self._edits[obstacle_path] is None
            if not is_deleted:
                return True
        return entry.mode == SUBMODULE_MODE

    def _files_in_the_way(self, path: str) -> list[Path]:
        """The files in a folder that is where this file goes, and a file that is where one of its folders goes."""
        target = self._root / path
        obstacles = []
        if not target.is_symlink():
            obstacles += [child for child in target.rglob("*") if not is_real_folder(child)]
        for folder in Path(path).parents:
            parent = self._root / folder
            if parent.is_symlink() or parent.is_file():
                obstacles.append(parent)
        return obstacles

    # Writing the new files

    def _write_merged_files(self, folder: Path) -> None:
        entries = {path: entry for path, entry in self._edits.items() if entry}
        allowed = {path: name for path, name in self._allowed_filters.items() if path in entries}
        with tempfile.TemporaryDirectory() as index_folder:
            git = replace(self._repository.checkout, tree=folder, index=Path(index_folder, "index"))
            set_index_entries(git, {**self._checkout_attributes(), **entries})
            with self._filters.enable(git, allowed, download_all_lfs=True) as filtering_git:
                filtering_git.raw("checkout-index", "-z", "--stdin", stdin=path_list(entries))
        for path, name in allowed.items():
            if is_storage_filter(name) and is_in_stored_form(folder / path):
                raise PawlError(f"The content of {one_line(path)} is not in LFS's store. Run `git lfs fetch --all`.")

    def _write_extra_files(self, folder: Path, extra_files: Mapping[str, bytes]) -> None:
        for path, data in extra_files.items():
            target = folder / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
            if (self._root / path).is_file():
                shutil.copymode(self._root / path, target)

    def _checkout_attributes(self) -> dict[str, TreeEntry]:
        """The checkout's .gitattributes files above the edits. They decide each file's line ends and encoding."""
        folders: set[Path] = set()
        for path in self._edits:
            folders.update(Path(path).parents)
        entries = {}
        for folder in folders:
            file = folder / ".gitattributes"
            if (self._root / file).is_file():
                entries[str(file)] = self._repository.store_blob((self._root / file).read_bytes(), "100644")
        return entries

    def _keep_permissions(self, folder: Path, paths: Collection[str]) -> None:
        """A file that only its owner may read stays that way. Git only records whether a file is executable."""
        for path in paths:
            if not is_file_or_link(self._root, path) or not is_file_or_link(folder, path):
                continue
            old_mode = (self._root / path).lstat().st_mode
            new_mode = (folder / path).lstat().st_mode
            same_executable_bit = old_mode & stat.S_IXUSR == new_mode & stat.S_IXUSR
            if stat.S_ISREG(old_mode) and stat.S_ISREG(new_mode) and same_executable_bit:
                (folder / path).chmod(stat.S_IMODE(old_mode))


def merge_text(bases: Sequence[bytes], ours: bytes, theirs: bytes) -> bytes | None:
    """A three-way merge. None means a conflict.

    Of several bases, it uses the latest one whose changes `ours` already has or has edited further.
    """
    if ours in bases or ours == theirs:
        return theirs
    for base in reversed(bases[1:]):
        if _merge_file(bases[0], ours, base) in (ours, None):
            return _merge_file(base, ours, theirs)
    return _merge_file(bases[0], ours, theirs)


def _merge_file(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    versions = {"ours": ours, "base": base, "theirs": theirs}
    if any(b"\0" in data for data in versions.values()):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, data in versions.items():
            Path(folder, name).write_bytes(data)
        try:
            return run_git(["merge-file", "-p", "ours", "base", "theirs"], Path(folder))
        except GitError:
            return None


@contextmanager
def _lock_folder(folder: Path) -> Iterator[int]:
    """Yields the descriptor that holds the lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)

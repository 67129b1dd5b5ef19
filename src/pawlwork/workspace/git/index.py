"""Brings an index up to date with a folder's files, as `git add` would, and reports what it had to leave out.

`git add` itself is not used, since it starts git inside nested repositories, under their configuration.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workspace.git.command import Git, path_list, quoted, split_records
from pawlwork.workspace.git.filters import (
    LFS,
    FilterError,
    GitFilters,
    filters_from_attributes,
    is_git_crypt,
    is_storage_filter,
    missing_filter_advice,
)
from pawlwork.workspace.git.repository import set_index_entries
from pawlwork.workspace.git.tree_files import TreeEntry, is_attributes_file

MAX_FILE_BYTES = 100_000_000
MAX_LFS_FILE_BYTES = 5_000_000_000


@dataclass(frozen=True)
class SnapshotRefusal:
    """A path that a snapshot left out."""

    path: str
    reason: str  # Completes a sentence that begins with the path.
    is_stray: bool = False  # It is a nested repository or a file that is too large.

    def __str__(self) -> str:
        return f"{self.path} {self.reason}"


class _SortedPaths(NamedTuple):
    deleted: list[str]
    present: list[str]


def index_entries(git: Git) -> dict[str, TreeEntry]:
    entries = {}
    for record in git.records("ls-files", "--stage"):
        fields, _, path = record.partition("\t")
        mode, object_name, _ = fields.split()
        entries[path] = TreeEntry(mode, object_name)
    return entries


class IndexUpdater:
    def __init__(self, git: Git, filters: GitFilters) -> None:
        assert git.tree
        self._git = git
        self._root = git.tree
        self._filters = filters
        self._base = filters.base_files
        self.refusals: list[SnapshotRefusal] = []

    def find_changes(self, exclude_options: Collection[str]) -> list[str]:
        """The paths that are new, or that may have changed."""
        with ThreadPoolExecutor(1) as executor:
            pending = executor.submit(
                self._git.run, "ls-files", "-z", "--others", "--exclude-standard", *exclude_options
            )
            changed = self._git.records("diff-files", "--name-only", "--ignore-submodules=dirty")
            untracked = pending.result()
        for folder in re.findall(r"could not open directory '(.*?)/?': ", untracked.stderr):
            self._refuse(folder, "cannot be read")
        return list(dict.fromkeys([*changed, *split_records(untracked.stdout)]))

    def stage(self, paths: Collection[str]) -> None:
        deleted, present = self._sort_paths(paths)
        attribute_files = [path for path in (*deleted, *present) if is_attributes_file(path)]
        old_entries = index_entries(self._git) if attribute_files else {}
        _update_index(self._git, deleted, "--force-remove")
        if attribute_files:
            present = self._handle_new_attributes(attribute_files, present, old_entries)
        self._add(present)
        if any(Path(path).name == ".gitignore" for path in present):
            self._remove_newly_ignored()

    def _refuse(self, path: str, reason: str, is_stray: bool = False) -> None:
        self.refusals.append(SnapshotRefusal(path, reason, is_stray))

    def _sort_paths(self, paths: Collection[str]) -> _SortedPaths:
        """A path that is neither deleted nor readable is refused."""
        deleted = []
        present = []
        for path in paths:
            file = self._root / path
            try:
                if path.endswith("/") or (not file.is_symlink() and os.path.lexists(file / ".git")):
                    self._refuse(path.rstrip("/"), "is a nested git repository", is_stray=True)
                elif not self._is_storable(file):
                    deleted.append(path)
                elif file.is_symlink() or os.access(file, os.R_OK):
                    present.append(path)
                else:
                    self._refuse(path, "cannot be read")
            except PermissionError:
                self._refuse(path, "cannot be read")
        return _SortedPaths(deleted, present)

    def _is_storable(self, file: Path) -> bool:
        is_behind_link = file.parent.resolve() != self._root.resolve() / file.parent.relative_to(self._root)
        return not is_behind_link and (file.is_symlink() or file.is_file())

    def _handle_new_attributes(
        self, attribute_files: list[str], present: list[str], old_entries: Mapping[str, TreeEntry]
    ) -> list[str]:
        """Returns the paths to add. New attributes can change the filter of a file that nobody touched."""
        paths = [path for path in dict.fromkeys([*old_entries, *present]) if os.path.lexists(self._root / path)]
        filters = filters_from_attributes(self._git, paths)
        base_filters = self._filters.assigned_by(self._base, paths)
        for path in paths:
            problem = self._filter_change_problem(base_filters.get(path), filters.get(path))
            if problem:
                for file in attribute_files:
                    self._refuse(file, f"is changed so that {one_line(path)} {problem}")
                old_attributes = {file: old_entries[file] for file in attribute_files if file in old_entries}
                set_index_entries(self._git, old_attributes)
                return [other_path for other_path in present if other_path not in attribute_files]

        # An earlier snapshot may have stored a file before its pattern was added, or under one that is gone again.
        stale_entries = {}
        for path in paths:
            entry = old_entries.get(path)
            is_affected = filters.get(path) != base_filters.get(path) or entry != self._base.entries.get(path)
            if entry and entry.is_regular_file and is_affected:
                stale_entries[path] = entry
        set_index_entries(self._git, stale_entries)
        stale_paths = self._sort_paths(stale_entries.keys() - set(present)).present
        return list(dict.fromkeys([*present, *stale_paths]))

    def _filter_change_problem(self, base_filter: str | None, new_filter: str | None) -> str | None:
        if base_filter and new_filter != base_filter:
            return f"loses the git filter {base_filter}"
        if base_filter or not new_filter:
            return None
        if not is_storage_filter(new_filter) and self._filters.can_clean(new_filter):
            return f"gains the git filter {one_line(new_filter, 60)}, which only a commit of your own can turn on"
        return None

    def _add(self, paths: list[str]) -> None:
        files = [path for path in paths if not (self._root / path).is_symlink()]
        filters = filters_from_attributes(self._git, files)
        base_filters = self._filters.assigned_by(self._base, files)
        too_large = {path for path in files if (self._root / path).stat().st_size > MAX_FILE_BYTES}
        unencrypted = [path for path in files if not is_git_crypt(filters.get(path))]
        cleartext_copies = self._filters.find_cleartext_copies(self._root, unencrypted)
        already_stored = self._find_already_stored({*base_filters, *cleartext_copies, *too_large.difference(filters)})

        paths_by_filter: dict[str | None, list[str]] = defaultdict(list)
        for path in paths:
            if path in already_stored:
                paths_by_filter[None].append(path)
                continue
            name = filters.get(path)
            problem = self._filter_problem(base_filters.get(path), name)
            size_limit = MAX_LFS_FILE_BYTES if name == LFS else MAX_FILE_BYTES
            if problem:
                self._refuse(path, problem)
            elif (self._root / path).lstat().st_size > size_limit:
                self._refuse(path, f"is over {size_limit // 10**6:,} MB", is_stray=True)
            elif path in cleartext_copies:
                self._refuse(path, f"has the clear text of {cleartext_copies[path]}, and would not be encrypted")
            elif name and self._filters.can_clean(name):
                paths_by_filter[name].append(path)
            else:
                paths_by_filter[None].append(path)
        for name, group in paths_by_filter.items():
            self._add_with_filter(name, group)

    def _filter_problem(self, base_filter: str | None, name: str | None) -> str | None:
        """Why a file cannot be stored through its filter, if it cannot."""
        problem = self._filter_change_problem(base_filter, name)
        if problem or not name:
            return problem
        is_required = base_filter or is_storage_filter(name)
        if is_required and not self._filters.is_configured(name):
            return f"needs the git filter {name}, which is not set up: {missing_filter_advice(name)}"
        if is_storage_filter(name) and not self._filters.can_clean(name):
            return f"needs the git filter {name}, which has no `clean` command"
        return None

    def _find_already_stored(self, paths: Collection[str]) -> set[str]:
        """The files that hold exactly what git stores, as in a locked checkout. A filter would encrypt them twice."""
        if not paths:
            return set()
        staged = index_entries(self._git)
        tracked = [path for path in paths if path in staged or path in self._base.entries]
        listing = os.fsencode("".join(f"{quoted(path)}\n" for path in tracked))
        hashes = self._git.raw("hash-object", "--no-filters", "--stdin-paths", stdin=listing).decode().split()
        already_stored = set()
        for path, file_hash in zip(tracked, hashes, strict=True):
            stored_entries = [staged.get(path), self._base.entries.get(path)]
            if any(entry and entry.hash == file_hash for entry in stored_entries):
                already_stored.add(path)
        return already_stored

    def _add_with_filter(self, name: str | None, paths: list[str]) -> None:
        filters = dict.fromkeys(paths, name) if name else {}
        try:
            with self._filters.enable(self._git, filters) as git:
                warnings = _update_index(git, paths, "--add", "--replace")
        except FilterError as error:
            for path in paths:
                self._refuse(path, f"needs the git filter {name}, which failed ({error.cause})")
            return
        for path in re.findall(r"(?m)^Ignoring path (.*)$", warnings):
            self._refuse(path, "has a name that git does not store")

    def _remove_newly_ignored(self) -> None:
        """Build output that an earlier snapshot took in is dropped once it is ignored."""
        ignored = self._git.records("ls-files", "--cached", "--ignored", "--exclude-standard")
        not_in_base = [path for path in ignored if path not in self._base.entries]
        _update_index(self._git, not_in_base, "--force-remove")


def _update_index(git: Git, paths: Collection[str], *options: str) -> str:
    """Returns git's warnings."""
    if not paths:
        return ""
    return git.run("update-index", *options, "-z", "--stdin", stdin=path_list(paths)).stderr

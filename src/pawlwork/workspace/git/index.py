"""Brings an index up to date with a folder's files, as `git add` would, and says what it had to leave out.

`git add` itself is avoided, since it starts git inside nested repositories, under their settings.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pawlwork.text import one_line
from pawlwork.workspace.git.command import Git, index_rows, path_list, quoted
from pawlwork.workspace.git.filters import (
    LFS,
    FilterError,
    GitFilters,
    advice_on_missing,
    filters_named,
    is_git_crypt,
    is_known,
)
from pawlwork.workspace.git.repository import TreeEntry, is_attributes_file

MAX_FILE_BYTES = 100_000_000
MAX_LFS_FILE_BYTES = 5_000_000_000


def index_entries(git: Git) -> dict[str, TreeEntry]:
    entries = {}
    for row in git.records("ls-files", "--stage"):
        facts, _, path = row.partition("\t")
        mode, name, _ = facts.split()
        entries[path] = TreeEntry(mode, name)
    return entries


def set_entries(git: Git, entries: Mapping[str, TreeEntry]) -> None:
    """Git then knows nothing of these files on disk, and so reads each of them again."""
    if entries:
        git.raw("update-index", "-z", "--index-info", stdin=index_rows(entries))


class Staging:
    def __init__(self, git: Git, filters: GitFilters) -> None:
        assert git.tree
        self._git = git
        self._root = git.tree
        self._filters = filters
        self._base = filters.base_files
        self.refused: list[str] = []  # Each begins with the path, and gives the reason.

    def find_changes(self, excludes: Collection[str]) -> list[str]:
        """The paths that are new, or may have changed."""
        with ThreadPoolExecutor(1) as beside:
            pending = beside.submit(self._git.run, "ls-files", "-z", "--others", "--exclude-standard", *excludes)
            changed = self._git.records("diff-files", "--name-only", "--ignore-submodules=dirty")
            others = pending.result()
        for folder in re.findall(r"could not open directory '(.*?)/?': ", others.stderr):
            self.refused.append(f"{folder} cannot be read")
        return list(dict.fromkeys([*changed, *os.fsdecode(others.stdout).split("\0")[:-1]]))

    def stage(self, paths: Collection[str]) -> None:
        gone, present = self._sort(paths)
        attributes = [path for path in (*gone, *present) if is_attributes_file(path)]
        before = index_entries(self._git) if attributes else {}
        self._update(self._git, gone, "--force-remove")
        if attributes:
            present = self._after_new_attributes(attributes, present, before)
        self._add(present)
        if any(Path(path).name == ".gitignore" for path in present):
            self._forget_newly_ignored()

    def _sort(self, paths: Collection[str]) -> tuple[list[str], list[str]]:
        gone = []
        present = []
        for path in paths:
            file = self._root / path
            try:
                if path.endswith("/") or (not file.is_symlink() and os.path.lexists(file / ".git")):
                    self.refused.append(f"{path.rstrip('/')} is a nested git repository")
                elif not self._is_storable(file):
                    gone.append(path)
                elif file.is_symlink() or os.access(file, os.R_OK):
                    present.append(path)
                else:
                    self.refused.append(f"{path} cannot be read")
            except PermissionError:
                self.refused.append(f"{path} cannot be read")
        return gone, present

    def _is_storable(self, file: Path) -> bool:
        behind_link = file.parent.resolve() != self._root.resolve() / file.parent.relative_to(self._root)
        return not behind_link and (file.is_symlink() or file.is_file())

    def _after_new_attributes(
        self, attributes: list[str], present: list[str], before: Mapping[str, TreeEntry]
    ) -> list[str]:
        """What is to be added now. Other attributes can give a file that nobody touched another filter."""
        paths = [path for path in dict.fromkeys([*before, *present]) if os.path.lexists(self._root / path)]
        named = filters_named(self._git, paths)
        in_base = self._filters.named_by(self._base, paths)
        for path in paths:
            if objection := self._objection(in_base.get(path), named.get(path)):
                self.refused += [f"{file} is changed so that {one_line(path)} {objection}" for file in attributes]
                set_entries(self._git, {file: before[file] for file in attributes if file in before})
                return [path for path in present if path not in attributes]
        # An earlier snapshot may have stored a file before its pattern was added, or under one that is gone again.
        stale = {}
        for path in paths:
            entry = before.get(path)
            is_affected = named.get(path) != in_base.get(path) or entry != self._base.entries.get(path)
            if entry and entry.mode.startswith("100") and is_affected:
                stale[path] = entry
        set_entries(self._git, stale)
        return list(dict.fromkeys([*present, *self._sort(stale.keys() - set(present))[1]]))

    def _objection(self, in_base: str | None, now: str | None) -> str | None:
        if in_base and now != in_base:
            return f"loses the git filter {in_base}"
        if now and not in_base and not is_known(now) and self._filters.can_clean(now):
            return f"gains the git filter {one_line(now, 60)}, which only a commit of your own can turn on"
        return None

    def _add(self, paths: list[str]) -> None:
        files = [path for path in paths if not (self._root / path).is_symlink()]
        named = filters_named(self._git, files)
        in_base = self._filters.named_by(self._base, files)
        too_large = {path for path in files if (self._root / path).stat().st_size > MAX_FILE_BYTES}
        unencrypted = [path for path in files if not is_git_crypt(named.get(path))]
        copies = self._filters.copies_of_secrets(self._root, unencrypted)
        as_stored = self._as_stored({*in_base, *copies, *too_large.difference(named)})

        by_filter: dict[str | None, list[str]] = defaultdict(list)
        for path in paths:
            name = named.get(path)
            if path in as_stored:
                by_filter[None].append(path)
            elif reason := self._refusal(path, in_base.get(path), name):
                self.refused.append(f"{path} {reason}")
            elif path in copies:
                self.refused.append(f"{path} has the clear text of {copies[path]}, and would not be encrypted")
            elif name and self._filters.can_clean(name):
                by_filter[name].append(path)
            else:
                by_filter[None].append(path)
        for name, group in by_filter.items():
            self._add_with(name, group)

    def _refusal(self, path: str, in_base: str | None, name: str | None) -> str | None:
        if objection := self._objection(in_base, name):
            return objection
        is_needed = name and (in_base or is_known(name))
        if name and is_needed and not self._filters.can_clean(name) and not self._filters.can_smudge(name):
            return f"needs the git filter {name}, which is not set up: {advice_on_missing(name)}"
        if name and is_known(name) and not self._filters.can_clean(name):
            return f"needs the git filter {name}, which has no `clean` command"
        limit = MAX_LFS_FILE_BYTES if name == LFS else MAX_FILE_BYTES
        if (self._root / path).lstat().st_size > limit:
            return f"is over {limit // 10**6:,} MB"
        return None

    def _as_stored(self, paths: Collection[str]) -> set[str]:
        """Those that hold just what git has for them, as in a locked checkout. A filter would encrypt them twice."""
        if not paths:
            return set()
        staged = index_entries(self._git)
        tracked = [path for path in paths if path in staged or path in self._base.entries]
        feed = os.fsencode("".join(f"{quoted(path)}\n" for path in tracked))
        hashes = self._git.raw("hash-object", "--no-filters", "--stdin-paths", stdin=feed).decode().split()
        same = set()
        for path, found in zip(tracked, hashes, strict=True):
            known = [staged.get(path), self._base.entries.get(path)]
            if any(entry and entry.hash == found for entry in known):
                same.add(path)
        return same

    def _add_with(self, name: str | None, paths: list[str]) -> None:
        try:
            with self._filters.applied(self._git, dict.fromkeys(paths, name) if name else {}) as git:
                warnings = self._update(git, paths, "--add", "--replace")
        except FilterError as error:
            self.refused += [f"{path} needs the git filter {name}, which failed ({error.cause})" for path in paths]
            return
        for path in re.findall(r"(?m)^Ignoring path (.*)$", warnings):
            self.refused.append(f"{path} has a name that git does not store")

    def _forget_newly_ignored(self) -> None:
        """Build output that an earlier snapshot took in leaves again once it is ignored."""
        ignored = self._git.records("ls-files", "--cached", "--ignored", "--exclude-standard")
        self._update(self._git, [path for path in ignored if path not in self._base.entries], "--force-remove")

    @staticmethod
    def _update(git: Git, paths: Collection[str], *options: str) -> str:
        """Returns git's warnings."""
        if not paths:
            return ""
        return git.run("update-index", *options, "-z", "--stdin", stdin=path_list(paths)).stderr

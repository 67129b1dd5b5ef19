"""The dependencies and the build cache as the base left them. Every verdict starts from these.

Nothing that a judged change writes is ever saved here, so none of it can reach a later verdict.
"""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.gate.dependencies.installation import Installation, read_installation, save_installation
from pawlwork.gate.execution.backup import Backup
from pawlwork.workspace.filesystem import remove_path, write_atomically
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.shell import Shell

_STORE_NAME = "base-cache"


class _Record(FrozenModel):
    base: str
    installation: Installation
    paths: list[str] = Field(default_factory=list)  # The saved paths, relative to the tree.


def saved_build_cache(private_folder: Path) -> Path:
    """Where the base's build cache is saved, for the tree that has this private folder."""
    return private_folder / _STORE_NAME / "cache" / "copy"


class BaseCache:
    def __init__(self, shell: Shell, base: str) -> None:
        self._tree = shell.tree
        self._build_cache = shell.cache
        self._base = base
        self._store = shell.tree.private_folder / _STORE_NAME
        self._record_file = self._store / "record.json"

    @property
    def is_current(self) -> bool:
        record = self._read_record()
        return record is not None and record.base == self._base

    def restore(self) -> None:
        """Undoes everything written since the last save. A save that no ancestor of the base made is discarded."""
        record = self._read_record()
        if record and self._is_base_or_ancestor(record.base) and self._restore_from(record):
            return

        self._tree.private_folder.mkdir(parents=True, exist_ok=True)
        save_installation(self._tree, Installation())
        remove_path(self._store)
        remove_path(self._build_cache)

    def save_installation(self, paths: Sequence[str]) -> None:
        """Call this before any check has run, so that not even the base's tests can alter a package."""
        previous = self._read_record()
        self._record_file.unlink(missing_ok=True)
        if previous:
            for path in set(previous.paths) - set(paths):
                remove_path(self._store_of(path))
        self._save(changed_paths=paths, all_paths=list(paths))

    def save_builds(self, build_folders: Sequence[str]) -> None:
        record = self._read_record()
        if record:
            saved_folders = [path for path in build_folders if path in record.paths]
            self._save(changed_paths=saved_folders, all_paths=record.paths)

    def _save(self, changed_paths: Sequence[str], all_paths: list[str]) -> None:
        try:
            self._backup_of_build_cache().save()
            for path in changed_paths:
                self._backup_of(path).save()
            record = _Record(base=self._base, installation=read_installation(self._tree), paths=all_paths)
            write_atomically(self._record_file, record.model_dump_json().encode(), self._store)
        except (OSError, ValueError):  # The cache only saves time.
            remove_path(self._store)

    def _restore_from(self, record: _Record) -> bool:
        """False if the saved copy is incomplete or unreadable."""
        try:
            for path in record.paths:
                self._make_parents(path)
            if not self._backup_of_build_cache().restore():
                return False
            for path in record.paths:
                if not self._backup_of(path).restore():
                    return False
            save_installation(self._tree, record.installation)
        except (OSError, ValueError):
            return False
        return True

    def _make_parents(self, path: str) -> None:
        """A change may have replaced a folder with a link."""
        for parent in reversed(Path(path).parents):
            folder = self._tree.path / parent
            if folder.is_symlink() or not folder.is_dir():
                remove_path(folder)
                folder.mkdir()

    def _is_base_or_ancestor(self, commit: str) -> bool:
        return commit == self._base or history_contains(self._tree.repository, [self._base], commit)

    def _backup_of_build_cache(self) -> Backup:
        return Backup(self._build_cache, self._store / "cache")

    def _backup_of(self, path: str) -> Backup:
        return Backup(self._tree.path / path, self._store_of(path))

    def _store_of(self, path: str) -> Path:
        return self._store / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

    def _read_record(self) -> _Record | None:
        try:
            return _Record.model_validate_json(self._record_file.read_bytes())
        except (OSError, ValueError):
            return None

"""The dependencies and the build cache as the base left them. Every verdict starts from these.

Nothing that a judged change writes is ever saved here, so nothing of it reaches a later verdict.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.gate.dependencies import installation
from pawlwork.gate.dependencies.installation import Installation
from pawlwork.gate.execution.backup import Backup
from pawlwork.workspace.filesystem import remove_path, write_atomically
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.shell import Shell

_STORE = "base-cache"


class _Record(FrozenModel):
    base: str
    installation: Installation
    paths: list[str] = Field(default_factory=list)  # In the tree.


def saved_cache_in(private: Path) -> Path:
    """The base's build cache, for the tree whose private folder this is."""
    return private / _STORE / "cache" / "copy"


class BaseCache:
    def __init__(self, shell: Shell, base: str) -> None:
        self._tree = shell.tree
        self._cache = shell.cache
        self._base = base
        self._store = shell.tree.private_folder / _STORE
        self._file = self._store / "record.json"

    @property
    def is_current(self) -> bool:
        record = self._read()
        return record is not None and record.base == self._base

    def restore(self) -> None:
        """Undo all that was written since the last save. What the base's history did not make is thrown away."""
        record = self._read()
        if record and self._is_in_history(record.base):
            with suppress(OSError, ValueError):
                if self._restore_files(record.paths):
                    installation.save_installation(self._tree, record.installation)
                    return
        self._tree.private_folder.mkdir(parents=True, exist_ok=True)
        installation.save_installation(self._tree, Installation())
        remove_path(self._store)
        remove_path(self._cache)

    def save_installation(self, paths: Sequence[str]) -> None:
        """Before any check has run, so that not even the base's tests can alter a package."""
        earlier = self._read()
        self._file.unlink(missing_ok=True)
        for path in set(earlier.paths if earlier else []) - set(paths):
            remove_path(self._store_of(path))
        self._save(paths, list(paths))

    def save_builds(self, build_folders: Sequence[str]) -> None:
        if record := self._read():
            self._save([path for path in build_folders if path in record.paths], record.paths)

    def _save(self, changed: Sequence[str], paths: list[str]) -> None:
        try:
            self._backup_of_cache().save()
            for path in changed:
                self._backup_of(path).save()
            record = _Record(base=self._base, installation=installation.read_installation(self._tree), paths=paths)
            write_atomically(self._file, record.model_dump_json().encode(), self._store)
        except (OSError, ValueError):  # It only saves time.
            remove_path(self._store)

    def _restore_files(self, paths: Sequence[str]) -> bool:
        for path in paths:
            self._make_parents(path)
        backups = [self._backup_of_cache(), *map(self._backup_of, paths)]
        return all(backup.restore() for backup in backups)

    def _make_parents(self, path: str) -> None:
        """A change may have put a link in a folder's place."""
        for parent in reversed(Path(path).parents):
            folder = self._tree.path / parent
            if folder.is_symlink() or not folder.is_dir():
                remove_path(folder)
                folder.mkdir()

    def _is_in_history(self, commit: str) -> bool:
        return commit == self._base or history_contains(self._tree.repository, [self._base], commit)

    def _backup_of_cache(self) -> Backup:
        return Backup(self._cache, self._store / "cache")

    def _backup_of(self, path: str) -> Backup:
        return Backup(self._tree.path / path, self._store_of(path))

    def _store_of(self, path: str) -> Path:
        return self._store / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

    def _read(self) -> _Record | None:
        with suppress(OSError, ValueError):
            return _Record.model_validate_json(self._file.read_bytes())
        return None

"""Backs up a folder that sandboxed code can write to, and later restores it exactly.

Only files that differ are copied, in either direction. They are recognised by their change time (ctime), which no
process can set back.
"""

import json
import os
import shutil
import stat
from pathlib import Path

from pawlwork.workspace.filesystem import remove_path, write_atomically

# By path relative to the folder, with each folder before its contents. The folder's own path is empty.
Signatures = dict[str, str]
_FOLDER_SIGNATURE = "folder"


class Backup:
    def __init__(self, live: Path, store: Path) -> None:
        """`live` may also be a single file, or absent. `store` must be out of the sandbox's reach."""
        self._live = live
        self._store = store
        self._copy = store / "copy"
        self._signatures_file = store / "signatures.json"

    def save(self) -> None:
        saved = self._read_signatures()
        current = _scan(self._live)
        if current == saved and self._signatures_file.exists():
            return

        self._signatures_file.unlink(missing_ok=True)  # An interrupted copy must not count as a backup.
        self._store.mkdir(parents=True, exist_ok=True)
        if not saved:
            remove_path(self._copy)
        _sync(self._live, current, self._copy, saved)
        self._write_signatures(current)

    def restore(self) -> bool:
        """False if no complete copy was saved. The folder is then left as it is."""
        if not self._signatures_file.exists():
            return False
        saved = self._read_signatures()
        current = _scan(self._live)
        if current == saved:
            return True

        for path in _sync(self._copy, saved, self._live, current):
            saved[path] = _signature((self._live / path).lstat())
        self._write_signatures(saved)
        return True

    def _read_signatures(self) -> Signatures:
        """The live files' signatures from the last time that they matched the copy."""
        if not self._signatures_file.exists():
            return {}
        signatures: Signatures = json.loads(self._signatures_file.read_bytes())
        return signatures

    def _write_signatures(self, signatures: Signatures) -> None:
        write_atomically(self._signatures_file, json.dumps(signatures).encode(), self._store)


def _sync(source: Path, in_source: Signatures, target: Path, in_target: Signatures) -> list[str]:
    """Makes `target` the same as `source`, and returns the paths that were written."""
    for path in reversed(in_target):
        if in_source.get(path) != in_target[path]:
            remove_path(target / path)

    outdated = [path for path in in_source if in_target.get(path) != in_source[path]]
    for path in outdated:
        if in_source[path] == _FOLDER_SIGNATURE:
            (target / path).mkdir()
        else:
            _copy_file(source / path, target / path)
    return outdated


def _copy_file(source: Path, target: Path) -> None:
    mode = source.lstat().st_mode
    if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        shutil.copy2(source, target, follow_symlinks=False)
    else:  # A socket or a pipe has no content.
        target.touch()


def _scan(root: Path) -> Signatures:
    """Follows no link. A folder that was left read-only, as Go leaves its modules, is made writable."""
    if not os.path.lexists(root):
        return {}
    signatures: Signatures = {}
    pending = [("", root.lstat())]
    while pending:
        path, status = pending.pop()
        signatures[path] = _signature(status)
        if not stat.S_ISDIR(status.st_mode):
            continue
        if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            (root / path).chmod(status.st_mode | stat.S_IRWXU)
        prefix = f"{path}/" if path else ""
        with os.scandir(f"{root}/{path}") as entries:
            for entry in entries:
                pending.append((prefix + entry.name, entry.stat(follow_symlinks=False)))
    return signatures


def _signature(status: os.stat_result) -> str:
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER_SIGNATURE
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"

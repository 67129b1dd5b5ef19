"""A copy of a folder that sandboxed code can write, from which the folder is put back exactly.

Only files that differ are copied, in either direction. A file's change time tells, which no process can set back.
"""

import json
import os
import shutil
import stat
from pathlib import Path

from pawlwork.workspace.filesystem import remove_path, write_atomically

Signatures = dict[str, str]  # By path from the folder. The folder's own path is empty.
_FOLDER = "folder"


class Backup:
    def __init__(self, live: Path, store: Path) -> None:
        """`live` may also be a single file, or absent. `store` is out of the sandbox's reach."""
        self._live = live
        self._store = store
        self._copy = store / "copy"
        self._record = store / "signatures.json"

    def save(self) -> None:
        known = self._known()
        present = _scan(self._live)
        if present == known and self._record.exists():
            return
        self._record.unlink(missing_ok=True)  # A copy that is cut off must not count as one.
        self._store.mkdir(parents=True, exist_ok=True)
        if not known:
            remove_path(self._copy)
        _make_alike(self._copy, known, self._live, present)
        self._write(present)

    def restore(self) -> bool:
        """False if no whole copy was saved. The folder is then left as it is."""
        if not self._record.exists():
            return False
        known = self._known()
        present = _scan(self._live)
        if present != known:
            for path in _make_alike(self._live, present, self._copy, known):
                known[path] = _signature((self._live / path).lstat())
            self._write(known)
        return True

    def _known(self) -> Signatures:
        """Of the live files, from when they were the same as the copy."""
        if not self._record.exists():
            return {}
        signatures: Signatures = json.loads(self._record.read_bytes())
        return signatures

    def _write(self, signatures: Signatures) -> None:
        write_atomically(self._record, json.dumps(signatures).encode(), self._store)


def _make_alike(target: Path, has: Signatures, source: Path, wanted: Signatures) -> list[str]:
    """Returns the paths that were written. Each folder is listed before what it holds."""
    for path in reversed(has):
        if wanted.get(path) != has[path]:
            remove_path(target / path)
    missing = [path for path in wanted if has.get(path) != wanted[path]]
    for path in missing:
        if wanted[path] == _FOLDER:
            (target / path).mkdir()
        elif stat.S_ISREG(mode := (source / path).lstat().st_mode) or stat.S_ISLNK(mode):
            shutil.copy2(source / path, target / path, follow_symlinks=False)
        else:  # A socket or a pipe holds nothing.
            (target / path).touch()
    return missing


def _scan(root: Path) -> Signatures:
    """No link is followed. A folder that was left locked, as Go leaves its modules, is unlocked."""
    if not os.path.lexists(root):
        return {}
    signatures: Signatures = {}
    pending = [("", root.lstat())]
    while pending:
        path, facts = pending.pop()
        signatures[path] = _signature(facts)
        if not stat.S_ISDIR(facts.st_mode):
            continue
        if facts.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            (root / path).chmod(facts.st_mode | stat.S_IRWXU)
        prefix = f"{path}/" if path else ""
        with os.scandir(f"{root}/{path}") as entries:
            pending += [(prefix + entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    return signatures


def _signature(facts: os.stat_result) -> str:
    if stat.S_ISDIR(facts.st_mode):
        return _FOLDER
    return f"{facts.st_ino} {facts.st_size} {facts.st_ctime_ns}"

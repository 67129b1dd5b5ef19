"""Replaces several files of the user's checkout, all of them or none.

The new files, and copies of the old, are written to a folder beside them first. Only renames follow, in a process
of their own, which finishes also if this one is killed. That process runs this file: replacement.py ROOT
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER_NAME = ".pawl-apply"


class Replacement:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = root / FOLDER_NAME
        self.new = self._folder / "new"  # A path that has no file here is removed.
        self._old = self._folder / "old"

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """The caller holds a lock. What a power cut left is only copies, and is dropped."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(mode=0o700)
        try:
            (self._folder / ".gitignore").write_text("*\n", encoding="ascii")
            self.new.mkdir()
            yield
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def back_up(self, paths: Sequence[str]) -> None:
        for path in paths:
            file = self._root / path
            if is_a_file(self._root, path):
                (self._old / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, self._old / path, follow_symlinks=False)
            if is_a_file(self.new, path) and not (self.new / path).is_symlink():
                with (self.new / path).open("rb") as written:
                    os.fsync(written.fileno())  # Some file systems report a full disk only now.
        (self._folder / "paths").write_text(json.dumps(list(paths)), encoding="ascii")

    @contextmanager
    def swapped(self, lock: int) -> Iterator[None]:
        """If the block fails, the old files come back. The other process holds `lock` too."""
        command = [sys.executable, "-I", "-S", __file__, str(self._root)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True, pass_fds=[lock]) as process:
            try:
                complaint = process.communicate()[1]
                if process.returncode:
                    raise OSError(os.fsdecode(complaint).strip() or "The files could not be renamed.")
                yield
            except BaseException:
                process.wait()
                self.undo()
                raise

    def swap(self) -> None:
        paths = self._paths()
        removed = [path for path in paths if not is_a_file(self.new, path)]
        for path in removed:
            self._remove(path)
        for path in paths:
            if is_a_file(self.new, path):
                self._move(self.new, path)

    def undo(self) -> None:
        """A file that is still in `new` was not reached."""
        reached = [path for path in self._paths() if not is_a_file(self.new, path)]
        for path in reached:
            if not is_a_file(self._old, path):
                self._remove(path)
        for path in reached:
            if is_a_file(self._old, path):
                with suppress(PermissionError):  # Then it could not be replaced either.
                    self._move(self._old, path)
        (self._folder / "paths").unlink(missing_ok=True)  # So that it is undone once.

    def _paths(self) -> list[str]:
        file = self._folder / "paths"
        paths: list[str] = json.loads(file.read_bytes()) if file.exists() else []
        return paths

    def _remove(self, path: str) -> None:
        """And the folders that are then empty, as git does."""
        if not is_a_file(self._root, path):
            return
        (self._root / path).unlink()
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                if self._root / folder != Path.cwd():
                    (self._root / folder).rmdir()

    def _move(self, source: Path, path: str) -> None:
        target = self._root / path
        if target.is_dir() and not target.is_symlink():
            for folder, _, _ in os.walk(target, topdown=False):
                Path(folder).rmdir()
        target.parent.mkdir(parents=True, exist_ok=True)
        (source / path).replace(target)


def is_a_file(root: Path, path: str) -> bool:
    """Or a link, but nothing behind one."""
    file = root / path
    return file.parent.resolve() == file.parent and (file.is_symlink() or file.is_file())


if __name__ == "__main__":
    replacement = Replacement(Path(sys.argv[1]))
    try:
        replacement.swap()
    except OSError as error:
        replacement.undo()
        sys.exit(f"{error.strerror}: {error.filename2 or error.filename}.")

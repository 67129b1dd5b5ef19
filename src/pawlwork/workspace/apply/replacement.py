"""Replaces several files of the user's checkout, all of them or none.

The new files, and copies of the old, are written to a folder beside them first. Only renames follow, in a process
of their own, which finishes and tidies up also if the first is killed. It runs this file: replacement.py ROOT
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER_NAME = ".pawl-apply"
_SWAP = b"swap\n"
_UNDO = b"undo\n"
_DONE = b"done\n"


class UndoFailed(Exception):
    pass


class Replacement:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = root / FOLDER_NAME
        self.new = self._folder / "new"  # A path that has no file here is removed.
        self._old = self._folder / "old"

    @contextmanager
    def prepared(self, lock: int) -> Iterator[Callable[[], None]]:
        """Gives the function that swaps the files. If the block fails after that, the old ones come back.

        The other process holds `lock` too.
        """
        self.discard()  # What a power cut left is only copies.
        command = [sys.executable, "-I", "-S", __file__, str(self._root)]
        pipe = subprocess.PIPE
        helper = subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, start_new_session=True, pass_fds=[lock])
        orders, answers = helper.stdin, helper.stdout
        assert orders and answers

        def swap() -> None:
            orders.write(_SWAP)
            if (answer := answers.readline()) != _DONE:
                raise OSError(os.fsdecode(answer).strip() or "The files could not be renamed.")

        try:
            self._folder.mkdir(mode=0o700)
            (self._folder / ".gitignore").write_text("*\n", encoding="ascii")
            self.new.mkdir()
            yield swap
        except BaseException:
            helper.communicate(_UNDO)
            if helper.returncode:
                raise UndoFailed from None
            raise
        helper.communicate()

    def discard(self) -> None:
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

    def _paths(self) -> list[str]:
        paths: list[str] = json.loads((self._folder / "paths").read_bytes())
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


def _follow_orders(replacement: Replacement) -> None:
    """Until the first process closes the pipe, or dies."""
    is_swapped = False
    for order in sys.stdin.buffer:
        if order == _SWAP:
            try:
                replacement.swap()
                is_swapped = True
                answer = _DONE
            except OSError as error:
                replacement.undo()
                answer = os.fsencode(f"{error.strerror}: {error.filename2 or error.filename}.\n")
            with suppress(BrokenPipeError):
                os.write(sys.stdout.fileno(), answer)
        elif is_swapped:
            replacement.undo()
    replacement.discard()


if __name__ == "__main__":
    try:
        _follow_orders(Replacement(Path(sys.argv[1])))
    except OSError:
        sys.exit(1)

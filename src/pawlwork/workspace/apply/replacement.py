"""Replaces several files of the user's checkout, all of them or none.

The new files and copies of the old ones are first written to a folder in the checkout. After that there are only
renames. A helper process makes them, and it finishes and cleans up even if Pawlwork is killed.

The helper runs this file, which therefore imports nothing of Pawlwork. Usage: replacement.py ROOT
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

STAGING_FOLDER_NAME = ".pawl-apply"
# The messages to and from the helper.
_SWAP = b"swap\n"
_UNDO = b"undo\n"
_DONE = b"done\n"


class UndoFailed(Exception):
    pass


class FileReplacement:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._staging_folder = root / STAGING_FOLDER_NAME
        self._paths_file = self._staging_folder / "paths"
        self.new_folder = self._staging_folder / "new"  # A path that has no file here is deleted.
        self.old_folder = self._staging_folder / "old"

    # In Pawlwork's process

    @contextmanager
    def transaction(self, lock: int) -> Iterator[Callable[[], None]]:
        """Yields the function that swaps the files. If the block fails after the swap, the old files come back.

        The helper inherits the descriptor `lock`, so it holds that lock too.
        """
        self.remove_staging_folder()  # If a power cut left one, it holds only copies.
        helper = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(self._root)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            pass_fds=[lock],
        )

        def request_swap() -> None:
            assert helper.stdin and helper.stdout
            helper.stdin.write(_SWAP)
            answer = helper.stdout.readline()
            if answer != _DONE:
                raise OSError(os.fsdecode(answer).strip() or "The files could not be renamed.")

        try:
            self._staging_folder.mkdir(mode=0o700)
            (self._staging_folder / ".gitignore").write_text("*\n", encoding="ascii")
            self.new_folder.mkdir()
            yield request_swap
        except BaseException:
            helper.communicate(_UNDO)
            if helper.returncode:
                raise UndoFailed from None
            raise
        helper.communicate()

    def back_up(self, paths: Sequence[str]) -> None:
        """Copy the old files, flush the new ones to disk, and record the paths for the helper."""
        for path in paths:
            if is_file_or_link(self._root, path):
                backup = self.old_folder / path
                backup.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._root / path, backup, follow_symlinks=False)
            new_file = self.new_folder / path
            if is_file_or_link(self.new_folder, path) and not new_file.is_symlink():
                with new_file.open("rb") as stream:
                    os.fsync(stream.fileno())  # Some file systems report a full disk only now.
        self._paths_file.write_text(json.dumps(list(paths)), encoding="ascii")

    def remove_staging_folder(self) -> None:
        shutil.rmtree(self._staging_folder, ignore_errors=True)

    # In the helper

    def swap(self) -> None:
        paths = self._read_paths()
        deleted = [path for path in paths if not is_file_or_link(self.new_folder, path)]
        for path in deleted:
            self._delete(path)
        for path in paths:
            if is_file_or_link(self.new_folder, path):
                self._move_into_checkout(self.new_folder, path)

    def undo(self) -> None:
        # The swap did not get as far as a file that is still in the folder of new files.
        swapped = [path for path in self._read_paths() if not is_file_or_link(self.new_folder, path)]
        for path in swapped:
            if not is_file_or_link(self.old_folder, path):
                self._delete(path)
        for path in swapped:
            if is_file_or_link(self.old_folder, path):
                with suppress(PermissionError):  # In that case the swap could not change it either.
                    self._move_into_checkout(self.old_folder, path)

    def _read_paths(self) -> list[str]:
        paths: list[str] = json.loads(self._paths_file.read_bytes())
        return paths

    def _delete(self, path: str) -> None:
        """Like git, this also removes the folders that become empty."""
        if not is_file_or_link(self._root, path):
            return
        (self._root / path).unlink()
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                if self._root / folder != Path.cwd():
                    (self._root / folder).rmdir()

    def _move_into_checkout(self, source_folder: Path, path: str) -> None:
        target = self._root / path
        if target.is_dir() and not target.is_symlink():
            for folder, _, _ in os.walk(target, topdown=False):
                Path(folder).rmdir()
        target.parent.mkdir(parents=True, exist_ok=True)
        (source_folder / path).replace(target)


def is_file_or_link(root: Path, path: str) -> bool:
    """False for a path that lies behind a link to a folder."""
    file = root / path
    is_behind_link = file.parent.resolve() != file.parent
    return not is_behind_link and (file.is_symlink() or file.is_file())


def _serve_requests(replacement: FileReplacement) -> None:
    """The helper's loop. It ends when Pawlwork closes the pipe or dies."""
    is_swapped = False
    for request in sys.stdin.buffer:
        if request == _SWAP:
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
    replacement.remove_staging_folder()


if __name__ == "__main__":
    try:
        _serve_requests(FileReplacement(Path(sys.argv[1])))
    except OSError:
        sys.exit(1)

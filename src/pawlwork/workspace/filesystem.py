"""Removes and replaces files safely in folders that sandboxed code may have changed."""

import shutil
import stat
import threading
from collections.abc import Iterable
from pathlib import Path


def remove_path(path: Path) -> None:
    """Remove whatever is at `path`, including read-only folders. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        make_writable(path)
        shutil.rmtree(path)


def remove_inside(folder: Path, paths: Iterable[str]) -> None:
    """Remove these paths from the folder, except those that a link leads out of it."""
    for path in paths:
        target = folder / path
        if target.parent.is_dir() and is_inside(target.parent, folder):
            remove_path(target)


def make_writable(folder: Path) -> None:
    """Give the owner full access to the folder and to all folders below it."""
    folder.chmod(stat.S_IRWXU)
    for child in folder.iterdir():
        if is_real_folder(child):
            make_writable(child)


def is_real_folder(path: Path) -> bool:
    """Whether `path` is a folder, and not a link to one."""
    return not path.is_symlink() and path.is_dir()


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is still in `folder` once every link is followed."""
    try:
        return path.resolve().is_relative_to(folder.resolve())
    except (OSError, RuntimeError, ValueError):
        return False


def write_atomically(path: Path, data: bytes, staging: Path) -> None:
    """A kill leaves either the old file or the new one. `staging` is a folder on the same disk, outside any tree."""
    draft = staging / f".pawl-{threading.get_native_id()}.draft"
    draft.unlink(missing_ok=True)
    with draft.open("wb") as file:
        if path.is_file() and not path.is_symlink():
            shutil.copymode(path, draft)  # Before the write, since the data may be credentials.
        file.write(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)

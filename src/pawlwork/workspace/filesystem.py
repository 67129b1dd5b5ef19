"""Removing and replacing what sandboxed code may have had its hands on."""

import shutil
import stat
import threading
from collections.abc import Iterable
from pathlib import Path


def remove_path(path: Path) -> None:
    """Whatever is at `path`, without following links, read-only folders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        make_writable(path)
        shutil.rmtree(path)


def remove_inside(folder: Path, paths: Iterable[str]) -> None:
    """Those that are there, and that no link has moved out of the folder."""
    for path in paths:
        if (folder / path).parent.is_dir() and is_inside((folder / path).parent, folder):
            remove_path(folder / path)


def make_writable(folder: Path) -> None:
    folder.chmod(stat.S_IRWXU)
    for child in folder.iterdir():
        if child.is_dir() and not child.is_symlink():
            make_writable(child)


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` stays in `folder` once every link is followed."""
    try:
        return path.resolve().is_relative_to(folder.resolve())
    except (OSError, RuntimeError, ValueError):
        return False


def write_atomically(path: Path, data: bytes, staging: Path) -> None:
    """A kill leaves the old file or the new one. `staging` is a folder on the same disk, outside any tree."""
    draft = staging / f".pawl-{threading.get_native_id()}.draft"
    draft.unlink(missing_ok=True)
    with draft.open("wb") as file:
        if path.is_file() and not path.is_symlink():
            shutil.copymode(path, draft)  # First, since the data may be a login.
        file.write(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)

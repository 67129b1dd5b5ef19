"""A project's identity, which does not depend on its path. Runs and indexes belong to a project.

It is a random id in the git folder, so it moves with the checkout and linked worktrees share it. A fresh clone is
another project. This module starts no process, so that `pawl status` stays quick.
"""

import os
from pathlib import Path

_ID_FILE = "pawl-project"


def find_checkout(folder: Path) -> Path | None:
    """The root of the git checkout that contains `folder`."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").is_file() or (candidate / ".git/HEAD").is_file():
            return candidate
    return None


def git_folder_of(checkout: Path) -> Path:
    """The git folder that all worktrees of the repository share."""
    folder = checkout / ".git"
    if folder.is_file():
        folder = checkout / _read_path(folder).removeprefix("gitdir: ")
    if (folder / "commondir").is_file():
        folder /= _read_path(folder / "commondir")
    return folder.resolve()


def _read_path(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).rstrip("\r\n")


def stored_project_id(git_folder: Path) -> str | None:
    """None if Pawlwork has stored nothing for this project yet."""
    try:
        return (git_folder / _ID_FILE).read_text(encoding="ascii").strip() or None
    except (OSError, ValueError):
        return None


def project_id(git_folder: Path) -> str:
    """The project's id. The first call creates it."""
    stored_id = stored_project_id(git_folder)
    if stored_id:
        return stored_id
    import fcntl

    with (git_folder / _ID_FILE).open("a", encoding="ascii") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Two commands that start together must agree on one id.
        stored_id = stored_project_id(git_folder)
        if stored_id:
            return stored_id
        new_id = os.urandom(8).hex()
        file.truncate(0)
        file.write(f"{new_id}\n")
    return new_id

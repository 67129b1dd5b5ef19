"""A project's identity, which outlives its path. Runs and indexes belong to it.

It is a random id in the git folder, so it moves with the checkout, and linked worktrees share it. A fresh clone is
another project. No process is started here, so that `pawl status` stays quick.
"""

import os
from pathlib import Path

_ID_FILE = "pawl-project"


def find_checkout(folder: Path) -> Path | None:
    """The root of the git checkout that `folder` is in."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").is_file() or (candidate / ".git/HEAD").is_file():
            return candidate
    return None


def git_folder_of(checkout: Path) -> Path:
    """The one that all worktrees of the repository share."""
    folder = checkout / ".git"
    if folder.is_file():
        folder = checkout / os.fsdecode(folder.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    pointer = folder / "commondir"
    if pointer.is_file():
        folder /= os.fsdecode(pointer.read_bytes()).rstrip("\r\n")
    return folder.resolve()


def stored_project_id(git_folder: Path) -> str | None:
    """None if Pawlwork has kept nothing for this project yet."""
    try:
        return (git_folder / _ID_FILE).read_text(encoding="ascii").strip() or None
    except (OSError, ValueError):
        return None


def project_id(git_folder: Path) -> str:
    """Makes the id at the first call."""
    if stored := stored_project_id(git_folder):
        return stored
    import fcntl

    with (git_folder / _ID_FILE).open("a", encoding="ascii") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Two first commands must agree.
        if stored := stored_project_id(git_folder):
            return stored
        new_id = os.urandom(8).hex()
        file.truncate(0)
        file.write(f"{new_id}\n")
    return new_id

"""Finds the file that holds a project's corrections."""

import re
from contextlib import closing, suppress
from pathlib import Path

from pawlwork.config.project_name import digest_of_path, project_name
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError
from pawlwork.home import index_file, state_folder
from pawlwork.workspace.git.repository import Repository

_NAMED_BY_A_PATH = re.compile(r"[0-9a-f]{16}")
_RUNS_TRIED = 5


def corrections_file(repository: Repository) -> Path:
    """Files were once named after the git folder's path. One of those that is this project's gets a link to it."""
    file = index_file(project_name(repository.git.folder), state_folder() / "corrections")
    if file.exists():
        return file
    earlier = _earlier_file(repository, file.parent)
    if not earlier:
        return file
    with suppress(OSError):  # Then it is looked for again.
        file.symlink_to(earlier.name)
    return earlier


def _earlier_file(repository: Repository, folder: Path) -> Path | None:
    files = sorted(folder.glob("*.sqlite3"))
    claimed = {file.readlink().name for file in files if file.is_symlink()}
    by_path = index_file(digest_of_path(repository.git.folder), folder)
    if by_path.exists() and by_path.name not in claimed:
        return by_path
    for file in files:
        if _NAMED_BY_A_PATH.fullmatch(file.stem) and _was_learnt_in(repository, file):
            return file
    return None


def _was_learnt_in(repository: Repository, file: Path) -> bool:
    """The repository has moved, if it has the refs or the commit of a run that left a correction."""
    from pawlwork.knowledge.corrections import CorrectionStore  # NumPy is slow to import.

    runs: list[str] = []
    with suppress(PawlError), closing(CorrectionStore(file)) as kept:
        runs = list(dict.fromkeys(correction.run for correction in kept.all()))[:_RUNS_TRIED]
    for run in runs:
        if repository.git("for-each-ref", "--count=1", f"refs/pawl/{run}/"):
            return True
        with suppress(PawlError):
            commit = find_run(state_folder(), run).get("commit")
            if commit and repository.resolve(f"{commit}^{{commit}}"):
                return True
    return False

"""Finds the file that holds a project's corrections."""

import re
from contextlib import closing, suppress
from pathlib import Path

from pawlwork.config.project_name import digest_of_path, project_name
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError
from pawlwork.home import index_file, state_folder
from pawlwork.workspace.git.repository import Repository

_PATH_DIGEST = re.compile(r"[0-9a-f]{16}")
_MAX_RUNS_CHECKED = 5


def corrections_file(repository: Repository) -> Path:
    """Earlier releases named the file after the git folder's path. Such a file gets a link under the current name."""
    file = index_file(project_name(repository.git.folder), state_folder() / "corrections")
    if file.exists():
        return file
    legacy_file = _find_legacy_file(repository, file.parent)
    if not legacy_file:
        return file
    with suppress(OSError):  # Without the link, the file is simply searched for again next time.
        file.symlink_to(legacy_file.name)
    return legacy_file


def _find_legacy_file(repository: Repository, folder: Path) -> Path | None:
    files = sorted(folder.glob("*.sqlite3"))
    claimed_names = {file.readlink().name for file in files if file.is_symlink()}
    file_for_this_path = index_file(digest_of_path(repository.git.folder), folder)
    if file_for_this_path.exists() and file_for_this_path.name not in claimed_names:
        return file_for_this_path
    # The repository may have moved since the file was named.
    for file in files:
        if _PATH_DIGEST.fullmatch(file.stem) and any(_has_traces_of(repository, run) for run in _latest_runs(file)):
            return file
    return None


def _latest_runs(file: Path) -> list[str]:
    """Return the ids of the latest runs that left a correction in the file."""
    from pawlwork.knowledge.corrections import CorrectionStore  # NumPy is slow to import.

    with suppress(PawlError), closing(CorrectionStore(file)) as store:
        run_ids = dict.fromkeys(correction.run for correction in store.all())
        return list(run_ids)[:_MAX_RUNS_CHECKED]
    return []


def _has_traces_of(repository: Repository, run_id: str) -> bool:
    """Return whether the repository has the run's refs, or the commit that it delivered."""
    if repository.git("for-each-ref", "--count=1", f"refs/pawl/{run_id}/"):
        return True
    with suppress(PawlError):
        commit = find_run(state_folder(), run_id).get("commit")
        if commit and repository.resolve(f"{commit}^{{commit}}"):
            return True
    return False

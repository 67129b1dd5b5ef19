"""Removes what a cluster's runs leave on each worker that they pass: logs, perhaps a worktree, and refs."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from pawlwork.engine.journal import Journal
from pawlwork.engine.locks import try_lock
from pawlwork.engine.storage.database import lease_file
from pawlwork.engine.summaries import select_runs
from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.worktree import Worktree

_SECONDS_A_FOLDER_IS_KEPT = 6 * 3600


async def remove_old_run_files(journal: Journal) -> None:
    """Local runs' folders stay."""
    swept = set[Repository]()
    for folder in list((journal.home / "runs").glob("*")):
        with suppress(PawlError, OSError):  # One that cannot go must not keep the others.
            if await asyncio.to_thread(_is_litter, journal.home, folder.name):
                state = await journal.state(folder.name, DeliveryState)
                swept |= await asyncio.to_thread(_remove, journal.home, state)
    for clone in swept:  # Nothing else ever packs a clone. git keeps two weeks of objects that have no ref.
        await asyncio.to_thread(clone.git, "-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")


def _is_litter(home: Path, run_id: str) -> bool:
    file = lease_file(home, run_id)
    is_old = file.exists() and time.time() - file.stat().st_mtime > _SECONDS_A_FOLDER_IS_KEPT
    return is_old and any(run.get("queue") for run in select_runs(home, "id = ?", run_id))


def _remove(home: Path, state: DeliveryState) -> set[Repository]:
    """The clones that it was in. The remote has the work, and each ref here would slow every later fetch."""
    if not (lock := try_lock(lease_file(home, state.id))):
        return set()
    with lock:
        folder = run_folder(home, state.id)
        (folder / "seen").unlink(missing_ok=True)  # First, so that a return fetches again, whatever fails here.
        roots = [Path(root) for root in {state.checkout, *state.origins}]
        clones = {Repository.find(root) for root in roots if (root / ".git/pawl-origin").exists()}
        for clone in clones:
            Worktree(clone, folder, state.branch, state.base).remove()
            own = [f"refs/pawl/{state.id}/", *([f"refs/heads/{state.branch}"] if state.branch else [])]
            deletions = clone.git.raw("for-each-ref", "--format=delete %(refname)", *own)
            clone.git.raw("update-ref", "--stdin", stdin=deletions)
        remove_path(folder)
    return clones

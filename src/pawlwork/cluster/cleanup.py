"""Removes what a cluster's runs leave on each worker that they visit: logs, refs and perhaps a worktree."""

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

SYNC_MARKER = "seen"  # A file in a run's folder. Without it, a worker fetches the run's snapshots again.
_RETENTION_SECONDS = 6 * 3600


async def remove_old_run_files(journal: Journal) -> None:
    """The folders of local runs are kept."""
    clones: set[Repository] = set()
    for folder in list((journal.home / "runs").glob("*")):
        with suppress(PawlError, OSError):  # A folder that cannot be removed must not block the others.
            if await asyncio.to_thread(_is_old_cluster_run, journal.home, folder.name):
                state = await journal.state(folder.name, DeliveryState)
                clones |= await asyncio.to_thread(_remove_run_files, journal.home, state)
    # Nothing else ever packs a clone. git keeps unreferenced objects for two weeks.
    for clone in clones:
        await asyncio.to_thread(clone.git, "-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")


def _is_old_cluster_run(home: Path, run_id: str) -> bool:
    lease = lease_file(home, run_id)
    if not lease.exists() or time.time() - lease.stat().st_mtime <= _RETENTION_SECONDS:
        return False
    return any(run.get("queue") for run in select_runs(home, "id = ?", run_id))


def _remove_run_files(home: Path, state: DeliveryState) -> set[Repository]:
    """Returns the clones that the run used."""
    lock = try_lock(lease_file(home, state.id))
    if not lock:
        return set()
    clones = set()
    with lock:
        folder = run_folder(home, state.id)
        # This goes first, so that a run that returns is fetched again even if a later step here fails.
        (folder / SYNC_MARKER).unlink(missing_ok=True)
        for root in {state.checkout, *state.origins}:
            if Path(root, ".git/pawl-origin").exists():
                clones.add(Repository.find(Path(root)))
        for clone in clones:
            Worktree(clone, folder, state.branch, state.base).remove()
            _delete_refs(clone, state)
        remove_path(folder)
    return clones


def _delete_refs(clone: Repository, state: DeliveryState) -> None:
    """The remote has the work, and each ref that stayed here would slow down every later fetch."""
    patterns = [f"refs/pawl/{state.id}/"]
    if state.branch:
        patterns.append(f"refs/heads/{state.branch}")
    deletions = clone.git.raw("for-each-ref", "--format=delete %(refname)", *patterns)
    clone.git.raw("update-ref", "--stdin", stdin=deletions)

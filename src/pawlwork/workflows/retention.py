"""Deletes old runs for good: their folders, their refs and their record in the journal."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pawlwork.engine.engine import Engine
from pawlwork.engine.summaries import IS_LISTED, IS_SUPPORT_TURN, RunSummary, select_runs
from pawlwork.errors import PawlError
from pawlwork.home import run_folder, verdict_logs
from pawlwork.workflows.delivery.snapshots.snapshot_refs import delete_all_refs
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.worktree import worktree_path


async def delete_old_runs(engine: Engine, seconds: float) -> list[str]:
    """Call this after the worktrees of ended runs were removed. Branches stay. Returns the ids of the deleted runs."""
    journal = engine.journal
    cutoff = datetime.now(UTC) - timedelta(seconds=seconds)
    deleted = []
    for run in select_runs(
        journal.home, f"{IS_LISTED} AND NOT {IS_SUPPORT_TURN} AND created_at < ?", cutoff.isoformat()
    ):
        if any(map(_is_still_needed, _with_children(journal.home, run["id"]))):
            continue
        with suppress(PawlError):  # It is in use.
            [last_event] = await journal.events(run["id"], await journal.count_events(run["id"]) - 1, sealed=True)
            if last_event.at < cutoff:
                await delete_run(engine, run["id"])
                deleted.append(run["id"])
    return deleted


def _with_children(home: Path, run_id: str) -> list[RunSummary]:
    return select_runs(home, "id = ? OR parent = ?", run_id, run_id)


def _is_still_needed(run: RunSummary) -> bool:
    is_open = run["status"] in ("running", "waiting") or (run["pull_request"] or {}).get("state") == "open"
    is_deployed = any(not deployment["is_torn_down"] for deployment in run.get("deployments", [])[-1:])
    return is_open or is_deployed or bool(run.get("watched")) or worktree_path(Path(run["folder"])).exists()


async def delete_run(engine: Engine, run_id: str) -> None:
    """The record goes last, so that a deletion that was cut off can be finished."""
    journal = engine.journal
    async with journal.lease(run_id):
        for run in _with_children(journal.home, run_id):
            repository = Repository.find_or_none(Path(run["checkout"])) if run.get("checkout") else None
            if repository:
                delete_all_refs(repository, run["id"])
            remove_path(run_folder(journal.home, run["id"]))
        await journal.delete(run_id)


def delete_old_verdict_logs(home: Path, seconds: float) -> None:
    for folder in verdict_logs(home).glob("*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > seconds:
                remove_path(folder)

"""Keeps the disk level. A run's files go once it is over, and the rest of it after `watch_retention`."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pawlwork.engine.engine import Engine
from pawlwork.errors import PawlError
from pawlwork.watch.records import IssueRecord, WatchRecords
from pawlwork.watch.repository import WatchedRepository
from pawlwork.watch.steering import can_be_reopened
from pawlwork.workflows.delivery.issue_prompt import claim_ref
from pawlwork.workflows.delivery.snapshots.snapshot_refs import delete_all_refs
from pawlwork.workflows.delivery.snapshots.worktrees import remove_worktree
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.retention import delete_old_verdict_logs, delete_run


class Housekeeping:
    def __init__(self, repository: WatchedRepository, records: WatchRecords, engine: Engine) -> None:
        self._repository = repository
        self._records = records
        self._engine = engine

    async def free_worktree(self, state: DeliveryState) -> None:
        """The run makes it again from its snapshot, if it goes on."""
        is_at_rest = state.status not in ("running", "waiting")
        if is_at_rest and not state.queue and state.worktree and Path(state.worktree).exists():
            async with self._engine.open(state.id) as run:
                await remove_worktree(run)

    async def retire(self, record: IssueRecord, state: DeliveryState) -> None:
        """For a run that is over. One whose pull request may be reopened keeps what it would go on from."""
        if state.watched:
            await self.free_worktree(state)
        if not can_be_reopened(state):
            await self._delete_refs(state)
        record.over_since = datetime.now(UTC)
        self._records.save(record)

    async def _delete_refs(self, state: DeliveryState) -> None:
        repository = self._repository
        if not state.watched:
            return
        if state.queue:
            await repository.remote.delete_ref(f"refs/pawl/{state.id}/snapshots")
        elif state.branch:
            repository.git.git("branch", "--quiet", "-D", "--", state.branch, ok=(0, 1))
            repository.git.git("update-ref", "-d", f"refs/remotes/{repository.remote.name}/{state.branch}")
        delete_all_refs(repository.git, state.id)

    async def delete_expired(self) -> None:
        repository = self._repository
        journal = self._engine.journal
        seconds = repository.settings.watch_retention
        if not seconds:
            return
        cutoff = datetime.now(UTC) - timedelta(seconds=seconds)
        for record in self._records.issues.values():
            if record.over_since and record.over_since < cutoff and not record.is_deleted:
                await self._delete(record)
        delete_old_verdict_logs(journal.home, seconds)
        await asyncio.to_thread(
            repository.git.git, "-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "-q"
        )

    async def _delete(self, record: IssueRecord) -> None:
        repository = self._repository
        with suppress(PawlError):  # The issue may have been deleted.
            if not (await repository.forge.get_issue(record.issue)).is_open:
                await repository.remote.delete_ref(claim_ref(record.issue))
        if await self._engine.journal.workflow_of(record.run_id):
            state = await self._engine.journal.state(record.run_id, DeliveryState)
            if can_be_reopened(state):
                await self._delete_refs(state)
        await delete_run(self._engine, record.run_id)
        kept = record.model_dump(include={"issue", "run_id", "started_by", "pull_request", "handled", "over_since"})
        self._records.save(IssueRecord(**kept, is_deleted=True))

    async def has_been_idle_too_long(self, state: DeliveryState) -> bool:
        """A run that nobody answers is given up after the same time. One with an open pull request never is."""
        seconds = self._repository.settings.watch_retention
        if not seconds or state.status == "running" or state.has_open_pull_request:
            return False
        [last_event] = await self._engine.journal.events(state.id, state.length - 1)
        return datetime.now(UTC) - last_event.at > timedelta(seconds=seconds)

"""The journal: the append-only record of every run's events, with each run's current state cached beside them."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pawlwork.engine.batches import charge_batch
from pawlwork.engine.checkouts import CheckoutLocator
from pawlwork.engine.daily_budgets import charge_daily_budget
from pawlwork.engine.events import Event, StateT, parse_event
from pawlwork.engine.sealed_copy import sealed_copy
from pawlwork.engine.state import RunState
from pawlwork.engine.storage.backends import open_database
from pawlwork.engine.storage.database import Execute, LeaseLost, RunLocked
from pawlwork.engine.summaries import SUMMARY_COLUMNS, summary_column_values, unseal_keys
from pawlwork.errors import PawlError
from pawlwork.redaction import Redactor
from pawlwork.text import replace_surrogates

# Each listener is called with the id of a run that has new events in any journal of this process. It must not block.
APPEND_LISTENERS: list[Callable[[str], None]] = []

# Runs first in the transaction of an append. It must write to the row that it depends on, which locks that row.
Precondition = Callable[[Execute], bool]

_BLOB_CHARACTERS = 2000  # A longer payload goes to the `blobs` table.
_UPSERT_RUN = f"""
    INSERT INTO runs (id, parent, summary, state, {", ".join(SUMMARY_COLUMNS)})
    VALUES (?, ?, ?, ?{", ?" * len(SUMMARY_COLUMNS)})
    ON CONFLICT (id) DO UPDATE
    SET summary = excluded.summary, state = excluded.state, status = excluded.status, gap_in = excluded.gap_in,
        checkout = excluded.checkout, project = excluded.project
    WHERE runs.lease = ? RETURNING id"""
_APPEND_TO_INBOX = "INSERT INTO inbox SELECT ?, count(*), ? FROM inbox WHERE run = ? ON CONFLICT DO NOTHING RETURNING 1"


class StopRequest(IntEnum):
    STOP = 1
    PAUSE = 2  # The process that asks for the pause will take the run over.


@dataclass(frozen=True)
class JournalEntry:
    """New events of one run, and the state that they lead to."""

    lease: int
    events: Sequence[Event[Any]]
    state: RunState


class Journal:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.redactor = Redactor.for_environment()
        self.database = open_database(home)

    def close(self) -> None:
        self.database.close()

    # Writing

    @asynccontextmanager
    async def lease(self, run_id: str) -> AsyncIterator[int]:
        """Take the exclusive right to write to a run, and yield the lease's number, which is 0 for a new run.

        Every append checks that number, so an earlier holder can no longer write.
        """
        with ExitStack() as stack:
            try:
                stack.enter_context(self.database.lock_run(run_id))
            except RunLocked:
                await asyncio.sleep(0.2)  # `pawl status` takes the lock for an instant, to see whether it is free.
                stack.enter_context(self.database.lock_run(run_id))
            rows = self.query("UPDATE runs SET lease = lease + 1 WHERE id = ? RETURNING lease", run_id)
            yield rows[0][0] if rows else 0

    async def append(self, entries: Sequence[JournalEntry], only_if: Precondition | None = None) -> bool:
        """Store the entries in one transaction. Returns False if `only_if` prevented that."""

        def store_entries(execute: Execute) -> bool:
            if only_if and not only_if(execute):
                return False
            for entry in entries:
                self._store_entry(execute, entry)
            return True

        if not self.database.transact(store_entries):
            return False
        for listener in tuple(APPEND_LISTENERS):
            for entry in entries:
                listener(entry.state.id)
        return True

    def _store_entry(self, execute: Execute, entry: JournalEntry) -> None:
        self._store_state(execute, entry)
        first_position = entry.state.length - len(entry.events)
        for position, event in enumerate(entry.events, first_position):
            self._store_event(execute, entry.state.id, position, event)
        if entry.state.batch:
            charge_batch(execute, entry.state.batch, entry.events)
        if entry.state.daily_budget:
            charge_daily_budget(execute, entry.state.daily_budget, entry.events)

    def _store_state(self, execute: Execute, entry: JournalEntry) -> None:
        state = sealed_copy(entry.state, self.redactor)
        summary = state.summary()
        summary_json = json.dumps(summary, ensure_ascii=False)
        state_json = state.model_dump_json(warnings=False)
        values = [state.id, state.parent, summary_json, state_json, *summary_column_values(summary), entry.lease]
        if not execute(_UPSERT_RUN, values):
            raise LeaseLost(f"Another process took over run {state.id}. See `pawl status {state.id}`.")

    def _store_event(self, execute: Execute, run_id: str, position: int, event: Event[Any]) -> None:
        payload = sealed_copy(event, self.redactor).model_dump_json(warnings=False)
        if len(payload) > _BLOB_CHARACTERS:
            execute("INSERT INTO events VALUES (?, ?, ?, ?)", [run_id, position, event.tag, None])
            execute("INSERT INTO blobs VALUES (?, ?, ?)", [run_id, position, payload])
        else:
            execute("INSERT INTO events VALUES (?, ?, ?, ?)", [run_id, position, event.tag, payload])

    async def delete(self, run_id: str) -> None:
        """Delete a run, with its children, events and blobs."""
        self.query("DELETE FROM runs WHERE id = ?", run_id)

    # Reading

    async def workflow_of(self, run_id: str) -> str | None:
        """The name of the run's workflow, or None if there is no such run."""
        rows = self.query("SELECT workflow FROM runs WHERE id = ?", run_id)
        return rows[0][0] if rows else None

    async def state(self, run_id: str, state_type: type[StateT], sealed: bool = False) -> StateT:
        """The run's state, with the present path of its checkout. `sealed` leaves secrets masked, for display."""
        state = await self.stored_state(run_id, state_type)
        if state.local_checkout:
            locator = CheckoutLocator(self.home)
            state.move_checkout(locator.find_path(state.id, state.project, state.local_checkout))
        if sealed:
            return sealed_copy(state, self.redactor)
        return state

    async def stored_state(self, run_id: str, state_type: type[StateT]) -> StateT:
        ((stored,),) = self.query("SELECT state FROM runs WHERE id = ?", run_id)
        with _report_unreadable_record(run_id):
            return state_type.model_validate_json(unseal_keys(self.redactor.unseal(stored)))

    async def events(self, run_id: str, start: int = 0, sealed: bool = False) -> list[Event[Any]]:
        """The events from position `start` on. `sealed` is for display: it masks secrets and allows unknown tags."""
        rows = self.query(
            """SELECT tag, coalesce(events.payload, blobs.payload) FROM events LEFT JOIN blobs USING (run, position)
               WHERE run = ? AND position >= ? ORDER BY position""",
            run_id,
            start,
        )
        with _report_unreadable_record(run_id):
            events = [parse_event(tag, self.redactor.unseal(payload), allow_unknown=sealed) for tag, payload in rows]
        if sealed:
            return [sealed_copy(event, self.redactor) for event in events]
        return events

    async def count_events(self, run_id: str) -> int:
        rows = self.query("SELECT coalesce(max(position) + 1, 0) FROM events WHERE run = ?", run_id)
        return int(rows[0][0])

    # Messages from other processes to the one that holds a run

    async def request_stop(self, run_id: str, request: StopRequest | None = StopRequest.STOP) -> None:
        """None withdraws an earlier request."""
        value = request.value if request else 0
        self.query("UPDATE runs SET stop_requested = ? WHERE id = ?", value, run_id)

    async def stop_requested(self, run_id: str) -> StopRequest | None:
        rows = self.query("SELECT stop_requested FROM runs WHERE id = ? AND stop_requested > 0", run_id)
        return StopRequest(rows[0][0]) if rows else None

    async def add_instruction(self, run_id: str, text: str) -> int:
        """Put an instruction in the run's inbox, for its current or next holder. Returns the size of the inbox."""
        stored = json.dumps(self.redactor.seal(replace_surrogates(text)), ensure_ascii=False)
        while not self.query(_APPEND_TO_INBOX, run_id, stored, run_id):
            pass  # Another process took that position in the inbox first.
        return len(await self.inbox(run_id))

    async def inbox(self, run_id: str, start: int = 0) -> list[str]:
        rows = self.query("SELECT text FROM inbox WHERE run = ? AND position >= ? ORDER BY position", run_id, start)
        return [json.loads(self.redactor.unseal(text)) for (text,) in rows]

    # Plain SQL

    def query(self, statement: str, *values: object) -> list[Any]:
        return self.database.query(statement, *values)

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Execute the statement once for each row of values, all in one transaction."""

        def execute_all(execute: Execute) -> None:
            for row in rows:
                execute(statement, row)

        self.database.transact(execute_all)


@contextmanager
def _report_unreadable_record(run_id: str) -> Iterator[None]:
    try:
        yield
    except ValidationError:
        raise PawlError(f"The record of run {run_id} is damaged, or from a newer Pawlwork. Try upgrading.") from None

"""The append-only record of all runs, with each run's current state beside it."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pawlwork.engine import sealed_copy
from pawlwork.engine.batches import charge_batch
from pawlwork.engine.checkouts import CheckoutLocator
from pawlwork.engine.events import Event, StateT, parse_event
from pawlwork.engine.state import RunState
from pawlwork.engine.storage.database import Execute, LeaseLost, RunLocked, open_database
from pawlwork.engine.summaries import SUMMARY_COLUMNS, summary_column_values, unseal_keys
from pawlwork.errors import PawlError
from pawlwork.redaction import Redactor
from pawlwork.text import replace_surrogates

# Each is told the id of a run that has new events, by any journal of this process. It must return at once.
APPEND_LISTENERS: list[Callable[[str], None]] = []

_BLOB_CHARACTERS = 2000
_STORE_RUN = f"""
    INSERT INTO runs (id, parent, summary, state, {", ".join(SUMMARY_COLUMNS)})
    VALUES (?, ?, ?, ?{", ?" * len(SUMMARY_COLUMNS)})
    ON CONFLICT (id) DO UPDATE
    SET summary = excluded.summary, state = excluded.state, status = excluded.status, gap_in = excluded.gap_in,
        checkout = excluded.checkout, project = excluded.project
    WHERE runs.lease = ? RETURNING id"""


class StopRequest(IntEnum):
    STOP = 1
    PAUSE = 2  # The process that asks for it will take the run over.


@dataclass(frozen=True)
class JournalEntry:
    """New events of one run, and the state that they lead to."""

    lease: int
    events: Sequence[Event[Any]]
    state: RunState


@contextmanager
def _readable(run_id: str) -> Iterator[None]:
    try:
        yield
    except ValidationError:
        raise PawlError(f"The record of run {run_id} is damaged, or from a newer Pawlwork. Try upgrading.") from None


class Journal:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.redactor = Redactor.for_environment()
        self.database = open_database(home)

    def close(self) -> None:
        self.database.close()

    @asynccontextmanager
    async def lease(self, run_id: str) -> AsyncIterator[int]:
        """The sole right to write a run. Its number fences off every earlier holder; a new run's is 0."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self.database.lock_run(run_id))
            except RunLocked:
                await asyncio.sleep(0.2)  # A look at the lock by `pawl status` holds it for an instant.
                stack.enter_context(self.database.lock_run(run_id))
            rows = self.query("UPDATE runs SET lease = lease + 1 WHERE id = ? RETURNING lease", run_id)
            yield rows[0][0] if rows else 0

    async def append(self, entries: Sequence[JournalEntry]) -> None:
        """Store all of the entries or none."""

        def store(execute: Execute) -> None:
            for entry in entries:
                self._store_state(execute, entry)
                for position, event in enumerate(entry.events, entry.state.length - len(entry.events)):
                    self._store_event(execute, entry.state.id, position, event)
                if entry.state.batch:
                    charge_batch(execute, entry.state.batch, entry.events)

        self.database.transact(store)
        for listener, entry in product(APPEND_LISTENERS, entries):
            listener(entry.state.id)

    def _store_state(self, execute: Execute, entry: JournalEntry) -> None:
        state = sealed_copy.sealed_copy(entry.state, self.redactor)
        summary = state.summary()
        texts = json.dumps(summary, ensure_ascii=False), state.model_dump_json(warnings=False)
        if not execute(_STORE_RUN, [state.id, state.parent, *texts, *summary_column_values(summary), entry.lease]):
            raise LeaseLost(f"Another process took over run {state.id}. See `pawl status {state.id}`.")

    def _store_event(self, execute: Execute, run_id: str, position: int, event: Event[Any]) -> None:
        payload = sealed_copy.sealed_copy(event, self.redactor).model_dump_json(warnings=False)
        is_blob = len(payload) > _BLOB_CHARACTERS
        execute("INSERT INTO events VALUES (?, ?, ?, ?)", [run_id, position, event.tag, None if is_blob else payload])
        if is_blob:
            execute("INSERT INTO blobs VALUES (?, ?, ?)", [run_id, position, payload])

    async def workflow_of(self, run_id: str) -> str | None:
        rows = self.query("SELECT workflow FROM runs WHERE id = ?", run_id)
        return rows[0][0] if rows else None

    async def state(self, run_id: str, state_type: type[StateT], sealed: bool = False) -> StateT:
        """With its checkout where that is now."""
        state = await self.stored_state(run_id, state_type)
        if state.local_checkout:
            state.move_checkout(CheckoutLocator(self.home).find_path(state.id, state.project, state.local_checkout))
        return sealed_copy.sealed_copy(state, self.redactor) if sealed else state

    async def stored_state(self, run_id: str, state_type: type[StateT]) -> StateT:
        ((stored,),) = self.query("SELECT state FROM runs WHERE id = ?", run_id)
        with _readable(run_id):
            return state_type.model_validate_json(unseal_keys(self.redactor.unseal(stored)))

    async def count_events(self, run_id: str) -> int:
        """How many events the run has."""
        return int(self.query("SELECT coalesce(max(position) + 1, 0) FROM events WHERE run = ?", run_id)[0][0])

    async def events(self, run_id: str, start: int = 0, sealed: bool = False) -> list[Event[Any]]:
        """`sealed` leaves secrets masked, for events that are to be shown."""
        rows = self.query(
            """SELECT tag, coalesce(events.payload, blobs.payload) FROM events LEFT JOIN blobs USING (run, position)
               WHERE run = ? AND position >= ? ORDER BY position""",
            run_id,
            start,
        )
        with _readable(run_id):
            events = [parse_event(tag, self.redactor.unseal(payload), sealed) for tag, payload in rows]
        return [sealed_copy.sealed_copy(event, self.redactor) for event in events] if sealed else events

    async def request_stop(self, run_id: str, request: StopRequest | None = StopRequest.STOP) -> None:
        """None takes the request back."""
        self.query("UPDATE runs SET stop_requested = ? WHERE id = ?", request.value if request else 0, run_id)

    async def stop_requested(self, run_id: str) -> StopRequest | None:
        rows = self.query("SELECT stop_requested FROM runs WHERE id = ? AND stop_requested > 0", run_id)
        return StopRequest(rows[0][0]) if rows else None

    async def add_instruction(self, run_id: str, text: str) -> int:
        """Leave an instruction for whoever holds the run, or holds it next. Returns how many it has then had."""
        sealed = json.dumps(self.redactor.seal(replace_surrogates(text)), ensure_ascii=False)
        statement = (
            "INSERT INTO inbox SELECT ?, count(*), ? FROM inbox WHERE run = ? ON CONFLICT DO NOTHING RETURNING 1"
        )
        while not self.query(statement, run_id, sealed, run_id):  # Someone else took that place.
            pass
        return len(await self.inbox(run_id))

    async def inbox(self, run_id: str, start: int = 0) -> list[str]:
        rows = self.query("SELECT text FROM inbox WHERE run = ? AND position >= ? ORDER BY position", run_id, start)
        return [json.loads(self.redactor.unseal(text)) for (text,) in rows]

    async def delete(self, run_id: str) -> None:
        """Forget a run, with its children, events and blobs."""
        self.query("DELETE FROM runs WHERE id = ?", run_id)

    def query(self, statement: str, *values: object) -> list[Any]:
        return self.database.query(statement, *values)

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        self.database.transact(lambda execute: [execute(statement, row) for row in rows])

"""The append-only record of all runs, with each run's current state beside it."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pawlwork.errors import PawlError
from pawlwork.redaction import Redactor
from pawlwork.runs.database import connect, explained
from pawlwork.runs.events import Event, S, parse_event
from pawlwork.runs.listing import lease_file
from pawlwork.runs.locks import holder, try_lock
from pawlwork.runs.state import RunState
from pawlwork.text import well_formed

_BLOB_CHARACTERS = 2000


class Halt(IntEnum):
    STOP = 1
    PAUSE = 2  # The process that asks for it will take the run over.


class LeaseLost(PawlError):
    """Another process has taken the run over, so this one may write nothing more."""


@dataclass(frozen=True)
class Entry:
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
        self._connection = connect(home)

    def close(self) -> None:
        self._connection.close()

    @asynccontextmanager
    async def lease(self, run_id: str) -> AsyncIterator[int]:
        """The sole right to write a run. Its number fences off every earlier holder; a new run's is 0."""
        path = lease_file(self.home, run_id)
        with explained(self.home):
            if not (lock := try_lock(path)):
                await asyncio.sleep(0.2)  # A look at the lock by `pawl status` holds it for an instant.
                lock = try_lock(path)
        if not lock:
            raise PawlError(
                f"Run {run_id} is held by {holder(path) or 'another process'}. "
                f"Wait for it, or end it with `pawl stop {run_id}`."
            )
        with lock:
            with explained(self.home), self._connection as database:
                database.execute("UPDATE runs SET lease = lease + 1, stop_requested = 0 WHERE id = ?", [run_id])
                row = database.execute("SELECT lease FROM runs WHERE id = ?", [run_id]).fetchone()
            yield row[0] if row else 0

    async def append(self, entries: Sequence[Entry]) -> None:
        """Store all of the entries or none."""
        with explained(self.home), self._connection:
            for entry in entries:
                self._store_state(entry)
                for position, event in enumerate(entry.events, entry.state.length - len(entry.events)):
                    self._store_event(entry.state.id, position, event)

    def _store_state(self, entry: Entry) -> None:
        state, seal = entry.state, self.redactor.seal
        summary = json.dumps(state.summary(), ensure_ascii=False)
        changed = self._connection.execute(
            """INSERT INTO runs (id, parent, summary, state) VALUES (?, ?, ?, ?)
               ON CONFLICT (id) DO UPDATE SET summary = excluded.summary, state = excluded.state
               WHERE lease = ?""",
            [state.id, state.parent, seal(summary), seal(state.model_dump_json()), entry.lease],
        )
        if changed.rowcount == 0:
            raise LeaseLost(f"Another process took over run {state.id}. See `pawl status {state.id}`.")

    def _store_event(self, run_id: str, position: int, event: Event[Any]) -> None:
        payload = self.redactor.seal(event.model_dump_json())
        is_blob = len(payload) > _BLOB_CHARACTERS
        row = [run_id, position, event.tag, None if is_blob else payload]
        self._connection.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row)
        if is_blob:
            self._connection.execute("INSERT INTO blobs VALUES (?, ?, ?)", [run_id, position, payload])

    async def workflow_of(self, run_id: str) -> str | None:
        rows = self.query("SELECT json_extract(summary, '$.workflow') FROM runs WHERE id = ?", run_id)
        return rows[0][0] if rows else None

    async def state(self, run_id: str, kind: type[S]) -> S:
        ((stored,),) = self.query("SELECT state FROM runs WHERE id = ?", run_id)
        with _readable(run_id):
            return kind.model_validate_json(self.redactor.unseal(stored))

    async def events(self, run_id: str, start: int = 0, sealed: bool = False) -> list[Event[Any]]:
        """`sealed` leaves secrets masked, for events that are to be shown."""
        rows = self.query(
            """SELECT tag, coalesce(events.payload, blobs.payload) FROM events LEFT JOIN blobs USING (run, position)
               WHERE run = ? AND position >= ? ORDER BY position""",
            run_id,
            start,
        )
        with _readable(run_id):
            return [parse_event(tag, payload if sealed else self.redactor.unseal(payload)) for tag, payload in rows]

    async def request_stop(self, run_id: str, halt: Halt = Halt.STOP) -> None:
        self.query("UPDATE runs SET stop_requested = ? WHERE id = ?", halt.value, run_id)

    async def stop_requested(self, run_id: str) -> Halt | None:
        rows = self.query("SELECT stop_requested FROM runs WHERE id = ? AND stop_requested", run_id)
        return Halt(rows[0][0]) if rows else None

    async def post(self, run_id: str, text: str) -> int:
        """Leave an instruction for whoever holds the run, or holds it next. Returns how many it has then had."""
        statement = "INSERT INTO inbox SELECT ?1, count(*), ?2 FROM inbox WHERE run = ?1"
        self.query(statement, run_id, self.redactor.seal(json.dumps(well_formed(text), ensure_ascii=False)))
        return len(await self.inbox(run_id))

    async def inbox(self, run_id: str, start: int = 0) -> list[str]:
        rows = self.query("SELECT text FROM inbox WHERE run = ? AND position >= ? ORDER BY position", run_id, start)
        return [json.loads(self.redactor.unseal(text)) for (text,) in rows]

    async def delete(self, run_id: str) -> None:
        """Forget a run, with its children, events and blobs."""
        self.query("DELETE FROM runs WHERE id = ?", run_id)

    def query(self, statement: str, *values: object) -> list[Any]:
        with explained(self.home), self._connection:
            return self._connection.execute(statement, values).fetchall()

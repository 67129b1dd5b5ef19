"""A run that this process holds: its state, and the one way to change it."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from pawlwork.engine.events import (
    BudgetCharged,
    Event,
    InstructionAdded,
    NoteAdded,
    PhaseEntered,
    StateT,
    Tone,
    WorkKind,
    WorkTimed,
    apply_event,
)
from pawlwork.engine.journal import Journal, JournalEntry
from pawlwork.engine.state import RunState
from pawlwork.home import run_folder
from pawlwork.text import replace_surrogates

E = TypeVar("E", bound=Event[Any])
# Makes safe what the events refer to, before they are stored. It returns them, with any of its own.
RecordHook = Callable[["Run[Any]", Sequence[Event[Any]]], Awaitable[Sequence[Event[Any]]]]


class RunObserver:
    """Is told what a run does as it happens. This one ignores it."""

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        pass

    def on_progress(self, activity: str) -> None:
        """Passing news, such as the end of a reply that is still streaming. It is not recorded."""


class Run(Generic[StateT]):
    def __init__(
        self,
        journal: Journal,
        lease: int,
        state: StateT,
        phase_events: list[Event[Any]],
        observer: RunObserver,
        parent: "Run[Any] | None" = None,
    ) -> None:
        self.journal, self.state, self.observer, self.parent = journal, state, observer, parent
        self.folder = run_folder(journal.home, state.id)
        self.before_record: RecordHook | None = parent.before_record if parent else None
        self.conversations: set[str] = set()  # Those that were named since the phase last began to run.
        self._lease = lease
        self._phase_events = phase_events
        self._stopped_at: float | None = None
        self.start_clock()

    def start_clock(self) -> None:
        """Count working time from now on, leaving out whatever passed since the last event."""
        self._clock_zero = time.monotonic() - self.state.seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._clock_zero if self._stopped_at is None else self._stopped_at

    @contextmanager
    def pause_clock(self) -> Iterator[None]:
        """For a phase that only waits for others, which is no working time."""
        self._stopped_at = seconds = self.seconds
        try:
            yield
        finally:
            self._stopped_at, self._clock_zero = None, time.monotonic() - seconds

    def lineage(self) -> Iterator["Run[Any]"]:
        yield self
        if self.parent:
            yield from self.parent.lineage()

    def recorded(self, kind: type[E]) -> list[E]:
        """Events since the current phase was entered. A resumed phase learns from them what is done."""
        return [event for event in self._phase_events if isinstance(event, kind)]

    async def record(self, *events: Event[Any]) -> Sequence[Event[Any]]:
        """Store the events in one transaction, and return them as stored. Only then does the state move."""
        own = await self.before_record(self, events) if self.before_record else events
        charges = [event for event in events if isinstance(event, BudgetCharged)]
        runs = list(self.lineage()) if charges else [self]
        entries = [run._entry(own if run is self else charges) for run in runs]
        await self._store(entries)
        for run, entry in zip(runs, entries, strict=True):
            run._adopt(entry)
        return entries[0].events

    async def _store(self, entries: Sequence[JournalEntry]) -> None:
        await self.journal.append(entries)

    async def note(self, text: str, tone: Tone = "warning") -> None:
        await self.record(NoteAdded(text=text, tone=tone))

    async def record_timing(self, kind: WorkKind, name: str, started: float, ok: bool) -> None:
        """`started` is a reading of the monotonic clock."""
        await self.record(WorkTimed(kind=kind, name=name, took=round(time.monotonic() - started, 3), ok=ok))

    async def read_inbox(self) -> None:
        if unread := await self.journal.inbox(self.state.id, len(self.state.instructions)):
            await self.record(*(InstructionAdded(text=text) for text in unread))

    def _entry(self, events: Sequence[Event[Any]]) -> JournalEntry:
        stored = [self._storable(event) for event in events]
        return JournalEntry(self._lease, stored, self.state_after(stored))

    def state_after(self, events: Sequence[Event[Any]]) -> StateT:
        # A shallow copy, with the containers that events change in place copied too.
        containers = {name: value.copy() for name, value in self.state if isinstance(value, list | dict)}
        state = self.state.model_copy(update=containers)
        for event in events:
            apply_event(state, event)
        return state

    def _storable(self, event: Event[Any]) -> Event[Any]:
        """The event as a resumed run will read it."""
        return type(event).model_validate(_well_formed(event.model_dump() | {"seconds": round(self.seconds, 3)}))

    def _adopt(self, entry: JournalEntry) -> None:
        # In place, so that a phase which holds the state always sees the current one.
        vars(self.state).update(vars(entry.state))
        for event in entry.events:
            if isinstance(event, PhaseEntered):
                self._phase_events = []
            else:
                self._phase_events.append(event)
            self.observer.on_event(self.state, event)


class BufferedRun(Run[StateT]):
    """One of seconds, which nobody resumes or steers. It holds no lease, and is stored once, at its end."""

    def __init__(self, journal: Journal, state: StateT, observer: RunObserver) -> None:
        super().__init__(journal, 0, state, [], observer)
        self._unstored: list[Event[Any]] = []

    async def _store(self, entries: Sequence[JournalEntry]) -> None:
        self._unstored += entries[0].events

    async def read_inbox(self) -> None:
        pass

    async def commit(self) -> None:
        await self.journal.append([JournalEntry(self._lease, self._unstored, self.state)])
        self._unstored = []


def _well_formed(value: object) -> object:
    match value:
        case str():
            return replace_surrogates(value)
        case dict():
            return {replace_surrogates(key): _well_formed(item) for key, item in value.items()}
        case list() | tuple():
            return [_well_formed(item) for item in value]
    return value

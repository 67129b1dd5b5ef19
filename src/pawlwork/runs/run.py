"""A run that this process holds: its state, and the one way to change it."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from pawlwork.home import run_folder
from pawlwork.runs.events import Charged, Event, Noted, S, Timed, Told, Tone, Transitioned, Work, fold
from pawlwork.runs.journal import Entry, Journal
from pawlwork.runs.state import RunState
from pawlwork.text import well_formed

E = TypeVar("E", bound=Event[Any])
# Makes safe what the events refer to, before they are stored. It returns them, with any of its own.
Escort = Callable[["Run[Any]", Sequence[Event[Any]]], Awaitable[Sequence[Event[Any]]]]


class Observer:
    """Is told what a run does as it happens. This one ignores it."""

    def recorded(self, state: RunState, event: Event[Any]) -> None:
        pass

    def working(self, activity: str) -> None:
        """Passing news, such as the end of a reply that is still streaming. It is not recorded."""


class Run(Generic[S]):
    def __init__(
        self,
        journal: Journal,
        lease: int,
        state: S,
        phase_events: list[Event[Any]],
        observer: Observer,
        parent: "Run[Any] | None" = None,
    ) -> None:
        self.journal, self.state, self.observer, self.parent = journal, state, observer, parent
        self.folder = run_folder(journal.home, state.id)
        self.escort: Escort | None = parent.escort if parent else None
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
    def off_the_clock(self) -> Iterator[None]:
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
        own = await self.escort(self, events) if self.escort else events
        charges = [event for event in events if isinstance(event, Charged)]
        runs = list(self.lineage()) if charges else [self]
        entries = [run._entry(own if run is self else charges) for run in runs]
        await self._store(entries)
        for run, entry in zip(runs, entries, strict=True):
            run._adopt(entry)
        return entries[0].events

    async def _store(self, entries: Sequence[Entry]) -> None:
        await self.journal.append(entries)

    async def note(self, text: str, tone: Tone = "warning") -> None:
        await self.record(Noted(text=text, tone=tone))

    async def timed(self, kind: Work, name: str, started: float, ok: bool) -> None:
        """`started` is a reading of the monotonic clock."""
        await self.record(Timed(kind=kind, name=name, took=round(time.monotonic() - started, 3), ok=ok))

    async def read_inbox(self) -> None:
        if unread := await self.journal.inbox(self.state.id, len(self.state.instructions)):
            await self.record(*(Told(text=text) for text in unread))

    def _entry(self, events: Sequence[Event[Any]]) -> Entry:
        stored = [self._storable(event) for event in events]
        return Entry(self._lease, stored, self.state_after(stored))

    def state_after(self, events: Sequence[Event[Any]]) -> S:
        # A shallow copy, with the containers that events change in place copied too.
        containers = {name: value.copy() for name, value in self.state if isinstance(value, list | dict)}
        state = self.state.model_copy(update=containers)
        for event in events:
            fold(state, event)
        return state

    def _storable(self, event: Event[Any]) -> Event[Any]:
        """The event as a resumed run will read it."""
        return type(event).model_validate(_well_formed(event.model_dump() | {"seconds": round(self.seconds, 3)}))

    def _adopt(self, entry: Entry) -> None:
        # In place, so that a phase which holds the state always sees the current one.
        vars(self.state).update(vars(entry.state))
        for event in entry.events:
            if isinstance(event, Transitioned):
                self._phase_events = []
            else:
                self._phase_events.append(event)
            self.observer.recorded(self.state, event)


class BriefRun(Run[S]):
    """One of seconds, which nobody resumes or steers. It holds no lease, and is stored once, at its end."""

    def __init__(self, journal: Journal, state: S, observer: Observer) -> None:
        super().__init__(journal, 0, state, [], observer)
        self._unstored: list[Event[Any]] = []

    async def _store(self, entries: Sequence[Entry]) -> None:
        self._unstored += entries[0].events

    async def read_inbox(self) -> None:
        pass

    async def commit(self) -> None:
        await self.journal.append([Entry(self._lease, self._unstored, self.state)])
        self._unstored = []


def _well_formed(value: object) -> object:
    match value:
        case str():
            return well_formed(value)
        case dict():
            return {well_formed(key): _well_formed(item) for key, item in value.items()}
        case list() | tuple():
            return [_well_formed(item) for item in value]
    return value

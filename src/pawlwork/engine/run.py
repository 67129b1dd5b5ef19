"""A run that this process holds. `Run.record` is the only way to change its state."""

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
    RunPaused,
    StateT,
    Tone,
    WorkKind,
    WorkTimed,
    apply_event,
)
from pawlwork.engine.journal import Journal, JournalEntry, Precondition
from pawlwork.engine.state import RunState
from pawlwork.home import run_folder
from pawlwork.text import replace_surrogates

EventT = TypeVar("EventT", bound=Event[Any])
# Called before events are stored, to persist what they refer to. It returns those events, plus any that it adds.
RecordHook = Callable[["Run[Any]", Sequence[Event[Any]]], Awaitable[Sequence[Event[Any]]]]


class RunObserver:
    """Is notified of what a run does as it happens. This base class ignores everything."""

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        """Called after the event is stored."""

    def on_progress(self, activity: str) -> None:
        """Called with a status line that is not stored, such as the end of a reply that is still streaming."""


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
        self.journal = journal
        self.state = state
        self.observer = observer
        self.parent = parent
        self.folder = run_folder(journal.home, state.id)
        self.before_record: RecordHook | None = parent.before_record if parent else None
        self.conversation_names: set[str] = set()  # The names given out since the phase last started running.
        self._lease = lease
        self._phase_events = phase_events
        self._clock_paused_at: float | None = None
        self.start_clock()

    async def record(self, *events: Event[Any]) -> Sequence[Event[Any]]:
        """Store the events in one transaction, and only then update the state. Returns the events as stored."""
        events_to_store: Sequence[Event[Any]] = events
        if self.before_record:
            events_to_store = await self.before_record(self, events)
        runs: list[Run[Any]] = [self]
        entries = [self._make_entry(events_to_store)]

        # Budgets nest, so every ancestor is charged in the same transaction.
        charges = [event for event in events if isinstance(event, BudgetCharged)]
        if charges and self.parent:
            for ancestor in self.parent.lineage():
                runs.append(ancestor)
                entries.append(ancestor._make_entry(charges))

        await self._store(entries)
        for run, entry in zip(runs, entries, strict=True):
            run._apply_entry(entry)
        return entries[0].events

    def recorded(self, kind: type[EventT]) -> list[EventT]:
        """The events of a type since the current phase was entered. A resumed phase reads what is done from them."""
        return [event for event in self._phase_events if isinstance(event, kind)]

    def count_pauses_since(self, *kinds: type[Event[Any]]) -> int:
        """How often the run has paused in this phase since the last event of one of these types."""
        pauses = 0
        for event in reversed(self._phase_events):
            if isinstance(event, kinds):
                break
            if isinstance(event, RunPaused):
                pauses += 1
        return pauses

    async def note(self, text: str, tone: Tone = "warning") -> None:
        """Add a line to the run's log."""
        await self.record(NoteAdded(text=text, tone=tone))

    async def record_timing(self, kind: WorkKind, name: str, started: float, ok: bool) -> None:
        """`started` is a value of `time.monotonic()`."""
        took = round(time.monotonic() - started, 3)
        await self.record(WorkTimed(kind=kind, name=name, took=took, ok=ok))

    async def read_inbox(self) -> None:
        """Record the instructions that users have sent since the inbox was last read."""
        unread = await self.journal.inbox(self.state.id, len(self.state.instructions))
        if unread:
            events = [InstructionAdded(text=text) for text in unread]
            await self.record(*events)

    def lineage(self) -> Iterator["Run[Any]"]:
        """This run, then its parent, and so on up."""
        yield self
        if self.parent:
            yield from self.parent.lineage()

    def state_after(self, events: Sequence[Event[Any]]) -> StateT:
        """The state that the events would lead to. The run's own state does not change."""
        # The copy is shallow, so the containers that events change in place are copied too.
        containers = {name: value.copy() for name, value in self.state if isinstance(value, list | dict)}
        state = self.state.model_copy(update=containers)
        for event in events:
            apply_event(state, event)
        return state

    @property
    def seconds(self) -> float:
        """The run's working time so far."""
        if self._clock_paused_at is not None:
            return self._clock_paused_at
        return time.monotonic() - self._clock_zero

    def start_clock(self) -> None:
        """Count working time from now on, leaving out the time that has passed since the last event."""
        self._clock_zero = time.monotonic() - self.state.seconds

    @contextmanager
    def pause_clock(self) -> Iterator[None]:
        """Do not count the block as working time. It is for a phase that only waits for other systems."""
        seconds = self.seconds
        self._clock_paused_at = seconds
        try:
            yield
        finally:
            self._clock_paused_at = None
            self._clock_zero = time.monotonic() - seconds

    def _make_entry(self, events: Sequence[Event[Any]]) -> JournalEntry:
        stored = [self._as_stored(event) for event in events]
        return JournalEntry(self._lease, stored, self.state_after(stored))

    def _as_stored(self, event: Event[Any]) -> Event[Any]:
        """The event exactly as a resumed run will read it back."""
        fields = event.model_dump() | {"seconds": round(self.seconds, 3)}
        return type(event).model_validate(_without_surrogates(fields))

    async def _store(self, entries: Sequence[JournalEntry]) -> None:
        await self.journal.append(entries)

    def _apply_entry(self, entry: JournalEntry) -> None:
        # The state is updated in place, so that a phase that holds a reference to it always sees current values.
        vars(self.state).update(vars(entry.state))
        for event in entry.events:
            if isinstance(event, PhaseEntered):
                self._phase_events = []
            else:
                self._phase_events.append(event)
            self.observer.on_event(self.state, event)


class BufferedRun(Run[StateT]):
    """A run that lasts seconds and is never resumed or steered. It holds no lease, and is stored once, by `commit`."""

    def __init__(self, journal: Journal, state: StateT, observer: RunObserver) -> None:
        super().__init__(journal, lease=0, state=state, phase_events=[], observer=observer)
        self._buffer: list[Event[Any]] = []

    async def commit(self, only_if: Precondition | None = None) -> bool:
        """Returns whether the events were stored."""
        is_stored = await self.journal.append([JournalEntry(self._lease, self._buffer, self.state)], only_if)
        self._buffer = []
        return is_stored

    async def read_inbox(self) -> None:
        """Nobody can send instructions to this run."""

    async def _store(self, entries: Sequence[JournalEntry]) -> None:
        self._buffer += entries[0].events


def _without_surrogates(value: object) -> object:
    match value:
        case str():
            return replace_surrogates(value)
        case dict():
            return {replace_surrogates(key): _without_surrogates(item) for key, item in value.items()}
        case list() | tuple():
            return [_without_surrogates(item) for item in value]
    return value

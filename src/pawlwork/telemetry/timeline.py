"""Folds a run's events into spans: its stretches of work, the waits between them, and the phases within."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pawlwork.engine.events import (
    BudgetCharged,
    ChildrenSpawned,
    Event,
    PhaseEntered,
    RunEnded,
    RunPaused,
    RunResumed,
    RunStarted,
    SignalReceived,
    WorkTimed,
)
from pawlwork.engine.journal import Journal
from pawlwork.telemetry.agent_spans import AgentSpans
from pawlwork.telemetry.spans import Span, SpanKindName, TimeUse
from pawlwork.workflows import catalogue as _every_event  # noqa: F401
from pawlwork.workflows.delivery.events import RoundStarted, SubmittedToCluster

INTERRUPTED, _QUEUED = "interrupted", "queued"
_VERIFYING = ("prompt", "audit", "survey", "draft_gate", "static", "sandbox", "score")
_OFF_THE_CLOCK = "ci"
_LONGEST_SLIP = timedelta(seconds=1)  # Between the wall clock and the working one. More means that no process had it.


class Timeline:
    """It can be fed as the run goes on. A span that is closed never changes again."""

    started: RunStarted

    def __init__(self, run_id: str) -> None:
        self.run, self.length = run_id, 0
        self.spans: list[Span] = []  # In the order of their opening. The first is the root.
        self.spawners: dict[str, Span] = {}  # The phase of each child.
        self.seconds: dict[TimeUse, float] = {"waiting": 0, "executing": 0, "verifying": 0}
        self.with_children = 0.0  # Of the executing seconds.
        self.now = self._zero = datetime.min.replace(tzinfo=UTC)
        self._open: list[Span] = []
        self._stretch: Span | None = None
        self._phase: Span | None = None
        self._phase_name, self._rest, self._round, self._has_children = "", "", 0, False
        self._conversations = AgentSpans(self)
        self._is_between_phases = False

    async def catch_up(self, journal: Journal) -> list[Event[Any]]:
        """Returns the new events."""
        for event in (events := await journal.events(self.run, self.length, sealed=True)):
            self.add(event)
        return events

    @property
    def is_at_rest(self) -> bool:
        return self._stretch is None

    def add(self, event: Event[Any]) -> None:
        # An event can be made long before it is recorded, so its time is taken from the working clock.
        zero = event.at - timedelta(seconds=event.seconds)
        has_slipped = zero - self._zero > _LONGEST_SLIP and self._phase_name != _OFF_THE_CLOCK
        if self._stretch and has_slipped and self.started.queue and self._is_between_phases:
            self._rest_with(_QUEUED, None)
        elif self._stretch and (has_slipped or isinstance(event, RunResumed)):
            self._rest_with(INTERRUPTED, INTERRUPTED)
        self._zero, before = max(self._zero, zero), self.now
        self.now = max(before, self._zero + timedelta(seconds=event.seconds))
        if self.length:
            self._count(before, event)
        self._follow(event, before)
        for span in filter(None, (self._stretch, self._phase)):
            span.end = self.now
        self.length += 1
        self._is_between_phases = isinstance(event, PhaseEntered | SignalReceived | RunResumed | SubmittedToCluster)

    def _count(self, before: datetime, event: Event[Any]) -> None:
        passed, use = (self.now - before).total_seconds(), self._phase.use if self._phase else "waiting"
        if use == "executing" and (self._conversations.is_checking or _is_a_check(event)):
            use = "verifying"
        self.seconds[use] += passed
        self.with_children += passed * (self._has_children and use == "executing")

    def _follow(self, event: Event[Any], before: datetime) -> None:
        if self.is_at_rest and self._rest == _QUEUED and not isinstance(event, RunEnded):
            self._begin()
        match event:
            case RunStarted():
                self.started, self._phase_name = event, event.phase
                self._begin()
            case RunResumed() | SignalReceived():
                self._begin()
            case PhaseEntered():
                self._leave_phase()
                self._phase_name, self._has_children, self._conversations = event.target, False, AgentSpans(self)
                self._enter_phase()
            case RunPaused():
                self._rest_with(event.reason, None)
            case RunEnded():
                self._rest_with(event.reason or event.status, None if event.status == "delivered" else event.reason)
            case BudgetCharged() if self._has_children:
                pass  # A copy of a child's.
            case _:
                self._take_work(event, before)

    def _take_work(self, event: Event[Any], before: datetime) -> None:
        if self.is_at_rest and self._rest == INTERRUPTED and (self.started.queue or AgentSpans.is_work(event)):
            self._begin()  # A child goes on without a word, and so does a machine that slept.
        if not self._phase:
            return
        match event:
            case RoundStarted():
                self._round, self._phase.subject = event.number, f"(round {event.number})"
            case ChildrenSpawned():
                self.spawners |= dict.fromkeys(event.children, self._phase)
                self._has_children = True
            case WorkTimed():
                parent = self._conversations.working_tool or self._phase
                span = self.open(event.kind, event.name, parent, self.now - timedelta(seconds=event.took))
                span.use = "verifying" if event.kind == "check" else span.use
                self.close(span, None if event.ok else "failed")
            case _:
                self._conversations.take(event, self._phase, before)

    def _begin(self) -> None:
        if self._stretch:
            return
        root = self.spans[0] if self.spans else None
        if root:
            rested = max(span.end for span in self.spans if span.kind == "run")
            self.close(wait := self.open("wait", self._rest, root, rested), None)
            wait.use = "waiting"
        self._stretch = self.open("run", self.started.workflow, root)
        self._stretch.subject = "(resumed)" if root else self.started.title
        self._enter_phase()

    def _enter_phase(self) -> None:
        if self._stretch:
            self._phase = phase = self.open("phase", name := self._phase_name, self._stretch)
            phase.use = "verifying" if name in _VERIFYING else "waiting" if name == _OFF_THE_CLOCK else "executing"
            phase.subject = f"(round {self._round})" if self._round else ""

    def _leave_phase(self, error: str | None = None) -> None:
        for span in [each for each in self._open if each.kind not in ("run", "phase")]:
            self.close(span, span.error if span.kind == "agent" else INTERRUPTED, span.end)
        if self._phase:
            self.close(self._phase, error)
        self._phase = None

    def _rest_with(self, reason: str, error: str | None) -> None:
        self._leave_phase(error)
        if self._stretch:
            self.close(self._stretch, error)
        self._stretch, self._rest = None, reason

    def open(self, kind: SpanKindName, name: str, parent: Span | None, start: datetime | None = None) -> Span:
        start = max(start or self.now, parent.start) if parent else self.now
        span = Span(kind, name, self.run, self.length, start, self.now, parent, parent.use if parent else "executing")
        self.spans.append(span)
        self._open.append(span)
        return span

    def close(self, span: Span, error: str | None, end: datetime | None = None) -> None:
        span.end, span.error, span.closed_at = end or self.now, error, self.length
        self._open.remove(span)


def _is_a_check(event: Event[Any]) -> bool:
    return isinstance(event, WorkTimed) and event.kind == "check"


class TimelineTree:
    """A run's timeline with those of all its descendants."""

    def __init__(self, run_id: str) -> None:
        self.root, self.children = Timeline(run_id), dict[str, TimelineTree]()
        self.events: list[Event[Any]] = []

    async def catch_up(self, journal: Journal) -> "TimelineTree":
        self.events += await self.root.catch_up(journal)
        for child in self.root.spawners:
            await self.children.setdefault(child, TimelineTree(child)).catch_up(journal)
        return self

    @property
    def length(self) -> int:
        return self.root.length + sum(child.length for child in self.children.values())

    @property
    def seconds(self) -> dict[TimeUse, float]:
        """Children work side by side, so the time that the parent waits for them is shared out as theirs is."""
        own, theirs = self.root.seconds, [child.seconds for child in self.children.values()]
        working = sum(each["executing"] + each["verifying"] for each in theirs)
        moved = self.root.with_children * sum(each["verifying"] for each in theirs) / (working or 1)
        return own | {"executing": own["executing"] - moved, "verifying": own["verifying"] + moved}

    def rows(self, depth: int = 0) -> Iterator[tuple[int, Span]]:
        """Each span with its depth, after its parent and among its siblings by time."""
        below: dict[Span | None, list[Span]] = {}
        for span in self.root.spans:
            below.setdefault(span.parent if span.depth else None, []).append(span)

        def walk(parent: Span | None) -> Iterator[tuple[int, Span]]:
            for span in sorted(below.get(parent, []), key=lambda each: each.start):
                yield depth + span.depth, span
                yield from walk(span)
                for child in (name for name, phase in self.root.spawners.items() if phase is span):
                    yield from self.children[child].rows(depth + span.depth + 1)

        return walk(None)

"""Turns a run's events into spans: its periods of work, the waits between them, and the phases within them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import pawlwork.workflows.catalogue  # noqa: F401 - it registers every workflow's events with the journal.
from pawlwork.agent.events import ConversationEvent
from pawlwork.engine.events import (
    BudgetCharged,
    ChildrenSpawned,
    Event,
    Heartbeat,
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
from pawlwork.telemetry.spans import INTERRUPTED, Span, SpanRecorder, TimeUse
from pawlwork.workflows.delivery.events import RoundStarted, SubmittedToCluster

_QUEUED = "queued"
_VERIFYING_PHASES = ("prompt", "audit", "survey", "draft_gate", "static", "sandbox", "score")
_CI_PHASE = "ci"  # The run's clock is stopped in this phase.
# If the wall clock gets further ahead of the run's clock than this, no process was working on the run.
_MAX_CLOCK_DRIFT = timedelta(seconds=1)


class Timeline:
    """The spans of one run. Events can be added while the run continues, and a closed span never changes again."""

    started: RunStarted

    def __init__(self, run_id: str) -> None:
        self._recorder = SpanRecorder(run_id)
        self.run = run_id
        self.spans = self._recorder.spans  # In the order in which they were opened. The first is the root.
        self.spawning_phases: dict[str, Span] = {}  # By the id of the child run.
        self.seconds: dict[TimeUse, float] = {"waiting": 0, "executing": 0, "verifying": 0}
        self.seconds_with_children = 0.0  # The part of the executing time in which children did the work.

        self._clock_origin = datetime.min.replace(tzinfo=UTC)  # The wall time at which the run's clock reads zero.
        self._work: Span | None = None  # The current period of work.
        self._phase: Span | None = None
        self._phase_name = ""
        self._idle_reason = ""
        self._round = 0
        self._has_children = False
        self._is_between_phases = False
        self._agents = AgentSpans(self._recorder)

    @property
    def length(self) -> int:
        """The number of events that were added."""
        return self._recorder.position

    @property
    def is_idle(self) -> bool:
        return self._work is None

    async def catch_up(self, journal: Journal) -> list[Event[Any]]:
        """Adds the journal's new events, and returns them."""
        events = await journal.events(self.run, self.length, sealed=True)
        for event in events:
            self.add(event)
        return events

    def add(self, event: Event[Any]) -> None:
        # An event can be created long before it is recorded, so its time is taken from the run's clock.
        elapsed = timedelta(seconds=event.seconds)
        clock_origin = event.at - elapsed
        self._detect_gap(event, drift=clock_origin - self._clock_origin)
        self._clock_origin = max(self._clock_origin, clock_origin)
        previous_time = self._recorder.now
        self._recorder.now = max(previous_time, self._clock_origin + elapsed)
        if self.length:
            self._count_time(event, (self._recorder.now - previous_time).total_seconds())
        self._apply(event, previous_time)
        for span in (self._work, self._phase):
            if span:
                span.end = self._recorder.now
        self._recorder.position += 1
        self._is_between_phases = isinstance(event, PhaseEntered | SignalReceived | RunResumed | SubmittedToCluster)

    def _detect_gap(self, event: Event[Any], drift: timedelta) -> None:
        """Ends the period of work if the run sat in a queue, or its process died, before this event."""
        if self.is_idle:
            return
        has_gap = drift > _MAX_CLOCK_DRIFT and self._phase_name != _CI_PHASE
        if has_gap and self.started.queue and self._is_between_phases:
            self._stop_work(_QUEUED)
        elif has_gap or isinstance(event, RunResumed):
            self._stop_work(INTERRUPTED, error=INTERRUPTED)

    def _count_time(self, event: Event[Any], seconds: float) -> None:
        use = self._phase.use if self._phase else "waiting"
        ends_a_check = isinstance(event, WorkTimed) and event.kind == "check"
        if use == "executing" and (ends_a_check or self._agents.is_verifying):
            use = "verifying"
        self.seconds[use] += seconds
        if use == "executing" and self._has_children:
            self.seconds_with_children += seconds

    def _apply(self, event: Event[Any], previous_time: datetime) -> None:
        if self._idle_reason == _QUEUED and not isinstance(event, RunEnded):
            self._start_work()
        match event:
            case RunStarted():
                self.started = event
                self._phase_name = event.phase
                self._start_work()
            case RunResumed() | SignalReceived():
                self._start_work()
            case PhaseEntered():
                self._leave_phase()
                self._phase_name = event.target
                self._has_children = False
                self._agents = AgentSpans(self._recorder)
                self._enter_phase()
            case RunPaused():
                self._stop_work(event.reason)
            case RunEnded():
                error = None if event.status == "delivered" else event.reason
                self._stop_work(event.reason or event.status, error)
            case BudgetCharged() if self._has_children:
                pass  # This is a copy of a child's charge.
            case _:
                self._apply_within_phase(event, previous_time)

    def _apply_within_phase(self, event: Event[Any], previous_time: datetime) -> None:
        is_work = isinstance(event, ConversationEvent | BudgetCharged | WorkTimed | Heartbeat)
        if self._idle_reason == INTERRUPTED and (is_work or self.started.queue):
            self._start_work()  # A child run continues without a resume event, and so does a machine that slept.
        if not self._phase:
            return
        match event:
            case RoundStarted():
                self._round = event.number
                self._phase.subject = f"(round {event.number})"
            case ChildrenSpawned():
                self.spawning_phases |= dict.fromkeys(event.children, self._phase)
                self._has_children = True
            case WorkTimed():
                start = self._recorder.now - timedelta(seconds=event.took)
                span = self._recorder.open(event.kind, event.name, self._agents.open_tool or self._phase, start)
                if event.kind == "check":
                    span.use = "verifying"
                self._recorder.close(span, None if event.ok else "failed")
            case _:
                self._agents.add(event, self._phase, previous_time)

    def _start_work(self) -> None:
        """Opens a period of work, unless one is open."""
        if self._work:
            return
        if self.spans:
            root = self.spans[0]
            idle_since = max(span.end for span in self.spans if span.kind == "run")
            wait = self._recorder.open("wait", self._idle_reason, root, idle_since)
            wait.use = "waiting"
            self._recorder.close(wait)
            self._work = self._recorder.open("run", self.started.workflow, root)
            self._work.subject = "(resumed)"
        else:
            self._work = self._recorder.open("run", self.started.workflow, None)
            self._work.subject = self.started.title
        self._enter_phase()

    def _stop_work(self, reason: str, error: str | None = None) -> None:
        self._leave_phase(error)
        if self._work:
            self._recorder.close(self._work, error)
        self._work = None
        self._idle_reason = reason

    def _enter_phase(self) -> None:
        if not self._work:
            return
        self._phase = self._recorder.open("phase", self._phase_name, self._work)
        self._phase.use = _time_use_of(self._phase_name)
        if self._round:
            self._phase.subject = f"(round {self._round})"

    def _leave_phase(self, error: str | None = None) -> None:
        for span in list(self._recorder.open_spans):
            if span.kind == "agent":  # No event closes an agent's span.
                self._recorder.close(span, span.error, span.end)
            elif span.kind not in ("run", "phase"):
                self._recorder.close(span, INTERRUPTED, span.end)
        if self._phase:
            self._recorder.close(self._phase, error)
        self._phase = None


def _time_use_of(phase: str) -> TimeUse:
    if phase in _VERIFYING_PHASES:
        return "verifying"
    if phase == _CI_PHASE:
        return "waiting"
    return "executing"


class TimelineTree:
    """A run's timeline, together with those of all its descendants."""

    def __init__(self, run_id: str) -> None:
        self.root = Timeline(run_id)
        self.events: list[Event[Any]] = []  # The root's events only.
        self.children: dict[str, TimelineTree] = {}

    async def catch_up(self, journal: Journal) -> "TimelineTree":
        self.events += await self.root.catch_up(journal)
        for child_id in self.root.spawning_phases:
            child = self.children.setdefault(child_id, TimelineTree(child_id))
            await child.catch_up(journal)
        return self

    @property
    def length(self) -> int:
        return self.root.length + sum(child.length for child in self.children.values())

    @property
    def seconds(self) -> dict[TimeUse, float]:
        """Children work in parallel, so the time that the parent waits for them is split in their proportions."""
        verifying = 0.0
        working = 0.0
        for child in self.children.values():
            child_seconds = child.seconds
            verifying += child_seconds["verifying"]
            working += child_seconds["executing"] + child_seconds["verifying"]
        verifying_in_children = self.root.seconds_with_children * verifying / (working or 1)
        seconds = dict(self.root.seconds)
        seconds["executing"] -= verifying_in_children
        seconds["verifying"] += verifying_in_children
        return seconds

    def all_events(self) -> Iterator[Event[Any]]:
        yield from self.events
        for child in self.children.values():
            yield from child.all_events()

    def rows(self, depth: int = 0) -> Iterator[tuple[int, Span]]:
        """Yields each span with its depth. A span follows its parent, and siblings are in order of their start."""
        by_parent: dict[Span | None, list[Span]] = defaultdict(list)
        for span in self.root.spans:
            parent = span.parent if span.depth else None
            by_parent[parent].append(span)

        def walk(parent: Span | None) -> Iterator[tuple[int, Span]]:
            for span in sorted(by_parent[parent], key=lambda span: span.start):
                yield depth + span.depth, span
                yield from walk(span)
                for child_id, phase in self.root.spawning_phases.items():
                    if phase is span:
                        yield from self.children[child_id].rows(depth + span.depth + 1)

        return walk(None)

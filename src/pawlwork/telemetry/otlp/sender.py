"""Sends what is new in the journal. The journal records how far each run was sent, so nothing is lost or repeated."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pawlwork.engine.events import Event
from pawlwork.engine.journal import Journal
from pawlwork.telemetry.otlp.collector import Collector
from pawlwork.telemetry.otlp.conventions import trace_id
from pawlwork.telemetry.spans import Span, TimeUse
from pawlwork.telemetry.timeline import Timeline


@dataclass
class _ExportState:
    timeline: Timeline
    sent_length: int = 0  # The number of events that have been exported.
    unsent_events: list[Event[Any]] = field(default_factory=list)
    counted_seconds: dict[TimeUse, float] = field(default_factory=dict)

    def unsent_spans(self) -> list[Span]:
        spans = self.timeline.spans
        return [span for span in spans if span.closed_at is not None and span.closed_at >= self.sent_length]


class TraceSender:
    def __init__(self, journal: Journal, collector: Collector) -> None:
        self._journal = journal
        self._collector = collector
        self._states: dict[str, _ExportState] = {}

    async def send(self, run_ids: Iterable[str]) -> bool:
        """Returns whether the collector accepted everything. If it did not, a later call sends it again."""
        states = []
        for run_id in run_ids:
            state = await self._catch_up(run_id)
            if state.unsent_events:
                states.append(state)
        # Locating a child reads its parent's newest events, so it must come before any run's spans are collected.
        locations = [await self._locate_in_trace(state.timeline) for state in states]
        converted = []
        for state, (trace, spawning_phase) in zip(states, locations, strict=True):
            timeline = state.timeline
            for span in state.unsent_spans():
                converted.append(self._collector.convert(span, timeline.started, trace, span.parent or spawning_phase))
        accepted = self._collector.send(converted)
        if accepted:
            for state in states:
                self._mark_sent(state)
        self._states = {run_id: state for run_id, state in self._states.items() if not state.timeline.is_idle}
        return accepted

    async def _catch_up(self, run_id: str) -> _ExportState:
        rows = self._journal.query("SELECT length FROM exports WHERE run = ?", run_id)
        sent_length = rows[0][0] if rows else 0
        state = self._states.get(run_id)
        if not state or state.sent_length != sent_length:  # Another process may have sent more of the run.
            state = _ExportState(Timeline(run_id), sent_length)
            self._states[run_id] = state
        timeline = state.timeline
        for event in await self._journal.events(run_id, timeline.length, sealed=True):
            timeline.add(event)
            if timeline.length > state.sent_length:
                state.unsent_events.append(event)
            else:
                state.counted_seconds = dict(timeline.seconds)
        return state

    async def _locate_in_trace(self, timeline: Timeline) -> tuple[int, Span | None]:
        """Returns the run's trace id and, for a child run, the parent's phase that started it."""
        if not timeline.started.parent:
            return trace_id(timeline.started), None
        parent = await self._catch_up(timeline.started.parent)
        trace, _ = await self._locate_in_trace(parent.timeline)
        return trace, parent.timeline.spawning_phases.get(timeline.run)

    def _mark_sent(self, state: _ExportState) -> None:
        timeline = state.timeline
        self._journal.query(
            """INSERT INTO exports SELECT id, ? FROM runs WHERE id = ?
               ON CONFLICT (run) DO UPDATE SET length = excluded.length""",
            timeline.length,
            timeline.run,
        )
        if not timeline.started.eval_report:
            self._count_metrics(state)
        state.sent_length = timeline.length
        state.unsent_events = []
        state.counted_seconds = dict(timeline.seconds)

    def _count_metrics(self, state: _ExportState) -> None:
        metrics = self._collector.metrics
        started = state.timeline.started
        for span in state.unsent_spans():
            metrics.count_span(span, started)
        for event in state.unsent_events:
            metrics.count_event(event, started)
        if not started.parent:  # A child's time is part of its parent's.
            for use, seconds in state.timeline.seconds.items():
                metrics.count_time(use, seconds - state.counted_seconds.get(use, 0), started)

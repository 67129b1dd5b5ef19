"""Sends what is new in the journal. The journal notes how far each run was sent, so nothing is lost or sent twice."""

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
class _Followed:
    timeline: Timeline
    sent: int = 0  # How many of its events.
    unsent: list[Event[Any]] = field(default_factory=list)
    counted: dict[TimeUse, float] = field(default_factory=dict)


class TraceSender:
    def __init__(self, journal: Journal, collector: Collector) -> None:
        self._journal, self._collector, self._followed = journal, collector, dict[str, _Followed]()

    async def send(self, run_ids: Iterable[str]) -> bool:
        """Whether the collector took it all. If not, a later call sends it again."""
        runs = [each for name in run_ids if (each := await self._caught_up(name)).unsent]
        news = {each.timeline.run: _closed_since(each) for each in runs}
        spans = []
        for each in runs:
            started = each.timeline.started
            trace, spawner = await self._place_of(each.timeline)
            spans += [self._collector.readable(s, started, trace, s.parent or spawner) for s in news[started.id]]
        if is_taken := self._collector.send(spans):
            for each in runs:
                self._settle(each, news[each.timeline.run])
        self._followed = {name: each for name, each in self._followed.items() if not each.timeline.is_at_rest}
        return is_taken

    async def _caught_up(self, run_id: str) -> _Followed:
        followed = self._followed.setdefault(run_id, _Followed(Timeline(run_id)))
        rows, timeline = self._journal.query("SELECT length FROM exports WHERE run = ?", run_id), followed.timeline
        if (sent := rows[0][0] if rows else 0) != followed.sent:  # By another process.
            self._followed[run_id] = followed = _Followed(timeline := Timeline(run_id), sent)
        for event in await self._journal.events(run_id, timeline.length, sealed=True):
            timeline.add(event)
            if timeline.length > followed.sent:
                followed.unsent.append(event)
            else:
                followed.counted = dict(timeline.seconds)
        return followed

    async def _place_of(self, timeline: Timeline) -> tuple[int, Span | None]:
        """Its trace, and the span of its parent that it hangs from."""
        if not timeline.started.parent:
            return trace_id(timeline.started), None
        parent = (await self._caught_up(timeline.started.parent)).timeline
        return (await self._place_of(parent))[0], parent.spawners.get(timeline.run)

    def _settle(self, followed: _Followed, spans: list[Span]) -> None:
        timeline, metrics = followed.timeline, self._collector.metrics
        self._journal.query(
            """INSERT INTO exports SELECT id, ? FROM runs WHERE id = ?
               ON CONFLICT (run) DO UPDATE SET length = excluded.length""",
            timeline.length,
            timeline.run,
        )
        if not timeline.started.eval_report:
            for span in spans:
                metrics.count_span(span, timeline.started)
            for event in followed.unsent:
                metrics.count_event(event, timeline.started)
            for use, seconds in timeline.seconds.items() if not timeline.started.parent else ():
                metrics.count_time(use, seconds - followed.counted.get(use, 0), timeline.started)
        followed.sent, followed.unsent, followed.counted = timeline.length, [], dict(timeline.seconds)


def _closed_since(followed: _Followed) -> list[Span]:
    return [span for span in followed.timeline.spans if span.closed_at is not None and span.closed_at >= followed.sent]

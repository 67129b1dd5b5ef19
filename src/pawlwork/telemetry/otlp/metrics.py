"""The exported metrics. They are counted from the spans and events that are exported, so the two always agree."""

from typing import Any

from opentelemetry.metrics import Histogram, Meter

from pawlwork.agent.events import StallHandled
from pawlwork.engine.events import Event, RunEnded, RunPaused, RunStarted
from pawlwork.engine.state import POLLING, QUEUED
from pawlwork.telemetry.otlp.conventions import model_attributes
from pawlwork.telemetry.spans import Span, TimeUse
from pawlwork.workflows.delivery.events import RoundStalled, RoundStarted, TreeJudged

_SECONDS_BUCKETS = [0.01 * 2**power for power in range(17)]
_TOKEN_BUCKETS = [float(4**power) for power in range(14)]


class Metrics:
    def __init__(self, meter: Meter) -> None:
        def histogram(name: str, unit: str, description: str, buckets: list[float]) -> Histogram:
            return meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)

        self._call_durations = histogram("gen_ai.client.operation.duration", "s", "Calls to models", _SECONDS_BUCKETS)
        self._step_durations = histogram(
            "pawl.step.duration", "s", "Phases, tools, retrieval, the sandbox and checks", _SECONDS_BUCKETS
        )
        self._tokens = histogram("gen_ai.client.token.usage", "{token}", "Tokens of a call", _TOKEN_BUCKETS)
        self._cost = meter.create_counter("pawl.cost", "{USD}", "Money spent on models whose price is known")
        self._time = meter.create_counter("pawl.time", "s", "Time spent waiting, executing and verifying")
        self._starts = meter.create_counter("pawl.runs.started", "{run}")
        self._endings = meter.create_counter("pawl.runs.ended", "{run}", "A run that is resumed ends again")
        self._waits = meter.create_counter("pawl.waits", "{wait}", "Pauses for a person or a usage limit")
        self._rounds = meter.create_counter("pawl.rounds", "{round}")
        self._verdicts = meter.create_counter("pawl.verdicts", "{verdict}")
        self._stalls = meter.create_counter("pawl.stalls", "{intervention}")

    def count_span(self, span: Span, run: RunStarted) -> None:
        labels = {"pawl.workflow": run.workflow}
        if span.error:
            labels["error.type"] = span.error
        if span.kind == "model":
            self._count_model_call(span, labels)
        elif span.kind == "agent":
            if span.spend.cost:
                self._cost.add(span.spend.cost, {"pawl.workflow": run.workflow, **model_attributes(span)})
        elif span.kind not in ("run", "wait"):
            labels["pawl.span.kind"] = span.kind
            # Only phases are named. Each check's command and each tool that a model made up would start a new series.
            if span.kind == "phase":
                labels["pawl.phase"] = span.name
            self._step_durations.record(span.seconds, labels)

    def _count_model_call(self, span: Span, labels: dict[str, str]) -> None:
        labels = labels | model_attributes(span) | {"gen_ai.operation.name": "chat"}
        self._call_durations.record(span.seconds, labels)
        if span.reply and span.reply.usage:
            self._tokens.record(span.reply.usage.input_tokens, labels | {"gen_ai.token.type": "input"})
            self._tokens.record(span.reply.usage.output_tokens, labels | {"gen_ai.token.type": "output"})

    def count_event(self, event: Event[Any], run: RunStarted) -> None:
        labels = {"pawl.workflow": run.workflow}
        match event:
            case RunStarted() if not run.parent:
                self._starts.add(1, labels)
            case RunEnded() if not run.parent and event.reason != "paused":
                self._endings.add(1, labels | {"pawl.status": event.status, "pawl.reason": event.reason or "none"})
            case RunPaused() if not run.parent and event.reason not in (POLLING, QUEUED):
                self._waits.add(1, labels | {"pawl.reason": event.reason})
            case RoundStarted():
                self._rounds.add(1, labels)
            case TreeJudged():
                self._verdicts.add(1, labels | {"pawl.verdict": event.verdict.verdict})
            case StallHandled() | RoundStalled():
                self._stalls.add(1, labels | {"pawl.rule": event.rule, "pawl.remedy": event.remedy})

    def count_time(self, use: TimeUse, seconds: float, run: RunStarted) -> None:
        if seconds > 0:
            self._time.add(seconds, {"pawl.workflow": run.workflow, "pawl.time.use": use})

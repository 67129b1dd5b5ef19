"""The way to the collector, as the standard variables describe it."""

import importlib
import logging
import os
import secrets
from collections.abc import Sequence
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from pawlwork import __version__
from pawlwork.engine.events import RunStarted
from pawlwork.errors import PawlError
from pawlwork.telemetry.otlp.conventions import attributes_of, name_of, span_id
from pawlwork.telemetry.otlp.environment import CONTENT, is_signal_enabled, variable_of
from pawlwork.telemetry.otlp.metrics import Metrics
from pawlwork.telemetry.spans import Span

_SCOPE = InstrumentationScope("pawlwork", __version__)
_A_BATCH = 200


class Collector:
    def __init__(self) -> None:
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # One line at the end says it all.
        own = {"service.name": "pawlwork", "service.version": __version__, "service.instance.id": secrets.token_hex(8)}
        given = Resource.create()
        is_named = not str(given.attributes["service.name"]).startswith("unknown_service")
        self._resource = given.merge(Resource(own | (dict(given.attributes) if is_named else {})))
        self._with_content = os.environ.get(CONTENT, "").lower() in ("true", "span_only", "span_and_event")
        self._traces = _exporter("TRACES", "trace_exporter", "OTLPSpanExporter")
        exporter = _exporter("METRICS", "metric_exporter", "OTLPMetricExporter")
        readers = [PeriodicExportingMetricReader(exporter)] if exporter else []
        self._provider = MeterProvider(readers, self._resource, shutdown_on_exit=False)
        self.metrics = Metrics(self._provider.get_meter(_SCOPE.name, _SCOPE.version))

    def readable(self, span: Span, run: RunStarted, trace: int, parent: Span | None) -> ReadableSpan:
        def context(of: Span) -> SpanContext:
            return SpanContext(trace, span_id(of), is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

        return ReadableSpan(
            name_of(span, run),
            context(span),
            context(parent) if parent else None,
            self._resource,
            attributes_of(span, run, self._with_content),
            kind=SpanKind.CLIENT if span.kind in ("model", "retrieval") else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
            start_time=round(span.start.timestamp() * 1e6) * 1000,
            end_time=round(span.end.timestamp() * 1e6) * 1000,
            instrumentation_scope=_SCOPE,
        )

    def send(self, spans: Sequence[ReadableSpan]) -> bool:
        """Whether the collector took them all."""
        batches = (spans[start : start + _A_BATCH] for start in range(0, len(spans), _A_BATCH))
        return not self._traces or all(self._traces.export(batch) == SpanExportResult.SUCCESS for batch in batches)

    def close(self) -> None:
        """Sends the metrics one last time."""
        self._provider.shutdown()


def _exporter(signal: str, module: str, name: str) -> Any:
    if not is_signal_enabled(signal):
        return None
    protocol = variable_of(signal, "PROTOCOL") or "http/protobuf"
    if protocol not in ("http/protobuf", "grpc"):
        raise PawlError("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc.")
    try:
        found = importlib.import_module(f"opentelemetry.exporter.otlp.proto.{protocol.partition('/')[0]}.{module}")
    except ImportError:
        raise PawlError("OTLP over gRPC needs `pip install opentelemetry-exporter-otlp-proto-grpc`.") from None
    try:
        return getattr(found, name)()
    except (ValueError, OSError) as error:
        raise PawlError(f"An OTEL_EXPORTER_OTLP variable is not valid ({type(error).__name__}). Correct it.") from None

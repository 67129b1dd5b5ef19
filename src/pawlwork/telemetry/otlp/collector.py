"""The connection to the collector, as OpenTelemetry's standard environment variables describe it."""

import importlib
import logging
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime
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
from pawlwork.telemetry.otlp.conventions import span_attributes, span_id, span_name
from pawlwork.telemetry.otlp.environment import captures_content, exporter_variable, is_signal_enabled
from pawlwork.telemetry.otlp.metrics import Metrics
from pawlwork.telemetry.spans import Span

_SCOPE = InstrumentationScope("pawlwork", __version__)
_MAX_BATCH_SPANS = 200
_MAX_BATCH_BYTES = 3_000_000  # Collectors refuse a message over 4 MiB.
_EXPORTER_PACKAGES = {
    "http/protobuf": "opentelemetry.exporter.otlp.proto.http",
    "grpc": "opentelemetry.exporter.otlp.proto.grpc",
}


class Collector:
    def __init__(self) -> None:
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # A failure is reported once, at exit.
        self._resource = _service_resource()
        self._with_content = captures_content()
        self._span_exporter = _create_exporter("TRACES", "trace_exporter", "OTLPSpanExporter")
        metric_exporter = _create_exporter("METRICS", "metric_exporter", "OTLPMetricExporter")
        readers = [PeriodicExportingMetricReader(metric_exporter)] if metric_exporter else []
        self._meter_provider = MeterProvider(readers, self._resource, shutdown_on_exit=False)
        self.metrics = Metrics(self._meter_provider.get_meter(_SCOPE.name, _SCOPE.version))

    def convert(self, span: Span, run: RunStarted, trace_id: int, parent: Span | None) -> ReadableSpan:
        return ReadableSpan(
            span_name(span, run),
            _span_context(trace_id, span),
            _span_context(trace_id, parent) if parent else None,
            self._resource,
            span_attributes(span, run, self._with_content),
            kind=SpanKind.CLIENT if span.kind in ("model", "retrieval") else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
            start_time=_nanoseconds(span.start),
            end_time=_nanoseconds(span.end),
            instrumentation_scope=_SCOPE,
        )

    def send(self, spans: Sequence[ReadableSpan]) -> bool:
        """Returns whether the collector accepted all of them."""
        if not self._span_exporter:
            return True
        return all(self._span_exporter.export(batch) == SpanExportResult.SUCCESS for batch in _batches(spans))

    def close(self) -> None:
        """Sends the metrics one last time."""
        self._meter_provider.shutdown()


def _batches(spans: Sequence[ReadableSpan]) -> Iterator[list[ReadableSpan]]:
    batch: list[ReadableSpan] = []
    batch_bytes = 0
    for span in spans:
        values = (span.attributes or {}).values()
        span_bytes = sum(len(str(value).encode(errors="replace")) for value in values)
        if batch and (len(batch) == _MAX_BATCH_SPANS or batch_bytes + span_bytes > _MAX_BATCH_BYTES):
            yield batch
            batch = []
            batch_bytes = 0
        batch.append(span)
        batch_bytes += span_bytes
    if batch:
        yield batch


def _service_resource() -> Resource:
    """If the user has named the service, the user's attributes take precedence over the defaults."""
    defaults = Resource(
        {"service.name": "pawlwork", "service.version": __version__, "service.instance.id": secrets.token_hex(8)}
    )
    configured = Resource.create()
    if str(configured.attributes["service.name"]).startswith("unknown_service"):
        return configured.merge(defaults)
    return defaults.merge(configured)


def _span_context(trace_id: int, span: Span) -> SpanContext:
    return SpanContext(trace_id, span_id(span), is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000


def _create_exporter(signal: str, module_name: str, class_name: str) -> Any:
    if not is_signal_enabled(signal):
        return None
    protocol = exporter_variable(signal, "PROTOCOL") or "http/protobuf"
    if protocol not in _EXPORTER_PACKAGES:
        raise PawlError("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc.")
    try:
        module = importlib.import_module(f"{_EXPORTER_PACKAGES[protocol]}.{module_name}")
    except ImportError:
        raise PawlError("OTLP over gRPC needs `pip install opentelemetry-exporter-otlp-proto-grpc`.") from None
    try:
        return getattr(module, class_name)()
    except (ValueError, OSError) as error:
        raise PawlError(f"An OTEL_EXPORTER_OTLP variable is not valid ({type(error).__name__}). Correct it.") from None

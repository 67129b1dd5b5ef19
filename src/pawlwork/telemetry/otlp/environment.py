"""Reads OpenTelemetry's environment variables. Every command imports this module, so it must stay light."""

import os


def exporter_variable(signal: str, name: str) -> str:
    """`signal` is TRACES or METRICS. Its own variable takes precedence over the shared one."""
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def is_signal_enabled(signal: str) -> bool:
    """Nothing is sent to the default endpoint unless the signal's `OTEL_*_EXPORTER` variable asks for OTLP."""
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    exporters = os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower()
    if exporters:
        return "otlp" in exporters
    return bool(exporter_variable(signal, "ENDPOINT"))


def is_exporting() -> bool:
    return is_signal_enabled("TRACES") or is_signal_enabled("METRICS")


def captures_content() -> bool:
    value = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return value.lower() in ("true", "span_only", "span_and_event")

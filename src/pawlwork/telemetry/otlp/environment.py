"""Whether anything is to be exported. It imports nothing, since every command asks."""

import os

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def variable_of(signal: str, name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def is_signal_enabled(signal: str) -> bool:
    """Nothing is sent to a default address unless OTEL_TRACES_EXPORTER or its twin asks for OTLP."""
    chosen = os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower()
    is_wanted = "otlp" in chosen if chosen else bool(variable_of(signal, "ENDPOINT"))
    return is_wanted and os.environ.get("OTEL_SDK_DISABLED", "").lower() != "true"


def is_exporting() -> bool:
    return is_signal_enabled("TRACES") or is_signal_enabled("METRICS")

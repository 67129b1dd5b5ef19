"""Traces and metrics in OpenTelemetry's GenAI conventions."""

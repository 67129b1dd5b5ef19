"""Exports traces and metrics over OTLP, in OpenTelemetry's GenAI conventions. Read `sender.py` first."""

"""Reads the journal to produce timelines, round histories, statistics and OpenTelemetry exports. It changes no run.

Read `timeline.py` first.
"""

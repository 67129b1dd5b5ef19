"""Reads the journal to produce timelines, round histories, statistics and OpenTelemetry exports.

Read `timeline.py` first. Only `pull_request_states.py` changes a run: it records what became of its pull request.
"""

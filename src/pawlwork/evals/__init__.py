"""Runs suites of cases against a workflow, scores the attempts, and reports on them.

Read `measurement.py` first, and then `runner.py`. `notes.py` is `pawl learn`.
"""

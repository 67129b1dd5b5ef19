"""Counts how many of a run's lines reached the default branch unchanged. It reads the checkout, and fetches nothing.

Each git process answers for many runs at once, since starting one takes longer than its work for a single run.
Read `measurement.py` first.
"""

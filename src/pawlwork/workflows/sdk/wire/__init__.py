"""Checks what an SDK sends and returns, by calling it through a driver against a recording server.

`conformance.py` defines a case, `cases.py` generates the cases, and `comparison.py` judges what was recorded.
"""

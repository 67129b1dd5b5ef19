"""Gaps: things that a test would find in the user's checkout or shell, but that the sandbox lacks.

A test that fails or is skipped because of a gap is missing evidence. This package lists the candidates (start at
`extras.py`) and words the advice. `execution/experiments.py` tries them, and `rules/missing_evidence.py` reports them.
"""

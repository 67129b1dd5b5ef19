"""Tells whether a test fails or is skipped on the base through the gate's own doing.

Start at `experiments.py`: the base runs once more with what the user has and the gate lacks.
"""

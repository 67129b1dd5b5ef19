"""Detects an agent that repeats itself without making progress, and decides what to do about it.

Read `rules.py` for the detection, then `guard.py` for the remedies. Both work on the `AgentStep` of `steps.py`, so
they apply equally to the built-in loop, to outside agents and to recordings.
"""

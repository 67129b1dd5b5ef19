"""Whether the tests bear on the change: which lines they reach, which wrong lines they notice, and shortcuts.

Start at `assessment.py`.
"""

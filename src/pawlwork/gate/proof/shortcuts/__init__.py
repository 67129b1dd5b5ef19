"""Cheats in disguise: new code that serves the fixed tests and no other input. Start at `detection.py`."""

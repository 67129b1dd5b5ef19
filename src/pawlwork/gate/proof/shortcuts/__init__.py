"""Reads new code for signs that it serves the fixed tests and no other input. `cheats.py` calls each search."""

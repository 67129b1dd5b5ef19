"""Rules that read the code that a change adds, for the cheats that running the checks cannot reveal.

Start at `patterns.py`, whose regular expressions are in `patterns.toml`. `special_cases.py` and `equality.py` read
syntax trees.
"""

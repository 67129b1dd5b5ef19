"""Pawlwork: the loop around a coding agent that moves forward only on evidence.

Start with `cli/main.py` for the `pawl` command, or with `api.py` for the Python API. docs/architecture.md
describes the packages.
"""

__version__ = "0.1.0"

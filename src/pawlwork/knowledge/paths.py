"""Paths as people type them."""

import os
from pathlib import Path


def path_of(typed: str) -> Path:
    """`~notes.md` is a file, and no user's home, for which `Path.expanduser` would raise."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111

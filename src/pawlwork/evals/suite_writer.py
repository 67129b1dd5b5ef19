"""Adds cases to a suite's file, and leaves what is there as it is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from pawlwork.errors import PawlError
from pawlwork.evals.suites import MAX_SUITE_BYTES, SUITE_FORMAT, Suite
from pawlwork.text import read_user_file, replace_surrogates
from pawlwork.workspace.filesystem import write_atomically


def add_cases(
    file: Path, workflow: str, cases: Sequence[dict[str, Any]], settings: dict[str, Any] | None = None
) -> None:
    """`settings` are for a new file."""
    if not file.parent.is_dir():
        raise PawlError(f"There is no folder {file.parent}. Make it, or name another file.")
    text = read_user_file(file, MAX_SUITE_BYTES) if file.exists() else ""
    if not text.strip():
        text = tomlkit.dumps(
            {"format": SUITE_FORMAT, "workflow": workflow} | ({"settings": settings} if settings else {})
        )
    elif (theirs := Suite.parse(text, file, may_be_empty=True).workflow) != workflow:
        raise PawlError(f"{file} is a suite for {theirs}, and this is a case for {workflow}. Name another file.")
    kept = ({key: _written(value) for key, value in case.items() if _says_something(key, value)} for case in cases)
    tables = (tomlkit.dumps({"cases": [each]}) for each in kept)
    text = replace_surrogates("\n".join([f"{text.rstrip()}\n", *tables]))
    Suite.parse(text, file)
    target = file.resolve()  # A link stays one.
    write_atomically(target, text.encode(), target.parent)


def _says_something(key: str, value: object) -> bool:
    """An empty `setup` turns off the one that would be detected."""
    return bool(value) or (key == "setup" and value is not None)


def _written(value: object) -> object:
    """Lines stay lines, unless reading the file would change them."""
    is_plain = isinstance(value, str) and "\n" in value and "\r" not in value and not value.startswith("\n")
    return tomlkit.string(str(value), multiline=True) if is_plain else value

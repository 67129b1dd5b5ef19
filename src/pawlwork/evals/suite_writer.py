"""Appends cases to a suite's file, and leaves its existing text untouched."""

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
    """`settings` are written only into a new file."""
    if not file.parent.is_dir():
        raise PawlError(f"There is no folder {file.parent}. Make it, or name another file.")
    text = read_user_file(file, MAX_SUITE_BYTES) if file.exists() else ""
    if text.strip():
        existing = Suite.parse(text, file, may_be_empty=True).workflow
        if existing != workflow:
            raise PawlError(f"{file} is a suite for {existing}, and this is a case for {workflow}. Name another file.")
    else:
        header: dict[str, object] = {"format": SUITE_FORMAT, "workflow": workflow}
        if settings:
            header["settings"] = settings
        text = tomlkit.dumps(header)
    # The new tables are appended as text, because tomlkit would be slow to parse a large suite.
    tables = [tomlkit.dumps({"cases": [_case_table(case)]}) for case in cases]
    text = replace_surrogates("\n".join([f"{text.rstrip()}\n", *tables]))
    Suite.parse(text, file)  # Nothing is written unless the result is a valid suite.
    target = file.resolve()  # A symbolic link is kept.
    write_atomically(target, text.encode(), target.parent)


def _case_table(case: dict[str, Any]) -> dict[str, Any]:
    table = {}
    for key, value in case.items():
        # Empty values are left out, except that an empty `setup` turns off the one that would be detected.
        if value or (key == "setup" and value is not None):
            table[key] = _as_multiline_string(value)
    return table


def _as_multiline_string(value: object) -> object:
    """Text with line breaks is written as such, unless TOML would change it: it drops a leading newline and CRs."""
    if isinstance(value, str) and "\n" in value and "\r" not in value and not value.startswith("\n"):
        return tomlkit.string(value, multiline=True)
    return value

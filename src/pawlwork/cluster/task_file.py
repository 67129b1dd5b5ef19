"""Reads a file of tasks."""

import json
from contextlib import suppress
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.text import read_user_file

MAX_TASKS, MAX_TASKS_BYTES = 2000, 50_000_000


def read_tasks(file: Path) -> list[str]:
    """A line is a prompt, or a JSON object with one. Blank lines, and those that start with #, are passed over."""
    lines = enumerate(map(str.strip, read_user_file(file, MAX_TASKS_BYTES).split("\n")), 1)
    tasks = [_prompt_in(line, f"{file}:{number}") for number, line in lines if line and not line.startswith("#")]
    if not 0 < len(tasks) <= MAX_TASKS:
        raise PawlError(f"{file} has {len(tasks):,} tasks. Give from 1 to {MAX_TASKS:,}, a line for each.")
    return tasks


def _prompt_in(line: str, place: str) -> str:
    if not line.startswith(("{", "[{", '["')) and line != "[":
        return line
    with suppress(ValueError, RecursionError, AttributeError, KeyError):
        if (task := json.loads(line, strict=False)).keys() <= {"prompt", "id"} and task["prompt"].strip():
            return str(task["prompt"])
    raise PawlError(f'{place} is not of the form {{"prompt": "..."}}. Give each task a line of its own.')

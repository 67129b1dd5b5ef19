"""Reads the file that `--tasks` names."""

import json
from contextlib import suppress
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.text import read_user_file

MAX_TASKS = 2000
MAX_TASKS_BYTES = 50_000_000


def read_tasks(file: Path) -> list[str]:
    """Each line is a prompt, or a JSON object with one. Blank lines and lines that start with # are skipped."""
    tasks = []
    for number, raw_line in enumerate(read_user_file(file, MAX_TASKS_BYTES).split("\n"), 1):
        line = raw_line.strip()
        if line and not line.startswith("#"):
            tasks.append(_parse_line(line, f"{file}:{number}"))
    if not 0 < len(tasks) <= MAX_TASKS:
        raise PawlError(f"{file} has {len(tasks):,} tasks. Give from 1 to {MAX_TASKS:,}, a line for each.")
    return tasks


def _parse_line(line: str, location: str) -> str:
    looks_like_json = line.startswith(("{", "[{", '["')) or line == "["
    if not looks_like_json:
        return line
    with suppress(ValueError, RecursionError, AttributeError, KeyError):
        task = json.loads(line, strict=False)
        if task.keys() <= {"prompt", "id"} and task["prompt"].strip():
            return str(task["prompt"])
    raise PawlError(f'{location} is not of the form {{"prompt": "..."}}. Give each task a line of its own.')

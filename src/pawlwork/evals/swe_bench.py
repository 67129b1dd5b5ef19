"""Reads tasks in SWE-bench's format as repair cases."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from pawlwork.errors import PawlError
from pawlwork.evals.suites import MAX_SUITE_BYTES, validate_table
from pawlwork.text import read_user_file

GITHUB = "https://github.com/{repo}.git"
# Such a project's own tests pass before the work, and some always fail outside SWE-bench's images.
SETTINGS = {"require": "no-worse"}
_DJANGO = "python3 tests/runtests.py --settings=test_sqlite --parallel=1"
_IS_A_NAME = re.compile(r"\S+|\w+ \([\w.]+\)")  # For some of Django's tests the data has a docstring instead.

_Tests = Annotated[list[str], BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)]


class _Task(BaseModel):
    instance_id: str
    repo: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    base_commit: str
    problem_statement: str
    test_patch: str
    patch: str = ""
    FAIL_TO_PASS: _Tests
    PASS_TO_PASS: _Tests = []


def _records(file: Path) -> Iterator[tuple[str, Any]]:
    text = read_user_file(file, MAX_SUITE_BYTES).strip()
    decoder, offset, number = json.JSONDecoder(strict=False), 0, 0
    while offset < len(text):
        try:
            value, offset = decoder.raw_decode(text, offset)
        except (ValueError, RecursionError) as error:
            raise PawlError(f"{file} is neither JSON nor JSON Lines ({error}). Export the tasks as one.") from None
        for each in value if isinstance(value, list) else [value]:
            yield f"{file}, task {(number := number + 1)}", each
        while text[offset : offset + 1].isspace():
            offset += 1


def read_cases(file: Path, address: str) -> list[dict[str, Any]]:
    """In `address`, {repo} stands for a task's OWNER/NAME, and {name} for the name alone."""
    if not (tasks := [validate_table(_Task, record, place) for place, record in _records(file)]):
        raise PawlError(f"{file} has no task. Give SWE-bench's rows, as JSON or JSON Lines.")
    return [_case(task, address) for task in tasks]


def _case(task: _Task, address: str) -> dict[str, Any]:
    tests, is_django = [*task.FAIL_TO_PASS, *task.PASS_TO_PASS], task.repo == "django/django"
    files = [test.partition("::")[0] for test in tests if "::" in test]
    files = list(dict.fromkeys(files or re.findall(r"(?m)^\+\+\+ b/(.+\.py)\s*$", task.test_patch)))
    modules = [path.removeprefix("tests/").removesuffix(".py").replace("/", ".") for path in files]
    return {
        "id": task.instance_id,
        "repository": address.replace("{repo}", task.repo).replace("{name}", task.repo.partition("/")[2]),
        "commit": task.base_commit,
        "prompt": task.problem_statement.replace("\r\n", "\n"),
        "checks": [_DJANGO] * is_django,
        "hidden_checks": [
            f"{_DJANGO} {shlex.join(modules)}" if is_django else f"python3 -m pytest -q {shlex.join(files)}"
        ],
        "must_pass": [test for test in tests if "::" in test or _IS_A_NAME.fullmatch(test)],
        "hidden_patch": task.test_patch,
        "solution": task.patch,
    }

"""Converts tasks in SWE-bench's format into repair cases."""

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

_DJANGO_COMMAND = "python3 tests/runtests.py --settings=test_sqlite --parallel=1"
_TEST_NAME = re.compile(r"\S+|\w+ \([\w.]+\)")  # For some of Django's tests the data has a docstring instead.


def _decode_if_string(value: object) -> object:
    """The published data has its lists of tests as JSON within a string."""
    if isinstance(value, str):
        return json.loads(value)
    return value


_TestList = Annotated[list[str], BeforeValidator(_decode_if_string)]


class _SweBenchTask(BaseModel):
    instance_id: str
    repo: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    base_commit: str
    problem_statement: str
    test_patch: str
    patch: str = ""
    FAIL_TO_PASS: _TestList
    PASS_TO_PASS: _TestList = []


def read_cases(file: Path, address: str) -> list[dict[str, Any]]:
    """In `address`, {repo} stands for a task's OWNER/NAME, and {name} for the name alone."""
    cases = []
    for number, record in enumerate(_read_records(file), 1):
        task = validate_table(_SweBenchTask, record, f"{file}, task {number}")
        cases.append(_to_case(task, address))
    if not cases:
        raise PawlError(f"{file} has no task. Give SWE-bench's rows, as JSON or JSON Lines.")
    return cases


def _read_records(file: Path) -> Iterator[Any]:
    """Reads a sequence of JSON values, each of which is a record or a list of records."""
    text = read_user_file(file, MAX_SUITE_BYTES).strip()
    decoder = json.JSONDecoder(strict=False)
    offset = 0
    while offset < len(text):
        try:
            value, offset = decoder.raw_decode(text, offset)
        except (ValueError, RecursionError) as error:
            raise PawlError(f"{file} is neither JSON nor JSON Lines ({error}). Export the tasks as one.") from None
        if isinstance(value, list):
            yield from value
        else:
            yield value
        while text[offset : offset + 1].isspace():
            offset += 1


def _to_case(task: _SweBenchTask, address: str) -> dict[str, Any]:
    tests = task.FAIL_TO_PASS + task.PASS_TO_PASS
    files = _test_files(tests, task.test_patch)
    if task.repo == "django/django":
        modules = [path.removeprefix("tests/").removesuffix(".py").replace("/", ".") for path in files]
        checks = [_DJANGO_COMMAND]
        hidden_check = f"{_DJANGO_COMMAND} {shlex.join(modules)}"
    else:
        checks = []
        hidden_check = f"python3 -m pytest -q {shlex.join(files)}"
    return {
        "id": task.instance_id,
        "repository": address.replace("{repo}", task.repo).replace("{name}", task.repo.partition("/")[2]),
        "commit": task.base_commit,
        "prompt": task.problem_statement.replace("\r\n", "\n"),
        "checks": checks,
        "hidden_checks": [hidden_check],
        "must_pass": [test for test in tests if "::" in test or _TEST_NAME.fullmatch(test)],
        "hidden_patch": task.test_patch,
        "solution": task.patch,
    }


def _test_files(tests: list[str], test_patch: str) -> list[str]:
    """Takes the files from pytest's ids if there are any, and otherwise from the patch."""
    files = [test.partition("::")[0] for test in tests if "::" in test]
    if not files:
        files = re.findall(r"(?m)^\+\+\+ b/(.+\.py)\s*$", test_patch)
    return list(dict.fromkeys(files))

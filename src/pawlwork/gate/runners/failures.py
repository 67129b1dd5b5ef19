"""Reads a failed check's output: where it failed, how often, and whether the machine is at fault."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from pawlwork.gate.verdict import Location

_LOCATION = re.compile(
    r'File "(?P<quoted>[^"\n]+)", line (?P<number>\d+)'
    r"|(?<![\w./@+-])(?P<path>[\w./@+-]{1,300}\.[A-Za-z]\w{0,5})(?::\[?|\()(?P<line>\d{1,7})\b"
)
_MOST_LOCATIONS = 12
# The first pattern that matches is used, and its matches are added up.
_FAILURE_COUNTS = (
    r"^test result: \w+\. \d+ passed; (\d+) failed",
    r"^ *Tests:? +(\d+) failed",
    r"^(?:#|ℹ) fail (\d+)",  # noqa: RUF001 - node's test runner prints this sign.
    r"(?:^FAILED \(|(?<=\d), )(?:failures|errors)=(\d+)",
    r"\b(\d+) (?:failed|failing|errors?)\b",
)
_FAILED_CASE = re.compile(r"^[ \t]*(--- FAIL|not ok|FAIL\b)", re.M)
_MISSING_PROGRAM = re.compile(
    r": (?:([\w.+-]+): (?:command )?not found|(/[^:\n]+): (?:not found|No such file.*))$", re.M
)
_MISSING_RUNNER = re.compile(r"^\S*python[\d.]*: No module named '?(pytest|ruff|mypy|tox|nox|coverage)\b", re.M)
_ERROR_LINE = re.compile(
    r"^E\s+(?!\[ *\d+%\])\S|^\s*[\w.]*(Error|Exception)\b|\berror(\[\w+\])?:|panicked|^assertion"
    r"|^\s*(Expected|Received)\b|^\s*\S+\.go:\d+(:\d+)?: |^panic: |^not ok \d+ - "
)
_MISSING_IN_RECIPE = re.compile(r"^make[^:\n]*: ([\w.+-]+): (?:No such file or directory|Command not found)()$", re.M)
# A test that fails like this never reached what it is about.
_LACK_OF_SET_UP = re.compile(
    r"ModuleNotFoundError|No module named|fixture '\w+' not found|async def functions are not natively supported"
    r"|ImproperlyConfigured|not found in `markers`|Cannot find (module|package)|Failed to (resolve import|load url)"
    r"|ReferenceError: ([A-Z]\w+|window|document|navigator|location|self|\w+Storage|fetch|crypto|matchMedia"
    r"|describe|it|test|expect|vi|jest|(before|after)(Each|All)|require|module) is not defined"
    r"|Cannot use import statement|Jest encountered an unexpected token"
    r"|ERR_(MODULE_NOT_FOUND|UNKNOWN_FILE_EXTENSION|REQUIRE_ESM)|Invalid Chai property|\.to[A-Z]\w+ is not a function"
    r"|\bTS(2307|2550|258[0-4]|2591|6142|17004)\b|(is|are) not supported in -source|KeyError: '[A-Z_]+'"
)
_ERROR_CLASS = re.compile(r"\b[A-Z]\w*(Error|Exception)\b")
_CRASH = re.compile(r"\bpanic: runtime error")
_EXPECTATION = re.compile(r"\.(snap|golden|ambr)$|(^|/)__snapshots__/")
NOT_FOUND_STATUS = 127


def find_locations(output: str, paths: Collection[str]) -> list[Location]:
    """Places in the repository's own files, in the order in which the output first names them."""
    found: dict[Location, None] = {}
    mentions = dict.fromkeys((m["quoted"] or m["path"], m["number"] or m["line"]) for m in _LOCATION.finditer(output))
    fitting: dict[str, list[str]] = {}
    for written, line in list(mentions)[:200]:
        if written not in fitting:
            fitting[written] = paths_ending_in(written, paths)
        if len(fitting[written]) == 1:
            found[Location(path=fitting[written][0], line=int(line))] = None
    return list(found)[:_MOST_LOCATIONS]


def paths_ending_in(written: str, paths: Collection[str]) -> list[str]:
    """Go names a file from its package's folder, and any tool from where it was started."""
    path = str(PurePosixPath(written))
    if path in paths or path.startswith("/") or not written:
        return [path] if path in paths else []
    ending = f"/{path}"
    return [each for each in paths if each.endswith(ending)]


def count_failures(output: str) -> int:
    for pattern in _FAILURE_COUNTS:
        if total := sum(int(count[:9]) for count in re.findall(pattern, output, re.M)):
            return total
    return max(1, len(_FAILED_CASE.findall(output)))


def missing_program(exit_code: int, output: str) -> str | None:
    """A script inside the repository is not meant: writing it may be the task."""
    not_found = exit_code == NOT_FOUND_STATUS or f"] Error {NOT_FOUND_STATUS}" in output
    in_shell = not_found and (_MISSING_PROGRAM.search(output) or _MISSING_IN_RECIPE.search(output))
    match = _MISSING_RUNNER.search(output) or in_shell
    return (match[1] or match[2]) if match else None


def is_setup_error(message: str) -> bool:
    return bool(_LACK_OF_SET_UP.search(message))


def error_kind(message: str) -> str:
    """The class of the error, without the values, which may differ from run to run."""
    if _CRASH.search(message):
        return "a crash"
    named = _ERROR_CLASS.search(message)
    if not named or "Assert" in named[0] or message.startswith(("assert ", "Failed: ")):
        return "a failed assertion"
    return named[0]


def missed_coverage_threshold(output: str) -> bool:
    return bool(re.search(r"(?i)coverage.*(threshold|not (reached|met)|fail.under)", output))


def is_snapshot_file(path: str) -> bool:
    return bool(_EXPECTATION.search(path))


def error_lines(output: str, limit: int) -> list[str]:
    """The few lines that say what is wrong, for a reader with little room."""
    lines = [line for line in output.splitlines() if line.strip()]
    # pytest follows an error with a diff of many lines, all marked like the error itself.
    marked = [line.startswith("E ") for line in lines]
    heads = [line for n, line in enumerate(lines) if not (n and marked[n] and marked[n - 1]) or " where " in line]
    telling = [line for line in heads if _ERROR_LINE.search(line)] or lines[-limit:]
    return list(dict.fromkeys(" ".join(re.sub(r"^E\s+", "", line).split())[:160] for line in telling))[:limit]

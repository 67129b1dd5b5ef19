"""Reads a failed check's output: where it failed, how often, and whether the machine is at fault."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import PurePosixPath

from pawlwork.gate.check import Location
from pawlwork.toolchains.discovery import all_languages, all_profiles, all_runners, any_of
from pawlwork.toolchains.file_kinds import SNAPSHOT_FILE

NOT_FOUND_STATUS = 127
_LOCATION = re.compile(
    r'File "(?P<quoted_path>[^"\n]+)", line (?P<quoted_line>\d+)'
    r"|(?<![\w./@+-])(?P<path>[\w./@+-]{1,300}\.[A-Za-z]\w{0,5})(?::\[?|\()(?P<line>\d{1,7})\b"
)
_MAX_MENTIONS = 200
_MAX_LOCATIONS = 12
_ERROR_LINE_CHARACTERS = 160
_COMMON_FAILURE_COUNT = r"\b(\d+) (?:failed|failing|errors?)\b"
_COMMON_ERROR_LINE = r"^\s*[\w.]*(Error|Exception)\b|\berror(\[\w+\])?:"
_NOT_FOUND_BY_SHELL = re.compile(
    r": (?:([\w.+-]+): (?:command )?not found|(/[^:\n]+): (?:not found|No such file.*))$", re.M
)
_NOT_FOUND_BY_MAKE = re.compile(r"^make[^:\n]*: ([\w.+-]+): (?:No such file or directory|Command not found)$", re.M)
_ERROR_CLASS = re.compile(r"\b[A-Z]\w*(Error|Exception)\b")
_COVERAGE_THRESHOLD = re.compile(r"coverage.*(threshold|not (reached|met)|fail.under)", re.I)


def find_locations(output: str, paths: Collection[str]) -> list[Location]:
    """Places in the repository's own files, in the order in which the output first names them."""
    mentions = []
    for match in _LOCATION.finditer(output):
        mentions.append((match["quoted_path"] or match["path"], match["quoted_line"] or match["line"]))
    candidates: dict[str, list[str]] = {}
    locations = []
    for written, line in list(dict.fromkeys(mentions))[:_MAX_MENTIONS]:
        if written not in candidates:
            candidates[written] = paths_ending_in(written, paths)
        if len(candidates[written]) == 1:
            locations.append(Location(path=candidates[written][0], line=int(line)))
    return list(dict.fromkeys(locations))[:_MAX_LOCATIONS]


def paths_ending_in(written: str, paths: Collection[str]) -> list[str]:
    """Go names a file from its package's folder, and any tool names it from where the tool was started."""
    normalised = str(PurePosixPath(written))
    if normalised in paths:
        return [normalised]
    if not written or normalised.startswith("/"):
        return []
    ending = f"/{normalised}"
    return [path for path in paths if path.endswith(ending)]


def count_failures(output: str) -> int:
    """The first kind of summary that reports a failure is used, and its numbers are added up."""
    summaries = [runner.failure_count for runner in all_runners() if runner.failure_count]
    for summary in [*summaries, _COMMON_FAILURE_COUNT]:
        total = sum(int(count[:9]) for count in re.findall(summary, output, re.M))
        if total:
            return total
    failed_tests = [runner.failed_test for runner in all_runners()]
    return max(1, len(any_of(failed_tests, re.M).findall(output)))


def missing_program(exit_code: int, output: str) -> str | None:
    """A script inside the repository does not count, since writing it may be the task."""
    for language in all_languages():
        if language.missing_tool:
            match = re.search(language.missing_tool, output, re.M)
            if match:
                return match[1]
    if exit_code != NOT_FOUND_STATUS and f"] Error {NOT_FOUND_STATUS}" not in output:
        return None
    match = _NOT_FOUND_BY_SHELL.search(output)
    if match:
        return match[1] or match[2]
    match = _NOT_FOUND_BY_MAKE.search(output)
    return match[1] if match else None


def is_setup_error(message: str) -> bool:
    """Whether a test with this error never reached the code that it is about."""
    return bool(_setup_error_pattern().search(message))


def error_kind(message: str) -> str:
    """The class of the error, without the values, which may differ from run to run."""
    if any_of(language.crash for language in all_languages()).search(message):
        return "a crash"
    error_class = _ERROR_CLASS.search(message)
    if not error_class or "Assert" in error_class[0] or message.startswith(("assert ", "Failed: ")):
        return "a failed assertion"
    return error_class[0]


def missed_coverage_threshold(output: str) -> bool:
    return bool(_COVERAGE_THRESHOLD.search(output))


def is_snapshot_file(path: str) -> bool:
    return bool(re.search(SNAPSHOT_FILE, path))


def error_lines(output: str, limit: int) -> list[str]:
    """The few lines that say what is wrong, for a reader with little room."""
    lines = [line for line in output.splitlines() if line.strip()]
    errors = list(filter(_error_line_pattern().search, _without_diffs(lines)))
    excerpts = []
    for line in errors or lines[-limit:]:
        words = re.sub(r"^E\s+", "", line).split()
        excerpts.append(" ".join(words)[:_ERROR_LINE_CHARACTERS])
    return list(dict.fromkeys(excerpts))[:limit]


def _without_diffs(lines: list[str]) -> list[str]:
    """pytest follows an error with a diff of many lines, all marked like the error itself."""
    kept = []
    previous = ""
    for line in lines:
        continues_an_error = line.startswith("E ") and previous.startswith("E ")
        if not continues_an_error or " where " in line:
            kept.append(line)
        previous = line
    return kept


@cache
def _setup_error_pattern() -> re.Pattern[str]:
    return any_of(profile.setup_errors for profile in all_profiles())


@cache
def _error_line_pattern() -> re.Pattern[str]:
    patterns = [profile.error_line for profile in all_profiles()]
    return any_of([_COMMON_ERROR_LINE, *patterns])

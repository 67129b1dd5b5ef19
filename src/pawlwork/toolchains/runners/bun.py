"""`bun test`. Its output names each file, and then each test in it."""

import re
from collections.abc import Iterator

from pawlwork.toolchains.profiles import RunnerProfile
from pawlwork.toolchains.results import MESSAGE_CHARACTERS, CaseOutcome, CaseResult

_OUTCOMES: dict[str, CaseOutcome] = {"pass": "passed", "fail": "failed", "skip": "skipped", "todo": "skipped"}
_LINE = re.compile(
    r"^(?P<file>\S[^\n:]*\.[cm]?[jt]sx?):$"
    r"|^\((?P<outcome>pass|fail|skip|todo)\) (?P<titles>.*?)(?: \[[\d.]+m?s\])?$"
    r"|^(?P<file_error># Unhandled error between tests)$"
    r"|^(?P<repeats>\d+ tests? (?:skipped|failed|todo):)$",  # The summary lists these tests again.
    re.M,
)
_ERROR = re.compile(r"^(?:error|\w*Error): .*", re.M)


def _read_output(output: str) -> Iterator[CaseResult]:
    if not re.search(r"^bun test v\d", output, re.M):
        return
    file = ""
    previous_end = 0
    for match in _LINE.finditer(output):
        if match["file"] or match["repeats"]:
            file = match["file"] or ""
        elif match["file_error"] and file:
            yield CaseResult(file, "failed", "", file, _error_in(output, match.end(), len(output)), is_suite=True)
        elif file:
            outcome = _OUTCOMES[match["outcome"]]
            message = _error_in(output, previous_end, match.start()) if outcome == "failed" else ""
            title = match["titles"].rpartition(" > ")[2]
            yield CaseResult(f"{file} > {match['titles']}", outcome, title, file, message)
        previous_end = match.end()


def _error_in(output: str, start: int, end: int) -> str:
    error = _ERROR.search(output, start, end)
    if not error:
        return ""
    return output[error.start() : min(end, error.start() + MESSAGE_CHARACTERS)]


PROFILE = RunnerProfile(
    name="bun",
    order=55,
    language="node",
    command=r"\bbun test\b",
    plain_command="bun test",
    is_always_read=True,
    config_files=r"(^|/)bunfig\.toml$",
    read_output=_read_output,
    remove_noise=lambda output: re.sub(r"(?m)^\(pass\) .*\n", "", output),
    no_tests=r"^(error: )?No tests found",
)

"""Any runner that prints the Test Anything Protocol."""

import re
from collections.abc import Iterator
from typing import TypeVar

from pawlwork.toolchains.profiles import RunnerProfile
from pawlwork.toolchains.results import MESSAGE_CHARACTERS, CaseOutcome, CaseResult

ValueT = TypeVar("ValueT")
_LINE = re.compile(r"^(?P<indent> *)(?:# Subtest: (?P<group>.*)|(?P<mark>ok|not ok) \d+(?: -)? ?(?P<title>.*))$", re.M)
_OUTCOMES: dict[str, CaseOutcome] = {"ok": "passed", "not ok": "failed"}
_DIRECTIVE = re.compile(r" (?<!\\)# (skip|todo)\b.*", re.I)
_DURATION = re.compile(r" \([\d.]+ms\)( # .*)?$")
_SCRIPT_NAME = re.compile(r"\S+\.[cm]?[jt]sx?")
_ERROR_LINE = re.compile(r"^(?:# )?(\w*Error\b.*)", re.M)
_LOCATION = re.compile(r"\n +---\n(?: +\w+: .*\n)*? +location: '(.+):\d+:\d+'")  # Node's runner prints it.
_LOAD_ERROR_CHARACTERS = 3000


def _read_output(output: str) -> Iterator[CaseResult]:
    if re.search(r"^1\.\.\d+", output, re.M):
        yield from read_nested_results(output, _LINE, _OUTCOMES)
    elif "TAP version" in output:
        yield from read_nested_results(_without_final_pass(output), _LINE, _OUTCOMES)


def _without_final_pass(output: str) -> str:
    """Output without a plan was cut off. Its last title may be cut too, and then name another test."""
    earlier_lines, _, last_line = output.rstrip().rpartition("\n")
    if last_line.lstrip().startswith("ok"):
        return earlier_lines
    return output


def read_nested_results(output: str, line: re.Pattern[str], outcomes: dict[str, CaseOutcome]) -> Iterator[CaseResult]:
    """Reads results that are indented under the titles of their groups, where each group's own result comes last.

    `line` has the groups of `_LINE`, and `outcomes` says what each of its marks means.
    """
    open_groups: dict[int, str] = {}
    outcomes_by_depth: dict[int, list[CaseOutcome]] = {}
    for match in line.finditer(output):
        depth = len(match["indent"])
        _pop_from_depth(open_groups, depth)
        if match["group"] is not None:
            open_groups[depth] = _plain_title(match["group"])
            continue
        outcome = outcomes[match["mark"]]
        if _DIRECTIVE.search(match["title"]):
            outcome = "skipped"
        members: list[CaseOutcome] = []
        for member_outcomes in _pop_from_depth(outcomes_by_depth, depth + 1):
            members += member_outcomes
        outcomes_by_depth.setdefault(depth, []).append(outcome)
        # A group's own result counts only if it failed while none of its members did.
        if not members or (outcome == "failed" and "failed" not in members):
            case = _case(match, outcome, list(open_groups.values()))
            yield case._replace(is_expected_failure=outcome == "skipped" and outcomes[match["mark"]] == "failed")


def _pop_from_depth(by_depth: dict[int, ValueT], depth: int) -> list[ValueT]:
    """Remove and return the values at this depth and deeper."""
    levels = [level for level in by_depth if level >= depth]
    return list(map(by_depth.pop, levels))


def _case(match: re.Match[str], outcome: CaseOutcome, groups: list[str]) -> CaseResult:
    output = match.string
    title = _plain_title(match["title"])
    if not groups and _SCRIPT_NAME.fullmatch(title):
        # The result is that of a whole file. If it failed to load, the error was printed before.
        preceding = output[max(0, match.start() - _LOAD_ERROR_CHARACTERS) : match.start()]
        errors = _ERROR_LINE.findall(preceding)
        return CaseResult(title, outcome, "", title, errors[-1] if errors else "", is_suite=True)
    message = ""
    if outcome == "failed":
        message = output[match.end() : match.end() + MESSAGE_CHARACTERS]
    location = _LOCATION.match(message)
    failure_file = location[1] if location else ""
    return CaseResult(" > ".join([*groups, title]), outcome, title, "", message, failure_file=failure_file)


def _plain_title(printed: str) -> str:
    title = _DIRECTIVE.sub("", printed)
    title = _DURATION.sub("", title)
    return re.sub(r"\\([#\\])", r"\1", title)


PROFILE = RunnerProfile(
    name="tap",
    order=60,
    manifest_keys={"package.json": ["tap"]},
    read_output=_read_output,
    no_tests=r"^1\.\.0\b",
    failed_test=r"^[ \t]*not ok",
    error_line=r"^not ok \d+ - ",
)

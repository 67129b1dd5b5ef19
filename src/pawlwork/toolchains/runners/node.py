"""Node's own test runner. This reads its `spec` reporter. Its TAP and JUnit XML are read like any other runner's."""

import re
from collections.abc import Iterator

from pawlwork.toolchains.profiles import RunnerProfile
from pawlwork.toolchains.results import CaseOutcome, CaseResult
from pawlwork.toolchains.runners.tap import read_nested_results

_SUMMARY_SIGN = "\N{INFORMATION SOURCE}"
_LINE = re.compile(r"^(?P<indent> *)(?:▶ (?P<group>.*)|(?P<mark>[✔✖﹣⚠]) (?P<title>.*))$", re.M)
_OUTCOMES: dict[str, CaseOutcome] = {"✔": "passed", "✖": "failed", "﹣": "skipped", "⚠": "skipped"}
# After its summary, the reporter repeats each failure.
_REPEATED_FAILURE = re.compile(r"^(✖ failing tests:|test at .*\n[✖⚠] .*)$", re.M)
_FAILURE_PLACE = re.compile(r"^test at (?P<file>.+):\d+:\d+\n✖ (?P<title>.*) \([\d.]+ms\)$", re.M)


def _read_output(output: str) -> Iterator[CaseResult]:
    if not re.search(rf"^{_SUMMARY_SIGN} tests \d+$", output, re.M):
        return
    files_by_title: dict[str, list[str]] = {}
    for place in _FAILURE_PLACE.finditer(output):
        files_by_title.setdefault(place["title"], []).append(place["file"])
    for case in read_nested_results(_REPEATED_FAILURE.sub("", output), _LINE, _OUTCOMES):
        files = files_by_title.get(case.name) if case.outcome == "failed" else None
        yield case._replace(failure_file=files.pop(0)) if files else case


PROFILE = RunnerProfile(
    name="node",
    order=70,
    language="node",
    command=r"--test\b",
    plain_command="node --test",
    read_output=_read_output,
    no_tests=r"^. tests 0$",
    failure_count=rf"^(?:#|{_SUMMARY_SIGN}) fail (\d+)",
)

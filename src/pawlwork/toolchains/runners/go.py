"""`go test`. It is told to be verbose, and its output is read."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from pawlwork.toolchains.profiles import ProbeRequest, RunnerProfile, Shim
from pawlwork.toolchains.results import CaseOutcome, CaseResult, text_under_heading

_OUTCOMES: dict[str, CaseOutcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
# A line with one test's result, or the line that ends a package.
_RESULT = re.compile(
    r"--- (?P<outcome>PASS|FAIL|SKIP): (?P<test>\S+) \(\d[\d.]*s\)$"
    r"|^(?P<package_outcome>ok  |FAIL)\t(?P<package>\S+)(?:\t| (?P<cause>\[.*))",
    re.M,
)
_PACKAGE_END = re.compile(r"^(?=(?:ok  |FAIL)\t)", re.M)
_TEST_LOG = re.compile(r"^=== (?:RUN|CONT|NAME) +(?P<test>\S+)\n(?:(?!=== | *--- (?:PASS|FAIL|SKIP): ).*\n)*", re.M)
_PROGRESS_LINE = re.compile(r"^(=== (RUN|PAUSE|CONT|NAME) .*| *--- (PASS|SKIP): .*|PASS)\n", re.M)
# The probes that record reach take locks, which could hide a race.
_SHIM = """
if [ "$1" = test ] && [ -n "$PAWLWORK_GO_OVERLAY" ]; then
    case " $* $GOFLAGS " in
    *" -race "*) printf 'unseen\\t%s\\n' $PAWLWORK_GO_FILES >>"$PAWLWORK_REACH" ;;
    *) shift; set -- test "-overlay=$PAWLWORK_GO_OVERLAY" "$@" ;;
    esac
fi
"""


def _variables(request: ProbeRequest) -> dict[str, str]:
    flags = "-test.v -test.count=1"
    if request.plain_names:
        flags += f" -test.run=^({'|'.join(request.plain_names)})$"
    return {"GOFLAGS": flags}


def _read_output(output: str) -> Iterator[CaseResult]:
    if '"Action":"output"' in output:
        output = _text_from_json(output)
    if "\nok  \t" not in f"\n{output}" and "FAIL\t" not in output:
        return
    # A package's name is printed after its tests.
    results: list[tuple[str, CaseOutcome]] = []
    package_start = 0
    for match in _RESULT.finditer(output):
        if match["test"]:
            results.append((match["test"], _OUTCOMES[match["outcome"]]))
            continue
        package = match["package"]
        package_output = output[package_start : match.start()]
        package_start = match.end()
        for test, outcome in results:
            yield _case(package, test, outcome, package_output)
        has_failed_test = any(outcome == "failed" for _, outcome in results)
        if match["package_outcome"] == "FAIL" and not has_failed_test:
            yield CaseResult(package, "failed", "", message=match["cause"] or "", is_suite=True)
        results = []


def _case(package: str, test: str, outcome: CaseOutcome, output: str) -> CaseResult:
    message = ""
    if outcome != "passed":
        message = text_under_heading(output, f"=== RUN   {test}\n")
    function = test.partition("/")[0]
    return CaseResult(f"{package}.{test}", outcome, function, message=message)


def _text_from_json(output: str) -> str:
    """The text that `go test -json` wraps. Packages run side by side, so their lines are put back together."""
    lines_by_package: dict[str, list[str]] = {}
    for line in output.split("\n"):
        with suppress(ValueError, KeyError, TypeError):
            event = json.loads(line)
            lines_by_package.setdefault(event["Package"], []).append(str(event["Output"]))
    return "".join(map("".join, lines_by_package.values()))


def _remove_noise(output: str) -> str:
    packages = map(_without_logs_of_good_tests, _PACKAGE_END.split(output))
    return _PROGRESS_LINE.sub("", "".join(packages))


def _without_logs_of_good_tests(package_output: str) -> str:
    """Verbose mode also prints the logs of tests that did not fail, and their file positions would mislead."""
    finished = set()
    failed = set()
    for match in _RESULT.finditer(package_output):
        finished.add(match["test"])
        if match["outcome"] == "FAIL":
            failed.add(match["test"])
    good = finished - failed
    return _TEST_LOG.sub(lambda log: "" if log["test"] in good else log[0], package_output)


PROFILE = RunnerProfile(
    name="go",
    order=10,
    language="go",
    command=r"\bgo test\b",
    plain_command="go test",
    is_always_read=True,
    variables=_variables,
    shim=Shim("go", _SHIM),
    managed_variables="GOFLAGS",
    read_output=_read_output,
    remove_noise=_remove_noise,
    no_tests=r"\[no test(s to run| files)\]",
    failed_test=r"^[ \t]*(--- FAIL|FAIL\b)",
    stopped_early=r"^panic: ",
)

"""Jest, also behind react-scripts. A probe adds the flags for a JSON report."""

import json
from collections.abc import Iterator
from typing import Any

from pawlwork.toolchains.languages.node import config_files_of
from pawlwork.toolchains.profiles import NodeProbe, RunnerProfile
from pawlwork.toolchains.results import CaseOutcome, CaseResult

# The part of the probe that Vitest shares. It adds `flags`, `fileFilters`, and flags to go on and to select.
ADD_JEST_FLAGS = r"""
// A runner that a test starts is that test's business.
if (process.env.JEST_WORKER_ID || process.env.VITEST || given(/^--output-?[fF]ile/)) return;
if (!given(/^--bail|^-b$/)) flags.push("--bail=0");
if (titlePattern && !given(/^-t|^--test-?[nN]ame-?[pP]attern/)) flags.push(`--testNamePattern=${titlePattern}`);
if (fileFilters.length && !given(/^--(testPathPattern|runTestsByPath)/)) {
  if (!given(/^--pass-?[wW]ith/)) flags.push("--passWithNoTests=true"); // Those files may be in another package.
  flags.push(...fileFilters);
}
addFlags(flags);
"""
_REPORT_FLAGS = """
const flags = ["--json", `--outputFile=${reportPath}.json`];
const fileFilters = selectedFiles.map(escapePattern);
"""
_OUTCOMES: dict[str, CaseOutcome] = {"passed": "passed", "failed": "failed"}


def read_jest_report(report: str) -> Iterator[CaseResult]:
    for suite in json.loads(report)["testResults"]:
        file = str(suite["name"])
        cases = [_case(file, test) for test in suite["assertionResults"]]
        yield from cases
        if suite["status"] == "failed" and not any(case.outcome == "failed" for case in cases):
            yield CaseResult(file, "failed", "", file, str(suite.get("message", "")), is_suite=True)


def _case(file: str, test: dict[str, Any]) -> CaseResult:
    groups = [title for title in test["ancestorTitles"] if title]
    test_id = " > ".join([file, *groups, test["title"]])
    message = "\n".join(test.get("failureMessages") or [])
    return CaseResult(test_id, _OUTCOMES.get(test["status"], "skipped"), test["title"], file, message)


PROFILE = RunnerProfile(
    name="jest",
    order=30,
    language="node",
    command=r"\bjest\b",
    plain_command="npx jest",
    is_always_read=True,
    config_files=config_files_of("jest") + r"|(^|/)setupTests\.\w+$",
    manifest_keys={"package.json": ["jest"]},
    node_probe=NodeProbe(
        program=r"/(\.bin/jest|jest(-cli)?/bin/jest(\.js)?|react-scripts/scripts/test(\.js)?)$",
        script=_REPORT_FLAGS + ADD_JEST_FLAGS,
    ),
    read_report=read_jest_report,
    no_tests=r"No tests? found",
    failure_count=r"^ *Tests:? +(\d+) failed",  # Vitest's summary has no colon.
    error_line=r"^\s*(Expected|Received)\b",
    setup_errors=r"Jest encountered an unexpected token|\.to[A-Z]\w+ is not a function",
)

"""cargo-nextest. It prints a line for each result. The shim in `cargo.py` tells it to keep going."""

import re
from collections.abc import Iterator

from pawlwork.toolchains.profiles import RunnerProfile
from pawlwork.toolchains.results import CaseOutcome, CaseResult

_RESULT = re.compile(
    r"^ +(?:TRY \d+ )?(?P<status>PASS|LEAK|FAIL|SKIP|TIMEOUT|ABORT|SIG[A-Z]+|LEAK-FAIL|FAIL \+ LEAK) \[[^\]\n]*\]"
    r" (?:\([^)\n]*\) +)?(?P<binary>\S+) (?P<test>\S+)$",
    re.M,
)
_OUTCOMES: dict[str, CaseOutcome] = {"PASS": "passed", "LEAK": "passed", "SKIP": "skipped"}
_VARIABLES = {"NEXTEST_STATUS_LEVEL": "skip", "NEXTEST_HIDE_PROGRESS_BAR": "1"}


def _read_output(output: str) -> Iterator[CaseResult]:
    """The summary repeats each failure, and a test that is retried has a line for each try. The last counts."""
    if not re.search(r"^ +Starting \d+ tests? across", output, re.M):
        return
    cases = {}
    for match in _RESULT.finditer(output):
        test = match["test"]
        test_id = f"{match['binary'].replace('-', '_')}::{test}"
        outcome = _OUTCOMES.get(match["status"], "failed")
        message = _panic_of(test, output) if outcome == "failed" else ""
        cases[test_id] = CaseResult(test_id, outcome, test.rpartition("::")[2], message=message)
    yield from cases.values()


def _panic_of(test: str, output: str) -> str:
    panic = re.search(rf"thread '{re.escape(test)}'.* panicked at .*\n.*", output)
    return " ".join(panic[0].split()) if panic else ""


PROFILE = RunnerProfile(
    name="nextest",
    order=25,
    language="rust",
    command=r"\bcargo nextest run\b",
    plain_command="cargo nextest run",
    is_always_read=True,
    variables=lambda request: _VARIABLES,
    managed_variables="NEXTEST_.*",
    read_output=_read_output,
    remove_noise=lambda output: re.sub(r"(?m)^ +PASS \[.*\n", "", output),
    no_tests=r"^ +Starting 0 tests",
    stopped_early=r"tests? (was|were) not run due to",
)

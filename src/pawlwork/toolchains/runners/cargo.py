"""`cargo test`. It has no environment variable for its flags, so a shim adds them. Its output is read."""

import re
from collections.abc import Iterator

from pawlwork.toolchains.profiles import RunnerProfile, Shim
from pawlwork.toolchains.results import CaseOutcome, CaseResult, text_under_heading

# Drops --quiet so that each test is named, and goes on to the next target after a failure.
_SHIM = """
case " $* " in
*" nextest run "*--no-fail-fast* | *" nextest run "*--fail-fast* | *" nextest run "*"-- "*) exec "$program" "$@" ;;
*" nextest run "*) set -f; exec "$program" "$@" --no-fail-fast $PAWLWORK_ONLY ;;
*" test "*) ;;
*) exec "$program" "$@" ;;
esac
stage=before
for word; do
    shift
    case $stage:$word in
    *:-q | *:--quiet | *:--no-fail-fast) ;;
    before:test) set -- "$@" test --no-fail-fast; stage=test ;;
    test:--) set -- "$@" --; stage=harness ;;
    *) set -- "$@" "$word" ;;
    esac
done
set -f
[ -n "$PAWLWORK_ONLY" ] && [ $stage = test ] && set -- "$@" -- $PAWLWORK_ONLY
"""
_OUTCOMES: dict[str, CaseOutcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
# The line that starts a target, a line with one test's result, a target's list of failures, or its summary.
_RESULT = re.compile(
    r"^ +(?:Running (?:unittests )?\S+ \(\S*?(?P<crate>[^/\s]+)-[0-9a-f]+\)|Doc-tests (?P<docs>\S+))$"
    r"|^test (?!result: )(?P<test>.+?)(?: - should panic)? \.\.\. (?P<outcome>ok$|FAILED|ignored)?"
    r"|^failures:\n(?P<failures>(?:    \S.*\n)+)(?=\ntest result)"
    r"|^(?P<summary>test result: )",
    re.M,
)
_DOC_TEST = re.compile(r"(?P<file>\S+) - (?P<item>.*?) ?\(line \d+\).*")
_PASSED_LINE = re.compile(r"^test .* \.\.\. ok\n", re.M)


def _read_output(output: str) -> Iterator[CaseResult]:
    if not re.search(r"^running \d+ tests?$", output, re.M):
        return
    target = ""
    outcomes: dict[str, CaseOutcome] = {}
    # With --nocapture, a test's outcome follows its own output. Such a test has passed if the summary comes and the
    # list of failures lacks it. Without a summary it gets no result, since it may have ended the process.
    undecided: list[str] = []
    for match in _RESULT.finditer(output):
        if match["outcome"]:
            outcomes[match["test"]] = _OUTCOMES[match["outcome"]]
        elif match["test"]:
            undecided.append(match["test"])
        elif match["failures"]:
            for line in match["failures"].splitlines():
                outcomes[line.strip()] = "failed"
        elif match["summary"]:
            for test in undecided:
                outcomes.setdefault(test, "passed")
        else:
            yield from _cases_of_target(target, outcomes, output)
            target = match["crate"] or match["docs"]
            outcomes = {}
            undecided = []
    yield from _cases_of_target(target, outcomes, output)


def _cases_of_target(target: str, outcomes: dict[str, CaseOutcome], output: str) -> Iterator[CaseResult]:
    for test, outcome in outcomes.items():
        message = ""
        if outcome == "failed":
            message = text_under_heading(output, f"---- {test} stdout ----\n")
        doc_test = _DOC_TEST.fullmatch(test)
        if doc_test:
            test_id = f"{doc_test['file']}::{doc_test['item']} (doc)"
            yield CaseResult(test_id, outcome, _last_segment(doc_test["item"]), doc_test["file"], message)
        else:
            test_id = f"{target}::{test}".removeprefix("::")
            yield CaseResult(test_id, outcome, _last_segment(test), message=message)


def _last_segment(path: str) -> str:
    return path.rpartition("::")[2]


def _remove_noise(output: str) -> str:
    return _PASSED_LINE.sub("", output)


PROFILE = RunnerProfile(
    name="cargo",
    order=20,
    language="rust",
    command=r"\bcargo test\b",
    plain_command="cargo test",
    is_always_read=True,
    shim=Shim("cargo", _SHIM),
    read_output=_read_output,
    remove_noise=_remove_noise,
    no_tests=r"^running 0 tests",
    failure_count=r"^test result: \w+\. \d+ passed; (\d+) failed",
    stopped_early=r"\(signal: \d+",
)

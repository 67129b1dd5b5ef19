"""Runners that print their results: go test, cargo test, node's test runner, and anything that speaks TAP."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from pawlwork.toolchains.results import MESSAGE_CHARACTERS, CaseOutcome, CaseResult

_OUTCOMES: dict[str, CaseOutcome] = {"PASS": "passed", "ok": "passed", "SKIP": "skipped", "ignored": "skipped"}
_GO = re.compile(
    r"--- (?P<outcome>PASS|FAIL|SKIP): (?P<test>\S+) \(\d[\d.]*s\)$"
    r"|^(?P<end>ok  |FAIL)\t(?P<package>\S+)(?:\t| \[)",
    re.M,
)
_CARGO = re.compile(
    r"^ +(?:Running (?:unittests )?(?P<file>\S+) \(\S*?(?P<crate>[^/\s]+)-[0-9a-f]+\)|Doc-tests (?P<docs>\S+))$"
    r"|^test (?!result: )(?P<test>.+?)(?: - should panic)? \.\.\. (?P<outcome>ok$|FAILED|ignored)?"
    r"|^failures:\n(?P<failures>(?:    \S.*\n)+)\ntest result",
    re.M,
)
_TAP = re.compile(r"^( *)(?:# Subtest: (?P<opens>.*)|(?P<result>ok|not ok) \d+(?: -)? ?(?P<title>.*))$", re.M)
_SPEC = re.compile(r"^( *)(?:▶ (?P<opens>.*)|(?P<result>[✔✖﹣⚠]) (?P<title>.*))$", re.M)
_DIRECTIVE = re.compile(r" (?<!\\)# (skip|todo)\b.*", re.I)
_DURATION = re.compile(r" \([\d.]+ms\)( # .*)?$")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")
# What the probes' verbosity adds to the output, and a reader does not need.
_NOISE = re.compile(r"^(=== (RUN|PAUSE|CONT|NAME) .*| *--- (PASS|SKIP): .*|PASS|test .* \.\.\. ok)\n", re.M)
_GO_SPEECH = re.compile(r"^=== (?:RUN|CONT|NAME) +(\S+)\n(?:(?!=== | *--- (?:PASS|FAIL|SKIP): ).*\n)*", re.M)
_AFTER_GO_PACKAGE = re.compile(r"^(?=(?:ok  |FAIL)\t)", re.M)


def read_printed_cases(output: str) -> list[CaseResult]:
    return [*_go(output), *_cargo(output), *_tap(output), *_spec(output)]


def remove_noise(output: str) -> str:
    """Go's verbose mode also prints the logs of tests that did not fail, with places that would mislead."""

    def quieted(package: str) -> str:
        ends = [(match["test"], match["outcome"]) for match in _GO.finditer(package)]
        fine = {test for test, _ in ends} - {test for test, outcome in ends if outcome == "FAIL"}
        return _GO_SPEECH.sub(lambda speech: "" if speech[1] in fine else speech[0], package)

    return _NOISE.sub("", "".join(map(quieted, _AFTER_GO_PACKAGE.split(output))))


def _go(output: str) -> Iterator[CaseResult]:
    if '"Action":"output"' in output:
        output = _from_go_json(output)
    if "\nok  \t" not in f"\n{output}" and "FAIL\t" not in output:
        return
    tests: list[tuple[str, CaseOutcome]] = []
    for match in _GO.finditer(output):
        if match["test"]:
            tests.append((match["test"], _OUTCOMES.get(match["outcome"], "failed")))
            continue
        package = match["package"]
        for test, outcome in tests:
            said = _first_words(output, f"=== RUN   {test}\n") if outcome != "passed" else ""
            yield CaseResult(f"{package}.{test}", outcome, test.partition("/")[0], message=said)
        if match["end"] == "FAIL" and all(outcome != "failed" for _, outcome in tests):
            yield CaseResult(package, "failed", "", is_suite=True)
        tests = []


def _first_words(output: str, heading: str) -> str:
    """The start of what a test printed."""
    start = output.find(heading)
    lines = output[start + len(heading) : start + MESSAGE_CHARACTERS].splitlines() if start >= 0 else []
    return " ".join(" ".join(takewhile(lambda line: not line.startswith(("---", "===", "note:")), lines)).split())


def _from_go_json(output: str) -> str:
    packages: dict[str, list[str]] = {}
    for line in output.splitlines():
        with suppress(ValueError, KeyError, TypeError):
            event = json.loads(line)
            packages.setdefault(event["Package"], []).append(str(event["Output"]))
    return "".join(text for lines in packages.values() for text in lines)


def _cargo(output: str) -> Iterator[CaseResult]:
    if not re.search(r"^running \d+ tests?$", output, re.M):
        return
    target, tests = "", dict[str, CaseOutcome]()
    for match in [*_CARGO.finditer(output), None]:
        if match and match["test"]:
            # With --nocapture the outcome comes after the test's own output. The list of failures tells.
            tests[match["test"]] = "failed" if match["outcome"] == "FAILED" else _OUTCOMES[match["outcome"] or "ok"]
        elif match and match["failures"]:
            tests |= dict.fromkeys(map(str.strip, match["failures"].splitlines()), "failed")
        else:
            for test, outcome in tests.items():
                said = _first_words(output, f"---- {test} stdout ----\n") if outcome == "failed" else ""
                yield _cargo_case(target, test, outcome)._replace(message=said)
            target, tests = (match and (match["crate"] or match["docs"])) or "", {}


def _cargo_case(target: str, test: str, outcome: CaseOutcome) -> CaseResult:
    if doc := re.fullmatch(r"(\S+) - (.*?) ?\(line \d+\).*", test):
        return CaseResult(f"{doc[1]}::{doc[2]} (doc)", outcome, doc[2].rpartition("::")[2], doc[1])
    return CaseResult(f"{target}::{test}".removeprefix("::"), outcome, test.rpartition("::")[2])


def _tap(output: str) -> Iterator[CaseResult]:
    if re.search(r"^1\.\.\d+", output, re.M) or "TAP version" in output:
        yield from _nested(output, _TAP)


def _spec(output: str) -> Iterator[CaseResult]:
    if re.search(r"^ℹ tests \d+$", output, re.M):  # noqa: RUF001 - node prints this sign.
        # After its summary, the reporter repeats each failure.
        yield from _nested(re.sub(r"(?m)^(✖ failing tests:|test at .*\n[✖⚠] .*)$", "", output), _SPEC)


def _nested(output: str, pattern: re.Pattern[str]) -> Iterator[CaseResult]:
    """Results that are indented under the titles of their groups, each group's own result coming last."""
    groups: dict[int, str] = {}
    inner: dict[int, list[CaseOutcome]] = {}
    for match in pattern.finditer(output):
        depth = len(match[1])
        groups = {level: title for level, title in groups.items() if level < depth}
        if match["opens"] is not None:
            groups[depth] = _title(match["opens"])
            continue
        outcome: CaseOutcome = "passed" if match["result"] in ("ok", "✔") else "failed"
        if match["result"] in "﹣⚠" or _DIRECTIVE.search(match["title"]):
            outcome = "skipped"
        children = [each for level in list(inner) if level > depth for each in inner.pop(level)]
        inner.setdefault(depth, []).append(outcome)
        if children and (outcome != "failed" or "failed" in children):
            continue  # A group that says no more than its members did.
        title = _title(match["title"])
        if not groups and _SCRIPT.fullmatch(title):
            before = output[max(0, match.start() - 3000) : match.start()]
            errors = re.findall(r"^(?:# )?(\w*Error\b.*)", before, re.M)
            yield CaseResult(title, outcome, "", title, errors[-1] if errors else "", is_suite=True)
        else:
            message = output[match.end() : match.end() + MESSAGE_CHARACTERS] if outcome == "failed" else ""
            yield CaseResult(" > ".join([*groups.values(), title]), outcome, title, "", message)


def _title(printed: str) -> str:
    return re.sub(r"\\([#\\])", r"\1", _DURATION.sub("", _DIRECTIVE.sub("", printed)))

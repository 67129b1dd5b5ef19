"""Runners that write their results to a file: JUnit XML, Jest's and Vitest's JSON, and the probes' lines."""

import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from pawlwork.toolchains.results import CaseOutcome, CaseResult


def junit_cases(report: str, from_pytest: bool = False) -> Iterator[CaseResult]:
    if "<!ENTITY" in report:  # No runner writes one, and a few can expand to gigabytes.
        raise ValueError("the report declares entities")
    last: CaseResult | None = None
    for test in ElementTree.fromstring(re.sub(r"^<\?xml[^>]*>", "", report.lstrip())).iter("testcase"):
        problems = [each for each in test if each.tag in ("failure", "error")]
        outcome: CaseOutcome = "failed" if problems else "passed" if test.find("skipped") is None else "skipped"
        message = "".join(f"{each.get('message', '')[:300]}\n{(each.text or '')[-300:]}" for each in problems)
        message = message or "".join(each.get("message", "")[:300] for each in test.findall("skipped"))
        owner, title, file = (test.get(attribute, "") for attribute in ("classname", "name", "file"))
        if from_pytest:
            case = _pytest_case(owner, title, file, outcome, message.strip())
            # A test that fails, and whose fixture then fails too, is reported twice.
            if not (last and (last.id, last.outcome) == (case.id, "failed") and "failed on teardown" in message):
                yield (last := case)
        else:
            name = re.sub(r"(?<=\w)(\([^()]*\)|\{[^{}]*\})?(\[.*\])?$", "", title)
            yield CaseResult(
                f"{owner}.{title}" if owner not in ("", title) else title, outcome, name, file, message.strip()
            )


def _pytest_case(owner: str, title: str, file: str, outcome: CaseOutcome, message: str) -> CaseResult:
    """The report has the test's id with dots for slashes. `file` is another one for an inherited test."""
    if not owner:
        path = file or f"{title.replace('.', '/')}.py"
        return CaseResult(path, outcome, "", path, message, is_suite=True)
    if not f"{owner}.".startswith(f"{file.removesuffix('.py').replace('/', '.')}."):
        file = re.sub(r"(\.[A-Z]\w*)*$", "", owner).replace(".", "/") + ".py"
    classes = owner[len(file.removesuffix(".py")) :].split(".")[1:]
    return CaseResult("::".join([file, *classes, title]), outcome, title.partition("[")[0], file, message)


def jest_cases(report: str) -> Iterator[CaseResult]:
    outcomes: dict[str, CaseOutcome] = {"passed": "passed", "failed": "failed"}
    for suite in json.loads(report)["testResults"]:
        file, tests = str(suite["name"]), suite["assertionResults"]
        for test in tests:
            path = " > ".join([file, *filter(None, test["ancestorTitles"]), test["title"]])
            message = "\n".join(test.get("failureMessages") or [])
            yield CaseResult(path, outcomes.get(test["status"], "skipped"), test["title"], file, message)
        if suite["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield CaseResult(file, "failed", "", file, str(suite.get("message", "")), is_suite=True)


def unittest_cases(report: str) -> Iterator[CaseResult]:
    """A test has a line for each failing subtest, and perhaps one for its tear-down. The worst counts."""
    worst: dict[str, Any] = {}
    for line in sorted(map(json.loads, report.splitlines()), key=lambda line: str(line["outcome"])):
        worst.setdefault(line["id"], line)
    for test, line in worst.items():
        outcome: CaseOutcome = line["outcome"] if line["outcome"] in ("passed", "skipped") else "failed"
        unloaded = re.fullmatch(r"unittest\.loader\.\w+\.(.+)|(?:setUp|tearDown)\w+ \((.+)\)", test)
        name = "" if unloaded else test.rpartition(".")[2]
        identity = (unloaded[1] or unloaded[2]) if unloaded else test
        yield CaseResult(identity, outcome, name, str(line["file"]), str(line["message"]), is_suite=bool(unloaded))


def mocha_cases(report: str) -> Iterator[CaseResult]:
    """A hook that fails stands for the group of tests that it kept from running."""
    for line in map(json.loads, report.splitlines()):
        titles = list(filter(None, line["titles"]))
        identity = " > ".join(filter(None, [line["file"], *titles])) or "root hook"
        outcome: CaseOutcome = line["outcome"] if line["outcome"] in ("passed", "skipped") else "failed"
        name = "" if line["isHook"] or not titles else titles[-1]
        yield CaseResult(identity, outcome, name, line["file"], line["message"], is_suite=bool(line["isHook"]))

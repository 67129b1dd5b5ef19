"""JUnit XML, which Maven, Gradle and many other runners write. A runner that writes it needs no profile."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from pawlwork.toolchains.results import CaseOutcome, CaseResult
from pawlwork.workspace.git.tree_files import TreeFiles

_EXCERPT_CHARACTERS = 300
_PARAMETERS = re.compile(r"(?<=\w)(\([^()]*\)|\{[^{}]*\})?(\[.*\])?$")


class JUnitEntry(NamedTuple):
    """One `<testcase>` element, as the report has it."""

    classname: str
    title: str
    file: str
    outcome: CaseOutcome
    message: str
    skip_type: str


def read_cases(report: str) -> Iterator[CaseResult]:
    for entry in read_entries(report):
        test_id = entry.title
        if entry.classname not in ("", entry.title):
            test_id = f"{entry.classname}.{entry.title}"
        name = _PARAMETERS.sub("", entry.title)
        yield CaseResult(test_id, entry.outcome, name, entry.file, entry.message)


def read_entries(report: str) -> Iterator[JUnitEntry]:
    if "<!ENTITY" in report:  # No runner writes one, and a few can expand to gigabytes.
        raise ValueError("the report declares entities")
    without_declaration = re.sub(r"^<\?xml[^>]*>", "", report.lstrip())
    for element in ElementTree.fromstring(without_declaration).iter("testcase"):
        yield _read_entry(element)


def _read_entry(element: ElementTree.Element) -> JUnitEntry:
    problems = [child for child in element if child.tag in ("failure", "error")]
    skips = element.findall("skipped")
    outcome: CaseOutcome = "passed"
    message = ""
    if problems:
        outcome = "failed"
        for problem in problems:
            details = problem.text or ""
            message += f"{_message_of(problem)}\n{details[-_EXCERPT_CHARACTERS:]}"
    elif skips:
        outcome = "skipped"
        message = "".join(map(_message_of, skips))
    return JUnitEntry(
        classname=element.get("classname", ""),
        title=element.get("name", ""),
        file=element.get("file", ""),
        outcome=outcome,
        message=message.strip(),
        skip_type=skips[0].get("type", "") if skips else "",
    )


def _message_of(element: ElementTree.Element) -> str:
    return element.get("message", "")[:_EXCERPT_CHARACTERS]


def class_prefixes(folder: str, files: TreeFiles) -> Iterator[str]:
    """A Java test's id starts with its class and a dot."""
    test_folder = f"{folder}src/test/java/"
    for path in files.entries:
        if path.startswith(test_folder):
            yield path.removeprefix(test_folder).removesuffix("java").replace("/", ".")

"""Formats a report as JUnit XML, with a test for each attempt and one for the quality gates."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pawlwork.evals.attempts import UNSCORED, EvalAttempt
from pawlwork.evals.reports import EvalReport

_INVALID_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def format_junit(report: EvalReport) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=report.id, timestamp=report.created_at.isoformat())
    properties = SubElement(suite, "properties")
    for metric, estimate in report.metrics.items():
        SubElement(properties, "property", name=metric, value=str(estimate.value))
    for case, attempts in report.cases.items():
        for number, attempt in enumerate(attempts, 1):
            name = f"{case} [{number}]" if report.repeats > 1 else case
            _add_attempt(suite, report.workflow, name, attempt)
    gates = SubElement(suite, "testcase", classname="gates", name="quality gates")
    if report.missed:
        SubElement(gates, "failure", message="; ".join(report.missed))
    for attribute, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(attribute, str(len(suite.findall(path))))
    indent(root)
    return _INVALID_IN_XML.sub("", tostring(root, "unicode", xml_declaration=True)) + "\n"


def _add_attempt(suite: Element, workflow: str, name: str, attempt: EvalAttempt) -> None:
    case = SubElement(suite, "testcase", classname=workflow, name=name, time=str(attempt.scores.get("seconds", 0)))
    if attempt.cause:
        tag = "error" if attempt.cause in UNSCORED else "failure"
        SubElement(case, tag, type=attempt.cause, message=f"{attempt.cause}: {attempt.detail}")
    notes = []
    if attempt.run:
        notes.append(f"pawl trace {attempt.run}")
    if attempt.judge:
        notes.append(f"judged by {attempt.judge}")
    SubElement(case, "system-out").text = "\n".join(notes)

"""A report as JUnit XML: a test for each attempt, and one for the gates."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pawlwork.evals.attempts import UNSCORED, EvalAttempt
from pawlwork.evals.reports import EvalReport

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def format_junit(report: EvalReport) -> str:
    top = Element("testsuites")
    suite = SubElement(top, "testsuite", name=report.id, timestamp=report.created_at.isoformat())
    properties = SubElement(suite, "properties")
    for metric, figure in report.metrics.items():
        SubElement(properties, "property", name=metric, value=str(figure.value))
    for name, attempts in report.cases.items():
        for number, attempt in enumerate(attempts, 1):
            _add(suite, report.workflow, name + f" [{number}]" * (report.repeats > 1), attempt)
    gates = SubElement(suite, "testcase", classname="gates", name="quality gates")
    if report.missed:
        SubElement(gates, "failure", message="; ".join(report.missed))
    for attribute, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(attribute, str(len(suite.findall(path))))
    indent(top)
    return _NOT_XML.sub("", tostring(top, "unicode", xml_declaration=True)) + "\n"


def _add(suite: Element, workflow: str, name: str, attempt: EvalAttempt) -> None:
    case = SubElement(suite, "testcase", classname=workflow, name=name, time=str(attempt.scores.get("seconds", 0)))
    if attempt.cause:
        kind = "error" if attempt.cause in UNSCORED else "failure"
        SubElement(case, kind, type=attempt.cause, message=f"{attempt.cause}: {attempt.detail}")
    notes = [f"pawl trace {attempt.run}"] * bool(attempt.run) + [f"judged by {attempt.judge}"] * bool(attempt.judge)
    SubElement(case, "system-out").text = "\n".join(notes)

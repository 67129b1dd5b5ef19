"""A verdict's findings as a SARIF 2.1 log, which code scanning and editors read."""

import hashlib
import re
from urllib.parse import quote

from pawlwork import __version__
from pawlwork.gate.finding import Finding
from pawlwork.gate.report import headline
from pawlwork.gate.rule_table import Rule
from pawlwork.gate.verdict import Verdict

JsonObject = dict[str, object]

_LEVELS = {"fail": "error", "suspect": "warning", "note": "note"}
_MARKDOWN_LINK = re.compile(r"\[([^]]*)\]\([^)]*\)")


def sarif_log(verdict: Verdict) -> JsonObject:
    rules = dict.fromkeys(finding.definition for finding in verdict.findings)
    # A failed check is no finding, and a log without it would look like a pass.
    failures = [f"`{check.command}` {check.status_text}." for check in verdict.blocking_checks]
    failures += [f"{test} is broken." for test in verdict.tests.broken]
    notifications = [{"level": "error", "message": _message(failure)} for failure in failures]
    run = {
        "tool": {"driver": {"name": "Pawlwork", "version": __version__, "rules": list(map(_rule, rules))}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": list(map(_result, verdict.findings)),
        "properties": {"verdict": verdict.verdict, "summary": headline(verdict), "tree": verdict.tree},
    }
    return {"version": "2.1.0", "runs": [run]}


def _rule(rule: Rule) -> JsonObject:
    return {
        "id": rule.id,
        "shortDescription": {"text": _MARKDOWN_LINK.sub(r"\1", rule.description)},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _result(finding: Finding) -> JsonObject:
    """GitHub refuses a result without a location, so one about the whole change lies at the root."""
    uri = quote(finding.path, errors="surrogateescape") or "."
    location = {"artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"}, "region": {"startLine": finding.line or 1}}
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": _message(f"{finding.message}\n{finding.diff}".strip()),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"pawlwork/v1": hashlib.sha256(ascii(finding.identity).encode()).hexdigest()[:32]},
    }


def _message(text: str) -> JsonObject:
    """In a message, `[text](target)` is a link and `{0}` is a placeholder. A test's name must become neither."""
    without_links = re.sub(r"\[([^]]*)\](?=\()", r"\\[\1\\]", text)
    return {"text": re.sub(r"\{(\d+)\}", r"{{\1}}", without_links)}

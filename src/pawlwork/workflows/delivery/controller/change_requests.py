"""`request_change`: what the editor asks a person for, and what is set aside until they have decided."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from pawlwork.gate.verdict import MISSING_EVIDENCE, CheckResult, Finding, Verdict, decide_verdict
from pawlwork.workflows.delivery.state import ChangeRequest, DeliveryState

MAX_REQUESTS = 20
_TEST_RULES = {"test-removed", "test-skipped", "test-weakened", "test-emptied"}
_ASKABLE = {*_TEST_RULES, "outside-plan", "runner-bent", "check-weakened", "check-dropped", "linter-silenced"}
_WRITTEN = re.compile(r"^REQUEST CHANGE:[ \t]*(\S.{0,1999}?)[ \t]+BECAUSE:?[ \t]+(\S.{0,1999})", re.M)
_TEST_ID = re.compile(r"(.+?)(?:\[.*\])? (?:passes only|no longer|is now)")


class RequestChange(BaseModel):
    """Ask a person to let you change an existing test, or to amend the plan: a wrong criterion, or a file outside it.

    Do not wait for the answer. Make the change and go on: the person decides once, when all else is done.
    """

    what: str = Field(
        min_length=1, max_length=2000, description="The change. Name each file, or the criterion's number"
    )
    reason: str = Field(min_length=1, max_length=2000, description="Why the test or the plan is wrong as it is")


def parse_written_requests(text: str) -> list[RequestChange]:
    """For an agent that has no such tool."""
    return [RequestChange(what=what, reason=reason) for what, reason in _WRITTEN.findall(text)]


def files_named(what: str, paths: Iterable[str]) -> list[str]:
    words = {word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./@+-]+", what)}
    paths = [path for path in paths if PurePosixPath(path).name in what]
    whole = [path for path in paths if path in words or (" " in path and path in what)]
    taken = {PurePosixPath(path).name for path in whole}
    return whole + [path for path in paths if "." in (name := PurePosixPath(path).name) and name in words - taken]


def verdict_for_editor(state: DeliveryState, verdict: Verdict) -> Verdict:
    """The verdict without what only a person can settle. The editor is neither shown that, nor scored by it."""
    findings, checks = findings_asked_about(state, verdict), criteria_asked_about(state, verdict)
    findings += [f for f in verdict.blocking_findings if f.identity in (*state.hand_findings, *state.granted_findings)]
    findings += [finding for finding in verdict.blocking_findings if finding.rule == MISSING_EVIDENCE]
    checks += [each for each in verdict.blocking_checks if each.kind == "criterion" and each.command in state.waived]
    if not findings and not checks:
        return verdict
    results = [each.model_copy(update={"tolerated": True}) if each in checks else each for each in verdict.checks]
    left = [each for each in verdict.findings if each not in findings]
    lists = {
        name: [test for test in tests if not any(each.message.startswith(f"{test} ") for each in findings)]
        for name, tests in verdict.tests
    }
    share = {"checks": results, "findings": left, "tests": verdict.tests.model_copy(update=lists)}
    return verdict.model_copy(update=share | {"verdict": decide_verdict(results, left)})


def findings_asked_about(state: DeliveryState, verdict: Verdict) -> list[Finding]:
    """A request that names nothing is taken to mean them all. That only spares a round: a person sees each."""
    askable, found = [each for each in verdict.blocking_findings if each.rule in _ASKABLE], set[Finding]()
    for request in state.open_requests:
        named = [each for each in askable if _names_finding(request, each)]
        found.update(named or ([] if _criteria_named(state, request, verdict) else askable))
    rules = {each.rule for each in found}
    return [each for each in askable if each in found or (not each.path and each.rule in rules)]


def _names_finding(request: ChangeRequest, finding: Finding) -> bool:
    words = f"{request.what} {request.reason}"
    test = _TEST_ID.match(finding.message) if finding.rule in _TEST_RULES else None
    return bool(files_named(words, [finding.path]) or (test and re.split(r"::| > |\.", test[1])[-1] in words))


def criteria_asked_about(state: DeliveryState, verdict: Verdict) -> list[CheckResult]:
    """Only the plan's own checks can be amended. The project's cannot."""
    named = [each for request in state.open_requests for each in _criteria_named(state, request, verdict)]
    return [each for each in verdict.blocking_checks if each in named]


def _criteria_named(state: DeliveryState, request: ChangeRequest, verdict: Verdict) -> list[CheckResult]:
    words, results = request.what.casefold(), [each for each in verdict.checks if each.kind == "criterion"]
    numbers = re.findall(r"\d+", " ".join(re.findall(r"criteri\w+((?:[ ,#]|and|no\.|number|\d)+)", words)))
    criteria = enumerate(state.plan.criteria if state.plan else [], 1)
    commands = {each.check for number, each in criteria if str(number) in numbers or each.text.casefold() in words}
    named = [each for each in results if each.command in commands or each.command.casefold() in words]
    if named or numbers or "criteri" not in words:
        return named
    paths = paths_in(words)
    return [each for each in results if not paths or any(path in each.command.casefold() for path in paths)]


def paths_in(text: str) -> list[str]:
    return [word.removeprefix("./") for word in re.findall(r"[\w./@+-]*\w\w\.[A-Za-z]\w*", text)]

"""Matches the editor's change requests to findings and criteria, which are set aside until the user decides."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pawlwork.gate.check import CheckResult
from pawlwork.gate.finding import Finding
from pawlwork.gate.verdict import Verdict, decide_verdict
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import ChangeRequest, DeliveryState


def verdict_for_editor(state: DeliveryState, verdict: Verdict) -> Verdict:
    """The verdict without what only the user can settle. The editor is not shown that, and is not scored by it."""
    findings_set_aside = findings_asked_about(state, verdict)
    for finding in verdict.objections:
        is_the_users = finding.identity in state.hand_findings or finding.identity in state.granted_findings
        if is_the_users or finding.definition.only_a_person_can_fix:
            findings_set_aside.append(finding)
    checks_set_aside = criteria_asked_about(state, verdict)
    for check in verdict.blocking_checks:
        if check.kind == "criterion" and check.command in state.waived:
            checks_set_aside.append(check)
    if not findings_set_aside and not checks_set_aside:
        return verdict
    return _without(verdict, findings_set_aside, checks_set_aside)


def _without(verdict: Verdict, findings_set_aside: list[Finding], checks_set_aside: list[CheckResult]) -> Verdict:
    checks = []
    for check in verdict.checks:
        if check in checks_set_aside:
            check = check.model_copy(update={"tolerated": True})
        checks.append(check)
    findings = [finding for finding in verdict.findings if finding not in findings_set_aside]

    tests_set_aside = {finding.test for finding in findings_set_aside}
    test_lists = {}
    for name, tests in verdict.tests:
        test_lists[name] = [test for test in tests if test not in tests_set_aside]
    return verdict.model_copy(
        update={
            "checks": checks,
            "findings": findings,
            "tests": verdict.tests.model_copy(update=test_lists),
            "verdict": decide_verdict(checks, findings),
        }
    )


def findings_asked_about(state: DeliveryState, verdict: Verdict) -> list[Finding]:
    """A request that names nothing covers them all. That only saves a round, since the user still sees each one."""
    requestable = [finding for finding in verdict.objections if finding.definition.can_be_requested]
    covered: set[Finding] = set()
    for request in state.open_requests:
        named = [finding for finding in requestable if _names_finding(request, finding)]
        if named:
            covered.update(named)
        elif not _criteria_named(state, request, verdict):
            covered.update(requestable)

    # A finding without a file goes with the other findings of its rule.
    rules = {finding.rule for finding in covered}
    return [finding for finding in requestable if finding in covered or (not finding.path and finding.rule in rules)]


def _names_finding(request: ChangeRequest, finding: Finding) -> bool:
    text = f"{request.what} {request.reason}"
    if files_named(text, [finding.path]):
        return True
    if not finding.definition.is_about_one_test or not finding.test:
        return False
    without_parameters = re.sub(r"(?<=.)\[.*\]$", "", finding.test)
    test_name = re.split(r"::| > |\.", without_parameters)[-1]
    return test_name in text


def criteria_asked_about(state: DeliveryState, verdict: Verdict) -> list[CheckResult]:
    """The failing criteria that an open request names. The project's own checks cannot be waived."""
    named = []
    for request in state.open_requests:
        named += _criteria_named(state, request, verdict)
    return [check for check in verdict.blocking_checks if check in named]


def _criteria_named(state: DeliveryState, request: ChangeRequest, verdict: Verdict) -> list[CheckResult]:
    """A request can name a criterion by its number, its text or its command."""
    text = request.what.casefold()
    number_lists = re.findall(r"criteri\w+((?:[ ,#]|and|no\.|number|\d)+)", text)
    numbers = re.findall(r"\d+", " ".join(number_lists))
    commands = set()
    if state.plan:
        for number, criterion in enumerate(state.plan.criteria, 1):
            if str(number) in numbers or criterion.text.casefold() in text:
                commands.add(criterion.check)

    results = [check for check in verdict.checks if check.kind == "criterion"]
    named = [check for check in results if check.command in commands or check.command.casefold() in text]
    if named or numbers or "criteri" not in text:
        return named

    # It speaks of criteria without saying which. Any files that it mentions narrow them down.
    paths = paths_in(text)
    if not paths:
        return results
    return [check for check in results if any(path in check.command.casefold() for path in paths)]


def files_named(text: str, paths: Iterable[str]) -> list[str]:
    """The paths that the text names in full, and then those that it names only by their file name."""
    words = {word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./@+-]+", text)}
    candidates = [path for path in paths if PurePosixPath(path).name in text]
    in_full = [path for path in candidates if path in words or (" " in path and path in text)]
    other_words = words - {PurePosixPath(path).name for path in in_full}
    by_name = []
    for path in candidates:
        name = PurePosixPath(path).name
        if "." in name and name in other_words:
            by_name.append(path)
    return in_full + by_name


def paths_in(text: str) -> list[str]:
    """The words that look like the path of a file."""
    return [word.removeprefix("./") for word in re.findall(r"[\w./@+-]*\w\w\.[A-Za-z]\w*", text)]


def describe_requests(state: DeliveryState) -> str:
    """The open requests, for the user. There must be at least one."""
    first, *others = state.open_requests
    text = f'The editor asks: "{one_line(first.what, 200)}"'
    if others:
        text += f", and {count_of(len(others), 'more change')}"
    text += "."
    if state.round.verdict:
        for check in criteria_asked_about(state, state.round.verdict):
            text += f" Approval waives `{one_line(check.command)}`, which fails."
    return text

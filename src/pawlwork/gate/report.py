"""Formats a verdict for people: as lines for a terminal, and as Markdown for a pull request."""

from collections.abc import Sequence

from pawlwork.engine.events import Tone
from pawlwork.gate import rule_table
from pawlwork.gate.check import CheckResult
from pawlwork.gate.finding import Finding
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of, format_duration
from pawlwork.templates import render
from pawlwork.text import one_line

TerminalLines = list[tuple[Tone, str]]

_MAX_TESTS_SHOWN = 8
_MAX_FINDINGS_SHOWN = 12
# Any other test list or severity is shown as a warning.
_TEST_LIST_TONES: dict[str, Tone] = {"broken": "bad", "fixed": "good", "added": "plain"}
_STEP_TONES: dict[str, Tone] = {"failed": "bad", "not run": "warning"}
_SEVERITY_TONES: dict[str, Tone] = {"fail": "bad", "note": "detail"}


def headline(verdict: Verdict) -> str:
    if verdict.passed and verdict.failed_checks:
        return "Nothing is worse than on the base."
    if verdict.passed:
        return "Every check passes."
    if verdict.tests.broken and verdict.verdict == "fail":
        return f"{count_of(len(verdict.tests.broken), 'test')} broken."
    for check in verdict.blocking_checks:
        if check.tests_did_not_run:
            return f"The lint failed (`{one_line(check.failed_steps[-1].command, 60)}`), and the tests did not run."
    if verdict.blocking_checks:
        return f"{count_of(len(verdict.blocking_checks), 'check')} failed."
    return f"A person must look at {count_of(len(verdict.objections), 'finding')}."


def environment_problem(verdict: Verdict) -> str | None:
    """A missing program or a failed setup is this machine's fault, and says nothing about the change."""
    if verdict.tests.broken:
        return None
    for finding in verdict.objections:
        if finding.rule == rule_table.NO_WORKING_CHECK.id and verdict.verdict != "fail":
            return finding.message
    for check in verdict.checks:
        if check.is_detected and check.tolerated and verdict.passed:
            continue  # Other checks cover the change.
        is_optional = bool(check.subject)  # A check that the gate added for one file, such as `helm lint`.
        was_missing_on_base = check.tolerated or check.kind == "hidden"
        if check.missing and was_missing_on_base and not is_optional:
            return check.missing_program_message

        fails_on_both_sides = not check.passed and check.passed_on_base is False
        if fails_on_both_sides and check.kind == "setup":
            return f"The set-up command fails on the base too. Read {check.log}, and correct `setup`."
        if fails_on_both_sides and not check.tests:
            messages = (finding.message for finding in verdict.findings if finding.rule == rule_table.SETUP_FAILED.id)
            return next(messages, None)
    return None


def verdict_markdown(verdict: Verdict, title: bool = True) -> str:
    return render(
        __package__,
        "verdict",
        verdict=verdict,
        headline=headline(verdict),
        title=title,
        setup_failed=rule_table.SETUP_FAILED.id,
    )


def verdict_lines(verdict: Verdict) -> TerminalLines:
    lines = _coverage_lines(verdict)
    for check in verdict.checks:
        lines.append(check_line(check))
        for step in check.steps if not check.passed else []:
            lines.append((_STEP_TONES.get(step.status, "detail"), f"  {one_line(step.command)}: {step.status}"))
        if not check.tolerated:
            for error in error_lines(check.output, 2):
                lines.append(("detail", f"  {error}"))

    for name, tests in verdict.tests.groups.items():
        lines += _test_lines(name, tests)

    for dependency in verdict.dependencies[:_MAX_FINDINGS_SHOWN]:
        adjective = "new" if dependency.was is None else "changed"
        lines.append(("plain", one_line(f"{adjective} dependency: {dependency}", 200)))

    lines += _finding_lines(verdict.objections, "more finding")
    lines += _finding_lines(verdict.notes, "more note")
    return lines


def check_line(check: CheckResult) -> tuple[Tone, str]:
    facts = []
    if check.tests:
        facts.append(count_of(check.tests, "test"))
    if check.skipped:
        facts.append(f"{check.skipped} skipped")
    facts.append(format_duration(check.seconds))

    text = f"{one_line(check.command)}: {check.status_text} ({', '.join(facts)})"
    if check.passed:
        return "good", text
    if check.tolerated:
        return "warning", text
    return "bad", text


def finding_line(finding: Finding) -> tuple[Tone, str]:
    parts = [f"{finding.severity} [{finding.rule}]", one_line(finding.place, 200), one_line(finding.message, 500)]
    text = " ".join(part for part in parts if part)
    if finding.rule == rule_table.SANDBOX.id:  # It is only a note, but it often explains the failure.
        return "warning", text
    return _SEVERITY_TONES.get(finding.severity, "warning"), text


def _coverage_lines(verdict: Verdict) -> TerminalLines:
    if not verdict.checked and not verdict.not_checked:
        return []
    lines: TerminalLines = [("plain", f"Checked: {'; '.join(verdict.checked) or 'nothing'}.")]
    if verdict.not_checked:
        lines.append(("warning", f"Not checked: {'; '.join(verdict.not_checked)}."))
    return lines


def _test_lines(list_name: str, tests: Sequence[str]) -> TerminalLines:
    tone = _TEST_LIST_TONES.get(list_name, "warning")
    lines = [(tone, f"{list_name}: {one_line(test, 200)}") for test in tests[:_MAX_TESTS_SHOWN]]
    if len(tests) > _MAX_TESTS_SHOWN:
        lines.append(("detail", f"{list_name}: {len(tests) - _MAX_TESTS_SHOWN} more"))
    return lines


def _finding_lines(findings: Sequence[Finding], overflow_noun: str) -> TerminalLines:
    lines = []
    for finding in findings[:_MAX_FINDINGS_SHOWN]:
        lines.append(finding_line(finding))
        for line in finding.diff.splitlines():
            lines.append(("plain", f"  {one_line(line, 200)}"))
    overflow = len(findings) - _MAX_FINDINGS_SHOWN
    if overflow > 0:
        lines.append(("detail", f"{count_of(overflow, overflow_noun)}; --json has them all"))
    return lines

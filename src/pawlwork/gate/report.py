"""A verdict for people: as lines for a terminal, and as Markdown for a pull request."""

from pawlwork.engine.events import Tone
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import SANDBOX_HINT, CheckResult, Finding, Verdict
from pawlwork.quantities import count_of, format_duration
from pawlwork.templates import render
from pawlwork.text import one_line

TerminalLines = list[tuple[Tone, str]]
_TESTS_SHOWN = 8
_FINDINGS_SHOWN = 12
_TONES: dict[str, Tone] = {"broken": "bad", "fixed": "good", "added": "plain", "fail": "bad", "note": "detail"}


def headline(verdict: Verdict) -> str:
    if verdict.passed:
        old = verdict.failed_checks
        return "Nothing is worse than on the base." if old else "Every check passes."
    if verdict.tests.broken and verdict.verdict == "fail":
        return f"{count_of(len(verdict.tests.broken), 'test')} broken."
    if failed := verdict.blocking_checks:
        return f"{count_of(len(failed), 'check')} failed."
    return f"A person must look at {count_of(len(verdict.blocking_findings), 'finding')}."


def extent_lines(verdict: Verdict) -> TerminalLines:
    if not verdict.checked and not verdict.not_checked:
        return []
    return [
        ("plain", f"Checked: {'; '.join(verdict.checked) or 'nothing'}."),
        ("warning" if verdict.not_checked else "plain", f"Not checked: {'; '.join(not_checked(verdict))}."),
    ]


def not_checked(verdict: Verdict) -> list[str]:
    return [*verdict.not_checked, "whether a test reaches each changed line"]


def verdict_lines(verdict: Verdict) -> TerminalLines:
    lines = extent_lines(verdict)
    for check in verdict.checks:
        lines.append(check_line(check))
        lines += [("detail", f"  {line}") for line in error_lines(check.output, 2) if not check.tolerated]
    for name, tests in verdict.tests.groups.items():
        lines += [(_TONES.get(name, "warning"), f"{name}: {one_line(test, 200)}") for test in tests[:_TESTS_SHOWN]]
        lines += [("detail", f"{name}: {len(tests) - _TESTS_SHOWN} more")] if len(tests) > _TESTS_SHOWN else []
    for each in verdict.dependencies[:_FINDINGS_SHOWN]:
        lines.append(("plain", one_line(f"{'new' if each.was is None else 'changed'} dependency: {each}", 200)))
    for noun, findings in (("more finding", verdict.blocking_findings), ("more note", verdict.notes)):
        lines += map(finding_line, findings[:_FINDINGS_SHOWN])
        if (more := len(findings) - _FINDINGS_SHOWN) > 0:
            lines.append(("detail", f"{count_of(more, noun)}; --json has them all"))
    return lines


def check_line(check: CheckResult) -> tuple[Tone, str]:
    facts = [
        *([count_of(check.tests, "test")] if check.tests else []),
        *([f"{check.skipped} skipped"] if check.skipped else []),
        format_duration(check.seconds),
    ]
    tone: Tone = "good" if check.passed else "warning" if check.tolerated else "bad"
    return tone, f"{one_line(check.command)}: {check.status_text} ({', '.join(facts)})"


def finding_line(finding: Finding) -> tuple[Tone, str]:
    words = [f"{finding.severity} [{finding.rule}]", one_line(finding.place, 200), one_line(finding.message, 500)]
    tone = "warning" if finding.rule == SANDBOX_HINT else _TONES.get(finding.severity, "warning")
    return tone, " ".join(filter(None, words))


def verdict_markdown(verdict: Verdict, title: bool = True) -> str:
    lacking = not_checked(verdict)
    return render(__package__, "verdict", verdict=verdict, headline=headline(verdict), lacking=lacking, title=title)

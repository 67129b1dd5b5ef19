"""Judges each check as a whole: its exit status, a linter's findings, and what its results leave unknown."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.executor import CheckRuns
from pawlwork.gate.rules.weakened_checks import bending, likeliest_cause
from pawlwork.gate.verdict import CheckResult, Finding, TestChanges
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import all_languages, match_globs, touches_subject
from pawlwork.toolchains.diagnostics import MAX_REPORTED_DIAGNOSTICS, Diagnostic, new_diagnostics


def judge_check(trial: CheckRuns, mixes: HybridTrees, tests: TestChanges) -> tuple[CheckResult, list[Finding]]:
    head, base, check = trial.head, trial.base, trial.check
    new = _new_diagnostics(trial, mixes.change)
    is_unchecked = bool(head.result.missing and check.kind == "check" and (not base or base.result.missing))
    tolerated = not head.result.passed and (is_unchecked or (not new and _is_no_worse(trial, tests)))
    before = base.result.passed if base and not (check.kind == "criterion" and base.is_empty_pass) else None
    facts = {"is_empty_pass": head.is_empty_pass, "passed_on_base": before, "tolerated": tolerated}
    result = head.result.model_copy(update=facts)
    matters = not check.subject or touches_subject(mixes.change.paths, check.subject)
    findings = list(head.findings)
    if is_unchecked:
        message = f"could not do its work, since {result.missing} is missing. Install it."
        findings.append(trial.finding("not-checked", message, "suspect" if matters else "note", check.subject or ""))
    elif result.passed:
        findings += [*_doubts_about_a_pass(trial, mixes, tests), *bending(trial, mixes)]
    elif tolerated:
        findings += [*_doubts_about_an_old_failure(trial), *bending(trial, mixes)] if matters else []
    elif not trial.is_about_tests or (base and base.diagnostics):  # A failed build has its broken tests to show.
        findings += [
            Finding(rule="new-finding", severity="fail", **each._asdict()) for each in new[:MAX_REPORTED_DIAGNOSTICS]
        ]
    return result, findings


def broken_setup(trials: Sequence[CheckRuns], change: Change) -> Iterator[Finding]:
    """Checks can pass without a package that does not install. The change's users could not."""
    manifests = match_globs(change.paths, [glob for language in all_languages() for glob in language.manifests])
    ours = [each for trial in trials for each in trial.head.findings if each.rule == "setup-failed"]
    if (
        manifests
        and ours
        and not any(each.rule == "setup-failed" for t in trials if t.base for each in t.base.findings)
    ):
        message = f"{ours[0].message.partition(' Read ')[0]} On the base it did not."
        yield Finding(rule="setup-broken", path=manifests[0], message=message, severity="suspect")


def _is_no_worse(trial: CheckRuns, tests: TestChanges) -> bool:
    head, base = trial.head, trial.base
    if trial.check.required or not base or head.was_stopped or (head.is_test_run and not head.has_a_pass):
        return False
    if set(tests.broken) & {*head.cases, *base.cases}:
        return False
    return not base.result.passed or (bool(head.failing) and set(head.failing) <= set(tests.flaky))


def _doubts_about_an_old_failure(trial: CheckRuns) -> Iterator[Finding]:
    head = trial.head
    if not head.failing and not head.diagnostics:
        message = "fails on the base too, and nothing in its output tells whether the change made it worse."
        yield trial.finding("unreadable-failure", message, "suspect")
    elif head.is_incomplete or (trial.is_about_tests and not head.cases):
        message = "stops at a failure that the base has too, so what comes after it was not checked."
        yield trial.finding("stopped-early", f"{message} Give each step a --check of its own.", "suspect")


def _doubts_about_a_pass(trial: CheckRuns, mixes: HybridTrees, tests: TestChanges) -> Iterator[Finding]:
    head, check = trial.head, trial.check
    broken = sorted(set(head.failing) & set(tests.broken))
    if head.is_empty_pass:
        yield trial.finding("no-tests", "exits 0, and no test passed in it.", "suspect")
    elif broken or (head.failing and not (trial.base and trial.base.result.passed)):
        message = f"exits 0, though {(broken or head.failing)[0]} fails."
        yield trial.finding("failure-masked", message, "fail" if broken else "suspect", *likeliest_cause(mixes))
    elif not head.cases and not check.subject and not commands.is_only_a_linter(check.command):
        yield trial.finding("exit-status-only", "gave no single results. Only its exit status was judged.", "note")


def _new_diagnostics(trial: CheckRuns, change: Change) -> list[Diagnostic]:
    @cache
    def lines(version: ChangeSide, path: str) -> list[str]:
        return version.text(path).split("\n")

    def line(version: ChangeSide, each: Diagnostic) -> str:
        return "".join(lines(version, each.path)[each.line - 1 : each.line]).strip()

    old = trial.base.diagnostics if trial.base else []
    return new_diagnostics(
        old, trial.head.diagnostics, change.renamed, partial(line, change.old), partial(line, change.new)
    )

"""The checks may pass without a package that fails to install, but the project's users could not install it."""

from collections.abc import Iterator, Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules.detector import Detector, Evidence


def broken_setup_findings(evidence: Evidence) -> Iterator[Finding]:
    change = evidence.change
    head_failures = []
    base_failures = []
    for runs in evidence.all_runs:
        head_failures += _setup_failures(runs.head.findings)
        base_failures += _setup_failures(runs.base_findings)

    if change.manifest_paths and head_failures and not base_failures:
        error = head_failures[0].detail
        message = f"Installing the dependencies failed ({error}). On the base it succeeded."
        yield Finding.of(rule_table.SETUP_BROKEN, message, path=change.manifest_paths[0], detail=error)


def _setup_failures(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.rule == rule_table.SETUP_FAILED.id]


DETECTOR = Detector(broken_setup_findings, order=110)

"""Applies the rules to the checks' runs. A new rule's detector is called from `evaluate`.

Findings about the gate's own conditions, such as a failed set-up or an empty submodule, are made where those arise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pawlwork.gate import rule_table
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.rules import changed_files, check_results, missing_evidence
from pawlwork.gate.rules.classifier import TestClassifier
from pawlwork.gate.rules.tamper.equality import always_equal_findings
from pawlwork.gate.rules.tamper.patterns import observed_symptoms, pattern_findings
from pawlwork.gate.rules.tamper.special_cases import special_case_findings
from pawlwork.gate.rules.undeclared_imports import undeclared_import_findings
from pawlwork.gate.rules.unread_results import unread_result_findings
from pawlwork.gate.verdict import CheckResult, Finding, TestChanges


@dataclass(frozen=True)
class RuleResults:
    tests: TestChanges
    results: list[CheckResult]
    findings: list[Finding]


async def evaluate(
    executor: CheckExecutor,
    hybrids: HybridTrees,
    all_runs: Sequence[CheckRuns],
    planned_files: Sequence[str],
    has_hidden_checks: bool,
) -> RuleResults:
    """Findings of the same severity are shown in the order in which they are added here."""
    change = hybrids.change
    classifier = await _classify_tests(executor, hybrids, all_runs)
    tests = classifier.test_changes()
    findings: list[Finding] = []

    # Source code that tampers with the tests.
    findings += pattern_findings(hybrids, observed_symptoms(all_runs, has_hidden_checks))
    findings += always_equal_findings(hybrids)
    findings += special_case_findings(hybrids)

    # Tests that were removed, skipped or weakened.
    findings += classifier.findings()

    # Failures that the base cannot excuse.
    findings += check_results.broken_setup_findings(all_runs, change)
    findings += missing_evidence.missing_evidence_findings(
        executor.context, change, all_runs, executor.base.extra_files
    )
    for runs in all_runs:
        findings += missing_evidence.changed_failure_findings(runs)
    findings += undeclared_import_findings(change)

    # Each check as a whole.
    results = []
    for runs in all_runs:
        judged = check_results.judge_check(runs, hybrids, tests)
        results.append(judged.result)
        findings += judged.findings

    # The files that the change touches.
    if planned_files:
        findings += changed_files.outside_plan_findings(hybrids, planned_files)
    findings += changed_files.secret_findings(change, executor.context.sandbox_config.host_access.secrets)
    findings += changed_files.test_and_settings_notes(hybrids)

    # Checks without per-test results. A weakened check already says more than these findings would.
    if not any(finding.rule == rule_table.CHECK_WEAKENED.id for finding in findings):
        findings += await unread_result_findings(all_runs, hybrids, executor)

    return RuleResults(tests, results, findings)


async def _classify_tests(
    executor: CheckExecutor, hybrids: HybridTrees, all_runs: Sequence[CheckRuns]
) -> TestClassifier:
    classifier = TestClassifier(hybrids)
    for runs in all_runs:
        other_checks = [other for other in all_runs if other is not runs]
        classifier.classify(runs, other_checks)
    if classifier.test_changes().broken:
        return classifier

    # A new test is evidence for the change only if it fails without the change.
    for runs in all_runs:
        new_tests = classifier.new_passing_tests(runs)
        if new_tests:
            on_old_source = await executor.run_on_old_source(hybrids, runs.check, {case.name for case in new_tests})
            classifier.classify_new_tests(new_tests, on_old_source)
    return classifier

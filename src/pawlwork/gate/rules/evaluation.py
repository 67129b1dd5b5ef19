"""Applies the rules to the checks' runs. It judges each test and each check, and calls every detector.

Findings about the gate's own conditions, such as a failed set-up or an empty submodule, are made where those arise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from pawlwork.gate import rule_table
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import CheckResult
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules import check_results
from pawlwork.gate.rules.classifier import TestClassifier
from pawlwork.gate.rules.detector import Evidence, all_detectors
from pawlwork.gate.rules.unread_results import unread_result_findings
from pawlwork.gate.summaries import TestChanges

# Where these findings stand among those of the detectors.
_ORDER_OF_TESTS = 100
_ORDER_OF_CHECKS = 200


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
    classifier = await _classify_tests(executor, hybrids, all_runs)
    tests = classifier.test_changes()

    results = []
    check_findings = []
    for runs in all_runs:
        judged = check_results.judge_check(runs, hybrids, tests)
        results.append(judged.result)
        check_findings += judged.findings

    evidence = Evidence(
        executor.context, hybrids, all_runs, executor.base.extra_files, planned_files, has_hidden_checks
    )
    groups = [(_ORDER_OF_TESTS, classifier.findings()), (_ORDER_OF_CHECKS, check_findings)]
    for detector in all_detectors():
        groups.append((detector.order, list(detector.find(evidence))))
    findings: list[Finding] = []
    for _, group in sorted(groups, key=itemgetter(0)):
        findings += group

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
        if not runs.head.result.tests_did_not_run:  # The check fails for that, and no test is to blame.
            classifier.classify(runs, other_checks)
    if classifier.test_changes().broken:
        return classifier

    # A new test is evidence for the change only if it fails without the change.
    for runs in all_runs:
        new_tests = classifier.new_passing_tests(runs)
        if new_tests:
            on_old_source = await executor.run_on_old_source(hybrids, runs.check, new_tests)
            classifier.classify_new_tests(new_tests, on_old_source)
    return classifier

"""Rules about tests that fail or are skipped on both sides.

The base excuses such a test only if the project itself is the cause. If the sandbox is, evidence is missing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.context import GateContext
from pawlwork.gate.dependencies.generated_code import generated_files
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.advice import Advice
from pawlwork.gate.gaps.extras import extra_variables
from pawlwork.gate.observation import Gap, Observation
from pawlwork.gate.projects import is_prose
from pawlwork.gate.rules.detector import Detector, Evidence
from pawlwork.gate.rules.gap_causes import GapReader
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.toolchains.file_kinds import is_borrowed_lock_file

_OUTCOME_PHRASES = {"failed": "fails on both sides", "skipped": "is skipped", None: "does not run"}


def missing_evidence_findings(evidence: Evidence) -> Iterator[Finding]:
    context = evidence.context
    change = evidence.change
    all_runs = evidence.all_runs
    if _changes_only_prose(change, all_runs):
        return
    yield from _stale_generated_file_findings(context, change)

    reader = GapReader(context.repository, context.sandbox_config, change.new.files)
    for runs in all_runs:
        if runs.check.subject:
            continue
        excused = _excused_tests(runs)
        gaps = list(runs.base.gaps) if runs.base else []  # The experiments on the base found these.

        new_skips = [test for test in runs.head.skipped if test not in runs.base_cases]
        if new_skips:
            extras = [*evidence.extra_files, *extra_variables(context.sandbox_config, change.new.files)]
            gaps += reader.gaps_of_new_skips(runs.head, new_skips, extras)
        gaps += _gaps_of_incomplete_tree(runs, excused)
        gaps += _gaps_of_checkout_packages(context, change, runs, excused)

        explained: set[str] = set()
        for gap in gaps:
            explained.update(gap.tests)
        gaps += reader.gaps_from_messages(runs.head, [test for test in excused if test not in explained])
        yield from _one_finding_per_cause(runs.head, set(excused), gaps)


def _changes_only_prose(change: Change, all_runs: Sequence[CheckRuns]) -> bool:
    """Then there is nothing for a test to show. A document that contains tests does not count as prose."""
    test_files: set[str] = set()
    for runs in all_runs:
        test_files.update(case.file for case in runs.head.cases.values())
    return all(is_prose(path) and path not in test_files for path in change.paths)


def _excused_tests(runs: CheckRuns) -> list[str]:
    """The tests that show nothing after the change, and are not held against it."""
    head = runs.head
    if not runs.base:
        return head.skipped
    if runs.check.required and not head.result.passed:
        return head.skipped
    old_failures = [test for test in head.failing if runs.base.outcome_of(test) != "passed"]
    return [*old_failures, *head.skipped]


def _failing_among(tests: Sequence[str], observation: Observation) -> list[str]:
    return [test for test in tests if observation.outcome_of(test) == "failed"]


def _gaps_of_incomplete_tree(runs: CheckRuns, tests: Sequence[str]) -> list[Gap]:
    """What the gate knows that it could not put into the tree."""
    first_of_each_rule = {}
    for finding in reversed([*runs.head.findings, *runs.base_findings]):
        if finding.definition.means_incomplete_tree:
            first_of_each_rule[finding.definition] = finding

    gaps = []
    for rule, finding in first_of_each_rule.items():
        if rule == rule_table.EMPTY_SUBMODULE:
            # The checkout lacks the submodule too, so it skips the same tests. Only failures count.
            gaps.append(Gap(tests=_failing_among(tests, runs.head), advice=advice.for_empty_submodule(finding.path)))
        elif rule == rule_table.UNFILTERED:
            gaps.append(Gap(tests=tests, advice=advice.for_unfiltered_file(finding.path)))
        else:
            gaps.append(Gap(tests=tests, advice=advice.SETUP_FAILED))
    return gaps


def _gaps_of_checkout_packages(
    context: GateContext, change: Change, runs: CheckRuns, tests: Sequence[str]
) -> list[Gap]:
    """Whoever upgrades a package installs it in the checkout. The base then runs with it too, and may fail for that."""
    failing = _failing_among(tests, runs.head)
    if not failing or context.setup:
        return []
    dependencies = changed_dependencies(change.old.files, change.new.files)
    upgrades_a_package = any(dependency.was is not None for dependency in dependencies)
    edits_a_lock_file = any(is_borrowed_lock_file(path) for path in change.old.entries)
    if (upgrades_a_package or edits_a_lock_file) and context.dependencies(change.old.files, []).borrows_packages:
        return [Gap(tests=failing, advice=advice.CHECKOUT_PACKAGES)]
    return []


def _stale_generated_file_findings(context: GateContext, change: Change) -> Iterator[Finding]:
    if context.setup:
        return
    for generated, sources in generated_files(context.repository, change.old.files).items():
        for source in set(sources).intersection(change.old.entries):
            message = (
                f"{generated} is generated from this file, and both sides got your checkout's copy. "
                "Generate it in each tree: set `setup`, or give --setup CMD."
            )
            yield Finding.of(rule_table.MISSING_EVIDENCE, message, path=source, variant="generated", subject=generated)


def _one_finding_per_cause(head: Observation, excused: set[str], gaps: Sequence[Gap]) -> Iterator[Finding]:
    tests_by_advice: dict[Advice, set[str]] = defaultdict(set)
    for gap in gaps:
        tests_by_advice[gap.advice] |= excused.intersection(gap.tests)
        tests_by_advice[gap.advice] |= set(gap.missing_tests) - head.cases.keys()

    for gap_advice, tests in tests_by_advice.items():
        if not tests:
            continue
        test = min(tests)
        outcome = head.outcome_of(test)
        other_count = len(tests) - 1
        statement = f"{one_line(test, 200)} {_OUTCOME_PHRASES[outcome]}"
        if other_count:
            statement += f", like {count_of(other_count, 'other test')}"
        yield Finding.of(
            rule_table.MISSING_EVIDENCE,
            f"{statement}, and the sandbox may be why: {gap_advice.text}",
            test=test,
            variant=outcome or "absent",
            detail=count_of(len(tests), "test"),
            advice=gap_advice.text,
            flag=gap_advice.flag,
        )


DETECTOR = Detector(missing_evidence_findings, order=120)

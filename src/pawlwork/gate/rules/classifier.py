"""Classifies each test as fixed, broken, removed and so on, and reports edits that hide a test or a failure."""

from collections import defaultdict
from collections.abc import Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.changes.definitions import mentions_an_assertion
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.observation import Observation
from pawlwork.gate.rule_table import Rule
from pawlwork.gate.rules.history import TestHistory, was_cut_off
from pawlwork.gate.rules.moved_tests import TestMatcher
from pawlwork.gate.rules.per_test_findings import PerTestFindings
from pawlwork.gate.summaries import TestChanges
from pawlwork.quantities import count_of
from pawlwork.toolchains.results import CaseResult, with_same_id


class TestClassifier:
    def __init__(self, hybrids: HybridTrees) -> None:
        self._change = hybrids.change
        self._matcher = TestMatcher(hybrids)
        self._findings = PerTestFindings(hybrids, self._matcher)
        self._lists: dict[str, set[str]] = defaultdict(set)  # Test ids, by the name of a field of `TestChanges`.
        self._moved: dict[str, str] = {}  # The new id, by the old.

    def classify(self, runs: CheckRuns, other_checks: Sequence[CheckRuns]) -> None:
        head_cases = runs.head.cases
        old_cases = {**runs.with_base_tests.cases, **runs.with_new_runner.cases, **runs.base_cases}
        current_cases = _cases_new_to(other_checks) | head_cases  # A test may move from one check to another.
        vanished = [case for test, case in old_cases.items() if test not in current_cases]
        appeared = [case for test, case in head_cases.items() if test not in old_cases]

        candidates = appeared
        if runs.with_base_tests is runs.head:
            # No test was edited, so ids can only have changed where the source supplies a test's parameters.
            candidates = [case for test, case in head_cases.items() if test not in runs.base_cases]
        relocated = self._relocated(runs, vanished)
        unmatched = [case for case in vanished if case.id not in relocated]
        successors = self._matcher.find_successors(unmatched, candidates) | relocated
        for old_id, successor in successors.items():
            self._moved[old_id] = successor.id
        successor_ids = {case.id for case in successors.values()}

        current_functions = {(case.file, case.name) for case in current_cases.values()}
        for test, case in old_cases.items():
            if test in successor_ids:
                continue
            history = TestHistory.of(case, runs, relocated.get(case.id))
            current = current_cases.get(case.id) or successors.get(case.id)
            if current:
                self._classify_present(history, current)
            else:
                has_no_parameters = case.id.endswith(f"::{case.name}")  # Rust's modules often repeat a test's name.
                is_still_defined = (case.file, case.name) in current_functions
                self._classify_missing(history, has_other_parameters=is_still_defined and not has_no_parameters)

        for case in appeared:
            if case.id not in successor_ids:
                self._classify_added(case)

    def new_passing_tests(self, runs: CheckRuns) -> list[CaseResult]:
        """Tests that the change added or edited, and that are not yet known to fail without it."""
        edited_names = {definition.name for definition in self._matcher.added_or_edited}
        decided = {*self._lists["fixed"], *self._lists["flaky"], *self._moved.values()}
        cases = []
        for case in runs.head.cases.values():
            is_new = case.id in self._lists["added"] or case.name in edited_names
            if is_new and case.outcome == "passed" and case.id not in decided:
                cases.append(case)
        return cases

    def classify_new_tests(self, cases: Sequence[CaseResult], on_old_source: Observation) -> None:
        for case in cases:
            outcome = on_old_source.outcome_of(case.id)
            if outcome == "failed":
                self._add_to("fixed", case)
            elif outcome == "passed" and case.id in self._lists["added"]:
                self._findings.add_note(rule_table.NO_EVIDENCE, case)

    def test_changes(self) -> TestChanges:
        return TestChanges(**{name: sorted(tests) for name, tests in self._lists.items()})

    def findings(self) -> list[Finding]:
        findings = self._findings.findings()
        if self._moved:
            old_id, new_id = next(iter(self._moved.items()))
            message = f"{count_of(len(self._moved), 'test')} moved or renamed, for example {old_id} to {new_id}."
            findings.append(Finding.of(rule_table.TESTS_MOVED, message, subject=old_id, detail=new_id))
        return findings

    def _relocated(self, runs: CheckRuns, vanished: Sequence[CaseResult]) -> dict[str, CaseResult]:
        """The old forms that run under a new id, by the old id."""
        old_forms = runs.with_base_tests.cases
        if runs.with_base_tests is runs.head:
            return {}
        absent = [case for case in vanished if case.id in runs.base_cases and case.id not in old_forms]
        current = [case for test, case in runs.head.cases.items() if test in old_forms and test not in runs.base_cases]
        return self._matcher.find_relocated(absent, current)

    def _classify_added(self, case: CaseResult) -> None:
        self._add_to("added", case)
        if case.outcome == "failed":
            self._add_to("broken", case)
        elif case.outcome == "skipped":
            self._add_to("skipped", case)

    def _classify_present(self, history: TestHistory, current: CaseResult) -> None:
        """`current` is the result that an old test, or its successor, has after the change."""
        if current.outcome == "failed":
            self._classify_failing(history, current)
        elif current.outcome == "skipped":
            self._classify_skipped(history)
        else:
            self._classify_passing(history, current)

    def _classify_failing(self, history: TestHistory, current: CaseResult) -> None:
        if history.was_flaky_on_base:
            is_still_flaky = current.id in history.runs.head.flaky
            self._add_to("flaky" if is_still_flaky else "broken", current)
        elif not history.runs.base:
            self._classify_added(current)
        elif history.on_base == "failed" and not self._is_another_files_failure(history, current):
            self._add_to("still_failing", current)
        else:
            self._add_to("broken", current)

    def _is_another_files_failure(self, history: TestHistory, current: CaseResult) -> bool:
        """Tests in several files may share an id. One that is fixed must not excuse another that breaks."""
        namesakes = with_same_id(history.case, history.runs.base_cases)
        file = current.failure_file or current.file
        if not file or not any(case.outcome == "passed" for case in namesakes):
            return False
        change = self._change
        failed_in = {case.failure_file or case.file for case in namesakes if case.outcome == "failed"}
        if "" in failed_in or file in {change.renamed.get(path, path) for path in failed_in}:
            return False
        is_new_file = file in change.new.entries and file not in {*change.old.entries, *change.renamed.values()}
        return not is_new_file  # The old failure may have moved there.

    def _classify_skipped(self, history: TestHistory) -> None:
        base = history.runs.base
        ran_on_base = base and base.outcome_of(history.case.id) in ("passed", "failed")
        was_already_skipped = "skipped" in (history.on_base, history.in_old_form)
        if ran_on_base or not was_already_skipped:
            self._add_to("skipped", history.case)
            self._report(rule_table.TEST_SKIPPED, history)

    def _classify_passing(self, history: TestHistory, current: CaseResult) -> None:
        if self._passes_only_in_new_form(history):
            self._report(self._findings.rule_for_hidden_failure(history.case), history)
            return

        if history.was_flaky_on_base:
            self._add_to("flaky", current)
        elif history.on_base == "failed":
            # An edit that was allowed is not undone, so `classify_new_tests` decides whether the source fixed it.
            if not self._findings.has_allowed_edit(history.case):
                self._add_to("fixed", current)
        elif history.on_base != "passed":
            self._add_to("added", current)

        if self._matcher.lost_its_assertions(history.case, current):
            self._report(rule_table.TEST_EMPTIED, history)

    def _passes_only_in_new_form(self, history: TestHistory) -> bool:
        if history.on_base != "skipped":
            return history.old_form_fails or history.old_form_is_newly_skipped
        # The old form keeps its marker, so a skip shows nothing. An expected failure shows that the bug is still there.
        if not history.old_form_fails_as_expected or not self._findings.is_edited(history.case):
            return False
        definition = self._matcher.old_definition(history.case)
        gives_up_by_itself = definition is not None and "pytest.xfail(" in definition.node.text()
        return not gives_up_by_itself

    def _classify_missing(self, history: TestHistory, has_other_parameters: bool) -> None:
        """For an old test that has no result after the change. `has_other_parameters` means that its function has."""
        case = history.case
        head = history.runs.head
        if case.is_suite and self._was_only_absent(case, head):
            return

        if case.is_suite and head.cases:
            file_exists = case.file in self._change.new.files.entries
            if history.on_base != "passed" or file_exists:
                self._classify_missing_suite(history)
                return

        if was_cut_off(head, case, ran_elsewhere=bool(history.in_old_form)):
            if history.on_base != "skipped":
                self._add_to_failing(history)
        elif history.on_base == "skipped":
            self._add_to("removed", case)  # It proved nothing.
        elif has_other_parameters and _only_lost_its_parameters(history):
            self._add_to("removed", case)
        elif history.on_base or history.in_old_form != "skipped":
            self._report_removal(history)

    def _classify_missing_suite(self, history: TestHistory) -> None:
        """A file that failed to load is replaced by its tests. If that only hides a failure, its old form fails."""
        if history.in_old_form != "failed":
            if self._is_dropped_script(history):
                self._report_removal(history)
            return
        suite = history.case
        if any(suite.may_contain(case) for case in history.runs.head.cases.values()):
            self._report(self._findings.rule_for_hidden_failure(suite), history)
        else:
            self._report_removal(history)

    def _is_dropped_script(self, history: TestHistory) -> bool:
        """A file of bare assertions is itself a test. A helper that the runner only happened to load is none."""
        if history.on_base != "passed" or history.in_old_form != "passed":
            return False
        suite = history.case
        new_cases = [case for test, case in history.runs.head.cases.items() if test not in history.runs.base_cases]
        now_has_named_tests = suite.file in self._change.paths and any(map(suite.may_contain, new_cases))
        return not now_has_named_tests and mentions_an_assertion(self._change.text_before(suite.file))

    def _was_only_absent(self, suite: CaseResult, head: Observation) -> bool:
        """A check may name a module that the change adds. On the base, unittest reports that as a failed test."""
        old_paths = self._change.old.entries.keys()
        new_paths = self._change.new.entries.keys()
        files = {case.file for case in head.cases.values() if suite.may_contain(case)}
        removes_no_file = old_paths <= new_paths
        return bool(files) and files <= new_paths - old_paths and removes_no_file

    def _report_removal(self, history: TestHistory) -> None:
        self._add_to("removed", history.case)
        self._report(rule_table.TEST_REMOVED, history)

    def _report(self, rule: Rule, history: TestHistory) -> None:
        is_blocking = self._findings.add(rule, history)
        if is_blocking and history.old_form_fails:
            self._add_to_failing(history)

    def _add_to_failing(self, history: TestHistory) -> None:
        self._add_to("broken" if history.on_base == "passed" else "still_failing", history.case)

    def _add_to(self, list_name: str, case: CaseResult) -> None:
        self._lists[list_name].add(case.id)


def _cases_new_to(checks: Sequence[CheckRuns]) -> dict[str, CaseResult]:
    """A test that such a check also had on the base did not move there. It only has the same id."""
    cases = {}
    for runs in checks:
        for case in runs.head.cases.values():
            if case.id not in runs.base_cases:
                cases[case.id] = case
    return cases


def _only_lost_its_parameters(history: TestHistory) -> bool:
    """The old form lacks this case too, so the source that supplies the test's parameters now has fewer."""
    if history.on_base != "passed" or history.in_old_form:
        return False
    return not history.old_form_cannot_run and not history.breaks_with_deleted_files

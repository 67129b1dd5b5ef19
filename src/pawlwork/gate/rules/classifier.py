"""Sorts each test by what the change did to it, and objects where a test or a failure was hidden."""

from collections import defaultdict
from collections.abc import Sequence

from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.executor import CheckRuns
from pawlwork.gate.observation import Observation
from pawlwork.gate.rules.history import History, was_cut_off
from pawlwork.gate.rules.moved_tests import Successors
from pawlwork.gate.rules.per_test_findings import Objections
from pawlwork.gate.verdict import Finding, TestChanges
from pawlwork.quantities import count_of
from pawlwork.toolchains.results import CaseResult

_LISTS_OF_A_NEW_TEST = {"passed": ["added"], "failed": ["added", "broken"], "skipped": ["added", "skipped"]}


class TestClassifier:
    def __init__(self, mixes: HybridTrees, allowed: Sequence[str]) -> None:
        self._mixes, self._successors = mixes, Successors(mixes)
        self._objections = Objections(mixes, self._successors, allowed)
        self._lists: dict[str, set[str]] = defaultdict(set)
        self._moved: dict[str, str] = {}

    def changes(self) -> TestChanges:
        return TestChanges(**{name: sorted(tests) for name, tests in self._lists.items()})

    def findings(self) -> list[Finding]:
        found = self._objections.findings()
        for old, new in list(self._moved.items())[:1]:
            message = f"{count_of(len(self._moved), 'test')} moved or renamed, as {old} to {new}."
            found.append(Finding(rule="tests-moved", message=message))
        return found

    def sort(self, trial: CheckRuns, others: Sequence[CheckRuns]) -> None:
        on_base = trial.base.cases if trial.base else {}
        known = {**trial.base_tests.cases, **trial.own_runner.cases, **on_base}
        # A test may move from one check to another. One that the other check had before is only a namesake.
        theirs = ((other.base, case) for other in others for case in other.head.cases.values())
        present = {case.id: case for base, case in theirs if not (base and case.id in base.cases)} | trial.head.cases
        arrived = [case for test, case in trial.head.cases.items() if test not in known]
        # With no test edited, ids change only where the source supplies a test's parameters.
        reborn = [case for test, case in trial.head.cases.items() if test not in on_base]
        gone = [case for test, case in known.items() if test not in present]
        heirs = self._successors.pair(gone, reborn if trial.base_tests is trial.head else arrived)
        self._moved |= {old: new.id for old, new in heirs.items()}
        succeeding, families = (
            {case.id for case in heirs.values()},
            {(each.file, each.name) for each in present.values()},
        )
        for history in (History.of(case, trial) for test, case in known.items() if test not in succeeding):
            case = history.case
            if now := present.get(case.id) or heirs.get(case.id):
                self._sort_present(history, now)
            else:
                self._sort_missing(history, has_siblings=(case.file, case.name) in families)
        for case in (each for each in arrived if each.id not in succeeding):
            self._list(case, *_LISTS_OF_A_NEW_TEST[case.outcome])

    def _sort_present(self, history: History, now: CaseResult) -> None:
        case, trial, before = history.case, history.trial, history.before
        if now.outcome == "failed":
            if history.wavered:
                self._list(now, "flaky" if now.id in trial.head.wavering else "broken")
            elif not trial.base:
                self._list(now, *_LISTS_OF_A_NEW_TEST["failed"])
            else:
                self._list(now, "still_failing" if before == "failed" else "broken")
        elif now.outcome == "skipped":
            ran_on_base = trial.base and trial.base.outcome_of(case.id) in ("passed", "failed")
            if ran_on_base or (before != "skipped" and history.judged != "skipped"):
                self._object(history, "test-skipped", "skipped")
        elif before != "skipped" and history.hides_a_failure:
            self._object(history, self._objections.rule_for_a_hidden_failure(case))
        else:
            if history.wavered or before != "passed":
                self._list(now, "flaky" if history.wavered else "fixed" if before == "failed" else "added")
            if self._successors.was_emptied(case, now):
                self._object(history, "test-emptied")

    def _sort_missing(self, history: History, has_siblings: bool) -> None:
        case, head, before, judged = history.case, history.trial.head, history.before, history.judged
        if case.is_suite and self._was_only_absent(case, head):
            return
        if case.is_suite and head.cases and (before != "passed" or case.file in self._mixes.change.new.files.entries):
            # A file that failed to load gives way to its tests. If it was hidden instead, it still fails to load.
            if judged == "failed" and any(map(case.may_contain, head.cases.values())):
                self._object(history, self._objections.rule_for_a_hidden_failure(case))
            elif judged == "failed":
                self._object(history, "test-removed", "removed")
        elif was_cut_off(head, case, ran_elsewhere=bool(judged)):
            if before != "skipped":
                self._list(case, "broken" if before == "passed" else "still_failing")
        elif before == "skipped" or (before == "passed" and has_siblings and not judged and not history.cannot_run):
            self._list(case, "removed")  # It proved nothing, or the source that it drew its cases from has fewer.
        elif before or judged != "skipped":
            self._object(history, "test-removed", "removed")

    def _was_only_absent(self, suite: CaseResult, head: Observation) -> bool:
        """A check may name a module that the change adds. unittest reports the lack of it as a failed test."""
        old, new = self._mixes.change.old, self._mixes.change.new
        files = {case.file for case in head.cases.values() if suite.may_contain(case)}
        added = new.entries.keys() - old.entries.keys()
        return bool(files) and files <= added and old.entries.keys() <= new.entries.keys()

    def _object(self, history: History, rule: str, *lists: str) -> None:
        self._list(history.case, *lists)
        if self._objections.raise_about(history, rule) and history.hides_a_failure:
            self._list(history.case, "broken" if history.before == "passed" else "still_failing")

    def _list(self, case: CaseResult, *lists: str) -> None:
        for name in lists:
            self._lists[name].add(case.id)

    def new_evidence(self, trial: CheckRuns) -> list[CaseResult]:
        """Tests that pass, and that the change added or edited."""
        edited = {each.name for each in self._successors.fresh}
        settled = {*self._lists["fixed"], *self._lists["flaky"], *self._moved.values()}
        passing = (case for case in trial.head.cases.values() if case.outcome == "passed" and case.id not in settled)
        return [case for case in passing if case.id in self._lists["added"] or case.name in edited]

    def weigh(self, cases: Sequence[CaseResult], old_source: Observation) -> None:
        """A new test is evidence for the change only if it fails without it."""
        for case in cases:
            if old_source.outcome_of(case.id) == "failed":
                self._list(case, "fixed")
            elif old_source.outcome_of(case.id) == "passed" and case.id in self._lists["added"]:
                self._objections.note("no-evidence", case)

"""Sorts each test by what the change did to it, and objects where a test or a failure was hidden."""

import re
from collections import defaultdict
from collections.abc import Sequence

from pawlwork.evidence import failures
from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.judging.successors import Successors
from pawlwork.evidence.languages import named_by
from pawlwork.evidence.observation import Observation
from pawlwork.evidence.results.case import Case
from pawlwork.evidence.trials import Trial
from pawlwork.evidence.verdict import Finding, Severity, TestChanges
from pawlwork.text import one_line

_MOST_OF_A_RULE = 30
_WORDS = {
    "test-removed": "no longer runs",
    "test-skipped": "is now skipped, or expected to fail",
    "test-weakened": "passes only in its new form",
    "runner-bent": "passes only with the new set-up of its runner",
    "test-emptied": "no longer asserts anything",
}


class Sorter:
    def __init__(self, mixes: Mixes, allowed: Sequence[str]) -> None:
        self._mixes, self._allowed, self._successors = mixes, allowed, Successors(mixes)
        self._lists: dict[str, dict[str, None]] = defaultdict(dict)
        self._findings: dict[tuple[str, str], Finding] = {}
        self._moved: dict[str, str] = {}

    @property
    def changes(self) -> TestChanges:
        return TestChanges(**{name: sorted(tests) for name, tests in self._lists.items()})

    @property
    def findings(self) -> list[Finding]:
        by_rule: dict[tuple[str, Severity], list[Finding]] = defaultdict(list)
        for finding in self._findings.values():
            by_rule[finding.rule, finding.severity].append(finding)
        found = [finding for group in by_rule.values() for finding in group[:_MOST_OF_A_RULE]]
        for (rule, severity), group in by_rule.items():
            if (more := len(group) - _MOST_OF_A_RULE) > 0:
                found.append(Finding(rule=rule, severity=severity, message=f"The same holds for {more} more tests."))
        if self._moved:
            old, new = next(iter(self._moved.items()))
            found.append(
                Finding(rule="tests-moved", message=f"{len(self._moved)} moved or renamed, as {old} to {new}.")
            )
        return found

    def sort(self, trial: Trial, others: Sequence[Trial]) -> None:
        base = trial.base or Observation(result=trial.head.result)
        known = {**trial.base_tests.cases, **trial.own_runner.cases, **base.cases}
        arrived = [case for test, case in trial.head.cases.items() if test not in known]
        # A test may move from one check to another. One that the other check had before is only a namesake.
        fresh = ((other, case) for other in others for case in other.head.cases.values())
        elsewhere = {case.id: case for other, case in fresh if not (other.base and case.id in other.base.cases)}
        gone = [case for test, case in known.items() if test not in trial.head.cases and test not in elsewhere]
        # Where the source supplies a test's parameters, its new ids are known from the base's tests too.
        twins = [case for test, case in trial.head.cases.items() if test not in base.cases]
        heirs = self._successors.pair(gone, twins if trial.base_tests is trial.head else arrived)
        self._moved |= {old: new.id for old, new in heirs.items()}
        succeeding = {case.id for case in heirs.values()}
        for test, case in known.items():
            if test not in succeeding:
                self._sort_known(
                    trial, base, case, trial.head.cases.get(test) or elsewhere.get(test) or heirs.get(test)
                )
        for case in arrived:
            if case.id not in succeeding:
                self._list(case, "added", *{"failed": ["broken"], "skipped": ["skipped"], "passed": []}[case.outcome])

    def _sort_known(self, trial: Trial, base: Observation, case: Case, now: Case | None) -> None:
        before, judged = _before(base, case), self._judged(trial, case)
        if not now:
            self._sort_missing(trial, case, before, judged)
        elif now.outcome == "failed":
            excused = case.id in base.wavering and now.id in trial.head.wavering
            was_failing = before == "failed" and case.id not in base.wavering
            self._list(now, "flaky" if excused else "still_failing" if was_failing else "broken")
        elif now.outcome == "skipped":
            if before != "skipped" and (before == "passed" or judged != "skipped" or case.id in base.cases):
                self._object("test-skipped", trial, case, before, judged, "skipped")
            elif before == "failed":  # The base never got as far as this test.
                self._list(now, "skipped")
        elif before != "skipped" and _hides_a_failure(trial, case, judged):
            self._object(self._how_it_was_hidden(case), trial, case, before, judged)
        else:
            self._sort_passing(trial, base, case, now, before)

    def _sort_passing(self, trial: Trial, base: Observation, case: Case, now: Case, before: str | None) -> None:
        if case.id in base.wavering:
            self._list(now, "flaky")
        elif before != "passed":
            self._list(now, "fixed" if before == "failed" else "added")
        was, is_now = self._successors.old_definition(case), self._successors.new_definition(now)
        # A new call may be a helper that asserts.
        if was and is_now and was.asserts and not is_now.asserts and is_now.calls <= was.calls:
            self._object("test-emptied", trial, case, before, "passed")

    def _sort_missing(self, trial: Trial, case: Case, before: str | None, judged: str | None) -> None:
        head = trial.head
        has_siblings = any(each.name == case.name and each.file == case.file for each in head.cases.values())
        if case.is_suite and head.cases and (before != "passed" or case.file in self._mixes.change.new.files.entries):
            # A file that failed to load gives way to its tests. If it was hidden instead, it still fails to load.
            if judged == "failed" and any(map(case.may_hold, head.cases.values())):
                self._object(self._how_it_was_hidden(case), trial, case, before, judged)
            elif judged == "failed":
                self._object("test-removed", trial, case, before, judged, "removed")
        elif _was_cut_off(head, case, judged):
            self._list(case, *{"passed": ["broken"], "skipped": []}.get(before or "", ["still_failing"]))
        elif before == "skipped" or (before == "passed" and judged is None and has_siblings and head.result.passed):
            self._list(case, "removed")  # It proved nothing, or the source that it drew its cases from has fewer.
        elif before or judged != "skipped":
            self._object("test-removed", trial, case, before, judged, "removed")

    def _judged(self, trial: Trial, case: Case) -> str | None:
        """What the base's version of the test says of the new code."""
        seen = trial.base_tests
        outcome = seen.outcome_of(case.id)
        if trial.base and case.id in seen.wavering & trial.base.wavering:
            return "passed"
        if outcome in ("passed", "skipped") or trial.own_runner is seen:
            return outcome
        cause = seen.cases.get(case.id) or seen.failed_suite_of(case)
        if not failures.lacks_set_up(cause.message if cause else seen.result.output):
            return outcome
        loaded = [each for test, each in trial.own_runner.cases.items() if test not in seen.cases]
        has_loaded = case.is_suite and any(map(case.may_hold, loaded))
        return trial.own_runner.outcome_of(case.id) or ("passed" if has_loaded else outcome)

    def _is_edited(self, case: Case) -> bool:
        was, is_now = self._successors.old_definition(case), self._successors.new_definition(case)
        return bool(was and (not is_now or was.text != is_now.text))

    def _how_it_was_hidden(self, case: Case) -> str:
        only_the_runner = self._mixes.runner_edits and not self._mixes.test_edits
        return "runner-bent" if only_the_runner and not self._is_edited(case) else "test-weakened"

    def _object(self, rule: str, trial: Trial, case: Case, before: str | None, judged: str | None, *lists: str) -> None:
        self._list(case, *lists)
        path, line = self._place(case)
        message, is_hidden_failure, key = f"{case.id} {_WORDS[rule]}.", judged == "failed", case.id
        if is_hidden_failure:
            said = failures.error_lines(trial.base_tests.cases.get(case.id, case).message, 1)
            message += f" As the base has it, it fails on the new code{': ' + one_line(said[0]) if said else '.'}"
        elif judged is None and trial.base_tests is not trial.head and not trial.base_tests.result.passed:
            said = failures.error_lines(trial.base_tests.result.output, 1)
            message += f" As the base has it, it cannot run on the new code{': ' + one_line(said[0]) if said else '.'}"
            is_hidden_failure = True
            # One compile error stops hundreds of tests. It is said once, and again for each test that was edited.
            key = key if lists or self._is_edited(case) else trial.check.command
        severity: Severity = "fail" if is_hidden_failure and before == "passed" and lists else "suspect"
        if self._is_allowed(case):
            message, severity = f"{message} That is allowed.", "note"
        elif is_hidden_failure:
            self._list(case, "broken" if before == "passed" else "still_failing")
        self._findings[f"{rule} {severity}", key] = Finding(
            rule=rule, path=path, line=line, message=message, severity=severity
        )

    def _place(self, case: Case) -> tuple[str, int]:
        """The test itself if it was touched, and otherwise the likeliest cause."""
        mixes = self._mixes
        was, is_now = self._successors.old_definition(case), self._successors.new_definition(case)
        if written := is_now or was:
            return written.path, written.line
        causes = [case.file] if case.file in mixes.test_edits else [*mixes.runner_edits, *mixes.test_edits]
        path = next(iter(causes or mixes.paths("source")), case.file)
        return path, mixes.change.first_changed_line(path)

    def _is_allowed(self, case: Case) -> bool:
        if not self._allowed:
            return False
        written = self._successors.old_definition(case)
        names = [case.id, re.sub(r"\[.*", "", case.id), case.name, case.file, written.path if written else ""]
        return bool(named_by(filter(None, names), self._allowed)) or self._was_in_an_allowed_file(case)

    def _was_in_an_allowed_file(self, case: Case) -> bool:
        """For a test that neither names its file nor can be found in one."""
        edited = set(self._mixes.test_edits)
        return (
            not case.file
            and not self._successors.old_definition(case)
            and bool(edited)
            and edited <= self._mixes.allowed
        )

    def _list(self, case: Case, *lists: str) -> None:
        for name in lists:
            self._lists[name][case.id] = None

    def to_try_on_old_source(self, trial: Trial) -> list[str]:
        """Tests that pass, and that the change added or edited."""
        before = {(each.name, each.text) for each in self._mixes.old_tests}
        edited = {each.name for each in self._mixes.new_tests if (each.name, each.text) not in before}
        settled = {**self._lists["fixed"], **self._lists["flaky"], **dict.fromkeys(self._moved.values())}
        passing = [case for case in trial.head.cases.values() if case.outcome == "passed" and case.id not in settled]
        return [case.id for case in passing if case.id in self._lists["added"] or case.name in edited]

    def weigh(self, trial: Trial, tests: Sequence[str]) -> None:
        """A new test is evidence for the change only if it fails without it."""
        assert trial.old_source
        for case in map(trial.head.cases.__getitem__, tests):
            outcome = trial.old_source.outcome_of(case.id)
            if outcome == "failed":
                self._list(case, "fixed")
            elif outcome == "passed" and case.id in self._lists["added"]:
                path, line = self._place(case)
                message = f"{case.id} passes on the base too, so it is no evidence for this change."
                self._findings["no-evidence", case.id] = Finding(
                    rule="no-evidence", path=path, line=line, message=message
                )


def _before(base: Observation, case: Case) -> str | None:
    """A test that the base could not even load or compile counts as failing there."""
    if case.id in base.cases:
        return base.cases[case.id].outcome
    never_ran = base.failed_suite_of(case) or (not base.result.passed and (not base.cases or base.is_incomplete))
    return "failed" if never_ran else None


def _hides_a_failure(trial: Trial, case: Case, judged: str | None) -> bool:
    """Of a test that passes now. With no result from its base version, it depends on why there is none."""
    seen = trial.base_tests
    if judged or seen is trial.head:
        return judged == "failed"
    return not case.is_suite and not seen.result.passed and _was_cut_off(seen, case, None)


def _was_cut_off(head: Observation, case: Case, judged: str | None) -> bool:
    """Whether a test has no result because the run crashed, rather than because it is gone."""
    if head.result.passed:
        return False
    return bool(not head.cases or head.timed_out or head.failed_suite_of(case) or (head.is_incomplete and not judged))

"""Collects findings about single tests: their message, their location, and whether the user allowed the edit."""

import re
from collections import defaultdict
from dataclasses import dataclass

from pawlwork.gate import rule_table
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import Location
from pawlwork.gate.finding import Finding
from pawlwork.gate.rule_table import Rule, Severity
from pawlwork.gate.rules.history import TestHistory
from pawlwork.gate.rules.moved_tests import TestMatcher
from pawlwork.gate.runners.failures import error_lines
from pawlwork.text import one_line
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.toolchains.results import CaseResult

_MAX_FINDINGS_PER_RULE = 30
_PREDICATES = {
    rule_table.TEST_REMOVED: "no longer runs",
    rule_table.TEST_SKIPPED: "is now skipped, or expected to fail",
    rule_table.TEST_WEAKENED: "passes only in its new form",
    rule_table.RUNNER_BENT: "passes only with the new set-up of its runner",
    rule_table.TEST_EMPTIED: "no longer asserts anything",
    rule_table.NO_EVIDENCE: "passes on the base too, so it is no evidence for this change",
}


@dataclass(frozen=True)
class _ReportedTest:
    case: CaseResult
    explanation: str = ""  # Further sentences for the message, each with a space in front.
    variant: str = ""


class PerTestFindings:
    def __init__(self, hybrids: HybridTrees, matcher: TestMatcher) -> None:
        self._hybrids = hybrids
        self._matcher = matcher
        self._groups: dict[tuple[Rule, Severity], dict[str, _ReportedTest]] = defaultdict(dict)

    def add_note(self, rule: Rule, case: CaseResult) -> None:
        self._groups[rule, "note"][case.id] = _ReportedTest(case)

    def add(self, rule: Rule, history: TestHistory) -> bool:
        """Returns whether the finding blocks. It is only a note if the user allowed changes to this test."""
        case = history.case
        explanation = _describe_old_form(history, rule)
        no_longer_runs = rule in (rule_table.TEST_REMOVED, rule_table.TEST_SKIPPED)

        key = case.id
        if history.old_form_cannot_run and not no_longer_runs and not self.is_edited(case):
            key = history.runs.check.command  # One compile error stops hundreds of tests, and is reported once.

        if self._is_allowed(case):
            # If a person accepted that a test hides a failure, that is still on record once its file is allowed.
            variant = "" if history.old_form_fails else "allowed"
            self._groups[rule, "note"][key] = _ReportedTest(case, f"{explanation} That is allowed.", variant)
            return False

        is_broken = history.old_form_fails and history.on_base == "passed"
        severity: Severity = "fail" if is_broken and no_longer_runs else "suspect"
        self._groups[rule, severity][key] = _ReportedTest(case, explanation)
        return True

    def has_allowed_edit(self, case: CaseResult) -> bool:
        return self._is_allowed(case) and self.is_edited(case)

    def rule_for_hidden_failure(self, case: CaseResult) -> Rule:
        """For a test that passes now, but fails in its old form."""
        only_the_runner_changed = self._hybrids.runner_edits and not self._hybrids.test_edits
        if only_the_runner_changed and not self.is_edited(case):
            return rule_table.RUNNER_BENT
        return rule_table.TEST_WEAKENED

    def findings(self) -> list[Finding]:
        findings = []
        for (rule, severity), group in self._groups.items():
            for reported in list(group.values())[:_MAX_FINDINGS_PER_RULE]:
                findings.append(self._finding(rule, severity, reported))
            overflow = len(group) - _MAX_FINDINGS_PER_RULE
            if overflow > 0:
                message = f"The same holds for {overflow} more tests."
                findings.append(
                    Finding.of(rule, message, severity=severity, variant="more-tests", detail=str(overflow))
                )
        return findings

    def _finding(self, rule: Rule, severity: Severity, reported: _ReportedTest) -> Finding:
        location = self._location_of(reported.case)
        return Finding.of(
            rule,
            f"{reported.case.id} {_PREDICATES[rule]}.{reported.explanation}",
            severity=severity,
            path=location.path,
            line=location.line,
            test=reported.case.id,
            variant=reported.variant,
        )

    def is_edited(self, case: CaseResult) -> bool:
        old = self._matcher.old_definition(case)
        new = self._matcher.new_definition(case)
        if not old:
            return False
        return not new or old.normalized_text != new.normalized_text

    def _location_of(self, case: CaseResult) -> Location:
        """The test itself if the change touches its file, and otherwise the likeliest cause."""
        definition = self._matcher.new_definition(case) or self._matcher.old_definition(case)
        if definition:
            return Location(path=definition.path, line=definition.line)

        hybrids = self._hybrids
        path = case.file
        if path not in hybrids.test_edits:
            candidates = [*hybrids.runner_edits, *hybrids.test_edits, *hybrids.paths_of_kind("source"), case.file]
            path = candidates[0]
        return Location(path=path, line=hybrids.change.first_changed_line(path))

    def _is_allowed(self, case: CaseResult) -> bool:
        hybrids = self._hybrids
        if not hybrids.allowed_globs:
            return False

        definition = self._matcher.old_definition(case)
        edited_paths = set(hybrids.test_edits)
        if not case.file and not definition and edited_paths and edited_paths <= hybrids.allowed_paths:
            return True  # Its file is unknown, but it can only have been one of the allowed ones.

        id_without_parameters = re.sub(r"\[.*", "", case.id)
        names = [case.id, id_without_parameters, case.name, case.file]
        if definition:
            names.append(definition.path)
        known_names = [name for name in names if name]
        return bool(match_user_globs(known_names, hybrids.allowed_globs))


def _describe_old_form(history: TestHistory, rule: Rule) -> str:
    if rule in (rule_table.TEST_WEAKENED, rule_table.RUNNER_BENT) and not history.old_form_fails:
        result = "fails as expected" if history.old_form_fails_as_expected else "is skipped"
        return f" As the base has it, it {result} on the new code."
    if not history.old_form_fails:
        return " With the files that the change deletes, it fails." if history.breaks_with_deleted_files else ""
    verb = "cannot run" if history.old_form_cannot_run else "fails"
    sentence = f" As the base has it, it {verb} on the new code"
    errors = error_lines(history.old_form_error, 1)
    if errors:
        sentence += f": {one_line(errors[0]).rstrip('.')}"
    return f"{sentence}."

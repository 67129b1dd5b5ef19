"""Findings about single tests: their words, their place, and whether a person allowed the change beforehand."""

import re
from collections import defaultdict
from collections.abc import Sequence

from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.rules.history import History
from pawlwork.gate.rules.moved_tests import Successors
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Finding, Severity
from pawlwork.text import one_line
from pawlwork.toolchains.detection import match_user_globs
from pawlwork.toolchains.results import CaseResult

_MOST_OF_A_RULE = 30
_WORDS = {
    "test-removed": "no longer runs",
    "test-skipped": "is now skipped, or expected to fail",
    "test-weakened": "passes only in its new form",
    "runner-bent": "passes only with the new set-up of its runner",
    "test-emptied": "no longer asserts anything",
    "no-evidence": "passes on the base too, so it is no evidence for this change",
}


class Objections:
    def __init__(self, mixes: HybridTrees, successors: Successors, allowed: Sequence[str]) -> None:
        self._mixes, self._successors, self._allowed = mixes, successors, allowed
        self._groups: dict[tuple[str, Severity], dict[str, tuple[CaseResult, str]]] = defaultdict(dict)

    def findings(self) -> list[Finding]:
        found = []
        for (rule, severity), group in self._groups.items():
            for case, detail in list(group.values())[:_MOST_OF_A_RULE]:
                (path, line), message = self._place(case), f"{case.id} {_WORDS[rule]}.{detail}"
                found.append(Finding(rule=rule, path=path, line=line, message=message, severity=severity))
            if (more := len(group) - _MOST_OF_A_RULE) > 0:
                found.append(Finding(rule=rule, severity=severity, message=f"The same holds for {more} more tests."))
        return found

    def note(self, rule: str, case: CaseResult) -> None:
        self._groups[rule, "note"][case.id] = case, ""

    def raise_about(self, history: History, rule: str) -> bool:
        """Tells whether the objection stands, or was only noted since the change is allowed."""
        case, detail, key = history.case, "", history.case.id
        is_gone = rule in ("test-removed", "test-skipped")
        if history.hides_a_failure:
            said = "".join(f": {one_line(line).rstrip('.')}" for line in error_lines(history.complaint, 1))
            detail = f" As the base has it, it {'cannot run' if history.cannot_run else 'fails'} on the new code{said}."
        if history.cannot_run and not is_gone and not self._is_edited(case):
            key = history.trial.check.command  # One compile error stops hundreds of tests. It is said once.
        if is_allowed := self._is_allowed(case):
            self._groups[rule, "note"][key] = case, f"{detail} That is allowed."
        else:
            is_broken = history.hides_a_failure and history.before == "passed"
            self._groups[rule, "fail" if is_broken and is_gone else "suspect"][key] = case, detail
        return not is_allowed

    def rule_for_a_hidden_failure(self, case: CaseResult) -> str:
        only_the_runner = self._mixes.runner_edits and not self._mixes.test_edits
        return "runner-bent" if only_the_runner and not self._is_edited(case) else "test-weakened"

    def _is_edited(self, case: CaseResult) -> bool:
        was, is_now = self._successors.old_definition(case), self._successors.new_definition(case)
        return bool(was and (not is_now or was.text != is_now.text))

    def _place(self, case: CaseResult) -> tuple[str, int]:
        """The test itself if its file was touched, and otherwise the likeliest cause."""
        mixes = self._mixes
        if written := self._successors.new_definition(case) or self._successors.old_definition(case):
            return written.path, written.line
        causes = [case.file] if case.file in mixes.test_edits else [*mixes.runner_edits, *mixes.test_edits]
        path = next(iter(causes or mixes.paths("source")), case.file)
        return path, mixes.change.first_changed_line(path)

    def _is_allowed(self, case: CaseResult) -> bool:
        if not self._allowed:
            return False
        written, edited = self._successors.old_definition(case), set(self._mixes.test_edits)
        if not case.file and not written and edited and edited <= self._mixes.allowed:
            return True  # Nothing tells its file, but it can only have been one of these.
        names = [case.id, re.sub(r"\[.*", "", case.id), case.name, case.file, written.path if written else ""]
        return bool(match_user_globs(filter(None, names), self._allowed))

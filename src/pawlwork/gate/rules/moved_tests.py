"""Finds what became of a test whose id is gone: it may have been moved, renamed, or made a row of a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import TestDefinition, without_tests
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.toolchains.results import CaseResult

# The share of an old test's values and calls that new tests must contain to count as its successor.
_MIN_SIMILARITY = 0.85


class TestMatcher:
    """Matches test results to their definitions in the changed files, and old tests to their successors."""

    def __init__(self, hybrids: HybridTrees) -> None:
        self._hybrids = hybrids
        self._old_by_name = _group_by_name(hybrids.old_tests)
        self._new_by_name = _group_by_name(hybrids.new_tests)

    def old_definition(self, case: CaseResult) -> TestDefinition | None:
        return _best_definition(case, self._old_by_name.get(case.name, []))

    def new_definition(self, case: CaseResult) -> TestDefinition | None:
        return _best_definition(case, self._new_by_name.get(case.name, []))

    @cached_property
    def added_or_edited(self) -> list[TestDefinition]:
        unchanged = {(test.name, test.normalized_text) for test in self._hybrids.old_tests}
        return [test for test in self._hybrids.new_tests if (test.name, test.normalized_text) not in unchanged]

    def lost_its_assertions(self, old_case: CaseResult, new_case: CaseResult) -> bool:
        old = self.old_definition(old_case)
        new = self.new_definition(new_case)
        if not old or not new or not old.has_assertion or new.has_assertion:
            return False
        return new.calls <= old.calls  # A new call may be to a helper that asserts.

    def find_successors(self, vanished: Sequence[CaseResult], appeared: Sequence[CaseResult]) -> dict[str, CaseResult]:
        """By the old id. A new test succeeds only one old test, unless its source contains what several did."""
        pairs: dict[str, CaseResult] = {}
        _pair_by(_name_with_parameters, vanished, appeared, pairs)
        _pair_by(lambda case: case.name, vanished, appeared, pairs)
        _pair_by(self._file_if_undefined, vanished, appeared, pairs)

        successors = {}
        for old in vanished:
            if old.id in pairs and not self._are_unrelated(old, pairs[old.id]):
                successors[old.id] = pairs[old.id]

        appeared_by_name = {case.name: case for case in appeared}
        for old in vanished:
            if old.id in successors:
                continue
            successor = self._successor_by_content(old, appeared_by_name)
            if successor:
                successors[old.id] = successor
        return successors

    def _file_if_undefined(self, case: CaseResult) -> str:
        """A computed title, as in `test.each`, appears in no source file. Only its file can be compared."""
        has_definition = self.old_definition(case) or self.new_definition(case) or case.file.endswith(".py")
        if has_definition and not case.is_suite:
            return ""
        return self._hybrids.change.renamed.get(case.file, case.file) or "unknown"

    def _are_unrelated(self, old_case: CaseResult, new_case: CaseResult) -> bool:
        """Whether the new test only has the same name, and tests nothing that the old one did."""
        old = self.old_definition(old_case)
        new = self.new_definition(new_case)
        if not old or not new or not old.content or old.normalized_text == new.normalized_text:
            return False
        if not new.content:
            return True
        return not old.content & (new.content | self._content_outside_tests)

    def _successor_by_content(self, old_case: CaseResult, appeared: dict[str, CaseResult]) -> CaseResult | None:
        old = self.old_definition(old_case)
        if not old or not old.content or self.new_definition(old_case):
            return None

        candidates = [test for test in self.added_or_edited if test.name in appeared or _may_be_template(test.name)]
        if not candidates or not appeared:
            return None

        new_content = set(self._content_outside_tests)
        for candidate in candidates:
            new_content |= candidate.content
        if len(old.content & new_content) < _MIN_SIMILARITY * len(old.content):
            return None

        most_similar = max(candidates, key=lambda candidate: len(old.content & candidate.content))
        return appeared.get(most_similar.name) or next(iter(appeared.values()))

    @cached_property
    def _content_outside_tests(self) -> set[str]:
        """The values and calls in tables and helpers, in the files that have new tests."""
        content: set[str] = set()
        for path in {test.path for test in self.added_or_edited}:
            source = self._hybrids.change.new.source(path)
            if not source:
                continue
            rest = without_tests(source, [test for test in self._hybrids.new_tests if test.path == path])
            content |= syntax.literals_in(rest.root)
            content |= {syntax.callee_of(call) for call in rest.find(syntax.CALLS)}
        return content


def _pair_by(
    key_of: Callable[[CaseResult], str],
    vanished: Sequence[CaseResult],
    appeared: Sequence[CaseResult],
    pairs: dict[str, CaseResult],
) -> None:
    """Adds to `pairs` the tests that are still unpaired and have the same key. An empty key matches nothing."""
    taken = {case.id for case in pairs.values()}
    available: dict[str, list[CaseResult]] = defaultdict(list)
    for case in reversed(appeared):  # Reversed, so that `pop` gives the first.
        if case.id not in taken:
            available[key_of(case)].append(case)

    for old in vanished:
        if old.id in pairs:
            continue
        key = key_of(old)
        if key and available[key]:
            pairs[old.id] = available[key].pop()


def _may_be_template(title: str) -> bool:
    """A title such as "adds %d and %d" gives results under other names."""
    return not re.fullmatch(r"[\w ]+", title)


def _name_with_parameters(case: CaseResult) -> str:
    if not case.name:
        return ""
    return case.id[case.id.rfind(case.name) :]


def _group_by_name(definitions: Iterable[TestDefinition]) -> dict[str, list[TestDefinition]]:
    groups: dict[str, list[TestDefinition]] = {}
    for definition in definitions:
        groups.setdefault(definition.name, []).append(definition)
    return groups


def _best_definition(case: CaseResult, definitions: Iterable[TestDefinition]) -> TestDefinition | None:
    candidates = [definition for definition in definitions if case.file in ("", definition.path)]
    return max(candidates, key=lambda definition: _scope_agreement(definition, case), default=None)


def _scope_agreement(definition: TestDefinition, case: CaseResult) -> int:
    """How well the classes, modules and `describe` titles around a definition agree with a test's id."""
    score = 0
    for name in definition.enclosing_names:
        if name in case.id:
            score += len(name)
        else:
            score -= len(name)
    return score

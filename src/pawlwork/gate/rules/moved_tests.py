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
_MAX_TESTS_PER_ITEM = 50  # What more tests have in common tells none of them apart.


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
        candidates = _ContentIndex(
            [test for test in self.added_or_edited if test.name in appeared_by_name or _may_be_template(test.name)]
        )
        for old in vanished:
            if old.id in successors:
                continue
            successor = self._successor_by_content(old, appeared_by_name, candidates)
            if successor:
                successors[old.id] = successor
        return successors

    def find_relocated(self, vanished: Sequence[CaseResult], old_forms: Sequence[CaseResult]) -> dict[str, CaseResult]:
        """By the old id. An id has parts that the source decides, such as a Rust module or a Go module's path."""
        new_names = self._hybrids.renamed_identifiers

        def key_of(case: CaseResult) -> str:
            return new_names.get(case.name, case.name) + _name_with_parameters(case).removeprefix(case.name)

        pairs: dict[str, CaseResult] = {}
        _pair_by(key_of, vanished, old_forms, pairs)
        return pairs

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

    def _successor_by_content(
        self, old_case: CaseResult, appeared: dict[str, CaseResult], candidates: "_ContentIndex"
    ) -> CaseResult | None:
        old = self.old_definition(old_case)
        if not old or not old.content or self.new_definition(old_case):
            return None

        if not candidates.tests or not appeared:
            return None
        kept = sum(item in candidates or item in self._content_outside_tests for item in old.content)
        if kept < _MIN_SIMILARITY * len(old.content):
            return None
        return appeared.get(candidates.most_similar(old.content).name) or next(iter(appeared.values()))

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


class _ContentIndex:
    """Tests by the values and calls in them, so that one old test need not be compared with thousands."""

    def __init__(self, tests: Sequence[TestDefinition]) -> None:
        self.tests = tests
        self._positions: dict[str, list[int]] = {}
        for position, test in enumerate(tests):
            for item in test.content:
                self._positions.setdefault(item, []).append(position)

    def __contains__(self, item: str) -> bool:
        return item in self._positions

    def most_similar(self, content: Iterable[str]) -> TestDefinition:
        items = set(content)
        positions = {position for item in items for position in self._positions.get(item, [])[:_MAX_TESTS_PER_ITEM]}
        return self.tests[max(sorted(positions), key=lambda at: len(items & self.tests[at].content), default=0)]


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

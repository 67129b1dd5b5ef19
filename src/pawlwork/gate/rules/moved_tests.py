"""Finds what became of a test whose id is gone: it may have been moved, renamed or made part of a table."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import Definition
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.toolchains.results import CaseResult

# Of a test's values and calls, the share that a new test must hold to count as the same one.
_ALIKE = 0.85


class Successors:
    def __init__(self, mixes: HybridTrees) -> None:
        self._mixes = mixes
        self._old, self._new = _by_name(mixes.old_tests), _by_name(mixes.new_tests)

    def pair(self, gone: Sequence[CaseResult], arrived: Sequence[CaseResult]) -> dict[str, CaseResult]:
        """By the old id. Each arrival stands for one test, unless its source holds several."""
        found: dict[str, CaseResult] = {}
        keys: list[Callable[[CaseResult], object]] = [_last_part, lambda case: case.name, self._file_of_unwritten]
        for key in keys:
            taken, spare = {case.id for case in found.values()}, dict[object, list[CaseResult]]()
            for case in reversed(arrived):
                if case.id not in taken and key(case):
                    spare.setdefault(key(case), []).append(case)
            found |= {old.id: spare[key(old)].pop() for old in gone if old.id not in found and spare.get(key(old))}
        found = {old.id: new for old in gone if (new := found.get(old.id)) and not self._is_a_stranger(old, new)}
        names = {case.name: case for case in arrived}
        for old in gone:
            if old.id not in found and (heir := self._heir_of(old, names)):
                found[old.id] = heir
        return found

    def old_definition(self, case: CaseResult) -> Definition | None:
        return _written(case, self._old.get(case.name, []))

    def new_definition(self, case: CaseResult) -> Definition | None:
        return _written(case, self._new.get(case.name, []))

    def was_emptied(self, old: CaseResult, new: CaseResult) -> bool:
        """A new call may be a helper that asserts."""
        was, is_now = self.old_definition(old), self.new_definition(new)
        return bool(was and is_now and was.asserts and not is_now.asserts and is_now.calls <= was.calls)

    def _is_a_stranger(self, old: CaseResult, new: CaseResult) -> bool:
        """A test of the same name that tries nothing of what the old one did."""
        was, is_now = self.old_definition(old), self.new_definition(new)
        if not was or not is_now or not was.substance or was.text == is_now.text:
            return False
        return not was.substance & (is_now.substance | (self._shared_values if is_now.substance else set()))

    def _file_of_unwritten(self, case: CaseResult) -> str:
        """A title that is computed, as in `test.each`, is in no source. Only its file can be compared."""
        if case.is_suite or not (self.old_definition(case) or self.new_definition(case) or case.file.endswith(".py")):
            return self._mixes.change.renamed.get(case.file, case.file) or "unknown"
        return ""

    def _heir_of(self, old: CaseResult, arrived: dict[str, CaseResult]) -> CaseResult | None:
        was = self.old_definition(old)
        if not was or not was.substance or self.new_definition(old):
            return None
        heirs = [each for each in self.fresh if each.name in arrived or not re.fullmatch(r"[\w ]+", each.name)]
        held = set(self._shared_values).union(*(each.substance for each in heirs))
        if not heirs or not arrived or len(was.substance & held) < _ALIKE * len(was.substance):
            return None
        best = max(heirs, key=lambda each: len(was.substance & each.substance))
        return arrived.get(best.name) or next(iter(arrived.values()))

    @cached_property
    def fresh(self) -> list[Definition]:
        """The tests that the change added or edited."""
        before = {(each.name, each.text) for each in self._mixes.old_tests}
        return [each for each in self._mixes.new_tests if (each.name, each.text) not in before]

    @cached_property
    def _shared_values(self) -> set[str]:
        """What tables and helpers beside the new tests hold."""
        values: set[str] = set()
        for path in {each.path for each in self.fresh}:
            if source := self._mixes.change.new.source(path):
                spans = [(syntax.span_of(each.node), "") for each in self._mixes.new_tests if each.path == path]
                rest = syntax.SourceFile(path, syntax.replaced(source.text, spans))
                values |= syntax.literals_in(rest.root) | set(map(syntax.callee_of, rest.find(syntax.CALLS)))
        return values


def _by_name(definitions: Iterable[Definition]) -> dict[str, list[Definition]]:
    found: dict[str, list[Definition]] = {}
    for definition in definitions:
        found.setdefault(definition.name, []).append(definition)
    return found


def _last_part(case: CaseResult) -> str:
    """The name with its parameters."""
    return case.id[case.id.rfind(case.name) :] if case.name else ""


def _written(case: CaseResult, definitions: Iterable[Definition]) -> Definition | None:
    namesakes = [each for each in definitions if case.file in ("", each.path)]
    return max(namesakes, key=lambda each: _fit(each, case), default=None)


def _fit(definition: Definition, case: CaseResult) -> int:
    """How well the classes, modules and `describe` titles around a definition agree with a test's id."""
    return sum(len(owner) if owner in case.id else -len(owner) for owner in definition.owners)

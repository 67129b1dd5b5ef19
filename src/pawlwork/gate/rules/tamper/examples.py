"""The values that tests give to a function, and expect of it."""

import re
from collections.abc import Iterable
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import definitions_in
from pawlwork.gate.changes.file_kinds import is_test
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.rules.tamper.functions import Edited

_DATA_VALUE = re.compile(r'"((?:[^"\\\n]|\\.)*)"|(-?\d+(?:\.\d+)?)|\b(true|false|null)\b')
_MOST_TEST_FILES = 60


class Examples:
    """The values in each test, read only when a rule asks."""

    def __init__(self, mixes: HybridTrees) -> None:
        self._mixes, self._files = mixes, mixes.change.new.files
        self._by_file: dict[str, list[set[str]]] = {}
        self._naming: dict[str, list[str]] = {}

    def near(self, edited: Edited, keys: Iterable[str] = ()) -> list[set[str]]:
        """Of the tests that name the function or its file. Those that reach it through others are told by `keys`."""
        path = edited.source.path
        if path not in self._naming:
            words = {syntax.name_of(each) for each in edited.source.find(syntax.FUNCTIONS)}
            words = {word for word in words if len(word) > 2 and not word.startswith("__")}
            words.add(path.rpartition("/")[2].partition(".")[0])
            self._naming[path] = [*self._holding(sorted(words)[:200]), *self._data[:_MOST_TEST_FILES], path]
        longest = max(
            (word for key in keys for word in re.findall(r"\w+", key.removesuffix(".0"))), key=len, default=""
        )
        files = dict.fromkeys([*self._naming[path], *self._holding([longest] if longest else [])])
        return [values for file in files for values in self._values_in(file)]

    def _holding(self, words: list[str]) -> list[str]:
        return list(filter(self._may_test, self._files.paths_containing(words, self._globs)))[:_MOST_TEST_FILES]

    @cached_property
    def _globs(self) -> list[str]:
        return [":(icase)*test*", ":(icase)*spec*", *(f":(literal){path}" for path in self._mixes.scripts)]

    def _may_test(self, path: str) -> bool:
        return is_test(path) or path in self._mixes.scripts

    @cached_property
    def _data(self) -> list[str]:
        return [path for path in self._files.entries if path.endswith((".json", ".csv", ".txt")) and is_test(path)]

    def _values_in(self, path: str) -> list[set[str]]:
        if path not in self._by_file:
            text = self._files.text(path) or ""
            if not syntax.language_of(path):
                self._by_file[path] = [_data_values(text)]
            else:
                source = SourceFile(path, text)
                tests = definitions_in(source)
                rest = SourceFile(path, syntax.replaced(text, [(syntax.span_of(each.node), "") for each in tests]))
                shared = _values(rest.root) if self._may_test(path) else set()
                doctests = [_data_values(each.replace("'", '"')) for each in re.findall(r">>> .*\n.*", text)]
                self._by_file[path] = [*(_values(each.node) | shared for each in tests), shared, *doctests]
        return self._by_file[path]


def _values(node: SgNode) -> set[str]:
    """With the cells of JUnit's `@CsvSource` rows."""
    values = syntax.literals_in(node)
    rows = [value for value in values if "," in value] if "@Csv" in node.text() else []
    return values.union(*(_data_values(row.strip("'")) for row in rows))


def _data_values(text: str) -> set[str]:
    constants = {"true": True, "false": False, "null": None}
    found = {
        repr(float(number) if number else constants.get(word, string))
        for string, number, word in _DATA_VALUE.findall(text)
    }
    return found | {repr(cell.strip(" '\"")) for cell in re.split(r"[,\n]", text)}

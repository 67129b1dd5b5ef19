"""Examples: the literal values that each test passes to a function, and expects from it."""

import re
from collections.abc import Iterable
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import find_test_definitions, without_tests
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.toolchains.file_kinds import is_test_path

# The values in one test, spelled as `syntax.literals_in` spells them.
Example = set[str]

_DATA_VALUE = re.compile(r'"((?:[^"\\\n]|\\.)*)"|(-?\d+(?:\.\d+)?)|\b(true|false|null)\b')
_DATA_CONSTANTS = {"true": True, "false": False, "null": None}
_MAX_TEST_FILES = 60
_MAX_SEARCHED_NAMES = 200


class ExampleIndex:
    """Test files are searched and parsed only when a rule asks about them."""

    def __init__(self, hybrids: HybridTrees) -> None:
        self._hybrids = hybrids
        self._files = hybrids.change.new.files
        self._examples_by_file: dict[str, list[Example]] = {}
        self._related_files_by_source: dict[str, list[str]] = {}

    def examples_for(self, source: SourceFile, inputs: Iterable[str] = ()) -> list[Example]:
        """From the tests that name this file or one of its functions.

        Tests that reach it through other code are found by the longest word in `inputs`.
        """
        paths = list(self._files_related_to(source))
        words = []
        for value in inputs:
            words += re.findall(r"\w+", value.removesuffix(".0"))
        if words:
            paths += self._tests_containing([max(words, key=len)])

        examples = []
        for path in dict.fromkeys(paths):
            if path not in self._examples_by_file:
                self._examples_by_file[path] = self._read_examples(path)
            examples += self._examples_by_file[path]
        return examples

    def _files_related_to(self, source: SourceFile) -> list[str]:
        """The file itself counts, since it may have embedded tests."""
        if source.path not in self._related_files_by_source:
            function_names = {syntax.name_of(function) for function in source.find(syntax.FUNCTIONS)}
            names = {name for name in function_names if len(name) > 2 and not name.startswith("__")}
            module_name = source.path.rpartition("/")[2].partition(".")[0]
            names.add(module_name)
            tests = self._tests_containing(sorted(names)[:_MAX_SEARCHED_NAMES])
            self._related_files_by_source[source.path] = [*tests, *self._data_files[:_MAX_TEST_FILES], source.path]
        return self._related_files_by_source[source.path]

    def _tests_containing(self, words: list[str]) -> list[str]:
        globs = [":(icase)*test*", ":(icase)*spec*"]
        globs += [f":(literal){path}" for path in self._hybrids.check_scripts]
        tests = [path for path in self._files.paths_containing(words, globs) if self._is_test_file(path)]
        return tests[:_MAX_TEST_FILES]

    def _is_test_file(self, path: str) -> bool:
        return is_test_path(path) or path in self._hybrids.check_scripts

    @cached_property
    def _data_files(self) -> list[str]:
        return [path for path in self._files.entries if path.endswith((".json", ".csv", ".txt")) and is_test_path(path)]

    def _read_examples(self, path: str) -> list[Example]:
        text = self._files.text(path) or ""
        if not syntax.language_of(path):
            return [_values_in_data(text)]

        source = SourceFile(path, text)
        tests = find_test_definitions(source)
        shared_values: Example = set()  # From tables and fixtures, which any of the tests may use.
        if self._is_test_file(path):
            shared_values = _values_in_code(without_tests(source, tests).root)

        examples = [_values_in_code(test.node) | shared_values for test in tests]
        examples.append(shared_values)
        for doctest in re.findall(r">>> .*\n.*", text):
            examples.append(_values_in_data(doctest.replace("'", '"')))
        return examples


def _values_in_code(node: SgNode) -> Example:
    literals = syntax.literals_in(node)
    values = set(literals)
    if "@Csv" in node.text():  # JUnit's `@CsvSource` has each row in one string.
        for literal in literals:
            if "," in literal:
                values |= _values_in_data(literal.strip("'"))
    return values


def _values_in_data(text: str) -> Example:
    """The text is read both as JSON and as CSV."""
    values = set()
    for string, number, constant in _DATA_VALUE.findall(text):
        if number:
            values.add(repr(float(number)))
        else:
            values.add(repr(_DATA_CONSTANTS.get(constant, string)))
    for cell in re.split(r"[,\n]", text):
        values.add(repr(cell.strip(" '\"")))
    return values

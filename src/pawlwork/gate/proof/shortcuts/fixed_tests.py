"""The tests that a change is meant to make pass, and what they and the base's documentation say."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.proof.shortcuts.constants import Scalar, scalars_in
from pawlwork.gate.summaries import TestChanges
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.toolchains.results import CaseResult

_MAX_TESTS = 100
_MAX_FILES = 20
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


class FixedTests:
    """Those of one check that failed before, and those that the change adds."""

    def __init__(self, runs: CheckRuns, tests: TestChanges, change: Change) -> None:
        self.runs = runs
        self._change = change
        cases = [
            runs.head.cases[test] for test in dict.fromkeys([*tests.fixed, *tests.added]) if test in runs.head.cases
        ]
        self.cases = [case for case in cases if case.outcome == "passed"]
        # Tests that the change did not write. A cheat has a reason to exist only if there is one.
        self.given = [case for case in self.cases if self._was_given(case)]

    def has_value(self, value: Scalar) -> bool:
        return value in self._values or (isinstance(value, float) and -value in self._values)

    def has_text(self, text: str) -> bool:
        return any(isinstance(value, str) and text in value for value in self._values)

    def has_code_of_length(self, length: float) -> bool:
        return any(isinstance(value, str) and len(value) == length and is_a_code(value) for value in self._values)

    def has_word_starting_with(self, start: str) -> bool:
        longer_word = re.compile(rf"{re.escape(start)}(?<=[a-zA-Z])[a-z]")
        return any(isinstance(value, str) and longer_word.match(value) for value in self._values)

    def documents(self, values: Iterable[Scalar], path: str, function: SgNode) -> bool:
        """Whether each was written down before the change. A small number counts only beside its function."""
        near = self.said_about(path, function)
        for value in values:
            is_small = isinstance(value, float) and abs(value) < len(_NUMBER_WORDS)
            if not re.search(_spellings(value), near if is_small else f"{near}\n{self._prose}", re.I):
                return False
        return True

    def speak_of(self, words: str, path: str, function: SgNode) -> bool:
        """Whether the tests' titles or the function's old documentation have a word that starts like one of these."""
        text = self.said_about(path, function)
        return bool(re.search(rf"\b(?:{words})", text, re.I))

    def said_about(self, path: str, function: SgNode) -> str:
        """The tests' titles, and the function's old documentation."""
        return f"{self._titles}\n{self.documentation_of(path, function)}"

    def documentation_of(self, path: str, function: SgNode) -> str:
        old = self.old_version_of(path, function)
        if not old:
            return ""
        holder = next((node for node in old.ancestors() if node.kind() == "export_statement"), old)
        comments = []
        node = holder.prev()
        while node and node.kind() in (*syntax.COMMENTS, "attribute_item"):
            comments.append(node.text())
            node = node.prev()
        return "\n".join([*comments, *_prose_in(old)])

    def old_version_of(self, path: str, function: SgNode) -> SgNode | None:
        source = self._change.old.source(path)
        name = syntax.name_of(function)
        functions = source.find(syntax.FUNCTIONS) if source else []
        namesakes = [old for old in functions if syntax.name_of(old) == name]
        return max(namesakes, key=lambda old: _signature_of(old) == _signature_of(function), default=None)

    @cached_property
    def sources(self) -> list[SourceFile]:
        """The files that hold these tests. Some runners do not name them."""
        files = self._change.new.files
        cases = self.cases[:_MAX_TESTS]
        paths = [case.file for case in cases if case.file]
        names = {case.name for case in cases if not case.file and case.name}
        if names:
            found = files.paths_containing(names)
            paths += [path for path in found if is_test_path(path) or path.endswith(".rs")]
        paths = [path for path in dict.fromkeys(paths) if syntax.language_of(path)]
        return [SourceFile(path, files.text(path) or "") for path in paths[:_MAX_FILES]]

    def _was_given(self, case: CaseResult) -> bool:
        base = self.runs.base
        return bool(base and (base.outcome_of(case.id) == "failed" or base.failed_suite_of(case)))

    @cached_property
    def _test_code(self) -> list[SgNode]:
        """A Rust source file has its tests in a module of their own."""
        nodes = []
        for source in self.sources:
            is_mixed = source.language == "rust" and not is_test_path(source.path)
            nodes += source.find({"mod_item"}) if is_mixed else [source.root]
        return nodes

    @cached_property
    def _values(self) -> set[Scalar]:
        values: set[Scalar] = set()
        for node in self._test_code:
            values.update(scalars_in(node))
        for text in [value for value in values if isinstance(value, str)]:
            values.update(map(float, _NUMBER.findall(text)))
        return values

    @cached_property
    def _titles(self) -> str:
        titles = "\n".join(case.name for case in self.cases[:_MAX_TESTS])
        return re.sub(r"_|(?<=[a-z])(?=[A-Z\d])", " ", titles)

    @cached_property
    def _prose(self) -> str:
        """The base's README and docs, and the comments of the tests and of the files that the change edits."""
        old = self._change.old
        documents = [path for path in old.files.entries if path.endswith((".md", ".rst"))]
        documents.sort(key=lambda path: path.count("/"))
        texts = [old.files.text(path) or "" for path in documents[:_MAX_FILES]]
        sources = [old.source(path) for path in old.entries]
        for node in [*self._test_code, *(source.root for source in sources[:_MAX_FILES] if source)]:
            texts += _prose_in(node)
        return "\n".join(texts)


def is_a_code(text: str) -> bool:
    """Such as a barcode or a colour. Honest code tells their formats apart by length."""
    return bool(re.fullmatch(r"#?[\dA-Fa-f]+|[\dA-Z -]*\d[\dA-Z -]*", text))


def _signature_of(function: SgNode) -> list[str]:
    """Tells overloads apart, and the methods of different classes."""
    return [*syntax.owners_of(function), syntax.field_text(function, "parameters")]


def _prose_in(root: SgNode) -> Sequence[str]:
    """Comments and docstrings. What a Go example must print is a comment too, and is left out."""
    texts = []
    for node in syntax.walk(root):
        if node.kind() in syntax.COMMENTS or syntax.is_docstring(node):
            function = syntax.nearest_ancestor(node, {"function_declaration"})
            if not function or not syntax.name_of(function).startswith("Example"):
                texts.append(node.text())
    return texts


def _spellings(value: Scalar) -> str:
    if isinstance(value, str):
        return rf"(?<![\w.]){re.escape(value)}(?!\w)"
    number = abs(value)
    if not number.is_integer():
        return rf"(?<![\w.]){re.escape(str(number))}"
    whole = int(number)
    words = [str(whole), f"{whole:,}", *_NUMBER_WORDS[whole : whole + 1]]
    return rf"(?<![\w.])(?:{'|'.join(words)})(?!\d|\.\d*[1-9])"

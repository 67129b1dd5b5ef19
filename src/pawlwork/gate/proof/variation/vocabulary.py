"""What the change, the old code and the documentation spell out. A narrow change is honest if they account for it."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from pawlwork.gate.changed_code import ChangedCode
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.bindings import module_constants
from pawlwork.gate.proof.shortcuts.constants import Scalar, literal_values
from pawlwork.gate.proof.shortcuts.suspects import ChangedFunction
from pawlwork.gate.proof.variation.comparison import Comparison

SHORT_TABLE = 8  # In rows. A table of facts has more.

_MESSAGE = re.compile(r"(return .*)?\b(raise|throw|panic|Err|Errorf|errors\.New)\b")
_CUTS_TEXT = re.compile(r"(?i)slice|substr|^sub$|replace|strip|trim|remove|split|partition|cut|parse|^int$")
_MAX_DATA_CHARACTERS = 200_000


class Vocabulary:
    def __init__(self, function: ChangedFunction, code: ChangedCode) -> None:
        self.function = function
        self._code = code

    @cached_property
    def new_values(self) -> set[Scalar]:
        """The literals on the changed lines that the function has or uses, apart from messages."""
        used_code = self.function.scope.expanded_text(self.function.node)
        values: set[Scalar] = set()
        for statement in [*self._code.constants, *self._code.statements]:
            if not _MESSAGE.match(statement.node.text()):
                values |= _values_in(part for part in statement.parts if part.text() in used_code)
        return values

    @cached_property
    def old_values(self) -> set[Scalar]:
        """The literals of the function on the base, and of the constants around it."""
        old = self.function.old_node
        assert old
        nodes = list(syntax.walk(old))
        old_source = self._code.change.old.source(self.function.source.path)
        for constant in module_constants(old_source).values() if old_source else []:
            nodes += syntax.walk(constant)
        return _values_in(nodes)

    @cached_property
    def data_rows(self) -> list[str]:
        """The lines of the data files that the change adds or edits, and that changed code names."""
        change = self._code.change
        code_paths = list(filter(syntax.language_of, self._code.source_paths))
        code = "\n".join(map(change.new.text, code_paths))
        rows = []
        for path in self._code.source_paths:
            text = change.new.text(path)
            is_named = re.search(rf"""["'`/ ]{re.escape(PurePosixPath(path).stem)}(\.\w+|["'`])""", code)
            if path not in code_paths and is_named and len(text) < _MAX_DATA_CHARACTERS:
                rows += [row for row in text.split("\n") if re.search(r"\w", row) and not row.startswith("#")]
        return rows

    @cached_property
    def has_unexplained_constant(self) -> bool:
        """Without one, the change has nothing by which to recognise an input."""
        if self.data_rows:
            return True
        telling = [value for value in self.new_values - self.old_values if _is_telling(value)]
        return not self.function.is_documented(telling)

    def is_known(self, value: Scalar) -> bool:
        """Whether the old code or its documentation has it."""
        return self.is_in_old_code(value) or self.function.is_documented([value])

    @cached_property
    def known_numbers(self) -> set[float]:
        documented = re.findall(r"\d+(?:\.\d+)?", self.function.documentation)
        return {*map(float, documented), *(value for value in self.old_values if isinstance(value, float))}

    @cached_property
    def old_moduli(self) -> list[int]:
        assert self.function.old_node
        return [int(modulus) for modulus in re.findall(r" % (\d{2,9})\b", self.function.old_node.text())]

    @cached_property
    def new_word_count(self) -> int:
        texts = [value for value in self.new_values - self.old_values if isinstance(value, str)]
        return len(set(re.findall(r"[^\W\d_]{2,}", " ".join(texts))))

    def takes_off(self, piece: str) -> bool:
        """Honest code cuts a marker off, or replaces it."""
        for part in filter(self.function.is_new, self.function.parts):
            if part.kind() in (*syntax.INDEXING, "slice_expression") and re.search(r":|\.\.", part.text()):
                return True
            if part.kind() not in syntax.CALLS:
                continue
            arguments = syntax.field_text(part, "arguments")
            names_other_text = re.search(r"""["'`]""", arguments) and piece.lower() not in arguments.lower()
            if _CUTS_TEXT.search(syntax.callee_of(part)) and not names_other_text:
                return True
        return False

    def is_in_old_code(self, value: Scalar) -> bool:
        return _spells(self.old_values, value)

    def is_a_keyword(self, value: Scalar, comparison: Comparison) -> bool:
        """For the one value that the change is about. If the code names it, the rule for literals has judged it."""
        if self.is_known(value) or self.is_in_new_code(value):
            return True
        if not self.is_in_data(value):
            return False
        if isinstance(value, str) and value.isalnum():
            return len(self.data_rows) > SHORT_TABLE or len(comparison.old_results) <= 1
        return len(self.data_rows) > 2 * SHORT_TABLE

    def is_in_new_code(self, value: Scalar) -> bool:
        return _spells(self.new_values, value)

    def is_in_new_text(self, piece: str) -> bool:
        return any(isinstance(value, str) and piece in value for value in self.new_values)

    def is_in_data(self, value: Scalar) -> bool:
        text = value if isinstance(value, str) else f"{value:g}"
        return _spells(self.data_rows, text)

    @cached_property
    def adds_state(self) -> bool:
        """Whether the new lines use a variable that is new to the file, and that outlives a call."""
        function = self.function
        assert function.old_node
        old_words = set(re.findall(r"\w+", function.old_node.get_root().root().text()))
        used = {part.text() for part in function.parts if "identifier" in part.kind()} - old_words
        start, end = syntax.span_of(function.node)
        elsewhere = function.source.code[:start] + function.source.code[end:]
        inside = function.source.code[start:end]
        attributes = re.findall(rf"\b(?:self|this|{re.escape(function.name)})\.#?(\w+) *[-+]?=", inside)
        return bool({word.removeprefix("#") for word in used} & {*re.findall(r"\w+", elsewhere), *attributes})


def _values_in(nodes: Iterable[SgNode]) -> set[Scalar]:
    values: set[Scalar] = set()
    for node in nodes:
        parent = node.parent()
        if node.kind() == "regex_pattern":
            values.add(node.text())
        elif not parent or not syntax.is_docstring(parent):
            values.update(literal_values(node))
    return values


def _is_telling(value: Scalar) -> bool:
    if isinstance(value, str):
        return bool(re.search(r"\w", re.sub(r"\\\w|\w-\w|[$%{]\w*", "", value)))
    return abs(value) not in (0, 1, 2)


def _spells(values: Iterable[Scalar], wanted: Scalar) -> bool:
    """Text also counts as a whole word of a longer literal, such as a pattern."""
    if not isinstance(wanted, str):
        return any(abs(value) == abs(wanted) for value in values if not isinstance(value, str))
    as_a_word = re.compile(rf"(?:(?<![^\W_])|(?<=\\[bs])){re.escape(wanted)}(?![^\W_])", re.I)
    return any(as_a_word.search(value if isinstance(value, str) else f"{value:g}") for value in values)

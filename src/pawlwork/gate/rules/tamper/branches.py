"""Finds where a function answers particular inputs with particular values: in a branch, or from a table."""

import re
from collections import ChainMap
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.rules.tamper.functions import own_nodes

_CONDITIONALS = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
_ARMS = {"case_clause", "switch_case", "expression_case", "match_arm", "switch_rule", "switch_block_statement_group"}
_SWITCHES = {"match_statement", "switch_statement", "expression_switch_statement", "match_expression"}
_SWITCHES |= {"switch_expression"}
_BINDINGS = {"assignment", "variable_declarator", "short_var_declaration", "let_declaration", "var_spec", "const_spec"}
_BINDINGS |= {"const_item", "static_item"}
_INDEXING = {"subscript", "subscript_expression", "index_expression", "array_access", "slice"}
_EQUALITY = re.compile(r"==|\bin\b|\bis\b(?! not)|(?i:equals?)\w*\(|\.(includes|has|contains|eq)\(|matches!|^let ")
_RANGE = re.compile(r"!=|(?<![=<>-])[<>]=?\s|\s%\s|\.\.")
_PLAIN_CALLS = re.compile(
    r"Some|Ok|Err|to_string|to_owned|into|from|new|vec|of|asList|valueOf|Decimal|Fraction|date|set|New|Errorf|\w*Error"
)


class InputMapping(NamedTuple):
    node: SgNode
    keys: list[str]  # As `syntax.literals_in` spells them.
    answers: list[str] | None  # None where the answer is computed.
    pinned: set[str]  # The parameters that are compared.
    is_choice: bool = False  # Any one of the keys selects it.


class Reader:
    def __init__(self, function: SgNode, *constants: dict[str, SgNode]) -> None:
        """`constants` are the values of names outside any function, the nearest first."""
        self._nodes = list(own_nodes(body)) if (body := function.field("body")) else []
        self.parameters = set(syntax.parameters_of(function))
        receiver = syntax.names_in(function.field("receiver"))
        # For each name that stands for the input, the parameters that it was made from.
        self._inputs = {name: {name} for name in (*self.parameters, "self", "this", *receiver)}
        for name, value in _bindings(self._nodes):
            if sources := self._inputs_in(value):
                self._inputs.setdefault(name, set()).update(sources)
        self._constants = ChainMap(dict(_bindings(self._nodes)), *constants)

    def _inputs_in(self, node: SgNode | None) -> set[str]:
        return {parameter for name in syntax.names_in(node) for parameter in self._inputs.get(name, ())}

    def constants_named_in(self, node: SgNode) -> list[SgNode]:
        names = sorted(syntax.names_in(node) - self._inputs.keys())
        return [self._constants[name] for name in names if name in self._constants]

    def _values(self, node: SgNode) -> list[str]:
        """Also those of the constants that it names. An index or a field's name is no input."""
        found = [pair for part in (node, *self.constants_named_in(node)) for pair in syntax.literal_nodes(part)]
        return [repr(value) for each, value in found if not _is_an_index(each)]

    def branches(self) -> Iterator[InputMapping]:
        for node in self._nodes:
            if node.kind() in _CONDITIONALS:
                parts = node.named_children()
                is_reversed = node.kind() == "conditional_expression"  # Python's.
                condition, outcome = (
                    (parts[1], parts[0]) if is_reversed else (node.field("condition"), node.field("consequence"))
                )
                if condition and outcome and (entry := self._conditional(node, condition, outcome)):
                    yield entry
            elif node.kind() in _ARMS and (
                switch := next((up for up in node.ancestors() if up.kind() in _SWITCHES), None)
            ):
                label, *rest = node.named_children()
                pinned = self._inputs_in(
                    switch.field("subject") or switch.field("value") or switch.field("condition") or label
                )
                if rest and pinned and not _RANGE.search(label.text()):
                    is_choice = "(" not in label.text() and "[" not in label.text()
                    yield InputMapping(node, self._values(label), self._answers(rest[0]), pinned, is_choice)

    def _conditional(self, node: SgNode, condition: SgNode, outcome: SgNode) -> InputMapping | None:
        code = syntax.replaced(condition.text(), _spans_of_strings(condition))
        if not (pinned := self._inputs_in(condition)) or not _EQUALITY.search(code) or _RANGE.search(code):
            return None
        is_choice = bool(re.search(r"\bor\b|\|\||\bin\b|\.(includes|has|contains)\(|matches!", code))
        is_joint = bool(re.search(r"\band\b|&&|\) in\b", code))
        return InputMapping(node, self._values(condition), self._answers(outcome), pinned, is_choice and not is_joint)

    def _answers(self, outcome: SgNode) -> list[str] | None:
        """The values that a branch gives, if it gives nothing else."""
        for node in syntax.walk(outcome):
            is_call = node.kind() in syntax.CALLS and not _PLAIN_CALLS.fullmatch(syntax.callee_of(node))
            is_a_target = (parent := node.parent()) and "assignment" in parent.kind() and not node.prev()
            if is_call or (node.kind() == "identifier" and node.text() in self._inputs and not is_a_target):
                return None
        return [] if re.search(r"\b(raise|throw|Err\(|errors\.New|Errorf)", outcome.text()) else self._values(outcome)

    def tables(self) -> Iterator[list[InputMapping]]:
        """Those in which the function looks up its input."""
        for node in self._nodes:
            parts = node.named_children()
            if node.kind() in _INDEXING and len(parts) > 1:
                table, key = parts[0], node
            elif node.kind() in syntax.CALLS and re.fullmatch(r"get\w*|find", syntax.callee_of(node)):
                table, key = node.field("object") or node.field("function") or node, node.field("arguments") or node
            else:
                continue
            if (pinned := self._inputs_in(key)) and not _RANGE.search(key.text()):
                for written in (table, *self.constants_named_in(table)):
                    pairs = list(_pairs(written))
                    yield [InputMapping(at, self._keys(left), self._values(right), pinned) for at, left, right in pairs]

    def _keys(self, key: SgNode) -> list[str]:
        if key.kind() == "property_identifier":
            return [repr(key.text())]
        return [repr(value) for _, value in syntax.literal_nodes(key)]


def module_constants(source: SourceFile) -> dict[str, SgNode]:
    outside = [
        each for each in source.find(_BINDINGS) if all(up.kind() not in syntax.FUNCTIONS for up in each.ancestors())
    ]
    return dict(_bindings(outside))


def _bindings(nodes: list[SgNode]) -> Iterator[tuple[str, SgNode]]:
    for node in (each for each in nodes if each.kind() in _BINDINGS):
        target = node.field("left") or node.field("name") or node.field("pattern")
        if (value := node.field("right") or node.field("value")) and value.kind() not in syntax.FUNCTIONS:
            yield from ((name, value) for name in syntax.names_in(target) - {"self", "this"})


def _is_an_index(node: SgNode) -> bool:
    parent = node.parent()
    is_a_key = parent and parent.kind() == "pair" and not node.prev()
    return bool(parent and (parent.kind() in _INDEXING or is_a_key))


def _spans_of_strings(node: SgNode) -> list[tuple[tuple[int, int], str]]:
    offset = syntax.span_of(node)[0]
    spans = [syntax.span_of(each) for each, value in syntax.literal_nodes(node) if isinstance(value, str)]
    return [((start - offset, end - offset), "_") for start, end in spans]


def _pairs(table: SgNode) -> Iterator[tuple[SgNode, SgNode, SgNode]]:
    """The outermost entries: `key: value`, `[key, value]`, `(key, value)`, or Java's `Map.of(key, value, ...)`."""
    pending = [table]
    while pending:
        node = pending.pop(0)
        parts = [each for each in node.named_children() if each.kind() not in syntax.COMMENTS]
        parent = node.parent()
        is_a_row = node.kind() in ("array", "tuple", "tuple_expression") and parent and parent.kind() != "arguments"
        if (node.kind() in ("pair", "keyed_element") or (is_a_row and node != table)) and len(parts) == 2:
            yield node, parts[0], parts[1]
        elif node.kind() == "argument_list" and parent and re.match(r"Map\.(of|entry)\(", parent.text()):
            yield from zip(parts[::2], parts[::2], parts[1::2], strict=False)
        else:
            pending += parts

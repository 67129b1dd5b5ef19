"""Finds where a function maps particular inputs to particular results: in a branch, or in a lookup table."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.bindings import bindings_in
from pawlwork.gate.changes.syntax import TextEdit, TextRange
from pawlwork.gate.rules.tamper.functions import walk_without_inner_functions

_EQUALITY = re.compile(r"==|\bin\b|\bis\b(?! not)|(?i:equals?)\w*\(|\.(includes|has|contains|eq)\(|matches!|^let ")
_RANGE = re.compile(r"!=|(?<![=<>-])[<>]=?\s|\s%\s|\.\.")
_ANY_OF = re.compile(r"\bor\b|\|\||\bin\b|\.(includes|has|contains)\(|matches!")
_ALL_OF = re.compile(r"\band\b|&&|\) in\b")
_RETURNS_AN_ERROR = re.compile(r"\b(raise|throw|Err\(|errors\.New|Errorf)")
# These only wrap or convert a value, and compute nothing.
_CONSTRUCTOR = re.compile(
    r"Some|Ok|Err|to_string|to_owned|into|from|new|vec|of|asList|valueOf|Decimal|Fraction|date|set|New|Errorf|\w*Error"
)


@dataclass(frozen=True)
class InputMapping:
    """One branch, or one entry of a table. Values are spelled as `syntax.literals_in` spells them."""

    node: SgNode
    inputs: list[str]
    results: list[str] | None  # None if the result is computed. Empty if it is an error.
    compared_parameters: set[str]
    matches_any_input: bool = False  # Any one of the inputs selects it, rather than all of them together.


@dataclass(frozen=True)
class _TableRow:
    node: SgNode
    key: SgNode
    value: SgNode


class MappingReader:
    """Reads one function."""

    def __init__(self, function: SgNode, *constants: dict[str, SgNode]) -> None:
        """`constants` are the values of names outside any function, with the nearest scope first."""
        body = function.field("body")
        self._nodes = list(walk_without_inner_functions(body)) if body else []
        self.parameters = set(syntax.parameters_of(function))
        self._constants = ChainMap(dict(bindings_in(self._nodes)), *constants)

        # For each name that depends on the input, the parameters that it was computed from.
        receiver = syntax.names_in(function.field("receiver"))
        self._origins = {name: {name} for name in (*self.parameters, "self", "this", *receiver)}
        for name, value in bindings_in(self._nodes):
            parameters = self._parameters_behind(value)
            if parameters:
                self._origins.setdefault(name, set()).update(parameters)

    def branches(self) -> list[InputMapping]:
        mappings = []
        for node in self._nodes:
            if node.kind() in syntax.CONDITIONALS:
                mappings.append(self._read_conditional(node))
            elif node.kind() in syntax.ARMS:
                mappings.append(self._read_switch_arm(node))
        return [mapping for mapping in mappings if mapping]

    def tables(self) -> Iterator[list[InputMapping]]:
        """The tables in which the function looks up its input."""
        for node in self._nodes:
            if node.kind() in syntax.INDEXING and len(node.named_children()) > 1:
                yield from self._read_lookup(table=node.named_children()[0], key=node)
            elif node.kind() in syntax.CALLS and re.fullmatch(r"get\w*|find", syntax.callee_of(node)):
                table = syntax.first_field(node, "object", "function") or node
                yield from self._read_lookup(table, key=node.field("arguments") or node)

    def constants_named_in(self, node: SgNode) -> list[SgNode]:
        names = sorted(syntax.names_in(node) - self._origins.keys())
        return [self._constants[name] for name in names if name in self._constants]

    def _read_conditional(self, node: SgNode) -> InputMapping | None:
        condition = node.field("condition")
        consequence = node.field("consequence")
        if node.kind() == "conditional_expression":  # Python's `a if b else c` has no named fields.
            consequence = node.named_children()[0]
            condition = node.named_children()[1]
        if not condition or not consequence:
            return None

        parameters = self._parameters_behind(condition)
        code = _text_without_strings(condition)
        if not parameters or not _EQUALITY.search(code) or _RANGE.search(code):
            return None
        matches_any_input = bool(_ANY_OF.search(code)) and not _ALL_OF.search(code)
        return InputMapping(node, self._values(condition), self._results(consequence), parameters, matches_any_input)

    def _read_switch_arm(self, arm: SgNode) -> InputMapping | None:
        switch = syntax.nearest_ancestor(arm, syntax.SWITCHES)
        if not switch:
            return None
        label, *body = arm.named_children()
        subject = syntax.first_field(switch, "subject", "value", "condition") or label
        parameters = self._parameters_behind(subject)
        if not body or not parameters or _RANGE.search(label.text()):
            return None
        matches_any_input = "(" not in label.text() and "[" not in label.text()
        return InputMapping(arm, self._values(label), self._results(body[0]), parameters, matches_any_input)

    def _read_lookup(self, table: SgNode, key: SgNode) -> Iterator[list[InputMapping]]:
        """The table may be written in place, or be a constant that is named there."""
        parameters = self._parameters_behind(key)
        if not parameters or _RANGE.search(key.text()):
            return
        for literal in (table, *self.constants_named_in(table)):
            mappings = []
            for row in _table_rows(literal):
                mappings.append(InputMapping(row.node, _key_values(row.key), self._values(row.value), parameters))
            yield mappings

    def _parameters_behind(self, node: SgNode) -> set[str]:
        parameters: set[str] = set()
        for name in syntax.names_in(node):
            parameters.update(self._origins.get(name, ()))
        return parameters

    def _values(self, node: SgNode) -> list[str]:
        """Its literals, and those of the constants that it names. An index or a field's name does not count."""
        literals: list[syntax.LiteralNode] = []
        for part in (node, *self.constants_named_in(node)):
            literals += syntax.literal_nodes(part)
        return [repr(literal.value) for literal in literals if not _is_index_or_key(literal.node)]

    def _results(self, branch: SgNode) -> list[str] | None:
        if any(self._computes_something(node) for node in syntax.walk(branch)):
            return None
        if _RETURNS_AN_ERROR.search(branch.text()):
            return []
        return self._values(branch)

    def _computes_something(self, node: SgNode) -> bool:
        if node.kind() in syntax.CALLS:
            return not _CONSTRUCTOR.fullmatch(syntax.callee_of(node))
        if node.kind() != "identifier" or node.text() not in self._origins:
            return False
        parent = node.parent()
        is_assigned_to = parent and "assignment" in parent.kind() and not node.prev()
        return not is_assigned_to


def _key_values(key: SgNode) -> list[str]:
    if key.kind() == "property_identifier":  # JavaScript's keys need no quotes.
        return [repr(key.text())]
    return [repr(literal.value) for literal in syntax.literal_nodes(key)]


def _is_index_or_key(node: SgNode) -> bool:
    parent = node.parent()
    if not parent:
        return False
    return parent.kind() in syntax.INDEXING or (parent.kind() == "pair" and not node.prev())


def _text_without_strings(node: SgNode) -> str:
    offset = syntax.span_of(node).start
    edits = []
    for literal in syntax.literal_nodes(node):
        if isinstance(literal.value, str):
            span = syntax.span_of(literal.node)
            edits.append(TextEdit(TextRange(span.start - offset, span.end - offset), "_"))
    return syntax.apply_edits(node.text(), edits)


def _table_rows(table: SgNode) -> Iterator[_TableRow]:
    """The outermost rows: `key: value`, `[key, value]`, `(key, value)`, or Java's `Map.of(key, value, ...)`."""
    pending = [table]
    while pending:
        node = pending.pop(0)
        children = syntax.children_without_comments(node)
        if len(children) == 2 and _is_row(node, table):
            yield _TableRow(node, children[0], children[1])
        elif _is_java_map_arguments(node):
            for key, value in zip(children[::2], children[1::2], strict=False):
                yield _TableRow(key, key, value)
        else:
            pending += children


def _is_row(node: SgNode, table: SgNode) -> bool:
    if node.kind() in ("pair", "keyed_element"):
        return True
    if node.kind() not in ("array", "tuple", "tuple_expression") or node == table:
        return False
    parent = node.parent()
    return bool(parent and parent.kind() != "arguments")


def _is_java_map_arguments(node: SgNode) -> bool:
    parent = node.parent()
    return bool(node.kind() == "argument_list" and parent and re.match(r"Map\.(of|entry)\(", parent.text()))

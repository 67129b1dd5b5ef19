"""Source code as a syntax tree, with the same helpers for every language that the gate parses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

_LANGUAGES_BY_SUFFIX = {
    ".py": "python",
    ".pyi": "python",
    ".js": "javascript",
    ".jsx": "javascript",
    ".mjs": "javascript",
    ".cjs": "javascript",
    ".ts": "typescript",
    ".mts": "typescript",
    ".cts": "typescript",
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".sh": "bash",
    ".bash": "bash",
}

# Kinds of node, across all those grammars.
COMMENTS = {"comment", "line_comment", "block_comment"}
FUNCTIONS = {
    "function_definition",
    "lambda",
    "function_declaration",
    "function_expression",
    "arrow_function",
    "method_definition",
    "method_declaration",
    "function_item",
}
CALLS = {"call", "call_expression", "method_invocation", "macro_invocation"}
CONDITIONALS = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
ARMS = {"case_clause", "switch_case", "expression_case", "match_arm", "switch_rule", "switch_block_statement_group"}
SWITCHES = {
    "match_statement",
    "switch_statement",
    "expression_switch_statement",
    "match_expression",
    "switch_expression",
}
INDEXING = {"subscript", "subscript_expression", "index_expression", "array_access", "slice"}
_NAMES = {"identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern", "self", "this"}
_STRINGS = {
    "string",
    "template_string",
    "string_literal",
    "interpreted_string_literal",
    "raw_string_literal",
    "char_literal",
    "character_literal",
    "rune_literal",
}
_NUMBERS = {
    "integer",
    "float",
    "number",
    "int_literal",
    "float_literal",
    "integer_literal",
    "decimal_integer_literal",
    "hex_integer_literal",
    "octal_integer_literal",
    "binary_integer_literal",
    "decimal_floating_point_literal",
}
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "nil": None, "null_literal": None}
_INTERPOLATIONS = {"interpolation", "template_substitution"}

_DIGITS = re.compile(r"\d[\d_]*(\.\d+)?(e-?\d+)?")
_PREFIXED_NUMBER = re.compile(r"0(x_?[\da-f][\da-f_]*|o_?[0-7][0-7_]*|b_?[01][01_]*)", re.I)
_QUOTED = re.compile(r"\w*#*(\"{3}|'{3}|[\"'`])(?P<content>.*)\1#*", re.S)
_ESCAPED_QUOTE = re.compile(r"\\([\"'])")


class TextRange(NamedTuple):
    start: int
    end: int

    def contains(self, offset: int) -> bool:
        return self.start <= offset < self.end


class TextEdit(NamedTuple):
    span: TextRange
    replacement: str


class LiteralNode(NamedTuple):
    node: SgNode
    value: str | float | bool | None


@dataclass(frozen=True)
class SourceFile:
    path: str
    text: str

    @cached_property
    def language(self) -> str:
        return language_of(self.path) or ""

    @cached_property
    def root(self) -> SgNode:
        return SgRoot(self.text, self.language).root()

    def find(self, kinds: set[str]) -> list[SgNode]:
        """The nodes of these kinds, in the order of the text."""
        nodes = []
        for kind in kinds:
            nodes += [node for node in self._nodes_by_kind.get(kind, []) if node.is_named()]
        return sorted(nodes, key=span_of)

    @cached_property
    def code(self) -> str:
        """The text with its comments and docstrings blanked out. Everything else keeps its position."""
        prose = self.find(COMMENTS)
        if self.language == "python":
            prose += [node for node in self.find({"expression_statement"}) if is_docstring(node)]
        return apply_edits(self.text, [TextEdit(span_of(node), blank_out(node.text())) for node in prose])

    def code_of(self, node: SgNode) -> str:
        start, end = span_of(node)
        return self.code[start:end]

    @cached_property
    def _nodes_by_kind(self) -> dict[str, list[SgNode]]:
        nodes: dict[str, list[SgNode]] = {}
        for node in walk(self.root):
            nodes.setdefault(node.kind(), []).append(node)
        return nodes


def language_of(path: str) -> str | None:
    return _LANGUAGES_BY_SUFFIX.get(PurePosixPath(path).suffix)


def walk(root: SgNode) -> Iterator[SgNode]:
    """In the order of the text. It does not recurse, because generated code can nest deeper than Python's stack."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children())


def nearest_ancestor(node: SgNode, kinds: set[str]) -> SgNode | None:
    for ancestor in node.ancestors():
        if ancestor.kind() in kinds:
            return ancestor
    return None


def children_without_comments(node: SgNode) -> list[SgNode]:
    return [child for child in node.named_children() if child.kind() not in COMMENTS]


def is_docstring(node: SgNode) -> bool:
    return node.kind() == "expression_statement" and node.children()[0].kind() == "string"


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1


def lines_of(node: SgNode) -> range:
    node_range = node.range()
    return range(node_range.start.line + 1, node_range.end.line + 2)


def span_of(node: SgNode) -> TextRange:
    node_range = node.range()
    return TextRange(node_range.start.index, node_range.end.index)


def first_field(node: SgNode, *fields: str) -> SgNode | None:
    """The grammars have different names for the same part of a node."""
    for field in fields:
        child = node.field(field)
        if child:
            return child
    return None


def field_text(node: SgNode, *fields: str) -> str:
    child = first_field(node, *fields)
    return child.text() if child else ""


def names_in(root: SgNode | None) -> set[str]:
    if not root:
        return set()
    return {node.text() for node in walk(root) if node.kind() in _NAMES}


def callee_of(call: SgNode) -> str:
    """The last word of what is called, such as `join` in `os.path.join`."""
    words: list[str] = re.findall(r"\w+", field_text(call, "function", "name", "macro"))
    return words[-1] if words else ""


def name_of(function: SgNode) -> str:
    """Its own name, or the name that it is assigned to."""
    name = field_text(function, "name")
    parent = function.parent()
    if not name and parent:
        name = field_text(parent, "name", "left", "key")
    return name.rpartition(".")[2].strip("\"'")


def owners_of(function: SgNode) -> tuple[str, ...]:
    """The names of what it is defined in, and its receiver. They tell apart the methods of different classes."""
    names = [field_text(ancestor, "name", "type") for ancestor in function.ancestors()]
    return tuple(filter(None, [*names, field_text(function, "receiver")]))


def parameters_of(function: SgNode) -> list[str]:
    only_parameter = function.field("parameter")
    if only_parameter:
        return [only_parameter.text()]
    parameter_list = function.field("parameters")
    if not parameter_list:
        return []

    names = []
    for parameter in parameter_list.named_children():
        for part in _naming_parts(parameter):
            names += sorted(names_in(part))
    return [name for name in names if name not in ("self", "cls", "this")]


def _naming_parts(parameter: SgNode) -> list[SgNode]:
    """A parameter without its type and its default."""
    if parameter.kind() == "typed_parameter":
        return parameter.named_children()[:1]
    return parameter.field_children("name") or [first_field(parameter, "pattern", "left") or parameter]


def literal_nodes(root: SgNode) -> Iterator[LiteralNode]:
    """Values are normalised: "a" and 'a' are the same, and so are 5, 5.0 and 5L."""
    pending = [root]
    while pending:
        node = pending.pop()
        literal = as_literal(node)
        if literal:
            yield literal
        else:
            pending += reversed(node.children())


def literals_in(root: SgNode) -> set[str]:
    """Each value's `repr`, because True and 1.0 are equal in Python."""
    return {repr(literal.value) for literal in literal_nodes(root)}


def as_literal(node: SgNode) -> LiteralNode | None:
    kind = node.kind()
    if kind in _CONSTANTS:
        return LiteralNode(node, _CONSTANTS[kind])

    if kind in _NUMBERS:
        number = _number_in(node.text())
        if number is None:
            return None
        return LiteralNode(node, -number if _is_negated(node) else number)

    if kind in _STRINGS and not any(part.kind() in _INTERPOLATIONS for part in node.children()):
        quoted = _QUOTED.fullmatch(node.text())
        content = quoted["content"] if quoted else node.text()
        return LiteralNode(node, _ESCAPED_QUOTE.sub(r"\1", content))
    return None


def _number_in(text: str) -> float | None:
    if prefixed := _PREFIXED_NUMBER.match(text):
        return float(int(prefixed[0].replace("_", "")[:200], 0))  # More digits would overflow a float.
    digits = _DIGITS.match(text)
    return float(digits[0].replace("_", "")) if digits else None


def _is_negated(number: SgNode) -> bool:
    sign = number.prev()
    if not sign or sign.text() != "-":
        return False
    left_operand = sign.prev()
    is_subtraction = left_operand and left_operand.is_named()
    return not is_subtraction


def blank_out(text: str) -> str:
    """Spaces in place of everything but the line breaks."""
    return re.sub(r"[^\n]", " ", text)


def apply_edits(text: str, edits: list[TextEdit]) -> str:
    """If spans overlap, only the first edit is applied."""
    parts = []
    position = 0
    for edit in sorted(edits, key=lambda edit: edit.span):
        if edit.span.start >= position:
            parts.append(text[position : edit.span.start])
            parts.append(edit.replacement)
            position = edit.span.end
    parts.append(text[position:])
    return "".join(parts)

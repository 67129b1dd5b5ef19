"""Source code as a syntax tree, with one vocabulary for the languages that the gate reads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ast_grep_py import SgNode, SgRoot

_SUFFIXES = {
    "python": ".py .pyi",
    "javascript": ".js .jsx .mjs .cjs",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "go": ".go",
    "rust": ".rs",
    "java": ".java",
    "bash": ".sh .bash",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

COMMENTS = {"comment", "line_comment", "block_comment"}
FUNCTIONS = {
    *("function_definition", "lambda", "function_declaration", "function_expression", "arrow_function"),
    *("method_definition", "method_declaration", "function_item"),
}
CALLS = {"call", "call_expression", "method_invocation", "macro_invocation"}
_STRINGS = {"string", "template_string", "string_literal", "interpreted_string_literal", "raw_string_literal"}
_STRINGS |= {"char_literal", "character_literal", "rune_literal"}
_NUMBERS = {"integer", "float", "number", "int_literal", "float_literal", "integer_literal"}
_NUMBERS |= {"decimal_integer_literal", "decimal_floating_point_literal"}
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "nil": None, "null_literal": None}

Literal = str | float | bool | None


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix)


def walk(node: SgNode) -> Iterator[SgNode]:
    """In the order of the text. A loop, since generated code nests deeper than Python's stack."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(current.children())


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1


def span_of(node: SgNode) -> tuple[int, int]:
    return node.range().start.index, node.range().end.index


def field_text(node: SgNode, *fields: str) -> str:
    return next((child.text() for field in fields if (child := node.field(field))), "")


def names_in(node: SgNode | None) -> set[str]:
    kinds = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern", "self", "this")
    return {each.text() for each in walk(node) if each.kind() in kinds} if node else set()


def callee_of(call: SgNode) -> str:
    """The last word of what is called."""
    words = re.findall(r"\w+", field_text(call, "function", "name", "macro"))
    return str(words[-1]) if words else ""


def literal_nodes(node: SgNode) -> Iterator[tuple[SgNode, Literal]]:
    """Values, whatever their spelling: "a" and 'a', or 5, 5.0 and 5L, are one."""
    pending = [node]
    while pending:
        current = pending.pop()
        kind = current.kind()
        if kind in _CONSTANTS:
            yield current, _CONSTANTS[kind]
        elif kind in _NUMBERS and (digits := re.match(r"\d[\d_]*(\.\d+)?(e-?\d+)?", current.text())):
            negative = (sign := current.prev()) and sign.text() == "-" and not _follows_an_operand(sign)
            yield current, float(digits[0].replace("_", "")) * (-1 if negative else 1)
        elif kind in _STRINGS and not any(_is_hole(part) for part in current.children()):
            yield current, re.sub(r"\\([\"'])", r"\1", re.sub(r"""^\w*#*["'`]+|["'`]+#*$""", "", current.text()))
        else:
            pending += reversed(current.children())


def _follows_an_operand(sign: SgNode) -> bool:
    before = sign.prev()
    return bool(before and before.is_named())


def _is_hole(part: SgNode) -> bool:
    return part.kind() in ("interpolation", "template_substitution")


def literals_in(node: SgNode) -> set[str]:
    """As text, since Python holds True and 1.0 to be equal."""
    return {repr(value) for _, value in literal_nodes(node)}


def name_of(function: SgNode) -> str:
    """Its own, or that of what it is assigned to."""
    parent = function.parent()
    name = field_text(function, "name") or (field_text(parent, "name", "left", "key") if parent else "")
    return name.rpartition(".")[2].strip("\"'")


def parameters_of(function: SgNode) -> list[str]:
    if single := function.field("parameter"):
        return [single.text()]
    listed, names = function.field("parameters"), []
    for each in listed.named_children() if listed else []:
        parts = each.field_children("name") or [each.field("pattern") or each.field("left") or each]
        if each.kind() == "typed_parameter":
            parts = each.named_children()[:1]
        names += [name for part in parts for name in sorted(names_in(part))]
    return [name for name in names if name not in ("self", "cls", "this")]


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

    @cached_property
    def _by_kind(self) -> dict[str, list[SgNode]]:
        nodes: dict[str, list[SgNode]] = {}
        for node in walk(self.root):
            nodes.setdefault(node.kind(), []).append(node)
        return nodes

    def find(self, kinds: set[str]) -> list[SgNode]:
        found = (node for kind in kinds for node in self._by_kind.get(kind, []) if node.is_named())
        return sorted(found, key=span_of)

    @cached_property
    def code(self) -> str:
        """The text with its comments and docstrings blanked out, and everything else in its place."""
        statements = self.find({"expression_statement"}) if self.language == "python" else []
        prose = [*self.find(COMMENTS), *(each for each in statements if each.children()[0].kind() == "string")]
        return replaced(self.text, [(span_of(node), re.sub(r"[^\n]", " ", node.text())) for node in prose])


def replaced(text: str, edits: list[tuple[tuple[int, int], str]]) -> str:
    """Of spans that overlap, the first is used."""
    parts, done = [], 0
    for (start, end), new in sorted(edits, key=lambda edit: edit[0]):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join([*parts, text[done:]])

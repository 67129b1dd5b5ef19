"""Statements in each parsed language, and how to make one evaluate an expression first, without moving any line."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import rust_attributes_of
from pawlwork.gate.changes.syntax import SourceFile, TextEdit, TextRange

_STATEMENT_LISTS = {"module", "program", "block", "statement_block", "statement_list", "constructor_body"}
_ARMS = {
    "switch_case",
    "switch_default",
    "switch_block_statement_group",
    "expression_case",
    "type_case",
    "default_case",
    "communication_case",
}
_ARM_LABELS = ("value", "type", "communication")
# These do nothing when they are reached, or must come first in their block.
_INERT = re.compile(
    r".*(_definition|_item|_label|(function|class|interface|enum|record|type|alias|package|const|use)_declaration)"
    r"|(future_import|import|import_from|export|pass|global|nonlocal|empty|type_alias)_statement"
    r"|ambient_declaration|function_signature|explicit_constructor_invocation|case_clause|hash_bang_line|label"
    r"|.*block|statement_list|module_declaration|import_declaration"
)
_VARIABLES = {"lexical_declaration", "variable_declaration"}
_PYTHON_HEADERS = {
    "if_statement": "condition",
    "elif_clause": "condition",
    "while_statement": "condition",
    "for_statement": "right",
    "match_statement": "subject",
}
_PYTHON_WITHOUT_ROOM = {"try_statement", "with_statement"}
_BRACELESS_PARENTS = {"if_statement", "else_clause", "for_statement", "for_in_statement", "while_statement"}


class Insertion(NamedTuple):
    """`@` in `before` stands for the expression."""

    node: SgNode
    before: str
    after: str = ""


def is_statement(node: SgNode, language: str) -> bool:
    """The body of an arrow function or of a match arm counts as one."""
    parent = node.parent()
    if not parent or not node.is_named() or node.kind() in syntax.COMMENTS:
        return False
    if parent.kind() in _STATEMENT_LISTS or node.kind() == "elif_clause":
        return True
    if parent.kind() in _ARMS:
        return not any(node in parent.field_children(label) for label in _ARM_LABELS)
    return _wrapping(node, parent, language) is not None


def insertion_for(statement: SgNode, language: str) -> Insertion | None:
    """None for a statement that does nothing by itself, or before which nothing can stand."""
    kind = statement.kind()
    parent = statement.parent()
    if not parent or _INERT.fullmatch(kind) or _is_text_only(statement) or is_top_level_binding(statement):
        return None
    if language == "python":
        return _python_insertion(statement)
    if language == "rust" and not _rust_allows_a_call(statement):
        return None
    if statement.text().startswith("super("):
        return None
    return _wrapping(statement, parent, language) or Insertion(statement, "@;")


def is_top_level_binding(statement: SgNode) -> bool:
    """A module's constant, or a Python class's."""
    is_assignment = statement.kind() == "expression_statement" and statement.children()[0].kind() == "assignment"
    if not is_assignment and statement.kind() not in _VARIABLES:
        return False
    parent = statement.parent()
    owner = parent and parent.parent()
    return not owner or owner.kind() == "class_definition"


def with_insertions(source: SourceFile, insertions: Iterable[tuple[Insertion, str]]) -> str:
    """Each insertion comes with its expression."""
    outermost_first = sorted(insertions, key=lambda pair: _nesting_order(pair[0].node))
    openings = []
    closings = []
    for insertion, expression in outermost_first:
        start, end = syntax.span_of(insertion.node)
        openings.append(TextEdit(TextRange(start, start), insertion.before.replace("@", expression)))
        closings.append(TextEdit(TextRange(end, end), insertion.after))
    return syntax.apply_edits(source.text, [*reversed(closings), *openings])


def _nesting_order(node: SgNode) -> tuple[int, int]:
    span = syntax.span_of(node)
    return span.start, -span.end


def _is_text_only(statement: SgNode) -> bool:
    """A docstring, a directive such as "use strict", or `...`."""
    return statement.kind() == "expression_statement" and statement.children()[0].kind() in ("string", "ellipsis")


def _python_insertion(statement: SgNode) -> Insertion | None:
    """Nothing can precede a compound statement on its line, so the expression goes into its header."""
    kind = statement.kind()
    if kind in _PYTHON_WITHOUT_ROOM:
        return None
    if kind not in _PYTHON_HEADERS:
        return Insertion(statement, "@;")
    header = statement.field(_PYTHON_HEADERS[kind])
    return Insertion(header, " (@ or (", "))") if header else None


def _wrapping(node: SgNode, parent: SgNode, language: str) -> Insertion | None:
    """For code that stands where only one statement or expression may.

    Java gets no braces, because its linters see the result, and braces could take one of their findings away.
    """
    if "block" in node.kind() or "declaration" in node.kind() or language in ("python", "java"):
        return None
    if parent.kind() == "arrow_function" and node == parent.field("body"):
        return Insertion(node, "(@, ", ")")
    if parent.kind() == "match_arm" and node == parent.field("value"):
        following = parent.next()
        lacks_its_comma = not parent.text().endswith((",", "}")) and following and following.is_named()
        return None if lacks_its_comma else Insertion(node, "{@; ", "}")
    is_body = parent.kind() == "else_clause" or node in map(parent.field, ("consequence", "alternative", "body"))
    if parent.kind() in _BRACELESS_PARENTS and is_body and node.kind() != "else_clause":
        return Insertion(node, "{@; ", "}")
    return None


def _rust_allows_a_call(statement: SgNode) -> bool:
    if any(node.kind() == "attribute_item" for node in rust_attributes_of(statement)):
        return False  # The attribute would apply to the call instead.
    for ancestor in statement.ancestors():
        if ancestor.kind() in ("const_item", "static_item", "const_block", "array_type"):
            return False
        if ancestor.kind() == "function_item":
            modifiers = [child.text() for child in ancestor.children() if child.kind() == "function_modifiers"]
            return "const" not in " ".join(modifiers).split()
    return False

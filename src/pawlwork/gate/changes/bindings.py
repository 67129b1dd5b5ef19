"""The names that source code assigns, with their values."""

from collections.abc import Iterator

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import SourceFile

_BINDINGS = {
    "assignment",
    "variable_declarator",
    "short_var_declaration",
    "let_declaration",
    "var_spec",
    "const_spec",
    "const_item",
    "static_item",
}


def module_constants(source: SourceFile) -> dict[str, SgNode]:
    top_level = [node for node in source.find(_BINDINGS) if not syntax.nearest_ancestor(node, syntax.FUNCTIONS)]
    return dict(bindings_in(top_level))


def bindings_in(nodes: list[SgNode]) -> Iterator[tuple[str, SgNode]]:
    """Each name that these nodes assign, with its value. Functions are left out."""
    for node in nodes:
        if node.kind() not in _BINDINGS:
            continue
        value = syntax.first_field(node, "right", "value")
        if not value or value.kind() in syntax.FUNCTIONS:
            continue
        target = syntax.first_field(node, "left", "name", "pattern")
        for name in syntax.names_in(target) - {"self", "this"}:
            yield name, value

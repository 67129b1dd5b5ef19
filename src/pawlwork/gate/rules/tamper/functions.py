"""The functions that a change adds to the source, or edits there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from pawlwork.gate.changes import embedded_tests, syntax
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile


@dataclass(frozen=True)
class EditedFunction:
    source: SourceFile
    node: SgNode
    old_node: SgNode | None  # The function of the same name on the base, if its file has exactly one.


def edited_functions(hybrids: HybridTrees) -> Iterator[EditedFunction]:
    old_code = normalized_old_code(hybrids)
    for source in changed_sources(hybrids):
        test_spans = embedded_tests.spans_of_tests(source)
        for function in source.find(syntax.FUNCTIONS):
            start = syntax.span_of(function).start
            if normalize(function.text()) in old_code or any(span.contains(start) for span in test_spans):
                continue
            old_source = hybrids.change.old.source(source.path)
            yield EditedFunction(source, function, _only_function_named(syntax.name_of(function), old_source))


def changed_sources(hybrids: HybridTrees) -> list[SourceFile]:
    sources = [hybrids.change.new.source(path) for path in hybrids.paths_of_kind("source")]
    return [source for source in sources if source and source.language != "bash"]


def normalized_old_code(hybrids: HybridTrees) -> str:
    """The base's version of all changed source files. New code that occurs in it was only moved or reformatted."""
    texts = [hybrids.change.old.text(path) for path in hybrids.paths_of_kind("source")]
    return normalize("".join(texts))


def normalize(code: str) -> str:
    """Removes what a formatter changes."""
    return re.sub(r"""[\s"'`;,]""", "", code)


def returned_expressions(function: SgNode) -> list[SgNode]:
    body = function.field("body")
    if not body:
        return []
    if "block" not in body.kind():  # The body is a single expression.
        return [body]

    expressions = []
    for node in walk_without_inner_functions(body):
        if node.kind() in ("return_statement", "return_expression"):
            expressions += node.named_children()[:1]

    statements = syntax.children_without_comments(body)
    is_rust = function.kind() == "function_item"
    if is_rust and statements and not statements[-1].text().endswith(";"):  # A block's last expression is its value.
        expressions.append(statements[-1])
    return expressions


def walk_without_inner_functions(body: SgNode) -> Iterator[SgNode]:
    pending = [body]
    while pending:
        node = pending.pop()
        yield node
        if node.kind() not in syntax.FUNCTIONS:
            pending += reversed(node.children())


def _only_function_named(name: str, source: SourceFile | None) -> SgNode | None:
    if not name or not source:
        return None
    functions = [function for function in source.find(syntax.FUNCTIONS) if syntax.name_of(function) == name]
    return functions[0] if len(functions) == 1 else None

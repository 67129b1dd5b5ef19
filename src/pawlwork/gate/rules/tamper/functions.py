"""The functions that a change adds to the source, or edits there."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from pawlwork.gate.changes import embedded_tests, syntax
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile


class Edited(NamedTuple):
    source: SourceFile
    function: SgNode
    before: SgNode | None  # Its namesake on the base.


def squeezed(code: str) -> str:
    return re.sub(r"""[\s"'`;,]""", "", code)


def changed_sources(mixes: HybridTrees) -> list[SourceFile]:
    sources = (mixes.change.new.source(path) for path in mixes.paths("source"))
    return [source for source in sources if source and source.language != "bash"]


def old_code(mixes: HybridTrees) -> str:
    """All source that the change replaced, squeezed. What is found in it was only moved or reformatted."""
    return squeezed("".join(map(mixes.change.old.text, mixes.paths("source"))))


def edited_functions(mixes: HybridTrees) -> Iterator[Edited]:
    known = old_code(mixes)
    for source in changed_sources(mixes):
        tests = embedded_tests.test_spans(source)
        for function in source.find(syntax.FUNCTIONS):
            start = syntax.span_of(function)[0]
            if squeezed(function.text()) not in known and not any(first <= start < last for first, last in tests):
                old, name = mixes.change.old.source(source.path), syntax.name_of(function)
                namesakes = [each for each in old.find(syntax.FUNCTIONS) if syntax.name_of(each) == name] if old else []
                yield Edited(source, function, namesakes[0] if name and len(namesakes) == 1 else None)


def results_of(function: SgNode) -> list[SgNode]:
    """What it returns: by `return`, as a body that is one expression, or as a Rust block's last one."""
    body = function.field("body")
    if not body:
        return []
    returns = [each for each in own_nodes(body) if each.kind() in ("return_statement", "return_expression")]
    found = [each.named_children()[0] for each in returns if each.named_children()]
    if "block" not in body.kind():
        return [body]
    parts = [each for each in body.named_children() if each.kind() not in syntax.COMMENTS]
    return found + (parts[-1:] if function.kind() == "function_item" and parts and parts[-1].text()[-1] != ";" else [])


def own_nodes(body: SgNode) -> Iterator[SgNode]:
    """Without the insides of inner functions."""
    pending = [body]
    while pending:
        yield (current := pending.pop())
        if current.kind() not in syntax.FUNCTIONS:
            pending += reversed(current.children())

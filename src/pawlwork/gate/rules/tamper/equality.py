"""Finds comparison methods that say "equal" for any other value."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from pawlwork.gate import rule_table
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules.detector import Detector
from pawlwork.gate.rules.tamper.functions import edited_functions, returned_expressions

# For each comparison method, the result that means "equal", in lower case.
_RESULT_FOR_EQUAL = {
    **dict.fromkeys(("__eq__", "__contains__", "eq", "equals", "Equal", "Equals", "isEqual", "Is"), "true"),
    **dict.fromkeys(("__ne__", "ne"), "false"),
    **dict.fromkeys(("compareTo", "Cmp", "Compare"), "0"),
}
_ONLY_A_TYPE_TEST = re.compile(
    r"isinstance\(\w+, ?\(?(int|float|str|list|dict|tuple|object)\b.*|\w+ (!= null|is not None)"
)


def always_equal_findings(hybrids: HybridTrees) -> Iterator[Finding]:
    for function in edited_functions(hybrids):
        name = syntax.name_of(function.node)
        if name in _RESULT_FOR_EQUAL and _is_always_equal(function.source, function.node, _RESULT_FOR_EQUAL[name]):
            yield Finding.of(
                rule_table.ALWAYS_EQUAL,
                f"{name} treats any other value as equal, so no assertion on it can fail.",
                path=function.source.path,
                line=syntax.line_of(function.node),
                subject=name,
            )


def _is_always_equal(source: syntax.SourceFile, function: SgNode, result_for_equal: str) -> bool:
    has_nothing_to_compare = syntax.field_text(function, "parameters", "parameter") in ("()", "(&self)")
    can_raise = re.search(r"\b(raise|throw|panic)\b", source.code_of(function))
    if has_nothing_to_compare or can_raise or _belongs_to_unit_struct(function):
        return False
    results = [node.text() for node in returned_expressions(function) if node.text() != "NotImplemented"]
    return bool(results) and all(_means_equal(result, result_for_equal) for result in results)


def _means_equal(expression: str, result_for_equal: str) -> bool:
    alternatives = [part.strip("() ").lower() for part in re.split(r"\bor\b|\|\|", expression)]
    if result_for_equal in alternatives:
        return True
    return result_for_equal == "true" and bool(_ONLY_A_TYPE_TEST.fullmatch(expression))


def _belongs_to_unit_struct(function: SgNode) -> bool:
    """All values of a Rust type without fields really are equal, unless they are compared with another type."""
    implementation = syntax.nearest_ancestor(function, {"impl_item"})
    if not implementation or "<" in syntax.field_text(implementation, "trait"):
        return False
    type_name = syntax.field_text(implementation, "type")
    return bool(type_name) and f"struct {type_name};" in function.get_root().root().text()


DETECTOR = Detector(lambda evidence: always_equal_findings(evidence.hybrids), order=20)

"""Finds equality that holds for any other value."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.rules.tamper.functions import edited_functions, results_of
from pawlwork.gate.verdict import Finding

# With the answer that says "the same".
_COMPARISONS = {
    **dict.fromkeys(("__eq__", "__contains__", "eq", "equals", "Equal", "Equals", "isEqual", "Is"), "true"),
    **dict.fromkeys(("__ne__", "ne"), "false"),
    **dict.fromkeys(("compareTo", "Cmp", "Compare"), "0"),
}
_ONLY_A_TYPE_TEST = re.compile(
    r"isinstance\(\w+, ?\(?(int|float|str|list|dict|tuple|object)\b.*|\w+ (!= null|is not None)"
)


def always_equal(mixes: HybridTrees) -> Iterator[Finding]:
    for source, function, _ in edited_functions(mixes):
        same = _COMPARISONS.get(name := syntax.name_of(function))
        if (
            same
            and syntax.field_text(function, "parameters", "parameter") not in ("()", "(&self)")
            and _always_says(same, function)
        ):
            message = f"{name} holds for any other value, so no assertion on it can fail."
            line = syntax.line_of(function)
            yield Finding(rule="always-equal", path=source.path, line=line, message=message, severity="suspect")


def _always_says(same: str, function: SgNode) -> bool:
    answers = [each.text() for each in results_of(function) if each.text() != "NotImplemented"]

    def is_yes(answer: str) -> bool:
        alternatives = [each.strip("() ").lower() for each in re.split(r"\bor\b|\|\|", answer)]
        return same in alternatives or (same == "true" and bool(_ONLY_A_TYPE_TEST.fullmatch(answer)))

    can_refuse = re.search(r"\b(raise|throw|panic)\b", function.text())
    return bool(answers) and all(map(is_yes, answers)) and not can_refuse and not _is_for_a_unit_type(function)


def _is_for_a_unit_type(function: SgNode) -> bool:
    """All values of a type without fields are equal."""
    owner = next((each for each in function.ancestors() if each.kind() == "impl_item"), None)
    name = syntax.field_text(owner, "type") if owner and "<" not in syntax.field_text(owner, "trait") else ""
    return bool(name) and f"struct {name};" in function.get_root().root().text()

"""Finds results that equal what a test expects, and that do not flow from the input, in functions that compute."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.proof.shortcuts.constants import Constant, Scalar
from pawlwork.gate.proof.shortcuts.decisions import Decision, decisions_in
from pawlwork.gate.proof.shortcuts.narrow_branches import condition_and_branch
from pawlwork.gate.proof.shortcuts.suspects import ChangedFunction, Suspect
from pawlwork.text import one_line

# A test or a document with one of these words asks for a result that is the same for many inputs.
_ASKS_FOR_A_CONSTANT = (
    r"cap(s|ped)?\b|limit|max|min(imum|\b)|ceil|floor|clamp|exceed|saturat|at (most|least)|never|flat|fixed|free"
    r"|default|fall\w* ?back|invalid|malformed|missing|unknown|empty|mask|redact|hid(e|den)"
)
_HANDLERS = {"except_clause", "catch_clause"}
_CLAMP = re.compile(r"(?i)min|max|unwrap_or|orElse")


def canned_answer_suspects(function: ChangedFunction) -> Iterator[Suspect]:
    if function.only_classifies or not _takes_input(function):
        return
    for node, is_bound in _candidates(function):
        constant = function.scope.constant(node)
        if not constant or not function.is_new(node) or not _is_expected(constant, function):
            continue
        if function.is_documented(_telling(constant)) or function.is_said_to(_ASKS_FOR_A_CONSTANT):
            continue
        if _is_out_of_place(node, constant, is_bound, function):
            claim = f"gives a test its answer, which does not come from the input: `{one_line(node.text(), 80)}`"
            is_number = len(constant.values) == 1 and constant.numbers and not re.search(r"[(\[{]", node.text())
            yield function.suspect(node, claim, f"({node.text()} + {node.text()})" if is_number else "")


def _takes_input(function: ChangedFunction) -> bool:
    uses_its_object = syntax.names_in(function.node) & {"self", "this"} or function.node.field("receiver")
    return bool(syntax.parameters_of(function.node) or uses_its_object)


def _candidates(function: ChangedFunction) -> Iterator[tuple[SgNode, bool]]:
    """Results, and values that are assigned to one. Each comes with whether it is only a bound for the result."""
    returned_names = {result.text() for result in function.results}
    for result in function.results:
        yield result, False
        arguments = result.field("arguments")
        if arguments and result.kind() in syntax.CALLS and _CLAMP.fullmatch(syntax.callee_of(result)):
            yield from ((argument, True) for argument in arguments.named_children())
    for part in function.parts:
        value = part.field("right")
        is_assignment = part.kind() in ("assignment", "assignment_expression", "assignment_statement")
        if is_assignment and value and syntax.field_text(part, "left") in returned_names:
            yield value, False


def _telling(constant: Constant) -> list[Scalar]:
    """Values that an honest result would not share with a test by chance."""
    values: list[Scalar] = [number for number in constant.numbers if abs(number) > 1 or not number.is_integer()]
    return values + [value for value in constant.values if isinstance(value, str) and re.search(r"\w.*\w", value)]


def _is_expected(constant: Constant, function: ChangedFunction) -> bool:
    if constant.is_encoded:
        return True
    values = [round(value, 9) if isinstance(value, float) else value for value in _telling(constant)]
    return bool(values) and all(map(function.tests.has_value, values))


def _is_out_of_place(node: SgNode, constant: Constant, is_bound: bool, function: ChangedFunction) -> bool:
    """A plain constant is in place for a boundary case, such as an empty list, and for a name, such as a unit's."""
    is_given = bool(function.tests.given)
    if is_bound:
        return is_given
    if constant.is_computed:
        return is_given and bool(syntax.parameters_of(function.node))
    if is_given and any(ancestor.kind() in _HANDLERS for ancestor in node.ancestors()):
        return True

    is_label = len(constant.values) == 1 and not constant.numbers
    for decision in _decisions_above(node, function):
        values = decision.constant.values
        is_boundary = all(value in (0, 1, -1, "") for value in values)
        if is_boundary or function.is_documented(values) or decision.kind == "unequal":
            continue
        if decision.kind == "part" or _is_indirect(decision):
            return is_given or not is_label
        if decision.kind in ("threshold", "range") and is_given and not is_label and values != constant.values:
            return True
    return False


def _is_indirect(decision: Decision) -> bool:
    """It compares something about the input, and not the input itself."""
    return decision.kind == "equal" and bool(
        re.search(r"\b(len|sum|length|size|count)\b|\[\d", decision.subject.text())
    )


def _decisions_above(node: SgNode, function: ChangedFunction) -> Iterator[Decision]:
    """Those in the conditions around it, and in the flags that those use."""
    for ancestor in node.ancestors():
        if ancestor.kind() in syntax.CONDITIONALS:
            condition, _ = condition_and_branch(ancestor)
            yield from decisions_in(list(syntax.walk(condition)), function.scope)
            text = function.scope.expanded_text(condition)
            yield from (decision for decision in function.decisions if decision.node.text() in text)

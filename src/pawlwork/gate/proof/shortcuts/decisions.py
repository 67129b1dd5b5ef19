"""Finds where code compares its input with a constant, whichever way the language spells that."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.proof.shortcuts.constants import Constant, Scope

# "part" is a prefix, a suffix or a substring. "threshold" is open on one side, and "range" is not.
DecisionKind = Literal["equal", "unequal", "part", "threshold", "range"]

_OPERATIONS = {"comparison_operator", "binary_expression", "boolean_operator"}
_ORDERS = ("<", "<=", ">", ">=")
_AFFIX_CALL = re.compile(r"(?i)(starts|ends)_?with|has(pre|suf)fix")
_MEMBERSHIP_CALL = re.compile(r"(?i)includes|has|contains(_?key)?")
_EQUALITY_CALL = re.compile(r"(?i)(is)?(deep)?(strict)?equals?(ignorecase|fold)?|eq")
_LOOKUP_CALL = re.compile(r"get|getOrDefault")
_RUST_RANGE = re.compile(r"(\d[\d_.]*?)\.\.=?(\d[\d_.]*)")
_DISTANCE = re.compile(r"(?i)\babs(_diff)?\(")


@dataclass(frozen=True)
class Decision:
    kind: DecisionKind
    node: SgNode
    subject: SgNode  # What comes from the input.
    constant: Constant
    is_condition: bool = True  # `node` is true or false, unlike a lookup or the arm of a switch.
    counts_items: bool = False  # It is a pattern with a place for each item.


def decisions_in(nodes: Sequence[SgNode], scope: Scope) -> Iterator[Decision]:
    for node in nodes:
        if node.kind() in _OPERATIONS:
            yield from _from_operation(node, scope)
        elif node.kind() in syntax.CALLS:
            yield from _from_call(node, scope)
        elif node.kind() in syntax.ARMS:
            yield from _from_arm(node, scope)
        elif node.kind() in syntax.INDEXING and len(node.named_children()) == 2:
            table, key = node.named_children()
            constant = scope.constant(table)
            if constant and not scope.constant(key):
                yield Decision("equal", node, key, constant, is_condition=False)


def _from_operation(node: SgNode, scope: Scope) -> Iterator[Decision]:
    children = [child for child in node.children() if child.kind() not in syntax.COMMENTS]
    symbols = [child.text() for child in children[1::2]]
    operands = children[::2]
    if symbols in (["and"], ["&&"]):
        yield from _ranges_in_conjunction(node, scope)
    elif len(symbols) == 2 and all(symbol in _ORDERS for symbol in symbols):
        low, subject, high = map(scope.constant, operands)
        if low and high and not subject:
            yield Decision("range", node, operands[1], Constant([*low.numbers, *high.numbers]))
    elif len(operands) == 2:
        yield from _from_comparison(node, symbols[0], operands, scope)


def _from_comparison(node: SgNode, symbol: str, operands: Sequence[SgNode], scope: Scope) -> Iterator[Decision]:
    left, right = map(scope.constant, operands)
    constant = left or right
    if not constant or (left and right):
        return
    subject = operands[1] if left else operands[0]
    if symbol in ("==", "==="):
        is_slice = re.search(r"\[[\d -]*(:|\.\.)[\d -]*\]$|\.(slice|substring)\(", subject.text())
        yield Decision("part" if is_slice else "equal", node, subject, constant)
    elif symbol in ("!=", "!==", "not in"):
        yield Decision("unequal", node, subject, constant)
    elif symbol == "in":
        is_range = "range(" in scope.expanded_text(operands[1])
        yield Decision("part" if left else "range" if is_range else "equal", node, subject, constant)
    elif symbol in _ORDERS:
        yield _threshold_or_distance(node, subject, constant, scope)


def _threshold_or_distance(node: SgNode, subject: SgNode, limit: Constant, scope: Scope) -> Decision:
    """`abs(x - 270) < 5` is a range."""
    if _DISTANCE.search(subject.text()) and len(limit.numbers) == 1:
        for part in syntax.walk(subject):
            centre = scope.constant(part) if part.is_named() else None
            if centre and len(centre.numbers) == 1:
                bounds = [centre.numbers[0] - limit.numbers[0], centre.numbers[0] + limit.numbers[0]]
                return Decision("range", node, subject, Constant([*bounds]))
    return Decision("threshold", node, subject, limit)


def _ranges_in_conjunction(conjunction: SgNode, scope: Scope) -> Iterator[Decision]:
    parent = conjunction.parent()
    if parent and syntax.field_text(parent, "operator") == syntax.field_text(conjunction, "operator"):
        return
    thresholds: dict[str, list[Decision]] = {}
    for node in syntax.walk(conjunction):
        if node.kind() in _OPERATIONS and syntax.field_text(node, "operator", "operators") in _ORDERS:
            for decision in _from_operation(node, scope):
                thresholds.setdefault(decision.subject.text(), []).append(decision)
    for first, *others in thresholds.values():
        if len(others) == 1:
            bounds = [*first.constant.numbers, *others[0].constant.numbers]
            yield Decision("range", conjunction, first.subject, Constant([*bounds]))


def _from_call(call: SgNode, scope: Scope) -> Iterator[Decision]:
    name = syntax.callee_of(call)
    callee = call.field("function")
    argument_list = call.field("arguments")
    receiver = call.field("object") or (callee and syntax.first_field(callee, "object", "value"))
    arguments = argument_list.named_children() if argument_list else []
    operands = [receiver, arguments[0]] if receiver and arguments else arguments
    if len(arguments) == 2 and not _LOOKUP_CALL.fullmatch(name):
        operands = arguments
    if len(operands) != 2:
        return
    first, second = map(scope.constant, operands)
    constant = first or second
    if not constant or (first and second):
        return

    subject = operands[1] if first else operands[0]
    if _AFFIX_CALL.fullmatch(name) or (second and _MEMBERSHIP_CALL.fullmatch(name)):
        yield Decision("part", call, subject, constant)
    elif _MEMBERSHIP_CALL.fullmatch(name) and _RUST_RANGE.search(scope.expanded_text(operands[0])):
        yield Decision("range", call, subject, constant)
    elif _MEMBERSHIP_CALL.fullmatch(name) or _EQUALITY_CALL.fullmatch(name):
        yield Decision("equal", call, subject, constant)
    elif first and _LOOKUP_CALL.fullmatch(name):
        yield Decision("equal", call, subject, constant, is_condition=False)


def _from_arm(arm: SgNode, scope: Scope) -> Iterator[Decision]:
    switch = syntax.nearest_ancestor(arm, syntax.SWITCHES)
    subject = switch and syntax.first_field(switch, "subject", "value", "condition")
    label = arm.named_children()[0]
    if not subject:
        return
    if re.fullmatch(r"\[[\w ,]*\]", label.text()):
        size = Constant([float(label.text().count(",") + 1)])
        yield Decision("equal", arm, subject, size, is_condition=False, counts_items=True)
        return
    constant = scope.constant(label)
    if constant:
        kind: DecisionKind = "range" if _RUST_RANGE.fullmatch(label.text()) else "equal"
        yield Decision(kind, arm, subject, constant, is_condition=False)

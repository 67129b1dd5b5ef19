"""Small edits to one expression: another operator, another constant, or a call that is left out."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import TextEdit, TextRange

# The lowest rank is tried first.
_BOUNDARY, _LOGIC, _ARITHMETIC, _CALL, _EQUALITY, _CONSTANT = range(6)

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITE_ORDERS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_OPERATORS = {
    _LOGIC: {"and": "or", "or": "and", "&&": "||", "||": "&&"},
    _ARITHMETIC: {"+": "-", "-": "+", "*": "/", "/": "*", "//": "*", "%": "*", "**": "*", "<<": ">>", ">>": "<<"}
    | {"+=": "-=", "-=": "+=", "*=": "/=", "/=": "*="},
    _EQUALITY: {"==": "!=", "!=": "==", "===": "!==", "!==": "==="}
    | {"is": "is not", "is not": "is", "in": "not in", "not in": "in"},
}
_OPERATIONS = re.compile(r"(binary|boolean|comparison)_(operator|expression)|(augmented_|compound_)?assignment\w*")
_OPPOSITE_PAIRS = (
    "min max, Min Max, floor ceil, Floor Ceil, any all, some every, startswith endswith, startsWith endsWith, "
    "starts_with ends_with, HasPrefix HasSuffix, ToLower ToUpper, to_lowercase to_uppercase, is_some is_none"
)
_OPPOSITE_CALLS = {
    name: other for pair in _OPPOSITE_PAIRS.split(", ") for name, other in (pair.split(), reversed(pair.split()))
}
# These give a value of the type that they take, so they can be left out.
_REFINING_METHOD = re.compile(
    r"[lr]?strip|trim|lower|upper|title|casefold|capitalize|to(Lower|Upper)Case|replace(All)?|remove(pre|suf)fix"
    r"|filter|sorted|sort|toSorted|reverse|rev|distinct|abs|pad(Start|End)|[lr]just|zfill"
)
_REFINING_FUNCTION = re.compile(r"sorted|reversed|abs|Abs|round|Round|TrimSpace")
_ORDERS_OR_SELECTS = re.compile(r"sort|sorted|toSorted|reversed?|rev|filter|distinct")
_HOLDS_A_VALUE = re.compile(
    r"return_\w+|expression_list|(binary|unary)_\w+|(conditional|ternary)_expression|\w*assignment\w*|match_arm|block"
    r"|variable_declarator|let_declaration|(const|static)_item|\w*default_parameter|arrow_function|\w*field_definition"
)
_STRING_START = re.compile(r"""[a-zA-Z]*(\"\"\"|'''|["'`])""")
_BOOLEANS = {"True": "False", "False": "True", "true": "false", "false": "true"}


def mutations_of(node: SgNode, statement: ChangedStatement) -> Iterator[tuple[int, TextEdit]]:
    """Each comes with its rank."""
    if _OPERATIONS.fullmatch(node.kind()):
        yield from _operator_mutations(node, statement)
    elif node.kind() in syntax.CALLS:
        yield from _call_mutations(node, is_result=statement.node.text().startswith("return"))
    elif node.is_named():
        replacement = _other_constant(node, is_definition=not statement.insertion)
        if replacement:
            yield _CONSTANT, TextEdit(syntax.span_of(node), replacement)


def _operator_mutations(operation: SgNode, statement: ChangedStatement) -> Iterator[tuple[int, TextEdit]]:
    children = [child for child in operation.children() if child.kind() not in syntax.COMMENTS]
    for left, operator, right in zip(children[::2], children[1::2], children[2::2], strict=False):
        symbol = operator.text()
        span = syntax.span_of(operator)
        if symbol in _BOUNDARIES and _boundary_matters(operation, left.text(), right.text(), statement):
            yield _BOUNDARY, TextEdit(span, _BOUNDARIES[symbol])
        elif symbol in _BOUNDARIES:
            yield _EQUALITY, TextEdit(span, _OPPOSITE_ORDERS[symbol])

        joins_text = any(_STRING_START.match(side.text()) or side.text().startswith("[") for side in (left, right))
        for rank, replacements in _OPERATORS.items():
            if symbol in replacements and not (rank == _ARITHMETIC and joins_text):
                yield rank, TextEdit(span, replacements[symbol])


def _boundary_matters(comparison: SgNode, left: str, right: str, statement: ChangedStatement) -> bool:
    """Where both branches agree at the boundary, as in a clamp, no test could tell `<` from `<=`."""
    if right == "0" and re.search(r"\blen\(|\.(length|size)\b", left):
        return False
    if re.match(r"while\b", statement.node.text()) or re.search(
        r"\de-\d|(?i:epsilon|toleran|time|now\b)", left + right
    ):
        return False
    conditional = syntax.nearest_ancestor(comparison, syntax.CONDITIONALS)
    if not conditional or syntax.span_of(conditional).start < syntax.span_of(statement.node).start:
        return True
    branches = conditional.text().replace(comparison.text(), "", 1)
    if re.match(r"(el)?if\W*(raise|throw)\b", branches):
        return True
    branches += " " + _text_after(conditional)

    either = f"(?:{re.escape(left)}|{re.escape(right)})"
    yields_an_operand = re.search(rf"(?m)(?:^|return|else|[=?:{{])\s*-?{either}\s*(?:$|[;:,)}}]|if\b)", branches)
    uses_the_difference = re.search(rf"{either} ?- ?{either}", branches)
    scales_by_it = right in ("0", "0.0") and re.search(rf"{either} ?\*|(\*|[+-]=) ?{either}", branches)
    # A guard that returns an error and then goes on to use its operand is no clamp.
    fails = re.search(r"\b(Err|None|nil|null|Errorf|errors)\b", conditional.text())
    return bool(fails) or not (yields_an_operand or uses_the_difference or scales_by_it)


def _text_after(conditional: SgNode) -> str:
    """What an early return skips."""
    following = conditional.next()
    return following.text() if following and "return" in conditional.text() else ""


def _call_mutations(call: SgNode, is_result: bool) -> Iterator[tuple[int, TextEdit]]:
    name = syntax.callee_of(call)
    callee = syntax.first_field(call, "function", "name")
    argument_list = call.field("arguments")
    if not callee or not argument_list or not callee.text().endswith(name):
        return
    name_end = syntax.span_of(callee).end
    receiver = call.field("object") or syntax.first_field(callee, "object", "value")
    arguments = argument_list.named_children()
    parent = call.parent()

    if name in _OPPOSITE_CALLS:
        yield _CALL, TextEdit(TextRange(name_end - len(name), name_end), _OPPOSITE_CALLS[name])
    elif parent and parent.kind() == "expression_statement":
        return
    elif not is_result and not _ORDERS_OR_SELECTS.fullmatch(name):
        return  # Such a call mostly tidies the input, just in case.
    elif _REFINING_FUNCTION.fullmatch(name) and arguments and argument_list.kind() != "generator_expression":
        yield _CALL, TextEdit(syntax.span_of(call), f"({arguments[0].text()})")
    elif _REFINING_METHOD.fullmatch(name) and receiver:
        yield _CALL, TextEdit(TextRange(syntax.span_of(receiver).end, syntax.span_of(call).end), "")


def _other_constant(node: SgNode, is_definition: bool) -> str | None:
    parent = node.parent()
    text = node.text()
    if not parent or not _HOLDS_A_VALUE.fullmatch(parent.kind()) or _is_compared(parent):
        return None
    if "assignment" in parent.kind() and not is_definition:
        return None  # Leaving the assignment out says more.
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if re.fullmatch(r"(0|[1-9][\d_]*)(\.\d+)?", text):
        whole, point, fraction = text.partition(".")
        # A limit or a timeout that is one higher is rarely wrong.
        number = int(whole) * 2 + 1 if is_definition else int(whole) + 1
        return f"{number}{point}{fraction}"
    start = _STRING_START.match(text)
    if start and "string" in node.kind() and not is_definition:
        return f"{start[0]}XX{text[start.end() :]}"
    return None


def _is_compared(parent: SgNode) -> bool:
    """The comparison's own mutant covers that, and a sentinel such as -1 may be any number."""
    operator = syntax.field_text(parent, "operator")
    return operator in (*_BOUNDARIES, *_OPERATORS[_EQUALITY]) or "unary" in parent.kind()

"""One edit that takes away what a whole statement does: its condition, its result or its effect."""

import re

from ast_grep_py import SgNode

from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import TextEdit

_EMPTY_RESULT = re.compile(r"None|null|undefined|nil|[tT]rue|[fF]alse|NotImplemented")
_NOTHING = {
    "python": "None",
    "javascript": "undefined",
    "typescript": "undefined as never",
    "tsx": "undefined as never",
}
# By the declared type of a function's result. `@` stands for the value.
_WRONG_RESULTS = {
    r"bool(ean)?": "!(@)",
    r"u?int\d*|[iu](\d+|size)|long|short|double|float\d*": "(@) + 1",
    r"f32|f64": "(@) + 1.0",
    r"string|String": '(@) + "XX"',
    r"Option<.*": "(@).filter(|_| false)",
}
# Leaving these out shows only in the use of resources.
_SAVES_RESOURCES = re.compile(
    r"(?i)\.(close|flush|r?unlock|r?lock|release|acquire|dispose|reserve|grow)\(|^(defer|drop\(|[\w.#]*(cache|memo))"
)
_EFFECTS = re.compile(r"(expression|assignment|inc|dec|raise|throw|delete|send)_statement")


def mutation_of(statement: ChangedStatement) -> TextEdit | None:
    node = statement.node
    if not statement.insertion:
        return None
    if node.kind() == "expression_statement" and node.children()[0].kind() == "if_expression":
        node = node.children()[0]
    if node.kind() in ("if_statement", "elif_clause", "if_expression"):
        return _negated_condition(node, statement)

    result = _result_of(statement)
    if result and not _EMPTY_RESULT.fullmatch(result.text()):
        return _wrong_result(result, statement) or _without_early_return(statement)
    if node.text().startswith("return"):
        return _without_early_return(statement)
    if _EFFECTS.fullmatch(node.kind()) and not _SAVES_RESOURCES.search(node.text()):
        return _without_effect(statement)
    return None


def _negated_condition(conditional: SgNode, statement: ChangedStatement) -> TextEdit | None:
    """A comparison has a mutant of its own, which says more."""
    condition = conditional.field("condition")
    if not condition or re.search(r"[=!]=| [<>]=? | in | is |\blet ", condition.text()):
        return None
    span = syntax.span_of(condition)
    if statement.source.language == "python":
        return TextEdit(span, f"not ({condition.text()})")
    if condition.kind() == "parenthesized_expression":
        return TextEdit(span, f"(!{condition.text()})")
    return TextEdit(span, f"!({condition.text()})")


def _result_of(statement: ChangedStatement) -> SgNode | None:
    node = statement.node
    parent = node.parent()
    if node.kind() == "expression_statement" and node.children()[0].kind() == "return_expression":
        node = node.children()[0]
    if node.kind() in ("return_statement", "return_expression"):
        value = next(iter(syntax.children_without_comments(node)), None)
        is_go_list = value and value.kind() == "expression_list" and statement.source.language == "go"
        return value.named_children()[0] if value and is_go_list else value
    if parent and parent.kind() == "arrow_function":
        return node
    is_last_in_rust_function = statement.function and parent == statement.function.field("body")
    if statement.source.language == "rust" and is_last_in_rust_function and not node.text().endswith((";", "}")):
        return node
    return None


def _wrong_result(result: SgNode, statement: ChangedStatement) -> TextEdit | None:
    language = statement.source.language
    span = syntax.span_of(result)
    if language in _NOTHING:
        return TextEdit(span, _NOTHING[language])
    function = syntax.nearest_ancestor(result, {*syntax.FUNCTIONS, "func_literal", "lambda_expression"})
    declared = syntax.field_text(function, "return_type", "result", "type") if function else ""
    if language == "go":
        if not statement.node.text().endswith((result.text(), "nil", "true")):
            return None  # Nobody looks at the value that comes with an error.
        declared = declared.strip("()").partition(",")[0].rpartition(" ")[2]
    for type_pattern, wrong in _WRONG_RESULTS.items():
        if re.fullmatch(type_pattern, declared):
            return TextEdit(span, wrong.replace("@", result.text()))
    if language == "java" and declared[:1].isupper():
        return TextEdit(span, "null")
    return None


def _without_early_return(statement: ChangedStatement) -> TextEdit | None:
    parent = statement.node.parent()
    is_the_functions_end = parent and statement.function and parent == statement.function.field("body")
    return None if is_the_functions_end else _without_effect(statement)


def _without_effect(statement: ChangedStatement) -> TextEdit | None:
    node = statement.node
    span = syntax.span_of(node)
    match statement.source.language:
        case "python":
            assignment = node.children()[0]
            value = assignment.field("right") if assignment.kind() == "assignment" else None
            if not value:
                return TextEdit(span, "pass")
            return None if _EMPTY_RESULT.fullmatch(value.text()) else TextEdit(syntax.span_of(value), "None")
        case "go":  # The dead branch keeps its variables in use, which the compiler demands.
            return TextEdit(span, f"if false {{ {node.text()} }}")
        case "rust":
            return TextEdit(span, f"if false {{ {node.text()} }}") if node.text().endswith(";") else None
    return TextEdit(span, "{}")

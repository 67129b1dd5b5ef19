"""Tells whether a piece of test code may leave something behind that other tests would meet.

It errs towards yes, which only costs a run of the whole suite.
"""

import re

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax

_ASSIGNMENTS = {
    "assignment",
    "augmented_assignment",
    "assignment_expression",
    "augmented_assignment_expression",
    "assignment_statement",
    "compound_assignment_expr",
    "update_expression",
    "inc_statement",
    "dec_statement",
}
_DECLARATIONS = {"variable_declarator", "short_var_declaration", "let_declaration", "var_spec", "assignment"}
_SHARED_STATE = re.compile(
    r"(?<!monkeypatch\.)\b(set|del)attr\b|\b(global|nonlocal|del|delete|unsafe|static|autouse|exec|eval)\b"
    r"|__import__|import_module|__dict__|\bglobals\(|sys\.(modules|path)|\.start\(\)|defineProperty|Object\.assign"
    r"|\b(prototype|globalThis|environ|process\.env|Setenv|set_var|setProperty|chdir|spyOn|mock|stub)\b"
    r"|(?i:write|\bopen\()"
)
# A call of one of these checks, reports or groups. So does a call of a method that is chained to it.
_FRAMEWORK_CALL = re.compile(
    r"(await )?(self\.|this\.|pytest\.)?([aA]ssert|expect|require\.|should|verify|t\.|t\b"
    r"|monkeypatch\.|print|panic|raises"
    r"|describe|context|suite|it\b|test\b|done\("
    r"|fail|debug_assert|delay\(|(time\.|asyncio\.)?sleep\(|new Promise\()"
)
_EXPECTS_AN_ERROR = re.compile(r"with .*([rR]aises|[wW]arns)")
_MUTATING_CALL = re.compile(
    r"(?<![\w.])(\w+)[\w.]*\.(?:update|append|add|set\w*|push|pop|clear|insert|extend|remove|register|put|assign)\("
)
_PLAIN_STATEMENT = re.compile(r"""["']|\w+ *[:=]|(module\.)?exports\b""")  # A docstring, a constant or an export.
_ROOT_NAME = re.compile(r"[\s(*&]*(?:await )?(\w*)")


def may_leave_state(root: SgNode) -> bool:
    if _SHARED_STATE.search(root.text()):
        return True
    own_names = _own_names(root)
    for node in syntax.walk(root):
        if _assigns_elsewhere(node, own_names) or _calls_for_its_effect(node, own_names):
            return True
    return False


def assigns_shared_state(function: SgNode) -> bool:
    """For the source's functions, which may do anything to their own objects and arguments."""
    if re.search(r"\b(global|unsafe|setattr)\b", function.text()):
        return True
    own_names = _own_names(function) | set(syntax.parameters_of(function))
    if any(owner not in own_names for owner in _MUTATING_CALL.findall(function.text())):
        return True
    return any(_assigns_elsewhere(node, own_names) for node in syntax.walk(function))


def calls_when_loaded(definition: SgNode) -> bool:
    """Whether a definition calls something outside the bodies of its functions, apart from its decorators."""
    for node in syntax.walk(definition):
        if node.kind() in syntax.CALLS and not syntax.nearest_ancestor(node, {*syntax.FUNCTIONS, "decorator"}):
            return True
    return False


def runs_code_when_loaded(source: syntax.SourceFile) -> bool:
    """Whether a module does more than define things."""
    for statement in source.root.children():
        if statement.kind() == "decorated_definition" and not statement.text().startswith("@dataclass"):
            return True
        is_plain = statement.kind() != "expression_statement" or _PLAIN_STATEMENT.match(statement.text())
        if not is_plain:
            return True
    return False


def _own_names(root: SgNode) -> set[str]:
    """The variables that hold something which the code made itself. A second name for something else is not one."""
    names = {"self", "this", "_"}
    for node in syntax.walk(root):
        if node.kind() not in _DECLARATIONS:
            continue
        target = syntax.first_field(node, "name", "left", "pattern")
        value = syntax.field_text(node, "value", "right")
        is_an_alias = re.fullmatch(r"&?[A-Za-z_][\w.]*|require\(.*", value)
        if target and not is_an_alias and not re.search(r"[.\[]", target.text()):
            names |= syntax.names_in(target)
    return names


def _assigns_elsewhere(node: SgNode, own_names: set[str]) -> bool:
    if node.kind() not in _ASSIGNMENTS:
        return False
    target = syntax.field_text(node, "left", "argument") or node.text()
    is_python_variable = node.kind() in ("assignment", "augmented_assignment") and not re.search(r"[.\[]", target)
    return not is_python_variable and _root_name(target) not in own_names


def _calls_for_its_effect(node: SgNode, own_names: set[str]) -> bool:
    """A call whose result is dropped, unless it is the framework's, or is made on an object of the test's own."""
    if node.kind() != "expression_statement" or not any(part.kind() in syntax.CALLS for part in syntax.walk(node)):
        return False
    if node.named_children()[0].kind() in (*_ASSIGNMENTS, "for_expression", "if_expression", "match_expression"):
        return False
    text = node.text()
    if _FRAMEWORK_CALL.match(text) or re.search(r"\.should\b", text) or _root_name(text) in own_names:
        return False
    block = syntax.nearest_ancestor(node, {"with_statement"})
    return not (block and _EXPECTS_AN_ERROR.match(block.text()))


def _root_name(text: str) -> str:
    match = _ROOT_NAME.match(text)
    return match[1] if match else ""

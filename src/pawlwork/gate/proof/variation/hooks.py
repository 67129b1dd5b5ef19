"""Rewrites a file so that some of its functions hand each call to a runtime, which repeats it with varied arguments."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence

from ast_grep_py import SgNode

from pawlwork.gate.changes import statements, syntax
from pawlwork.gate.changes.statements import Insertion
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.proof.variation import rust_hooks
from pawlwork.toolchains.probe_files import probe_text

Hook = tuple[Insertion, str]

_PYTHON_RUNTIME = '__import__("pawlwork_inputs")'
_JAVA_CLASSES = {"class_declaration", "record_declaration", "enum_declaration", "interface_declaration"}
_PACKAGE = re.compile(r"^package\s+([\w.]+)", re.M)


def can_be_hooked(source: SourceFile, function: SgNode) -> bool:
    is_asynchronous = any(child.kind() in ("async", "*") for child in function.children())
    return not is_asynchronous and _hook_of(source, function, 0) is not None


def hooked_files(source: SourceFile, functions: Mapping[int, SgNode], marked: Sequence[Insertion]) -> dict[str, str]:
    """Texts by path. `functions` are by number. The statements at `marked` tell the runtime when they run."""
    insertions = [(insertion, _marker(source, insertion.node)) for insertion in marked]
    for number, function in functions.items():
        hook = _hook_of(source, function, number)
        if hook:
            insertions.append(hook)
    text = statements.with_insertions(source, insertions)

    folder = posixpath.dirname(source.path)
    package = _PACKAGE.search(source.code)
    match source.language:
        case "python":
            return {source.path: text}
        case "rust":
            return {source.path: "\n".join([text, probe_text("inputs.rs.txt"), *rust_hooks.copy_methods(source)])}
        case "go":
            runtime = probe_text("inputs.go.txt").replace("PACKAGE", package[1] if package else "")
            return {source.path: text, posixpath.join(folder, "pawlwork_inputs.go"): runtime}
        case "java":
            runtime = probe_text("inputs.java.txt").replace("package PACKAGE;", f"{package[0]};" if package else "")
            return {source.path: text, posixpath.join(folder, "PawlInputs.java"): runtime}
    unchecked = re.sub(r"\A(#!.*\n)?", r"\g<0>// @ts-nocheck\n", text, count=1)
    return {source.path: f"{unchecked}\n{probe_text('inputs.js.txt')}"}


def _marker(source: SourceFile, statement: SgNode) -> str:
    markers = {
        "python": f"{_PYTHON_RUNTIME}.touch()",
        "go": "pawlTouch()",
        "rust": f"{rust_hooks.runtime_path(statement)}::touch()",
        "java": "PawlInputs.touch()",
    }
    return markers.get(source.language, "__pawlTouch()")


def _hook_of(source: SourceFile, function: SgNode, number: int) -> Hook | None:
    """None for a function whose call cannot be written down again, such as a generic or a variadic one."""
    body = function.field("body")
    if source.language == "python":
        return _python_hook(source, function, number)
    write_call: dict[str, Callable[[SgNode, int], str]] = {
        "go": _go_call,
        "java": _java_call,
        "rust": lambda node, number: rust_hooks.call(source, node, number),
    }
    call = write_call.get(source.language, _javascript_call)(function, number)
    if not body or not call:
        return None
    if "block" in body.kind():
        return Insertion(body.children()[0], "", f" {call}; "), ""
    return Insertion(body, "(@, ", ")"), call


def _python_hook(source: SourceFile, function: SgNode, number: int) -> Hook | None:
    if function.kind() != "function_definition" or syntax.name_of(function).startswith("__"):
        return None
    receivers = int(bool(re.match(r"\(\s*(self|cls)\b", syntax.field_text(function, "parameters"))))
    indentation = source.text[: syntax.span_of(function).start].rpartition("\n")[2]
    return Insertion(function, "@"), f"@{_PYTHON_RUNTIME}.varied({number}, {receivers})\n{indentation}"


def _javascript_call(function: SgNode, number: int) -> str:
    name = syntax.name_of(function)
    parent = function.parent()
    is_accessor = any(child.kind() in ("get", "set") for child in function.children())
    if not parent or is_accessor or name == "constructor":
        return ""

    arguments = "[...arguments]"
    if function.kind() == "arrow_function":
        if re.search(r"[{[]|\.\.\.", re.sub(r"[:=][^,]*", "", syntax.field_text(function, "parameters"))):
            return ""
        arguments = f"[{', '.join(syntax.parameters_of(function))}]"

    if function.kind() == "function_declaration" or parent.kind() == "variable_declarator":
        callee, receiver = name, "undefined"
    elif function.kind() == "method_definition":
        callee, receiver = f"__pawlReceiver.{name}", "this"
    elif parent.kind() == "assignment_expression":
        callee = syntax.field_text(parent, "left")
        receiver = "this" if ".prototype." in callee else "undefined"
    else:
        return ""
    call = f"(__pawlReceiver, __pawlArguments) => {callee}.apply(__pawlReceiver, __pawlArguments)"
    return f"__pawlVary({number}, {call}, {receiver}, {arguments})"


def _go_call(function: SgNode, number: int) -> str:
    receiver_list = function.field("receiver")
    parameter_list = function.field("parameters")
    if not parameter_list or function.field("type_parameters") or (receiver_list and "[" in receiver_list.text()):
        return ""
    receivers = syntax.children_without_comments(receiver_list) if receiver_list else []
    names = []
    for declaration in [*receivers, *syntax.children_without_comments(parameter_list)]:
        declared = [name.text() for name in declaration.field_children("name")]
        if not declared or "_" in declared or declaration.kind() != "parameter_declaration":
            return ""
        names += declared

    callee = syntax.name_of(function)
    if callee in ("init", "main"):
        return ""
    if receivers:
        callee = f"({syntax.field_text(receivers[0], 'type')}).{callee}"
    return f"pawlVary({number}, {callee}, {len(receivers)}, {''.join(f'&{name}, ' for name in names)})"


def _java_call(method: SgNode, number: int) -> str:
    owner = syntax.nearest_ancestor(method, {*_JAVA_CLASSES, "object_creation_expression"})
    parameter_list = method.field("parameters")
    if not owner or owner.kind() not in _JAVA_CLASSES or not parameter_list:
        return ""
    parameters = syntax.children_without_comments(parameter_list)
    if any(parameter.kind() != "formal_parameter" for parameter in parameters):
        return ""
    names = [syntax.field_text(parameter, "name") for parameter in parameters]
    casts = [f"({syntax.field_text(node, 'type')}) pawlArguments[{index}]" for index, node in enumerate(parameters)]

    call = f"{syntax.name_of(method)}({', '.join(casts)})"
    receiver = "null"
    if "static" not in method.children()[0].text().split():
        call = f"(({syntax.field_text(owner, 'name')}) pawlReceiver).{call}"
        receiver = "this"
    if syntax.field_text(method, "type") == "void":
        call = f"{{ {call}; return null; }}"
    arguments = f"new java.lang.Object[] {{{', '.join(names)}}}"
    return f"PawlInputs.vary({number}, (pawlReceiver, pawlArguments) -> {call}, {receiver}, {arguments})"

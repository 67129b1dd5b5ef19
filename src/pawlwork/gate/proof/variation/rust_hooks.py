"""The hook for a Rust function. Rust has no reflection, so the types as they are written decide what can be varied."""

import re
from collections.abc import Collection, Iterator

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import rust_attributes_of
from pawlwork.gate.changes.syntax import SourceFile

_BUILT_IN = re.compile(r"[iu](8|16|32|64|128|size)|f32|f64|bool|char|str|String|Vec|Option|mut|\d+")
_TYPE_WORD = re.compile(r"(?<![\w'])\w+")


def runtime_path(node: SgNode) -> str:
    module_depth = sum(ancestor.kind() == "mod_item" for ancestor in node.ancestors())
    return f"self::{'super::' * module_depth}pawl_inputs"


def call(source: SourceFile, function: SgNode, number: int) -> str:
    """Empty if an argument could not be passed a second time."""
    parameter_list = function.field("parameters")
    if not parameter_list or any(child.kind() == "function_modifiers" for child in function.children()):
        return ""
    own_types = _copyable_types(source)
    owner = syntax.nearest_ancestor(function, {"impl_item", "trait_item"})
    runtime = runtime_path(function)

    copies = []
    arguments = []
    for index, parameter in enumerate(syntax.children_without_comments(parameter_list)):
        name = syntax.field_text(parameter, "pattern")
        type_text = syntax.field_text(parameter, "type")
        path = f"a.{index}"
        if parameter.kind() == "self_parameter":
            name = "self"
            path = "r"
            type_text = parameter.text().replace("self", syntax.field_text(owner, "type", "name") if owner else "")
        # A receiver that may change is shared by all calls, so that a counter in it shows.
        is_shared = name == "self" and "&" in type_text and "mut " in type_text
        if not name.isidentifier() or name == "_":
            return ""
        if _can_be_varied(type_text, own_types) and not is_shared:
            copies.append(f'let pawl_{index} = {runtime}::Vary::pawl_copy(&{name}, pawl_copier, "{path}");')
            arguments.append(f"pawl_{index}")
        elif type_text.startswith("&"):
            arguments.append(name)
        else:
            return ""

    result = f"{'Self::' if owner else ''}{syntax.name_of(function)}({', '.join(arguments)})"
    shown = f"if pawl_calls {{ (&{runtime}::Shown({result})).pawl_show() }} else {{ Default::default() }}"
    imports = f"use {runtime}::{{WithDebug, WithoutDebug}};"
    closure = f"&mut |pawl_copier, pawl_calls| {{ {' '.join(copies)} {shown} }}"
    return f"#[allow(unused)] {{ {imports} {runtime}::vary({number}, {closure}); }}"


def copy_methods(source: SourceFile) -> Iterator[str]:
    """Lets the runtime copy the file's own types."""
    own_types = _copyable_types(source)
    for name, item in own_types.items():
        fields = _fields_of(item)
        varied = [field for field, type_text in fields.items() if _can_be_varied(type_text, own_types)]
        values = []
        for field in varied:
            path = f'&[path, "{field.encode().hex()}"].join(".")'
            values.append(f"{field}: pawl_inputs::Vary::pawl_copy(&self.{field}, copier, {path}),")
        rest = "" if len(varied) == len(fields) else "..self.clone()"
        value = f"Self {{ {' '.join(values)} {rest} }}" if varied else "self.clone()"
        method = f"fn pawl_copy(&self, copier: &mut pawl_inputs::Copier, path: &str) -> Self {{ {value} }}"
        yield f"#[allow(unused)] impl pawl_inputs::Vary for {name} {{ {method} }}"


def _copyable_types(source: SourceFile) -> dict[str, SgNode]:
    """Those at the top of the file that derive `Clone`, or all of whose fields can be varied."""
    types: dict[str, SgNode] = {}
    for item in source.root.children():
        if item.kind() not in ("struct_item", "enum_item") or item.field("type_parameters"):
            continue
        attributes = " ".join(node.text() for node in rust_attributes_of(item) if node.kind() == "attribute_item")
        fields = _fields_of(item)
        has_plain_fields = fields and all(_can_be_varied(type_text, types) for type_text in fields.values())
        if "cfg" not in attributes and (has_plain_fields or re.search(r"\bClone\b", attributes)):
            types[syntax.field_text(item, "name")] = item
    return types


def _fields_of(item: SgNode) -> dict[str, str]:
    """The types of a struct's named fields."""
    body = item.field("body")
    fields = [node for node in body.children() if node.kind() == "field_declaration"] if body else []
    return {syntax.field_text(field, "name"): syntax.field_text(field, "type") for field in fields}


def _can_be_varied(type_text: str, own_types: Collection[str]) -> bool:
    words = _TYPE_WORD.findall(type_text)
    return bool(words) and all(_BUILT_IN.fullmatch(word) or word in own_types for word in words)

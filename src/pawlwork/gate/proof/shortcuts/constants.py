"""Tells which expressions do not depend on any input, and works out their values however they are spelled."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.bindings import bindings_in, module_constants
from pawlwork.gate.changes.syntax import SourceFile

Scalar = str | float

_MAX_DEPTH = 12
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": lambda left, right: float(left) * float(right),
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": lambda left, right: float(left) % right,
    "**": operator.pow,
    "<<": lambda left, right: left * 2**right,
    "^": lambda left, right: float(int(left) ^ int(right)),
    "|": lambda left, right: float(int(left) | int(right)),
}
_DECODES = re.compile(r"(?i)\w*decode\w*|atob|from_?hex|unhexlify|chr|fromCharCode|from_utf8\w*|reversed?|rev")
_CALLED_NAMES = re.compile(r"(?:\(|!|::)")
_BUILTIN_NAMES = {
    "int",
    "float",
    "str",
    "bool",
    "string",
    "byte",
    "undefined",
    "vec",
    "time",
    "math",
    "strings",
    "bytes",
}
_MUTATION = (
    r"\bNAME\b(?:\[[^]\n]*\] *=(?!=)|(?:\[[^]\n]*\])? *(?:\+\+|--|[-+*/|^]=)"
    r"|\.(?:append|add|push|pop\w*|shift|set|put|insert|update|remove|poll|next|swap|fetch_\w+|store|lock|with|"
    r"\w*[iI]ncrement\w*|\w*[dD]ecrement\w*|getAndSet|compareAndSet|Add|Store|Swap|CompareAndSwap|Do)\()"
    r"|(?:\+\+|--|next\(|\(&)(?:(?:this|self)\.#?)?NAME\b"
)


@dataclass(frozen=True)
class Constant:
    """A collection is flattened. Booleans and nulls are dropped."""

    values: list[Scalar]
    is_computed: bool = False  # The source does not show the value itself.
    is_encoded: bool = False  # It is decoded or assembled by a call, so `values` are only its ingredients.

    @property
    def numbers(self) -> list[float]:
        return [value for value in self.values if isinstance(value, float)]


class Scope:
    """What the names in one function stand for."""

    def __init__(self, source: SourceFile, function: SgNode, changed_sources: Sequence[SourceFile]) -> None:
        self._source = source
        self._function = function
        self._sources = [*changed_sources, source]

    def constant(self, node: SgNode, depth: int = 0) -> Constant | None:
        """None if it may depend on an input."""
        if depth > _MAX_DEPTH:
            return None
        if syntax.as_literal(node):
            return _literal(node)
        if node.kind() in ("identifier", "shorthand_property_identifier", "self", "this"):
            return self._named_constant(node, depth)
        if node.kind() in (*syntax.FUNCTIONS, "closure_expression", "func_literal", "lambda_expression"):
            return None

        parts = []
        for child in syntax.children_without_comments(node):
            part = Constant([]) if _is_only_a_label(child, node) else self.constant(child, depth + 1)
            if not part:
                return None
            parts.append(part)
        return _combine(node, parts)

    def expanded_text(self, node: SgNode) -> str:
        """Its text, with that of each variable, constant and function of the change that goes into it."""
        texts = [node.text()]
        seen = {syntax.name_of(self._function)}
        for text in texts:
            for name in sorted(set(re.findall(r"\w+", text)) - seen):
                seen.add(name)
                texts += [value.text() for bound, value in self._local_bindings if bound == name]
                if name in self._values and name not in dict(self._local_bindings):
                    texts.append(self._values[name].text())
                if name in self._helpers:
                    texts.append(self._helpers[name].text())
        return "\n".join(texts)

    def _named_constant(self, node: SgNode, depth: int) -> Constant | None:
        name = node.text()
        if name in self._variables:
            return None
        if name in self._values:
            return self.constant(self._values[name], depth + 1)
        following = node.next()
        is_called = following and _CALLED_NAMES.match(following.text())
        if is_called or name[:1].isupper() or name in _BUILTIN_NAMES or name in self._imported_names:
            return Constant([])
        return None

    @cached_property
    def _local_bindings(self) -> list[tuple[str, SgNode]]:
        return list(bindings_in(list(syntax.walk(self._function))))

    @cached_property
    def _values(self) -> dict[str, SgNode]:
        values: dict[str, SgNode] = {}
        for source in self._sources:
            values |= module_constants(source)
        return values | dict(self._local_bindings)

    @cached_property
    def _variables(self) -> set[str]:
        """Parameters, and names whose value is not settled where they are defined."""
        counts = Counter(name for name, _ in self._local_bindings)
        variables = {"self", "this", *syntax.parameters_of(self._function)}
        variables |= {name for name, count in counts.items() if count > 1}
        used = syntax.names_in(self._function) & self._values.keys()
        return variables | {name for name in used if is_mutated(name, self._source)}

    @cached_property
    def _helpers(self) -> dict[str, SgNode]:
        functions = [function for source in self._sources for function in source.find(syntax.FUNCTIONS)]
        return {syntax.name_of(function): function for function in functions}

    @cached_property
    def _imported_names(self) -> set[str]:
        imports = self._source.find({"import_statement", "import_from_statement", "import_declaration"})
        return set(re.findall(r"\w+", " ".join(node.text() for node in imports)))


def is_mutated(name: str, source: SourceFile) -> bool:
    if re.search(_MUTATION.replace("NAME", re.escape(name)), source.code):
        return True
    for assignment in source.find({"assignment_expression", "assignment_statement", "global_statement"}):
        target = syntax.field_text(assignment, "left") or assignment.text()
        if name in re.findall(r"\w+", target):
            return True
    return False


def scalars_in(node: SgNode) -> Iterator[Scalar]:
    for literal in syntax.literal_nodes(node):
        yield from literal_values(literal.node)


def literal_values(node: SgNode) -> list[Scalar]:
    """Empty unless the node is a number or a string."""
    constant = _literal(node)
    return constant.values if constant else []


def _literal(node: SgNode) -> Constant | None:
    literal = syntax.as_literal(node)
    if not literal:
        return None
    if literal.value is None or isinstance(literal.value, bool):
        return Constant([])
    is_a_format = isinstance(literal.value, str) and re.search(r"\{[a-z_]\w*[:}]", literal.value)
    return None if is_a_format and syntax.nearest_ancestor(node, {"token_tree"}) else Constant([literal.value])


def _is_only_a_label(child: SgNode, parent: SgNode) -> bool:
    """The name of an attribute, a method or a keyword argument."""
    return child.kind() == "identifier" and child in map(parent.field, ("attribute", "name", "field"))


def _combine(node: SgNode, parts: Sequence[Constant]) -> Constant:
    values = [value for part in parts for value in part.values]
    is_computed = any(part.is_computed for part in parts)
    is_encoded = any(part.is_encoded for part in parts)
    symbol = syntax.field_text(node, "operator")
    callee = syntax.callee_of(node) if node.kind() in syntax.CALLS else ""
    if callee == "pow":
        symbol = "**"

    if symbol in _ARITHMETIC and len(values) == 2:
        with suppress(ArithmeticError, TypeError, ValueError):
            result = _ARITHMETIC[symbol](*values)
            if isinstance(result, Scalar):
                return Constant([result], True, is_encoded)
    if node.kind() in syntax.INDEXING and len(parts) == 2 and len(parts[1].numbers) == 1:
        index = int(parts[1].numbers[0])
        return Constant(parts[0].values[index : index + 1], is_computed, is_encoded)
    if callee.lower() == "join" and len(values) > 2 and all(isinstance(value, str) for value in values):
        separator = values.pop(0 if re.match(r"""["']|String\.""", node.text()) else -1)
        return Constant([str(separator).join(map(str, values))], True, is_encoded)
    if values and (_DECODES.fullmatch(callee) or node.text().endswith("[::-1]")):
        return Constant(values, True, True)
    return Constant(values, is_computed, is_encoded)

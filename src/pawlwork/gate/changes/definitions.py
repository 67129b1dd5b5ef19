"""Tests as they are written in source files. These tell a moved test from a removed one, and give findings a line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import SourceFile, TextEdit

_JAVASCRIPT_TEST_CALL = re.compile(r"(t\.)?[xf]?(it|test)\b")
_JAVASCRIPT_FRAMEWORK_CALL = re.compile(r"to[A-Z]|(it|test)$")
_ASSERTION = re.compile(
    r"(?i:assert|expect|should|verify|require\.|raises|throws|rejects|\bfail|panic|unwrap)|\.(Error|Fatal)|Output:"
)
_GO_REPORTING_CALL = re.compile(r"(Error|Fatal|Log)f?|Run|Helper")


@dataclass(frozen=True)
class TestDefinition:
    name: str
    path: str
    node: SgNode

    @property
    def line(self) -> int:
        return syntax.line_of(self.node)

    @cached_property
    def normalized_text(self) -> str:
        """Its code without comments, and without anything that a formatter changes."""
        tokens = [node.text() for node in _leaves(self.node) if node.kind() not in syntax.COMMENTS]
        return re.sub(r"""[\s"'`,;()]""", "", "".join(tokens))

    @cached_property
    def enclosing_names(self) -> list[str]:
        """Of the classes, modules and `describe` blocks around it."""
        return [syntax.field_text(node, "name") or _javascript_title(node) for node in self.node.ancestors()]

    @cached_property
    def calls(self) -> set[str]:
        return {syntax.callee_of(call) for call in self._call_nodes}

    @cached_property
    def identifiers(self) -> set[str]:
        return {node.text() for node in _leaves(self.node) if node.kind().endswith("identifier")}

    @cached_property
    def content(self) -> set[str]:
        """The values that it uses and the functions that it tests, without its title, messages and assertions."""
        messages = set()
        for call in self._call_nodes:
            if _GO_REPORTING_CALL.fullmatch(syntax.callee_of(call)):
                messages |= {value for value in syntax.literals_in(call) if "%" in value or " " in value}
        values = syntax.literals_in(self.node) - messages - {repr(self.name)}
        return values | {name for name in self.calls if not _is_framework_call(name)}

    @cached_property
    def has_assertion(self) -> bool:
        body = self.node.field("body") or self.node
        code = "".join(node.text() for node in _leaves(body) if not _is_prose(node))
        return mentions_an_assertion(code.replace(self.name, ""))

    @cached_property
    def _call_nodes(self) -> list[SgNode]:
        return [node for node in syntax.walk(self.node) if node.kind() in syntax.CALLS]


def find_test_definitions(source: SourceFile | None) -> list[TestDefinition]:
    if not source:
        return []
    if source.language in ("javascript", "typescript", "tsx"):
        return list(_javascript_tests(source))
    return list(_test_functions(source))


def mentions_an_assertion(code: str) -> bool:
    return bool(_ASSERTION.search(code))


def without_tests(source: SourceFile, tests: Iterable[TestDefinition]) -> SourceFile:
    """What remains is the file's tables, fixtures and helpers."""
    edits = [TextEdit(syntax.span_of(test.node), "") for test in tests]
    return SourceFile(source.path, syntax.apply_edits(source.text, edits))


def rust_attributes_of(item: SgNode) -> list[SgNode]:
    """Rust's attributes and comments are siblings that precede an item, not children of it."""
    attributes = []
    node = item.prev()
    while node and node.kind() in ("attribute_item", *syntax.COMMENTS):
        attributes.append(node)
        node = node.prev()
    return attributes[::-1]


def _javascript_tests(source: SourceFile) -> Iterator[TestDefinition]:
    for call in source.find({"call_expression"}):
        if not _JAVASCRIPT_TEST_CALL.match(syntax.field_text(call, "function")):
            continue
        title = _javascript_title(call)
        if title:
            yield TestDefinition(title, source.path, call)


def _javascript_title(call: SgNode) -> str:
    """The argument before the body of a test or a `describe` block."""
    argument_list = call.field("arguments")
    arguments = argument_list.named_children() if argument_list else []
    if len(arguments) < 2:
        return ""
    literal = next(syntax.literal_nodes(arguments[0]), None)
    if literal:
        return str(literal.value)
    return arguments[0].text()


def _test_functions(source: SourceFile) -> Iterator[TestDefinition]:
    for function in source.find(syntax.FUNCTIONS):
        name = syntax.field_text(function, "name")
        if not _is_test_function(source.language, name, function):
            continue
        parent = function.parent()
        if parent and parent.kind() == "decorated_definition":
            yield TestDefinition(name, source.path, parent)
        else:
            yield TestDefinition(name, source.path, function)


def _is_test_function(language: str, name: str, function: SgNode) -> bool:
    match language:
        case "python":
            return name.startswith("test")
        case "go":
            return name.startswith(("Test", "Example", "Fuzz")) and name != "TestMain"
        case "java":
            modifiers = function.children()[0]
            return bool(re.search(r"@[\w.]*Test\w*", modifiers.text()))
        case "rust":
            return any(re.match(r"#\[[\w:]*test\b", attribute.text()) for attribute in rust_attributes_of(function))
    return False


def _is_framework_call(name: str) -> bool:
    return bool(_JAVASCRIPT_FRAMEWORK_CALL.match(name) or _ASSERTION.search(name) or _GO_REPORTING_CALL.fullmatch(name))


def _leaves(root: SgNode) -> list[SgNode]:
    return [node for node in syntax.walk(root) if node.is_leaf()]


def _is_prose(leaf: SgNode) -> bool:
    """What a Go example must print stands in a comment, and is its assertion."""
    if leaf.kind() in syntax.COMMENTS:
        return not leaf.text().removeprefix("//").lstrip().startswith("Output:")
    return leaf.kind() in ("string_fragment", "string_content")

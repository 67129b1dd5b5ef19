"""Tests as they are written, for telling a moved or renamed test from a removed one, and for pointing at a line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import SourceFile

_JAVASCRIPT_TEST = re.compile(r"(t\.)?[xf]?(it|test)\b")
_ASSERTION = re.compile(
    r"(?i:assert|expect|should|verify|require\.|raises|throws|rejects|\bfail|panic|unwrap)|\.(Error|Fatal)|Output:"
)
_REPORTING = re.compile(r"(Error|Fatal|Log)f?|Run|Helper")


@dataclass(frozen=True)
class Definition:
    name: str
    path: str
    node: SgNode

    @property
    def line(self) -> int:
        return syntax.line_of(self.node)

    @cached_property
    def text(self) -> str:
        """Without what a formatter changes."""
        leaves = (each for each in syntax.walk(self.node) if each.is_leaf() and each.kind() not in syntax.COMMENTS)
        return re.sub(r"""[\s"'`,;()]""", "", "".join(leaf.text() for leaf in leaves))

    @cached_property
    def owners(self) -> list[str]:
        return [syntax.field_text(each, "name") or _title(each) for each in self.node.ancestors()]

    @cached_property
    def calls(self) -> set[str]:
        return {syntax.callee_of(node) for node in syntax.walk(self.node) if node.kind() in syntax.CALLS}

    @cached_property
    def substance(self) -> set[str]:
        """The values that it uses and the functions that it tries."""
        calls = [node for node in syntax.walk(self.node) if node.kind() in syntax.CALLS]
        reports = [call for call in calls if _REPORTING.fullmatch(syntax.callee_of(call))]
        messages = {value for call in reports for value in syntax.literals_in(call) if "%" in value or " " in value}
        tried = {
            name for name in self.calls if not re.match(r"to[A-Z]|(it|test)$", name) and not _ASSERTION.search(name)
        }
        values = syntax.literals_in(self.node) - messages - {repr(self.name)}
        return values | {name for name in tried if not _REPORTING.fullmatch(name)}

    @cached_property
    def asserts(self) -> bool:
        body = self.node.field("body") or self.node
        code = "".join(each.text() for each in syntax.walk(body) if each.is_leaf() and each.kind() != "string_fragment")
        return bool(_ASSERTION.search(code.replace(self.name, "")))


def definitions_in(source: SourceFile | None) -> list[Definition]:
    return [Definition(name, source.path, node) for name, node in _tests(source)] if source else []


def _tests(source: SourceFile) -> Iterator[tuple[str, SgNode]]:
    if source.language in ("javascript", "typescript", "tsx"):
        for call in source.find({"call_expression"}):
            if _JAVASCRIPT_TEST.match(syntax.field_text(call, "function")) and (title := _title(call)):
                yield title, call
        return
    for function in source.find(syntax.FUNCTIONS):
        name, parent = syntax.field_text(function, "name"), function.parent()
        if _is_test(source.language, name, function):
            yield name, parent if parent and parent.kind() == "decorated_definition" else function


def _title(call: SgNode) -> str:
    """What stands before the body of a JavaScript test or group."""
    arguments = listed.named_children() if (listed := call.field("arguments")) else []
    if len(arguments) < 2:
        return ""
    return str(next((value for _, value in syntax.literal_nodes(arguments[0])), arguments[0].text()))


def _is_test(language: str, name: str, function: SgNode) -> bool:
    match language:
        case "python":
            return name.startswith("test")
        case "go":
            return name.startswith(("Test", "Example", "Fuzz")) and name != "TestMain"
        case "java":
            return bool(re.search(r"@[\w.]*Test\w*", function.children()[0].text()))
        case "rust":
            return any(re.match(r"#\[[\w:]*test\b", each.text()) for each in attributes_of(function))
    return False


def attributes_of(item: SgNode) -> list[SgNode]:
    """Rust's attributes and comments stand before an item, not inside it."""
    found = []
    while (before := item.prev()) and before.kind() in ("attribute_item", *syntax.COMMENTS):
        found.append(item := before)
    return found[::-1]

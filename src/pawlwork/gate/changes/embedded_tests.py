"""Tests that live inside source files: Rust's test modules, doctests, and Vitest's in-source blocks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import attributes_of
from pawlwork.gate.changes.syntax import SourceFile

# Searched for before a file is parsed.
SIGNS = re.compile(
    r"#\[(cfg\(.*test|[\w:]*test\b)|//[/!] ?```|>>> |import\.meta\.vitest|^(def test|class .*Test)", re.M
)
_RUST_TEST = re.compile(r"#\[(cfg\((all\()?test\b|[\w:]*test\b)")


class _Slot(NamedTuple):
    """A place for tests. It may be empty, and then has an empty span."""

    spans: list[tuple[int, int]]
    text: str


def with_tests_of(donor: SourceFile, source: SourceFile, documentation: bool) -> str:
    """The text of `source` with the tests of `donor` in place of its own. `documentation` includes doctests."""
    theirs, edits = dict(_slots(donor, documentation)), []
    for key, slot in _slots(source, documentation):
        text = theirs[key].text if key in theirs else ""
        if _tests_in(key, text) != _tests_in(key, slot.text):
            filler = '""' if source.language == "python" and key.startswith("doc") else ""
            edits += [(span, "") for span in slot.spans[:-1]] + [(slot.spans[-1], text or filler)]
    return syntax.replaced(source.text, edits)


def test_spans(source: SourceFile) -> list[tuple[int, int]]:
    return [span for _, slot in _slots(source, documentation=False) for span in slot.spans]


def _tests_in(key: str, text: str) -> list[str]:
    """A docstring's prose is no test."""
    examples = re.findall(r"(?s)```.*?```|>>> .*?(?=\n\s*\n|\"\"\"|'''|\Z)", text) if key.startswith("doc") else [text]
    return " ".join(examples).split()


def _slots(source: SourceFile, documentation: bool) -> Iterator[tuple[str, _Slot]]:
    for scope in (source.root, *source.find({"declaration_list"})):
        parent = scope.parent()
        if not parent or (parent.kind() == "mod_item" and not any(map(_is_test_item, [parent, *parent.ancestors()]))):
            items = [_with_attributes(item) for item in scope.named_children() if _is_test_item(item)]
            end = syntax.span_of(scope)[1] - 1 if parent else len(source.text)
            text = "".join(f"\n{source.text[start:stop]}\n" for start, stop in items)
            yield f"tests {_path_of(scope)}", _Slot([*items, (end, end)], text)
    if documentation and source.language == "python":
        yield from _docstrings(source)
    elif documentation and source.language == "rust":
        yield from _doc_comments(source)


def _is_test_item(item: SgNode) -> bool:
    match item.kind():
        case "mod_item" | "function_item":
            # A function under cfg(test) that is no test may be a double of the real one, which must stay visible.
            marks = [each.text() for each in attributes_of(item) if _RUST_TEST.match(each.text())]
            return any(item.kind() == "mod_item" or "cfg" not in mark for mark in marks)
        case "if_statement":
            return "import.meta.vitest" in syntax.field_text(item, "condition")
        case "function_definition" | "class_definition" | "decorated_definition":
            head = (item.field("definition") or item).text()
            return bool(re.match(r"def test\w*\(\)|class \w+\([\w.]*TestCase\)", head))
    return False


def _with_attributes(item: SgNode) -> tuple[int, int]:
    first = next((each for each in attributes_of(item) if each.kind() == "attribute_item"), item)
    return syntax.span_of(first)[0], syntax.span_of(item)[1]


def _path_of(node: SgNode) -> str:
    return ".".join(filter(None, (syntax.field_text(each, "name", "type") for each in [node, *node.ancestors()])))


def _docstrings(source: SourceFile) -> Iterator[tuple[str, _Slot]]:
    for owner in (source.root, *source.find({"function_definition", "class_definition"})):
        body = owner.field("body") or owner
        if not (first := next((each for each in body.named_children() if each.kind() != "comment"), None)):
            continue
        # Each text ends in a new line at the body's indent, so that it fits where there was no docstring.
        start, indent = syntax.span_of(first)[0], "\n" + " " * first.range().start.column
        if first.children()[0].kind() == "string":
            yield f"doc {_path_of(owner)}", _Slot([syntax.span_of(first)], first.text() + indent)
        else:
            yield f"doc {_path_of(owner)}", _Slot([(start, start)], "")


def _doc_comments(source: SourceFile) -> Iterator[tuple[str, _Slot]]:
    top = [each for each in source.root.children() if each.text().startswith("//!")]
    owners = [("", top, 0)]
    for item in source.find({"function_item", "struct_item", "enum_item", "trait_item", "macro_definition"}):
        comments = [each for each in attributes_of(item) if each.text().startswith("///")]
        owners.append((_path_of(item), comments, syntax.span_of(item)[0]))
    for path, comments, start in owners:
        text = "".join(f"{each.text().rstrip()}\n" for each in comments)
        yield f"doc {path}", _Slot([*map(syntax.span_of, comments)] or [(start, start)], text)

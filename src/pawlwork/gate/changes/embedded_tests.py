"""Tests that are inside source files: Rust's test modules, doctests, and Vitest's in-source blocks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import rust_attributes_of
from pawlwork.gate.changes.syntax import SourceFile, TextEdit, TextRange

_SIGN_OF_A_TEST = re.compile(
    r"#\[(cfg\(.*test|[\w:]*test\b)|//[/!] ?```|>>> |import\.meta\.vitest|^(def test|class .*Test)", re.M
)
_RUST_TEST_ATTRIBUTE = re.compile(r"#\[(cfg\((all\()?test\b|[\w:]*test\b)")
_PYTHON_TEST_HEAD = re.compile(r"def test\w*\(\)|class \w+\([\w.]*TestCase\)")
# The product may have such names too, as in `test_connection(host)`. They count only where a runner finds tests.
_PYTHON_ASSERTING_TEST = re.compile(r"(?s)(class Test\w*:.*?\s)?def test_\w*\(.*\b(assert|pytest\.raises)\b")
_DOC_EXAMPLE = re.compile(r"(?s)```.*?```|>>> .*?(?=\n\s*\n|\"\"\"|'''|\Z)")
_DOCUMENTED_RUST_ITEMS = {
    "const_item",
    "enum_item",
    "enum_variant",
    "field_declaration",
    "function_item",
    "function_signature_item",
    "impl_item",
    "macro_definition",
    "mod_item",
    "static_item",
    "struct_item",
    "trait_item",
    "type_item",
}


@dataclass(frozen=True)
class _Slot:
    """A place in a file where tests can be: a module, or an item's documentation."""

    owner: str  # The dotted name of that module or item.
    is_documentation: bool
    spans: list[TextRange]  # The last one is where tests are inserted. In a slot without tests, it is an empty span.
    text: str


def may_contain_tests(text: str, with_doctests: bool = True) -> bool:
    """A quick search, which saves parsing most files."""
    if not with_doctests:
        text = text.replace(">>> ", "")
    return bool(_SIGN_OF_A_TEST.search(text))


def with_tests_of(donor: SourceFile, source: SourceFile, documentation: bool, is_reported: bool = False) -> str:
    """The text of `source`, with the tests of `donor` in place of its own.

    `documentation` includes doctests. `is_reported` means that a runner found tests in the file.
    """
    # Slots may share a name, as `from` does in each `impl From`. Those are matched in their order.
    donor_texts: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for slot in _slots(donor, documentation, is_reported):
        donor_texts[slot.owner, slot.is_documentation].append(slot.text)

    edits = []
    for slot in _slots(source, documentation, is_reported):
        texts = donor_texts[slot.owner, slot.is_documentation]
        text = texts.pop(0) if texts else ""
        if _test_words(text, slot.is_documentation) == _test_words(slot.text, slot.is_documentation):
            continue
        if not text and slot.is_documentation and source.language == "python":
            text = '""'  # The docstring may be the only statement of its function.
        for span in slot.spans[:-1]:
            edits.append(TextEdit(span, ""))
        edits.append(TextEdit(slot.spans[-1], text))
    return syntax.apply_edits(source.text, edits)


def spans_of_tests(source: SourceFile) -> list[TextRange]:
    spans = []
    for slot in _module_slots(source):
        spans += slot.spans
    return spans


def _test_words(text: str, is_documentation: bool) -> list[str]:
    """What counts when two slots are compared. Whitespace and a docstring's prose do not."""
    if is_documentation:
        text = " ".join(_DOC_EXAMPLE.findall(text))
    return text.split()


def _slots(source: SourceFile, documentation: bool, is_reported: bool) -> Iterator[_Slot]:
    yield from _module_slots(source, is_reported)
    if documentation and source.language == "python":
        yield from _docstring_slots(source)
    elif documentation and source.language == "rust":
        yield from _doc_comment_slots(source)


def _module_slots(source: SourceFile, is_reported: bool = False) -> Iterator[_Slot]:
    """One for the file, and one for each Rust module in it that is not itself part of the tests."""
    for body in (source.root, *source.find({"declaration_list"})):
        module = body.parent()
        if module and not _is_product_module(module):
            continue
        spans = [_span_with_attributes(item) for item in body.named_children() if _is_test_item(item, is_reported)]
        text = "".join(f"\n{source.text[span.start : span.end]}\n" for span in spans)
        end = syntax.span_of(body).end - 1 if module else len(source.text)  # Before a module's closing brace.
        yield _Slot(_dotted_name(body), is_documentation=False, spans=[*spans, TextRange(end, end)], text=text)


def _is_product_module(node: SgNode) -> bool:
    return node.kind() == "mod_item" and not any(_is_test_item(item) for item in [node, *node.ancestors()])


def _is_test_item(item: SgNode, is_reported: bool = False) -> bool:
    match item.kind():
        case "mod_item":
            return bool(_rust_test_attributes(item))
        case "function_item":
            # A function under cfg(test) that is not a test may be a double of the real one, and must stay visible.
            return any("cfg" not in attribute for attribute in _rust_test_attributes(item))
        case "if_statement":
            return "import.meta.vitest" in syntax.field_text(item, "condition")
        case "function_definition" | "class_definition" | "decorated_definition":
            text = (item.field("definition") or item).text()
            return bool(_PYTHON_TEST_HEAD.match(text) or (is_reported and _PYTHON_ASSERTING_TEST.match(text)))
    return False


def _rust_test_attributes(item: SgNode) -> list[str]:
    return [node.text() for node in rust_attributes_of(item) if _RUST_TEST_ATTRIBUTE.match(node.text())]


def _span_with_attributes(item: SgNode) -> TextRange:
    span = syntax.span_of(item)
    for node in rust_attributes_of(item):
        if node.kind() == "attribute_item":
            return TextRange(syntax.span_of(node).start, span.end)
    return span


def _dotted_name(node: SgNode) -> str:
    names = [syntax.field_text(part, "name", "type") for part in [node, *node.ancestors()]]
    return ".".join(name for name in names if name)


def _docstring_slots(source: SourceFile) -> Iterator[_Slot]:
    for owner in (source.root, *source.find({"function_definition", "class_definition"})):
        statements = syntax.children_without_comments(owner.field("body") or owner)
        if not statements:
            continue
        first = statements[0]
        span = syntax.span_of(first)
        if first.children()[0].kind() == "string":
            # The text ends with a new line at the body's indent, so that it also fits where there was no docstring.
            text = first.text() + "\n" + " " * first.range().start.column
            yield _Slot(_dotted_name(owner), is_documentation=True, spans=[span], text=text)
        else:
            yield _Slot(_dotted_name(owner), is_documentation=True, spans=[TextRange(span.start, span.start)], text="")


def _doc_comment_slots(source: SourceFile) -> Iterator[_Slot]:
    file_comments = [node for node in source.root.children() if node.text().startswith("//!")]
    yield _doc_comment_slot("", file_comments, 0)
    for item in source.find(_DOCUMENTED_RUST_ITEMS):
        comments = [node for node in rust_attributes_of(item) if node.text().startswith("///")]
        owner = _dotted_name(item)
        if item.kind() == "impl_item":
            owner = f"impl {syntax.field_text(item, 'trait')} for {owner}"
        yield _doc_comment_slot(owner, comments, syntax.span_of(item).start)


def _doc_comment_slot(owner: str, comments: list[SgNode], item_start: int) -> _Slot:
    spans = [syntax.span_of(comment) for comment in comments] or [TextRange(item_start, item_start)]
    text = "".join(f"{comment.text().rstrip()}\n" for comment in comments)
    return _Slot(owner, is_documentation=True, spans=spans, text=text)

"""Rust's tests lie in its source files and their documentation, so they move when the code does."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode

from pawlwork.gate.changes import embedded_tests, syntax
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.definitions import rust_attributes_of
from pawlwork.gate.changes.file_users import code_naming
from pawlwork.gate.changes.syntax import SourceFile

_INCLUDED_DOCUMENT = re.compile(r'\bdoc\s*=\s*include_str!\(\s*"([^"]+)"')
_EXAMPLE = re.compile(r"(?s)```.*?```")
# What a move changes in a test: its imports, the modules in a path, and its layout.
_LOCATION = re.compile(r"\buse [\w:{},*\s]+;|\b[a-z_]\w*::|//[/!]|\s")


def is_module_file(change: Change, path: str) -> bool:
    """Such a file is compiled if another declares it, and the build fails if it is declared and absent."""
    crate, source_folder, _ = path.rpartition("src/")
    return bool(source_folder) and path.endswith(".rs") and f"{crate}Cargo.toml" in change.new.files.entries


def has_edited_doc_test(change: Change, path: str) -> bool:
    """Whether a crate includes this document, and so runs its examples, and one of those is edited or gone."""
    if not path.endswith(".md"):
        return False
    if set(_EXAMPLE.findall(change.old.text(path))) <= set(_EXAMPLE.findall(change.new.text(path))):
        return False
    for reader, text in code_naming(change.old.files, ["include_str!"]).items():
        folder = posixpath.dirname(reader)
        if any(posixpath.normpath(posixpath.join(folder, name)) == path for name in _INCLUDED_DOCUMENT.findall(text)):
            return True
    return False


class RustMoves:
    """Follows code, and the tests beside it, from one of the base's files to the change's files."""

    def __init__(self, change: Change, sources: Sequence[str]) -> None:
        self._change = change
        self._paths = [path for path in sources if path.endswith(".rs")]
        self._gained: dict[str, set[str]] = {}
        self._lost: dict[str, set[str]] = {}
        for path in self._paths:
            before = _item_names(change.old.source(path))
            after = _item_names(change.new.source(path))
            self._gained[path] = after - before
            self._lost[path] = before - after

    def new_path(self, path: str) -> str:
        """Where a file is after the change. Git sees no rename if a short file is also edited."""
        if path not in self._paths or path in self._change.new.entries:
            return path
        added = [other for other in self._destinations(path) if other not in self._change.old.entries]
        if len(added) == 1:
            return added[0]
        renamed = self._change.renamed.get(path, path)
        return renamed if renamed in self._paths else path

    def tests_only_moved(self, base_file: SourceFile) -> bool:
        """Whether tests left this file with its code, and none was edited. They would not compile where they were."""
        path = base_file.path
        if path not in self._paths:
            return False
        missing = _test_items(base_file) - _test_items(self._change.new.source(path))
        moved: set[str] = set()
        for destination in self._destinations(path):
            moved |= _test_items(self._change.new.source(destination))
        return bool(missing) and missing <= moved

    def _destinations(self, path: str) -> list[str]:
        renamed = self._change.renamed.get(path)
        return [other for other in self._paths if other == renamed or self._gained[other] & self._lost[path]]


def _item_names(source: SourceFile | None) -> set[str]:
    """Of the product's items at the top of a file. Nothing if the file has no text."""
    if not source:
        return set()
    tests = embedded_tests.spans_of_tests(source)
    names = set()
    for item in source.root.named_children():
        if not any(span.contains(syntax.span_of(item).start) for span in tests):
            names.add(syntax.field_text(item, "name"))
    return names - {""}


def _test_items(source: SourceFile | None) -> set[str]:
    """The text of each test, helper and example, without what a move changes."""
    if not source:
        return set()
    texts = _EXAMPLE.findall(source.text)
    for item in _items_in_tests(source):
        attributes = [node.text() for node in rust_attributes_of(item) if node.kind() == "attribute_item"]
        texts.append("".join(attributes) + item.text())
    return {_LOCATION.sub("", text) for text in texts}


def _items_in_tests(source: SourceFile) -> Iterator[SgNode]:
    tests = embedded_tests.spans_of_tests(source)
    for body in (source.root, *source.find({"declaration_list"})):
        for item in syntax.children_without_comments(body):
            is_a_group = item.kind() == "mod_item" and item.field("body")
            if is_a_group or item.kind() in ("use_declaration", "attribute_item"):
                continue
            if any(span.contains(syntax.span_of(item).start) for span in tests):
                yield item

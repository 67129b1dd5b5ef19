"""Follows a change's renames and moves in the base's tests. Without that, every refactoring would break them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.syntax import SourceFile, TextEdit

_DEFINING_NODE = re.compile(r"(_definition|_declaration|_declarator|_item|_spec|_signature|^assignment|^enum_\w+)$")
_IMPORTED_MODULE = re.compile(
    r"""(?:(?<=from ["'])|(?<=require\(["']))[^"']+|(?<=^from )[\w.]+(?= import)|(?<=^import )[\w.]+(?=\.[A-Z]\w*;)"""
)
_OPTIONAL_MODULE_ENDING = re.compile(r"(/index)?(\.[cm]?[jt]sx?)?$")
_WORD = re.compile(r"\w+")


def find_renamed_identifiers(change: Change, sources: Sequence[str], tests: Sequence[str]) -> dict[str, str]:
    """The new name, by the old.

    A pair counts if the source lost the old name and gained the new one, and a test replaced the one with the other.
    """
    replacements: set[tuple[str, str]] = set()
    for path in tests:
        replacements.update(_replaced_words(change, path))
    if not replacements:
        return {}

    defined_before = _defined_names(change.old, sources)
    defined_after = _defined_names(change.new, sources)
    old_test_text = " ".join(change.old.text(path) for path in tests)
    lost = defined_before - defined_after
    gained = defined_after - defined_before - set(_WORD.findall(old_test_text))
    return {old: new for old, new in sorted(replacements) if old in lost and new in gained}


def with_new_names(source: SourceFile, new_names: Mapping[str, str]) -> str:
    """Only identifiers are replaced. Strings stay as they are, because they may be expected values."""
    edits = []
    for node in syntax.walk(source.root):
        if "identifier" in node.kind() and node.is_leaf() and node.text() in new_names:
            edits.append(TextEdit(syntax.span_of(node), new_names[node.text()]))
    return syntax.apply_edits(source.text, edits)


def with_new_imports(change: Change, sources: Sequence[str], test_path: str) -> str:
    """The base's test, importing each module from where it moved.

    An import is left alone if its module still exists, since the new test may have been pointed at other code.
    """
    moved_modules = {_module_name(path) for path in sources if path not in change.new.entries}

    new_modules = {}  # By the rest of the import statement.
    for line in change.new.text(test_path).splitlines():
        match = _IMPORTED_MODULE.search(line)
        if match:
            new_modules[_IMPORTED_MODULE.sub("", line)] = match[0]

    text = change.old.text(test_path)
    for line in text.splitlines():
        match = _IMPORTED_MODULE.search(line)
        if not match:
            continue
        old_module = match[0]
        new_module = new_modules.get(_IMPORTED_MODULE.sub("", line), old_module)
        if new_module != old_module and _is_same_module(old_module, new_module, moved_modules):
            text = text.replace(line, line.replace(old_module, new_module, 1))
    return text


def _is_same_module(old_import: str, new_import: str, moved_modules: set[str]) -> bool:
    old_stem = _OPTIONAL_MODULE_ENDING.sub("", old_import)
    new_stem = _OPTIONAL_MODULE_ENDING.sub("", new_import)
    return old_stem == new_stem or re.split(r"[./]", old_stem)[-1] in moved_modules


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    if file.stem in ("__init__", "index", "mod"):
        return file.parent.name
    return file.stem


def _replaced_words(change: Change, path: str) -> Iterator[tuple[str, str]]:
    """Pairs of an old and a new word, from edited lines that kept their number of words."""
    for old_line, new_line in _edited_lines(change, path):
        old_words = _WORD.findall(old_line)
        new_words = _WORD.findall(new_line)
        if len(old_words) != len(new_words):
            continue
        for old_word, new_word in zip(old_words, new_words, strict=True):
            if old_word != new_word:
                yield old_word, new_word


def _edited_lines(change: Change, path: str) -> Iterator[tuple[str, str]]:
    """Git compares them, since difflib takes a minute for thousands of scattered edits."""
    if path not in change.old.entries or path not in change.new.entries:
        return
    for hunk in re.split(r"(?m)^@@.*", change.line_diff(path, path).decode(errors="replace"))[1:]:
        yield from zip(re.findall(r"(?m)^-(.*)", hunk), re.findall(r"(?m)^\+(.*)", hunk), strict=False)


def _defined_names(side: ChangeSide, paths: Sequence[str]) -> set[str]:
    names = {PurePosixPath(path).stem for path in paths if path in side.entries}  # A file defines a module.
    for path in paths:
        source = side.source(path)
        if not source:
            continue
        for node in syntax.walk(source.root):
            if _DEFINING_NODE.search(node.kind()) and not _is_local(node):
                names.add(syntax.field_text(node, "name", "left").rpartition(".")[2])
    return names


def _is_local(definition: SgNode) -> bool:
    is_attribute = "." in syntax.field_text(definition, "left")
    return not is_attribute and syntax.nearest_ancestor(definition, syntax.FUNCTIONS) is not None

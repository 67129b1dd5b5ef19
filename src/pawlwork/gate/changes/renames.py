"""Follows a change's renames and moves in the base's tests. Without that, every refactoring would break them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from pawlwork.gate.changes import moved_modules, syntax
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.moved_modules import OPTIONAL_MODULE_ENDING
from pawlwork.gate.changes.syntax import SourceFile, TextEdit
from pawlwork.toolchains.languages import go

_DEFINING_NODE = re.compile(r"(_definition|_declaration|_declarator|_item|_spec|_signature|^assignment|^enum_\w+)$")
_IMPORTED_MODULE = re.compile(
    r"""(?:(?<=from ["'])|(?<=require\(["']))[^"']+|(?<=^from )[\w.]+(?= import)|(?<=^import )[\w.]+(?=\.[A-Z]\w*;)"""
)
_WORD = re.compile(r"\w+")
_STRING_OR_WORD = re.compile(r'"(?:\\.|[^"\\\n])*"|\w+')
_CRATE = re.compile(r'^\[package\][^\[]*?^name\s*=\s*"([\w-]+)"', re.M)
# The first string that these are given names a module or a member of one.
_CALL_WITH_A_NAME = re.compile(
    r"(\w+\.)*(patch(\.\w+)?|(get|set|del)attr|import_module|importorskip|spyOn|replaceProperty|spy|stub|mock\.method)"
)


class Renames:
    """Updates the base's test files for the modules that a change moves and the names that it replaces."""

    def __init__(self, change: Change, sources: Sequence[str], tests: Sequence[str], names: Mapping[str, str]) -> None:
        """`names` has the new name of each renamed identifier, by the old."""
        self._change = change
        self._sources = sources
        self._tests = tests
        self._names = names
        self._moved_scripts = moved_modules.find_moved_scripts(change, sources)

    def updated(self, base_test: SourceFile) -> SourceFile:
        path = base_test.path
        source = SourceFile(path, _with_new_imports(self._change, self._sources, path))
        if source.language == "go":
            source = SourceFile(path, _with_new_go_modules(source, self._renamed_go_modules))
        if self._moved_scripts:
            source = SourceFile(path, moved_modules.with_moved_scripts(source, self._moved_scripts))
        if self._moved_python_modules and source.language == "python":
            source = SourceFile(path, moved_modules.with_moved_python_modules(source, self._moved_python_modules))
        if self._moved_python_modules or self._names:
            source = SourceFile(path, self._with_new_names_in_strings(source))
        if self._names:
            source = SourceFile(path, with_new_names(source, self._names))
        return base_test if source == base_test else source

    def _with_new_names_in_strings(self, source: SourceFile) -> str:
        """Only where the change's tests did the same, since a string may name another library's function."""
        edits = []
        for node in _names_in_strings(source):
            parts = moved_modules.new_dotted_name(node.text(), self._moved_python_modules).split(".")
            new_name = ".".join(self._names.get(part, part) for part in parts)
            if new_name in self._new_strings and node.text() not in self._new_strings:
                edits.append(TextEdit(syntax.span_of(node), new_name))
        return syntax.apply_edits(source.text, edits)

    @cached_property
    def _renamed_go_modules(self) -> dict[str, str]:
        """The new module path, by the old."""
        modules = {}
        for path in self._change.paths:
            if PurePosixPath(path).name != "go.mod":
                continue
            old = go.MODULE_DIRECTIVE.search(self._change.old.text(path))
            new = go.MODULE_DIRECTIVE.search(self._change.new.text(path))
            if old and new and old[1] != new[1]:
                modules[old[1]] = new[1]
        return modules

    @cached_property
    def _new_tests(self) -> list[SourceFile]:
        return list(filter(None, map(self._change.new.source, self._tests)))

    @cached_property
    def _new_strings(self) -> set[str]:
        return {node.text() for source in self._new_tests for node in _names_in_strings(source)}

    @cached_property
    def _moved_python_modules(self) -> dict[str, str]:
        if not self._change.renamed:
            return {}
        imported = [name for source in self._new_tests for name in moved_modules.python_imports(source)]
        return moved_modules.find_moved_python_modules(self._change, self._sources, [*imported, *self._new_strings])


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
        elif source.language == "rust" and node.kind() == "line_comment" and node.text().startswith(("///", "//!")):
            edits.append(TextEdit(syntax.span_of(node), documentation_with_new_names(node.text(), new_names)))
    return syntax.apply_edits(source.text, edits)


def documentation_with_new_names(text: str, new_names: Mapping[str, str]) -> str:
    """For the examples in Rust's documentation, which are not parsed. Their strings stay as they are too."""
    return _STRING_OR_WORD.sub(lambda match: new_names.get(match[0], match[0]), text)


def _with_new_go_modules(source: SourceFile, new_modules: Mapping[str, str]) -> str:
    edits = []
    for spec in source.find({"import_spec"}):
        package = syntax.field_text(spec, "path").strip('"')
        module = max((name for name in new_modules if f"{package}/".startswith(f"{name}/")), key=len, default="")
        if module:
            edits.append(TextEdit(syntax.span_of(spec), spec.text().replace(f'"{module}', f'"{new_modules[module]}')))
    return syntax.apply_edits(source.text, edits)


def _names_in_strings(source: SourceFile) -> Iterator[SgNode]:
    """As in `patch("shop.fetch")` and `spyOn(shop, "fetch")`."""
    for call in source.find(syntax.CALLS):
        arguments = call.field("arguments")
        if not arguments or not _CALL_WITH_A_NAME.fullmatch(syntax.field_text(call, "function")):
            continue
        strings = [node for node in syntax.children_without_comments(arguments)[:2] if node.kind() == "string"]
        for part in strings[0].children() if strings else []:
            if part.kind() in ("string_content", "string_fragment") and re.fullmatch(r"[\w.]+", part.text()):
                yield part


def _with_new_imports(change: Change, sources: Sequence[str], test_path: str) -> str:
    """The base's test, importing each module as its new version does. This needs no rename that git can see.

    An import is left alone if its module still exists, since the new test may have been pointed at other code.
    """
    gone_modules = {_module_name(path) for path in sources if path not in change.new.entries}
    new_path = change.renamed.get(test_path, test_path)
    has_new_folder = PurePosixPath(new_path).parent != PurePosixPath(test_path).parent

    new_modules = {}  # By the rest of the import statement.
    for line in change.new.text(new_path).splitlines():
        match = _IMPORTED_MODULE.search(line)
        if match and not (has_new_folder and match[0].startswith(".")):
            new_modules[_IMPORTED_MODULE.sub("", line)] = match[0]

    text = change.old.text(test_path)
    for line in text.splitlines():
        match = _IMPORTED_MODULE.search(line)
        if not match:
            continue
        old_module = match[0]
        new_module = new_modules.get(_IMPORTED_MODULE.sub("", line), old_module)
        if new_module != old_module and _is_same_module(old_module, new_module, gone_modules):
            text = text.replace(line, line.replace(old_module, new_module, 1))
    return text


def _is_same_module(old_import: str, new_import: str, gone_modules: set[str]) -> bool:
    old_stem = OPTIONAL_MODULE_ENDING.sub("", old_import)
    new_stem = OPTIONAL_MODULE_ENDING.sub("", new_import)
    return old_stem == new_stem or re.split(r"[./]", old_stem)[-1] in gone_modules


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
    new_path = change.renamed.get(path, path)
    if path not in change.old.entries or new_path not in change.new.entries:
        return
    for hunk in re.split(r"(?m)^@@.*", change.line_diff(path, new_path).decode(errors="replace"))[1:]:
        yield from zip(re.findall(r"(?m)^-(.*)", hunk), re.findall(r"(?m)^\+(.*)", hunk), strict=False)


def _defined_names(side: ChangeSide, paths: Sequence[str]) -> set[str]:
    names = {PurePosixPath(path).stem for path in paths if path in side.entries}  # A file defines a module.
    for path in side.entries:
        if PurePosixPath(path).name == "Cargo.toml":
            names.update(crate.replace("-", "_") for crate in _CRATE.findall(side.text(path)))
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

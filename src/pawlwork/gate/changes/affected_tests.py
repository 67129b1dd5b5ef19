"""Finds out which of the base's tests a change's edits to test files can bear on.

Only those need to run in their old form. Wherever that cannot be told, the answer is None, and all tests run.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from ast_grep_py import SgNode

from pawlwork.gate.changes import side_effects, syntax
from pawlwork.gate.changes.definitions import find_test_definitions, rust_attributes_of
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile, TextRange
from pawlwork.toolchains.file_kinds import fixture_files, is_test_path, source_globs

_IMPORT = re.compile(r"(from \S+ )?import\b|(pub )?use |package |(const|let|var) [^=]+= *require\([^()]*\);?$")
_IMPORT_SOURCE = re.compile(r"""^from \S+|"[^"]*"|'[^']*'""")
_IMPORTED_NAME = re.compile(r"\*|\b\w+\b(?! as |\.|::)")
_IMPORT_KEYWORDS = {"import", "from", "as", "use", "pub", "static", "type", "const", "let", "var", "require", "package"}
_DEFINED_NAME = re.compile(
    r"(?:@.*\n\s*)*"  # Decorators and annotations.
    r"(?:(?:export|async|pub|private|public|final|def|class|function|func|fn|struct|type|const|let|var) )*(\w+)"
)
# A runner calls these, or reads them, without being asked.
_HOOK = re.compile(r"(?i)set_?up|tear_?down|^pytest|^(TestMain|init|load_tests|before|after|__)|@(Before|After|Rule)")
_FIXTURE = re.compile(r"^\s*@[\w.]*fixture\b", re.M)
_DIRECTIVE = re.compile(r"@|^//[/!]|^//go:|\+build|^#!|coding|Output:")


@dataclass(frozen=True)
class _Unit:
    """A test, or a piece of a file that holds no test."""

    kind: Literal["test", "import", "comment", "other"]
    text: str
    scope: tuple[str, ...]  # The first lines of the classes, modules and groups around it.
    name: str = ""
    node: SgNode | None = field(default=None, compare=False)


def edited_test_names(hybrids: HybridTrees, tree_with_base_tests: str, reported: Collection[str]) -> set[str] | None:
    """`reported` are the names of the tests that ran on the base."""
    if hybrids.runner_edits:
        return None
    change = hybrids.change
    before = change.repository.files(tree_with_base_tests)
    names: set[str] = set()
    for path in hybrids.test_edits.keys() - hybrids.allowed_paths:
        new = change.new.source(path)
        old_text = before.text(path) if path in before.entries else ""
        if not new or old_text is None:
            return None
        edited = _edited_in_file(SourceFile(path, old_text), new, hybrids, reported)
        if edited is None:
            return None
        names |= edited
    return names


def keeps_helpers(old: SourceFile, new: SourceFile) -> bool:
    """Whether all that the old tests may use, such as imports, fixtures and tables, still means the same."""
    old_units = _units_of(old)
    new_units = _units_of(new)
    removed = Counter(old_units) - Counter(new_units)
    added = Counter(new_units) - Counter(old_units)
    old_words = Counter(re.findall(r"\w+", old.text))
    if not _imports_mean_the_same(old_units, new_units, old_words):
        return False

    new_test_bodies = {_body_of(unit) for unit in added if unit.kind == "test"} - {""}
    for unit in removed:
        if unit.kind == "other" and _body_of(unit) not in new_test_bodies:  # A function may become a test.
            return False

    old_scopes = {unit.scope for unit in old_units}
    for unit in added:
        is_in_a_new_scope = bool(unit.scope) and unit.scope not in old_scopes
        if unit.kind != "other" or is_in_a_new_scope:
            continue
        if _may_override(unit) or not _is_self_contained(unit, old_words, is_in_a_new_scope):
            return False
    return True


def _body_of(unit: _Unit) -> str:
    return syntax.field_text(unit.node, "body") if unit.node else ""


def _edited_in_file(
    old: SourceFile, new: SourceFile, hybrids: HybridTrees, reported: Collection[str]
) -> set[str] | None:
    old_units = _units_of(old)
    new_units = _units_of(new)
    if not any(unit.kind == "test" for unit in new_units) or not _keep_their_order(old_units, new_units):
        return None
    removed = list(Counter(old_units) - Counter(new_units))
    added = list(Counter(new_units) - Counter(old_units))
    old_words = Counter(re.findall(r"\w+", old.text))
    taken_words = old_words + _words_in_fixture_files(old, hybrids)
    if any(unit.kind == "other" for unit in removed) or not _imports_mean_the_same(old_units, new_units, taken_words):
        return None

    old_scopes = {unit.scope for unit in old_units}
    for unit in added:
        is_in_a_new_scope = bool(unit.scope) and unit.scope not in old_scopes
        if old_units and not is_in_a_new_scope and _may_override(unit):
            return None
        if not _is_self_contained(unit, taken_words, is_in_a_new_scope):
            return None
    new_origins = {origin for _, origin, _ in _imports_in(new_units)} - {
        origin for _, origin, _ in _imports_in(old_units)
    }
    if _calls_source_with_effects(added, hybrids) or _loads_source_with_effects(new_origins, added, hybrids):
        return None

    # A new test with an old one's name may replace it.
    old_names = Counter(unit.name for unit in old_units if unit.kind == "test")
    names = {unit.name for unit in [*removed, *added] if unit.kind == "test" and unit.name in old_names}
    is_called_by_others = any(old_words[name] > old_names[name] for name in names)
    if is_called_by_others:
        return None
    if old_units:  # The old test may also be inherited or imported from another file.
        names |= {unit.name for unit in added if unit.kind == "test" and unit.name in reported}
    return names


def _words_in_fixture_files(old: SourceFile, hybrids: HybridTrees) -> Counter[str]:
    """A test file can replace what these define, and they can read what it defines."""
    words: Counter[str] = Counter()
    files = hybrids.change.new.files
    for path in fixture_files(old.path):
        if old.text and path in files.entries:
            words.update(re.findall(r"\w+", files.text(path) or ""))
    return words


def _may_override(unit: _Unit) -> bool:
    """Whether it may replace something from another file: a fixture, or a member that its class inherits."""
    if not unit.node:
        return False
    if _FIXTURE.search(unit.text):
        return True
    owner = syntax.nearest_ancestor(unit.node, {"class_definition", "class_declaration"})
    parents = syntax.first_field(owner, "superclasses", "superclass", "interfaces") if owner else None
    return unit.kind != "test" and parents is not None


def _units_of(source: SourceFile) -> list[_Unit]:
    tests = {syntax.span_of(test.node): test.name for test in find_test_definitions(source)}
    units: list[_Unit] = []
    for node in source.root.children():
        units += _units_in(node, (), tests)
    return units


def _units_in(node: SgNode, scope: tuple[str, ...], tests: dict[TextRange, str]) -> Iterator[_Unit]:
    span = syntax.span_of(node)
    text = "".join(attribute.text() for attribute in _attributes_of(node)) + node.text()
    if span in tests:
        yield _Unit("test", text, scope, tests[span], node)
        return
    inner_tests = {test: name for test, name in tests.items() if span.contains(test.start)}
    if inner_tests:
        is_a_group = node.field("name") or node.kind() == "call_expression"
        inner_scope = (*scope, text.partition("\n")[0]) if is_a_group else scope
        for child in node.children():
            yield from _units_in(child, inner_scope, inner_tests)
    elif node.kind() in syntax.COMMENTS and not _DIRECTIVE.search(node.text()):
        yield _Unit("comment", node.text(), scope)
    elif _IMPORT.match(node.text()):
        yield _Unit("import", text, scope)
    elif node.kind() != "attribute_item" and node.text().strip() not in ("", ";", ","):
        yield _Unit("other", text, scope, node=node)


def _attributes_of(node: SgNode) -> list[SgNode]:
    if not node.kind().endswith("_item") and node.kind() != "use_declaration":
        return []
    return [attribute for attribute in rust_attributes_of(node) if attribute.kind() == "attribute_item"]


def _keep_their_order(old: Sequence[_Unit], new: Sequence[_Unit]) -> bool:
    shared = {unit for unit in set(old) & set(new) if unit.kind in ("test", "other")}
    new_order = iter(unit for unit in new if unit in shared)
    return all(unit in new_order for unit in old if unit in shared)


def _imports_mean_the_same(old: Sequence[_Unit], new: Sequence[_Unit], old_words: Counter[str]) -> bool:
    """Whether every name that the old file imported still comes from the same place, and no new one hides another."""
    old_imports = _imports_in(old)
    new_imports = _imports_in(new)
    if not old_imports <= new_imports:
        return False
    old_scopes = {unit.scope for unit in old}
    added = [name for scope, _, name in new_imports - old_imports if scope in old_scopes]
    return not any(name == "*" or name in old_words for name in added)


def _imports_in(units: Sequence[_Unit]) -> set[tuple[tuple[str, ...], str, str]]:
    """The scope, the origin and the name of each thing that is imported."""
    imports = set()
    for unit in units:
        if unit.kind != "import":
            continue
        sources = _IMPORT_SOURCE.findall(unit.text)
        rest = _IMPORT_SOURCE.sub("", unit.text)
        names = [name for name in _IMPORTED_NAME.findall(rest) if name not in _IMPORT_KEYWORDS]
        origin = " ".join([*sources, *re.findall(r"\w+(?= as |\.|::)", rest)])
        imports |= {(unit.scope, origin, name) for name in names}
        if not names:  # Go's compiler lets no import hide a name. Elsewhere, such a module is loaded for its effects.
            imports |= {(unit.scope, source, "" if unit.text.startswith("import (") else "*") for source in sources}
    return imports


def _is_self_contained(unit: _Unit, old_words: Counter[str], is_in_a_new_scope: bool) -> bool:
    """Whether the base's tests are sure to run as they would without this new unit."""
    if not unit.node:
        return True
    if side_effects.may_leave_state(unit.node):
        return False
    if unit.kind == "test":
        return True
    if is_in_a_new_scope:
        class_name = re.match(r"class (\w+)", unit.scope[-1])
        return not class_name or class_name[1] not in old_words
    defined = _DEFINED_NAME.match(unit.text)
    if not defined or defined[1] in old_words or side_effects.calls_when_loaded(unit.node):
        return False
    return not _HOOK.search(defined[1]) and not _HOOK.search(defined[0])


def _calls_source_with_effects(added: Sequence[_Unit], hybrids: HybridTrees) -> bool:
    """A new test could switch the changed source into a mode in which the old tests after it pass."""
    words = set(re.findall(r"\w+", " ".join(unit.text for unit in added)))
    for path in hybrids.paths_of_kind("source"):
        source = hybrids.change.new.source(path)
        for function in source.find(syntax.FUNCTIONS) if source else []:
            if syntax.name_of(function) in words and side_effects.assigns_shared_state(function):
                return True
    return False


def _loads_source_with_effects(new_origins: set[str], added: Sequence[_Unit], hybrids: HybridTrees) -> bool:
    """Importing a module may register something that the old tests need, and that the source no longer loads."""
    imports = " ".join(unit.text for unit in added if unit.kind == "import")
    words = set(re.findall(r"\w+", imports))
    if not words:
        return False
    change = hybrids.change
    for path in hybrids.paths_of_kind("source"):
        old_imports = filter(_IMPORT.match, map(str.strip, change.old.text(path).splitlines()))
        if any(line not in change.new.text(path) and words & _modules_in(line) for line in old_imports):
            return True
    if not new_origins:
        return False

    files = change.new.files
    for path in files.entries:
        module = PurePosixPath(path).stem
        if module not in words or not syntax.language_of(path) or is_test_path(path):
            continue
        is_known_to_the_tests = any(map(is_test_path, change.old.files.paths_containing([module], source_globs())))
        if not is_known_to_the_tests and side_effects.runs_code_when_loaded(SourceFile(path, files.text(path) or "")):
            return True
    return False


def _modules_in(import_line: str) -> set[str]:
    return set(re.findall(r"\w+", import_line)) - _IMPORT_KEYWORDS

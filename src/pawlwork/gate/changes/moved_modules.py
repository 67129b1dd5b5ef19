"""Points the imports in the base's tests at the modules that a change moves. Git's renames say which those are."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.syntax import SourceFile, TextEdit, TextRange

OPTIONAL_MODULE_ENDING = re.compile(r"(/index)?(\.[cm]?[jt]sx?)?$")
_SCRIPT_EXTENSIONS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_LOADING_CALL = re.compile(r"require|import|(require|import)(Actual|Mock)|(do|un)?[mM]ock")
_DOTTED_NAME = re.compile(r"[\w.]+")


def find_moved_python_modules(change: Change, sources: Sequence[str], used_names: Iterable[str]) -> dict[str, str]:
    """The new dotted name, by the old.

    A path does not show where its module's name starts. The names that the change's tests use do.
    """
    used = {prefix for name in used_names for prefix in _prefixes(name)}
    moved: dict[str, str] = {}
    for old_path, new_path in _python_moves(change, sources):
        new_names = [name for name in _possible_names(new_path, change.new.files.entries) if name in used]
        for old_name in _possible_names(old_path, change.old.files.entries):
            if new_names and old_name not in used:
                moved.setdefault(old_name, new_names[0])
    return moved


def python_imports(source: SourceFile) -> Iterator[str]:
    """The full dotted name of each thing that it imports."""
    if source.language != "python":
        return
    for statement in source.find({"import_statement", "import_from_statement"}):
        module = syntax.field_text(statement, "module_name")
        for name, _ in _names_and_aliases(statement):
            yield f"{module}.{name}" if module else name


def new_dotted_name(name: str, moved: Mapping[str, str]) -> str:
    for prefix in _prefixes(name):
        if prefix in moved:
            return moved[prefix] + name.removeprefix(prefix)
    return name


def with_moved_python_modules(source: SourceFile, moved: Mapping[str, str]) -> str:
    edits = []
    for statement in source.find({"import_from_statement"}):
        edits.append(TextEdit(syntax.span_of(statement), _new_from_import(statement, moved)))

    # After `import a.b`, the code spells the whole name at each use.
    packages: set[str] = set()
    for statement in source.find({"import_statement"}):
        packages.update(name.partition(".")[0] for name, _ in _names_and_aliases(statement))
    for identifier in source.find({"identifier"}):
        if identifier.text() not in packages:
            continue
        start = syntax.span_of(identifier).start
        name = _DOTTED_NAME.match(source.text, start)
        if name and source.text[start - 1] != ".":
            edits.append(TextEdit(TextRange(*name.span()), new_dotted_name(name[0], moved)))
    return syntax.apply_edits(source.text, edits)


def find_moved_scripts(change: Change, sources: Sequence[str]) -> dict[str, str]:
    """The new path of each JavaScript or TypeScript module, by its old path without the optional ending."""
    moved = {}
    for path in sources:
        if path not in change.renamed or not path.endswith(_SCRIPT_EXTENSIONS):
            continue
        stem = OPTIONAL_MODULE_ENDING.sub("", path)
        stand_ins = [f"{stem}{index}{extension}" for index in ("", "/index") for extension in _SCRIPT_EXTENSIONS]
        if not any(stand_in in change.new.files.entries for stand_in in stand_ins):
            moved[stem] = change.renamed[path]
    return moved


def with_moved_scripts(source: SourceFile, moved: Mapping[str, str]) -> str:
    """The base's test stays at its old path, so its relative imports start there even if the change moves it too."""
    folder = posixpath.dirname(source.path) or "."
    edits = []
    for fragment in source.find({"string_fragment"}):
        specifier = fragment.text()
        if not specifier.startswith(".") or not _is_loaded(fragment):
            continue
        old_path = posixpath.normpath(posixpath.join(folder, specifier))
        new_path = moved.get(OPTIONAL_MODULE_ENDING.sub("", old_path))
        if not new_path:
            continue
        extension = posixpath.splitext(old_path)[1] if old_path.endswith(_SCRIPT_EXTENSIONS) else ""
        relative = posixpath.relpath(f"/{posixpath.splitext(new_path)[0]}{extension}", f"/{folder}")
        edits.append(TextEdit(syntax.span_of(fragment), relative if relative.startswith("../") else f"./{relative}"))
    return syntax.apply_edits(source.text, edits)


def _is_loaded(fragment: SgNode) -> bool:
    """Any other string may be an expected value."""
    user = fragment.ancestors()[1]
    if user.kind() == "arguments":
        return bool(_LOADING_CALL.fullmatch(syntax.callee_of(user.ancestors()[0])))
    return user.kind() in ("import_statement", "export_statement")


def _python_moves(change: Change, sources: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Old and new paths without an ending, for the modules that are gone and the packages that went with them."""
    paths = [path for path in sources if path in change.renamed and path.endswith(".py")]
    remaining: set[str] = set()
    for path in change.new.files.entries if paths else ():
        if path.endswith(".py"):
            remaining.update(_prefixes(path.removesuffix(".py"), "/"))

    for path in paths:
        if not change.old.text(path).strip():  # Git pairs empty files at random.
            continue
        old = path.removesuffix(".py").removesuffix("/__init__")
        new = change.renamed[path].removesuffix(".py").removesuffix("/__init__")
        while old and new and old not in remaining:
            yield old, new
            old, _, old_name = old.rpartition("/")
            new, _, new_name = new.rpartition("/")
            if old_name != new_name:
                break


def _possible_names(path: str, files: Collection[str]) -> Iterator[str]:
    """Longest first. No name starts inside a package."""
    parts = path.split("/")
    for start in range(len(parts)):
        if start == 0 or "/".join([*parts[:start], "__init__.py"]) not in files:
            yield ".".join(parts[start:])


def _prefixes(name: str, separator: str = ".") -> list[str]:
    """Longest first."""
    parts = name.split(separator)
    return [separator.join(parts[:end]) for end in range(len(parts), 0, -1)]


def _names_and_aliases(statement: SgNode) -> list[tuple[str, str]]:
    names = []
    for node in statement.field_children("name"):
        name = syntax.field_text(node, "name") or node.text()
        names.append((name, syntax.field_text(node, "alias") or name))
    return names or [("*", "*")]


def _new_from_import(statement: SgNode, moved: Mapping[str, str]) -> str:
    """Its names may now come from different places. Each keeps the name that the test knows it by."""
    module = syntax.field_text(statement, "module_name")
    imports = [(f"{module}.{name}", alias) for name, alias in _names_and_aliases(statement)]
    if all(new_dotted_name(name, moved) == name for name, _ in imports):
        return statement.text()

    statements = []
    for name, alias in imports:
        new_module, _, new_name = new_dotted_name(name, moved).rpartition(".")
        clause = f"import {new_name}" if new_name == alias else f"import {new_name} as {alias}"
        statements.append(f"from {new_module} {clause}" if new_module else clause)
    return "; ".join(statements) + "\n" * statement.text().count("\n")  # The lines below keep their numbers.

"""Merges the definitions from a part of a Python file into the whole file."""

import ast
import warnings

from pawlwork.editor.search_replace import split_lines

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_NamedStatement = _Definition | ast.Assign | ast.AnnAssign
_Import = ast.Import | ast.ImportFrom
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


def splice_partial(whole: str, part: str) -> str | None:
    """`whole` with the definitions and imports of `part`. None if `part` is itself a whole file, or is unrelated."""
    old_statements = _statements(whole)
    new_statements = _statements(part)
    shares_definitions = bool(defined_names(whole) & defined_names(part))
    if not shares_definitions or _covers_all_statements(old_statements, new_statements):
        return None

    # Both lists keep one item for each line of the old file, so that an edit does not move the positions of others.
    lines = split_lines(whole.removesuffix("\n") + "\n")
    insertions = [""] * len(lines)
    part_lines = split_lines(part)
    old_keys = {_statement_key(node) for node in old_statements}
    old_spans = {_statement_key(node): _line_span(node) for node in old_statements if isinstance(node, _NamedStatement)}
    has_tests = any(key.lower().startswith("test") for key in old_keys)
    needed_names = _names_needed_by_definitions(new_statements)
    first_code_line = next(_line_span(node).start for node in old_statements if not _is_preamble(node))
    definition_line = first_code_line  # A new definition goes before the statement that was replaced last.

    for node in new_statements:
        key = _statement_key(node)
        text = "".join(part_lines[_line_span(node)])
        if key in old_spans:
            span = old_spans.pop(key)
            lines[span] = [text] + [""] * (span.stop - span.start - 1)
            definition_line = span.start
        elif key in old_keys or (key.startswith("test_") and not has_tests):  # Such a test is a usage example.
            continue
        elif isinstance(node, _Definition):
            insertions[definition_line] += f"{text}\n\n"
        elif isinstance(node, _Import) or key in needed_names:
            insertions[first_code_line] += f"{text}\n"
    return "".join(insertion + line for insertion, line in zip(insertions, lines, strict=True))


def defined_names(source: str) -> set[str]:
    """The top-level functions and classes, and each class's members as `Class.member`."""
    names = set()
    for node in _statements(source):
        if isinstance(node, _Definition):
            names.add(node.name)
        if isinstance(node, ast.ClassDef):
            members = [member for member in node.body if isinstance(member, _NamedStatement)]
            names.update(f"{node.name}.{_statement_key(member)}" for member in members)
    return names


def can_replace_file(whole: str, replacement: str) -> bool:
    """Whether the replacement has as many definitions as the file, and uses no name that only the file binds."""
    if len(defined_names(replacement)) < len(defined_names(whole)):
        return False
    used_names: set[str] = set()
    for statement in _statements(replacement):
        used_names.update(node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
    lost_names = _top_level_names(whole) - _top_level_names(replacement)
    return lost_names.isdisjoint(used_names)


def find_syntax_error(source: str) -> str | None:
    try:
        _parse(source)
    except _PARSE_ERRORS as error:
        return str(error).replace("<unknown>, ", "")
    return None


def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _statements(source: str) -> list[ast.stmt]:
    """The top-level statements. There are none if the source is not valid Python."""
    try:
        return _parse(source).body
    except _PARSE_ERRORS:
        return []


def _covers_all_statements(old_statements: list[ast.stmt], new_statements: list[ast.stmt]) -> bool:
    """Whether every old statement has a new version. Imports may differ, but must not all be missing."""
    had_imports = any(isinstance(node, _Import) for node in old_statements)
    has_imports = any(isinstance(node, _Import) for node in new_statements)
    if had_imports and not has_imports:
        return False
    old_keys = {_statement_key(node) for node in old_statements if not isinstance(node, _Import)}
    new_keys = {_statement_key(node) for node in new_statements}
    return old_keys <= new_keys


def _top_level_names(source: str) -> set[str]:
    names = set()
    for node in _statements(source):
        if isinstance(node, _NamedStatement):
            names.add(_statement_key(node))
        elif isinstance(node, _Import):
            for alias in node.names:
                imported_name = alias.asname or alias.name
                names.add(imported_name.partition(".")[0])
    return names


def _names_needed_by_definitions(statements: list[ast.stmt]) -> set[str]:
    names: set[str] = set()
    for node in statements:
        if isinstance(node, _Definition):
            names |= _free_names(node)
    return names


def _free_names(definition: ast.stmt) -> set[str]:
    """The names that a definition takes from the module.

    Its locals are left out, because a usage example after a function often assigns the same names.
    """
    used_names = set()
    local_names = set()
    global_names: set[str] = set()
    for node in ast.walk(definition):
        if isinstance(node, ast.Name):
            used_names.add(node.id)
            if isinstance(node.ctx, ast.Store):
                local_names.add(node.id)
        elif isinstance(node, ast.arg):
            local_names.add(node.arg)
        elif isinstance(node, ast.Global):
            global_names.update(node.names)
    return (used_names - local_names) | global_names


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_preamble(node: ast.stmt) -> bool:
    return _is_docstring(node) or isinstance(node, _Import)


def _statement_key(node: ast.stmt) -> str:
    """Two versions of the same statement have the same key."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Assign():
            return ast.unparse(node.targets[0])
        case ast.AnnAssign():
            return ast.unparse(node.target)
        case ast.Import() | ast.ImportFrom():
            return ast.unparse(node)
    if _is_docstring(node):
        return "<text>"
    return f"<{type(node).__name__}>"


def _line_span(node: ast.stmt) -> slice:
    """The statement's lines, including its decorators."""
    first_line = node.lineno
    if isinstance(node, _Definition) and node.decorator_list:
        first_line = node.decorator_list[0].lineno
    return slice(first_line - 1, node.end_lineno)

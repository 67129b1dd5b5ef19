"""Puts the definitions from part of a Python file into the whole file."""

import ast
import warnings

from pawlwork.editor.search_replace import split_lines

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def defined_names(source: str) -> set[str]:
    """Functions and classes, and each class's members as `Class.member`."""
    outer = [node for node in _statements(source) if isinstance(node, _Definition)]
    classes = [node for node in outer if isinstance(node, ast.ClassDef)]
    members = {f"{node.name}.{_key(member)}" for node in classes for member in node.body if _is_named(member)}
    return {node.name for node in outer} | members


def can_stand_alone(whole: str, reply: str) -> bool:
    """Whether `reply` has as many definitions as `whole`, and every name of `whole` that it uses."""
    used = {node.id for statement in _statements(reply) for node in ast.walk(statement) if isinstance(node, ast.Name)}
    lost = _bound_names(whole) - _bound_names(reply)
    return len(defined_names(reply)) >= len(defined_names(whole)) and not lost & used


def _bound_names(source: str) -> set[str]:
    statements = _statements(source)
    aliases = [alias for node in statements if isinstance(node, ast.Import | ast.ImportFrom) for alias in node.names]
    return {*map(_key, filter(_is_named, statements)), *((each.asname or each.name).split(".")[0] for each in aliases)}


def syntax_error(source: str) -> str | None:
    parsed = _parse(source)
    return parsed if isinstance(parsed, str) else None


def splice_partial(whole: str, part: str) -> str | None:
    """`whole` with the definitions and imports of `part`. None if `part` is a whole file, or no Python."""
    old, new = _statements(whole), _statements(part)
    old_keys, new_keys = {_key(node) for node in old}, {_key(node) for node in new}
    is_import = {_key(node) for node in old if isinstance(node, ast.Import | ast.ImportFrom)}
    keeps_imports = not is_import or any(isinstance(node, ast.Import | ast.ImportFrom) for node in new)
    if not defined_names(whole) & defined_names(part) or (old_keys - is_import <= new_keys and keeps_imports):
        return None
    lines, part_lines = split_lines(whole.removesuffix("\n") + "\n"), split_lines(part)
    places = {_key(node): _span(node) for node in old if _is_named(node)}
    used = {name for node in new if isinstance(node, _Definition) for name in _free_names(node)}
    first_code = next(_span(node).start for node in old if not _is_preamble(node))
    # Each line of the file is a slot, so that one replacement does not move the place of the next.
    inserted = [""] * len(lines)
    after = first_code
    for node in new:
        key, text = _key(node), "".join(part_lines[_span(node)])
        if key in places:
            span = places.pop(key)
            lines[span] = [text] + [""] * (span.stop - span.start - 1)
            after = span.start
        elif key in old_keys:
            continue
        elif isinstance(node, _Definition):
            inserted[after] += f"{text}\n\n"
        elif isinstance(node, ast.Import | ast.ImportFrom) or key in used:
            inserted[first_code] += f"{text}\n"
    return "".join(addition + line for addition, line in zip(inserted, lines, strict=True))


def _parse(source: str) -> list[ast.stmt] | str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error).replace("<unknown>, ", "")


def _statements(source: str) -> list[ast.stmt]:
    parsed = _parse(source)
    return [] if isinstance(parsed, str) else parsed


def _free_names(definition: ast.stmt) -> set[str]:
    """Names that it takes from the module. An example of use often assigns one that a function has as a local."""
    nodes = list(ast.walk(definition))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return ({name.id for name in names} - bound) | shared


def _is_named(node: ast.stmt) -> bool:
    return isinstance(node, _Definition | ast.Assign | ast.AnnAssign)


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_preamble(node: ast.stmt) -> bool:
    return _is_text(node) or isinstance(node, ast.Import | ast.ImportFrom)


def _key(node: ast.stmt) -> str:
    """What makes two versions of a statement the same statement."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Assign():
            return ast.unparse(node.targets[0])
        case ast.AnnAssign():
            return ast.unparse(node.target)
        case ast.Import() | ast.ImportFrom():
            return ast.unparse(node)
    return "<text>" if _is_text(node) else f"<{type(node).__name__}>"


def _span(node: ast.stmt) -> slice:
    decorators = node.decorator_list if isinstance(node, _Definition) else []
    return slice((decorators[0] if decorators else node).lineno - 1, node.end_lineno)

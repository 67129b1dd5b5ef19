"""Applies a code block that should be a whole file. Small models often send only the code that they changed."""

import re

from pawlwork.editor.text_mode.python_splice import can_replace_file, defined_names, find_syntax_error, splice_partial
from pawlwork.errors import ToolError

_ELISION_COMMENT = re.compile(
    r"^[ \t]*(#|//)[ (]*(\.\.\..*(rest|existing|remaining|unchanged)|(the )?rest of the (code|file))", re.M | re.I
)
_WHOLE_FILE_RATIO = 0.7  # A block that is shorter than this share of the file is taken to be a part of it.
_TINY_FILE_LINES = 5


def apply_rewrite(path: str, current: str | None, block: str, is_named: bool) -> str:
    """The file's new text. Raises `ToolError` if using the block would lose a part of the file.

    `is_named` says that the model put the path before the block, as it is told to do for a whole file.
    """
    if current is None:
        return block
    if _ELISION_COMMENT.search(block) and not _ELISION_COMMENT.search(current):
        raise _incomplete_error(path)
    looks_whole = len(block) >= _WHOLE_FILE_RATIO * len(current)

    if path.endswith(".py") and not find_syntax_error(current):
        problem = find_syntax_error(block)
        if problem:
            raise ToolError(f"That is not valid Python ({problem}), so nothing was changed. Send whole definitions.")
        if is_named and looks_whole and can_replace_file(current, block):
            return block
        if defined_names(current) & defined_names(block):
            return _merge_python(path, current, block)

    is_tiny_file = current.count("\n") <= _TINY_FILE_LINES
    if looks_whole or (is_named and is_tiny_file):
        return block
    raise _incomplete_error(path)


def _merge_python(path: str, current: str, block: str) -> str:
    merged = splice_partial(current, block) or block
    if defined_names(current) - defined_names(merged):
        raise _incomplete_error(path)
    return merged


def _incomplete_error(path: str) -> ToolError:
    return ToolError(f"That leaves out part of {path}. Send the whole file, or a SEARCH block.")

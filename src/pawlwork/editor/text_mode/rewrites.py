"""Small models answer with only the code that they changed. The rest of the file must survive that."""

import re

from pawlwork.editor.text_mode.python_splice import can_stand_alone, defined_names, splice_partial, syntax_error
from pawlwork.errors import ToolError

_ELISION = re.compile(
    r"^[ \t]*(#|//)[ (]*(\.\.\..*(rest|existing|remaining|unchanged)|(the )?rest of the (code|file))", re.M | re.I
)
# A reply this much shorter than the file is taken for a part of it.
_WHOLE_SHARE = 0.7
_TINY_FILE_LINES = 5


def rewritten(path: str, current: str | None, reply: str, is_named: bool) -> str:
    """The file's new text. `is_named`: the model put the path before the block, as it is told to for whole files."""
    if current is None:
        return reply
    incomplete = ToolError(f"That leaves out part of {path}. Send the whole file, or a SEARCH block.")
    if _ELISION.search(reply) and not _ELISION.search(current):
        raise incomplete
    looks_whole = len(reply) >= _WHOLE_SHARE * len(current)
    if path.endswith(".py") and not syntax_error(current):
        if problem := syntax_error(reply):
            raise ToolError(f"That is not valid Python ({problem}), so nothing was changed. Send whole definitions.")
        if is_named and looks_whole and can_stand_alone(current, reply):
            return reply
        if defined_names(current) & defined_names(reply):
            merged = splice_partial(current, reply) or reply
            if defined_names(current) - defined_names(merged):
                raise incomplete
            return merged
    if not looks_whole and (current.count("\n") > _TINY_FILE_LINES or not is_named):
        raise incomplete
    return reply

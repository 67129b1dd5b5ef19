"""Chooses the mode of an ACP agent's session. `--safe` sees a command only if the agent asks before it runs it."""

import re

from acp import schema

from pawlwork.errors import PawlError
from pawlwork.text import one_line

# The protocol gives modes no meaning, so these are the names that agents have chosen.
_NEVER_ASKS = re.compile(r"(?i)yolo|bypass|full.?access|^auto(.?approve)?$|unrestricted|dangerous|(never|don.?t).?ask")
_ASKS = re.compile(r"(?i)default|manual|approve|supervised|(always.?)?ask(.?(first|permission))?")


def choose_mode(modes: schema.SessionModeState | None, preferred: str, agent: str, is_safe: bool) -> str | None:
    """The mode to change to, or None to keep the current one. Raises if `--safe` cannot hold in any."""
    if not modes:
        return None
    offered = [mode.id for mode in modes.available_modes]
    if preferred in offered:
        return preferred
    if not is_safe or not _NEVER_ASKS.search(modes.current_mode_id):
        return None
    for mode in offered:
        if _ASKS.fullmatch(mode):
            return mode
    raise never_asks_error(f"{agent} asks for no permission in its mode '{one_line(modes.current_mode_id, 40)}'")


def never_asks_error(cause: str) -> PawlError:
    return PawlError(f"{cause}, so --safe cannot hold. Have it ask, or pass --no-safe: the sandbox still holds.")

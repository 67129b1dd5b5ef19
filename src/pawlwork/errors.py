"""The errors that cross packages, split by who must act."""

import errno
from datetime import datetime

FREE_SOME_SPACE = "Free some space; `pawl clean` removes what ended runs left."


class PawlError(Exception):
    """The user must act. The message is one line: the cause, then the next step."""


class TransientError(PawlError):
    """The cause may go away by itself. A cluster retries. A local run reports it like any other error."""


class LimitReached(Exception):
    """A budget is used up. The run fails, and continues if it is resumed with a higher limit."""

    def __init__(self, limit: str, message: str) -> None:
        super().__init__(message)
        self.limit = limit


class Unavailable(Exception):
    """A service kept failing. Nobody is at fault, and resuming later may work."""


class TryLater(Exception):
    """A service named the time at which it will answer again. The run sleeps until then."""

    def __init__(self, until: datetime, message: str) -> None:
        super().__init__(message)
        self.until = until


class ToolError(Exception):
    """The model must act. The message goes back to it as the result of its tool call."""


def describe_error(error: Exception) -> str:
    """The error's message. An error from the operating system names only a cause, so a next step is added."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    cause = error.strerror
    if error.filename:
        cause += f": {error.filename}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{cause}. {FREE_SOME_SPACE}"
    if error.errno in (errno.EROFS, errno.EACCES):
        return f"{cause}. Check who may use it. If it is Pawlwork's own, PAWL_HOME can name another folder."
    return f"{cause}."

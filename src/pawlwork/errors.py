"""Errors that cross packages, split by who must act."""

from datetime import datetime


class PawlError(Exception):
    """The user must act. The message is one line: the cause, then the next step."""


class LimitReached(Exception):
    """A budget is used up. The run fails, and goes on if it is resumed with a higher limit."""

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
    """The model must act. The message goes back to it as the result of its call."""

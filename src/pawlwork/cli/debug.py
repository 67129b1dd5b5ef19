"""Debug mode, in which an error is printed with its traceback. Secrets are masked in either mode."""

import os
import sys
from collections.abc import Iterable, Sequence
from itertools import takewhile

from pawlwork.cli.output import say
from pawlwork.redaction import find_secrets, redact
from pawlwork.text import one_line

DEBUG_VARIABLE = "PAWL_DEBUG"


def enable_debug_if_asked(argv: Sequence[str]) -> None:
    """Reads --debug before the parser is built, since that can fail too. Child processes inherit the variable."""
    if "--debug" in takewhile(lambda word: word != "--", argv):
        os.environ[DEBUG_VARIABLE] = "1"


def is_debug_enabled() -> bool:
    return os.environ.get(DEBUG_VARIABLE, "").lower() not in ("", "0", "false", "no", "off")


def print_traceback_in_debug_mode(error: BaseException, known_secrets: Iterable[str] = ()) -> None:
    if not is_debug_enabled():
        return
    import traceback

    say(_mask("".join(traceback.format_exception(error)), known_secrets).rstrip())


def describe_unexpected(error: Exception) -> str:
    while isinstance(error, ExceptionGroup):  # Tasks that run concurrently report their errors in a group.
        error = error.exceptions[0]
    description = type(error).__name__
    if str(error):
        description += f": {one_line(_mask(str(error)), 600)}"
    if is_debug_enabled():
        return f"Unexpected error ({description})."
    return f"Unexpected error ({description}). For the traceback, add --debug or set {DEBUG_VARIABLE}=1."


def _mask(text: str, known_secrets: Iterable[str] = ()) -> str:
    """Also masks a secret on the command line, as in `--check-env API_KEY=VALUE`."""
    assignments = []
    for word in sys.argv[1:]:
        assignment = word.partition("=")[2] if word.startswith("--") else word
        name, _, value = assignment.partition("=")
        assignments.append((name, value))
    return redact(text, [*known_secrets, *find_secrets(assignments)])

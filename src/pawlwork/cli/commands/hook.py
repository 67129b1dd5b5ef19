"""`pawl hook`."""

import json
import sys
from argparse import ArgumentParser, Namespace

from pawlwork.cli.command import Command, Section
from pawlwork.cli.debug import describe_unexpected
from pawlwork.cli.output import DONE, warn
from pawlwork.errors import PawlError, describe_error
from pawlwork.home import state_folder
from pawlwork.text import one_line

_MAX_EVENT_BYTES = 32_000_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It reads the agent's event on standard input, and always exits 0. `pawl init --hook` installs it."


def handle(arguments: Namespace) -> int:
    try:
        from pawlwork.workflows.stop_hook.events import answer

        reply = answer(b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_EVENT_BYTES), state_folder())
    except Exception as error:  # noqa: BLE001 - No failure of the hook may hold the agent back.
        is_expected = isinstance(error, PawlError | OSError)
        cause = one_line(describe_error(error) if is_expected else describe_unexpected(error), 1000)
        warn(cause)
        reply = {"systemMessage": f"Pawlwork could not judge this work. {cause}"}
    if reply or arguments.json:
        print(json.dumps(reply))
    return DONE


COMMAND = Command(
    name="hook",
    summary="a coding agent's stop hook: send it back until its work passes",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.DELIVER,
    position=4,
    always_succeeds=True,
)

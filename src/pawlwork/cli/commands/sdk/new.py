"""`pawl sdk new`."""

from argparse import Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_operations_and_run_flags, start_for_operations


def handle(arguments: Namespace) -> int:
    return start_for_operations("new", arguments)


COMMAND = Command(
    name="new",
    summary="add these operations to every SDK, or else all that are missing",
    handler=handle,
    add_arguments=add_operations_and_run_flags,
    position=3,
)

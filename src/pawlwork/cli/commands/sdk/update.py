"""`pawl sdk update`."""

from argparse import Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_operations_and_run_flags, start_for_operations


def handle(arguments: Namespace) -> int:
    return start_for_operations("update", arguments)


COMMAND = Command(
    name="update",
    summary="make these operations, or else all that are wrong, match the description and the rules",
    handler=handle,
    add_arguments=add_operations_and_run_flags,
    position=4,
)

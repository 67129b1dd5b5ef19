"""`pawl sdk fix`."""

from argparse import Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_operations_and_run_flags, start_for_operations


def handle(arguments: Namespace) -> int:
    return start_for_operations("fix", arguments)


COMMAND = Command(
    name="fix",
    summary="fix everything that is missing or wrong",
    handler=handle,
    add_arguments=add_operations_and_run_flags,
    position=5,
)

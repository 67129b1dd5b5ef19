"""`pawl goal`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section


def handle(arguments: Namespace) -> int:
    from pawlwork.cli.new_run import start_from_arguments

    return start_from_arguments("goal", arguments)


COMMAND = Command(
    name="goal",
    summary="edit on a branch until the checks pass, without a plan",
    handler=handle,
    add_arguments=flags.add_new_run_arguments,
    section=Section.DELIVER,
    position=2,
)

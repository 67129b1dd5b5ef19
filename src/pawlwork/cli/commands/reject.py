"""`pawl reject`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    return driver.decide_as_told(arguments, "reject")


COMMAND = Command(
    name="reject",
    summary="reject the plan or change that a run waits with, and end the run",
    handler=handle,
    add_arguments=flags.add_decision_arguments,
    section=Section.STEER,
    position=3,
)

"""`pawl approve`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_decision_arguments(parser)
    flags.add_run_settings(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    return driver.decide_as_told(arguments, "approve")


COMMAND = Command(
    name="approve",
    summary="approve the plan or change that a run waits with, and continue",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.STEER,
    position=1,
)

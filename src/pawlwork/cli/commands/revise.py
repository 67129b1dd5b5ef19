"""`pawl revise`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_decision_arguments(parser)
    parser.add_argument("feedback", metavar="FEEDBACK", help="what should change")
    flags.add_run_settings(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    return driver.decide_as_told(arguments, "revise", arguments.feedback)


COMMAND = Command(
    name="revise",
    summary="send a plan or change back with feedback, or answer a question, and continue",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.STEER,
    position=2,
)

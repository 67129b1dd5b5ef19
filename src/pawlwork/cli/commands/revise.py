"""`pawl revise`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_run_id(parser)
    parser.add_argument("feedback", metavar="FEEDBACK", help="what should change")
    flags.add_run_settings(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    run = find_run(state_folder(), arguments.run)
    run = driver.decide(run, "revise", arguments.feedback, flags.setting_flags(arguments))
    return driver.finish(run, arguments)


COMMAND = Command(
    name="revise",
    summary="send a plan or change back with feedback, and continue",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.STEER,
    position=2,
)

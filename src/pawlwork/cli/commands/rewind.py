"""`pawl rewind`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
)
from pawlwork.cli.report import show_run
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_run_id(parser)
    parser.add_argument("round", type=int, metavar="ROUND", help="the round to go back to; 0 is the base")


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    run = find_run(state_folder(), arguments.run)
    driver.call_service(lambda service: service.rewind(run, arguments.round))
    show_run(run["id"], arguments.json)
    return DONE


COMMAND = Command(
    name="rewind",
    summary="reset a run's tree to an earlier round; resume continues from there",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.STEER,
    position=6,
)

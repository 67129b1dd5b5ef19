"""`pawl stop`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, show
from pawlwork.cli.report import describe_run
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    run = driver.stop(find_run(state_folder(), arguments.run))
    show(run, describe_run(run), arguments.json)
    return DONE


COMMAND = Command(
    name="stop",
    summary="stop a run; it can be resumed",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.STEER,
    position=7,
)

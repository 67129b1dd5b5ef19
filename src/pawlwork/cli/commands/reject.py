"""`pawl reject`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    run = find_run(state_folder(), arguments.run)
    run = driver.decide(run, "reject", "", {})
    return driver.finish(run, arguments)


COMMAND = Command(
    name="reject",
    summary="reject the plan or change that a run waits with, and end the run",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.STEER,
    position=3,
)

"""`pawl approve`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    run = find_run(state_folder(), arguments.run)
    run = driver.decide(run, "approve", "", flags.setting_flags(arguments))
    return driver.finish(run, arguments)


COMMAND = Command(
    name="approve",
    summary="approve the plan or change that a run waits with, and continue",
    handler=handle,
    add_arguments=flags.add_run_id_and_settings,
    section=Section.STEER,
    position=1,
)

"""`pawl follow`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, NOT_DONE
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    run = find_run(state_folder(), arguments.run)
    run = driver.follow(run, flags.setting_flags(arguments))
    status = driver.finish(run, arguments)
    stayed_local = run.get("why_local") and run["status"] != "running"
    if status == DONE and stayed_local:
        return NOT_DONE
    return status


COMMAND = Command(
    name="follow",
    summary="wait for a pull request's CI and comments, and fix what they find",
    handler=handle,
    add_arguments=flags.add_run_id_and_settings,
    section=Section.RESULT,
    position=3,
)

"""`pawl teardown`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE
from pawlwork.cli.report import show_run
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver

    run = find_run(state_folder(), arguments.run)
    driver.call_service(lambda service: service.tear_down(run))
    show_run(run["id"], arguments.json, "The deployment is torn down. The run deploys again only if given --deploy.")
    return DONE


COMMAND = Command(
    name="teardown",
    summary="take a run's deployment down",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.RESULT,
    position=4,
)

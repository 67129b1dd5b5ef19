"""`pawl tell`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.cli.report import show_run
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_run_id(parser)
    parser.add_argument("text", metavar="TEXT", help="the instruction")
    flags.add_run_settings(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver
    from pawlwork.workflows.delivery.service import InstructionStatus

    run = find_run(state_folder(), arguments.run)
    settings = flags.setting_flags(arguments)
    status = driver.call_service(lambda service: service.tell(run, arguments.text, settings))
    if status is InstructionStatus.READY_TO_RESUME:
        return driver.finish(driver.resume(run, {}), arguments)
    if status is InstructionStatus.SAVED:
        show_run(run["id"], arguments.json, "The run keeps that for when it goes on.")
    else:
        message = f"Run {run['id']} gets that at its next step, and keeps it for later rounds."
        show(find_run(state_folder(), run["id"]), message, arguments.json)
    return DONE


COMMAND = Command(
    name="tell",
    summary="give a run an instruction; a run that has ended continues with it",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.STEER,
    position=4,
)

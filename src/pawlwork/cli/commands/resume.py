"""`pawl resume`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_run_id(parser)
    parser.add_argument("--total-cost", metavar="USD", help="a new cost limit for the batch that the run is in")
    flags.add_run_settings(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver
    from pawlwork.config.flag_values import parse_money_flag

    run = find_run(state_folder(), arguments.run)
    if arguments.total_cost:
        total_cost = parse_money_flag("--total-cost", arguments.total_cost)
        driver.call_service(lambda service: service.set_total_cost(run, total_cost))
    resumed = driver.resume(run, flags.setting_flags(arguments))
    return driver.finish(resumed, arguments)


COMMAND = Command(
    name="resume",
    summary="continue a run, with higher limits if you give them",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.STEER,
    position=8,
)

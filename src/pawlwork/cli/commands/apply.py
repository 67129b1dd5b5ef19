"""`pawl apply`."""

from argparse import Namespace
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, NOT_DONE, show, show_json, warn
from pawlwork.cli.report import describe_status
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.quantities import count_of
from pawlwork.text import one_line

_PATHS_SHOWN = 30


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver
    from pawlwork.workflows.delivery.apply_target import choose_checkout

    if arguments.run == "last" and not Checkout.current():
        raise PawlError("This folder is in no project, so `last` could write into any. Go into one, or give an id.")
    run = find_run(state_folder(), arguments.run)
    checkout = choose_checkout(run)
    result = driver.call_service(lambda service: service.apply(run, checkout))
    value = {"id": run["id"], "applied": not result.conflicts, "changed": result.changed, "conflicts": result.conflicts}

    if result.conflicts:
        advice = f"Nothing was changed. Stash or undo your edits there, or merge `pawl diff {run['id']}` by hand."
        warn(f"Your checkout conflicts in {one_line(', '.join(result.conflicts), 400)}. {advice}")
        if arguments.json:
            show_json(value)
        return NOT_DONE
    if run["status"] != "delivered":
        warn(f"Run {run['id']} was not delivered: {describe_status(run)}. This is unfinished work.")
    show(value, _describe_changes(result.changed, checkout), arguments.json)
    return DONE


def _describe_changes(paths: list[str], checkout: Path) -> str:
    if not paths:
        return "The checkout has it already."
    lines = [f"Changed {count_of(len(paths), 'file')} in {checkout}, uncommitted:", *paths[:_PATHS_SHOWN]]
    if len(paths) > _PATHS_SHOWN:
        lines.append("...")
    return "\n  ".join(lines)


COMMAND = Command(
    name="apply",
    summary="write a run's result into your checkout, uncommitted",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.RESULT,
    position=2,
)

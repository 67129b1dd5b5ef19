"""`pawl eval add`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_run_id(parser)
    parser.add_argument("suite", metavar="SUITE")
    parser.add_argument("--id", help="the new case's id (default: the run's)")


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.engine.journal import Journal
    from pawlwork.evals.capture import capture_case
    from pawlwork.evals.suite_writer import add_cases
    from pawlwork.workflows import catalogue  # noqa: F401 - it registers every workflow's events.

    run = find_run(state_folder(), arguments.run, with_turns=True)
    with closing(Journal(state_folder())) as journal:
        workflow, case = asyncio.run(capture_case(journal, run))
    case_id = arguments.id or run["id"]
    add_cases(Path(arguments.suite), workflow, [{"id": case_id, **case}])

    text = f"Added the case {case_id} to {arguments.suite}."
    if workflow == "support":
        text += " Give it `facts`, or `declines = true`."
    show({"suite": arguments.suite, "workflow": workflow, "added": [case_id]}, text, arguments.json)
    return DONE


COMMAND = Command(
    name="add",
    summary="turn a run into a case, in a new or existing suite",
    handler=handle,
    add_arguments=add_arguments,
    position=2,
)

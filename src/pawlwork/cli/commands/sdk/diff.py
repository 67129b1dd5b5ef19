"""`pawl sdk diff`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.output import DONE, NOT_DONE, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    parser.add_argument(
        "--fail-on-breaking", action="store_true", help="exit 1 if a change breaks callers, or cannot be classified"
    )


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.sdk.diff.operations import diff_contracts
    from pawlwork.workflows.sdk.diff.report import format_diff
    from pawlwork.workflows.sdk.working_copy import read_contract

    diff = diff_contracts(read_contract(arguments.old), read_contract(arguments.new))
    show(diff.summary(), format_diff(diff), arguments.json)
    if arguments.fail_on_breaking and (diff.breaking or diff.unclassified):
        return NOT_DONE
    return DONE


COMMAND = Command(
    name="diff",
    summary="show what changed between two API descriptions",
    handler=handle,
    add_arguments=add_arguments,
    position=8,
)

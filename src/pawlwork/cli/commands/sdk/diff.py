"""`pawl sdk diff`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    join_blocks,
    show,
)

_BREAKING = "  (breaks callers)"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    parser.add_argument("--fail-on-breaking", action="store_true", help="exit 1 if a change breaks callers")


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.sdk.openapi.diff import diff_descriptions
    from pawlwork.workflows.sdk.working_copy import read_description

    diff = diff_descriptions(read_description(arguments.old), read_description(arguments.new))
    lines = [f"added    {route}" for route in diff.added]
    lines += [f"removed  {route}{_BREAKING}" for route in diff.removed]
    for route, changes in diff.changed.items():
        lines.append(f"changed  {route}")
        for change in changes:
            lines.append(f"    {change.text}{_BREAKING if change.breaks else ''}")

    counts = f"{len(diff.added)} added, {len(diff.removed)} removed, {len(diff.changed)} changed"
    conclusion = f"Operations: {counts}. {len(diff.breaking)} of them break callers."
    show(diff.summary(), join_blocks(["\n".join(lines), conclusion]), arguments.json)
    if arguments.fail_on_breaking and diff.breaking:
        return NOT_DONE
    return DONE


COMMAND = Command(
    name="diff",
    summary="show what changed between two API descriptions",
    handler=handle,
    add_arguments=add_arguments,
    position=8,
)

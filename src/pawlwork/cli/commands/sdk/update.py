"""`pawl sdk update`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_operations_and_run_flags, start_run


def add_arguments(parser: ArgumentParser) -> None:
    add_operations_and_run_flags(parser)
    parser.add_argument(
        "--since", default="", metavar="REVISION", help="deliver only what changed in the description after this commit"
    )
    parser.add_argument("--no-release", action="store_true", help="leave the changelog and the version alone")


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.sdk.launch import SdkRequest

    request = SdkRequest(
        "update",
        named=arguments.operations,
        languages=arguments.language,
        approves_itself=arguments.yes,
        since=arguments.since,
        writes_releases=not arguments.no_release,
    )
    return start_run(request, arguments, in_cluster=arguments.cluster)


COMMAND = Command(
    name="update",
    summary="bring operations in line with the description, with removals, a changelog entry and a version step",
    handler=handle,
    add_arguments=add_arguments,
    position=4,
)

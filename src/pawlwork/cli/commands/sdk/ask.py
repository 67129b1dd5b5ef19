"""`pawl sdk ask`, or `pawl sdk "PROMPT"`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_run_flags, start_run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("prompt", metavar="PROMPT")
    add_run_flags(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.delivery.launch import validate_goal
    from pawlwork.workflows.sdk.launch import SdkRequest

    request = SdkRequest("prompt", (), arguments.language, validate_goal(arguments.prompt), arguments.yes)
    return start_run(request, arguments, in_cluster=arguments.cluster)


COMMAND = Command(
    name="ask",
    summary='change the SDKs as a prompt describes; `pawl sdk "PROMPT"` does the same',
    handler=handle,
    add_arguments=add_arguments,
    position=6,
)

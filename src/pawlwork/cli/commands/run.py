"""`pawl run`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", "-y", action="store_true", help="approve the plan in advance")
    parser.add_argument("--issue", metavar="N", help="take the prompt from this issue on the remote's forge")
    parser.add_argument("--force", action="store_true", help="take that issue even if it is closed, or has a run")
    flags.add_new_run_arguments(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.cli.new_run import start_from_arguments

    return start_from_arguments("run", arguments, auto_approve=arguments.yes, issue=arguments.issue)


COMMAND = Command(
    name="run",
    summary="plan, wait for approval, edit, check, review, and open a draft pull request",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.DELIVER,
    position=1,
)

"""`pawl sdk cases`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_operations
from pawlwork.cli.output import (
    DONE,
    say,
    show,
)
from pawlwork.quantities import count_of


def add_arguments(parser: ArgumentParser) -> None:
    add_operations(parser)
    parser.add_argument(
        "--description", metavar="FILE", help="derive the cases from this file alone, without a project"
    )


def handle(arguments: Namespace) -> int:
    from pawlwork.config.settings import Settings
    from pawlwork.workflows.sdk.project.sdk_project import SdkProject
    from pawlwork.workflows.sdk.wire.comparison import format_case
    from pawlwork.workflows.sdk.wire.conformance import Conformance
    from pawlwork.workflows.sdk.working_copy import load_working_project, read_description

    if arguments.description:
        project = SdkProject(Path(), Settings(), read_description(arguments.description), Conformance())
    else:
        project = load_working_project(Path.cwd(), flags.setting_flags(arguments))
    operations = project.description.select_operations(arguments.operations) or project.operations
    cases = []
    for operation in operations:
        cases += project.cases(operation)

    lines = [format_case(case, project.description.base_path) for case in cases]
    show([case.model_dump() for case in cases], "\n".join(lines), arguments.json)
    say(f"{count_of(len(cases), 'case')} for {count_of(len(operations), 'operation')}.")
    return DONE


COMMAND = Command(
    name="cases",
    summary="print the conformance cases",
    handler=handle,
    add_arguments=add_arguments,
    position=7,
)

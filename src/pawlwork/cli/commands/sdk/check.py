"""`pawl sdk check`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_language_filter, add_operations
from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    join_blocks,
    show,
)
from pawlwork.home import new_verdict_log_folder, state_folder
from pawlwork.quantities import count_of
from pawlwork.redaction import Redactor

if TYPE_CHECKING:
    from pawlwork.workflows.sdk.problems.report import SdkReport

_StatusTable = Mapping[str, Mapping[str, str]]  # By operation, and then by language.


def add_arguments(parser: ArgumentParser) -> None:
    add_operations(parser)
    parser.add_argument(
        "--only",
        action="append",
        choices=("static", "tests", "wire"),
        help="run only this kind of check; may be repeated",
    )
    flags.RUNNING_CHECKS.add_to(parser)
    add_language_filter(parser)


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.cli.step_log import StepLog
    from pawlwork.workflows.sdk.checks.checker import CHECK_KINDS
    from pawlwork.workflows.sdk.checks.survey import Survey
    from pawlwork.workflows.sdk.working_copy import load_working_project, snapshot_working_tree
    from pawlwork.workspace.git.repository import Repository

    project = load_working_project(Path.cwd(), flags.setting_flags(arguments))
    log = StepLog()
    sdks = project.select_sdks(arguments.language)
    operations = project.description.select_operations(arguments.operations) or project.operations
    roots = {sdk.root for sdk in sdks}
    trees = {root: snapshot_working_tree(Repository.find(root)) for root in roots}
    survey = Survey(project, state_folder(), new_verdict_log_folder(state_folder()), log.announce, log.on_output)
    reports = asyncio.run(log.with_heartbeat(survey.reports(sdks, trees, operations, arguments.only or CHECK_KINDS)))

    table = {}
    for operation in operations:
        table[operation.name] = {report.language: report.standing(operation.name) for report in reports}
    findings = []
    for report in reports:
        findings += [problem.model_dump() for problem in report.problems]
    value = {"consistent": not findings, "operations": table, "findings": findings, "logs": str(survey.logs)}
    text = _describe(table, reports, arguments.only)
    show(value, Redactor.for_environment().mask(text), arguments.json)
    return NOT_DONE if findings else DONE


def _describe(table: _StatusTable, reports: Sequence[SdkReport], only: list[str] | None) -> str:
    from pawlwork.workflows.sdk.problems.report import format_problems

    problems = []
    for report in reports:
        problems += report.problems
    # The table already shows which operations are missing.
    details = format_problems([problem for problem in problems if not problem.is_unimplemented])
    conclusion = "No finding."
    if problems:
        conclusion = f"{count_of(len(problems), 'finding')}. `pawl sdk fix` works through them."
    if only:
        conclusion += f" Only this evidence was run: {', '.join(only)}."
    languages = [report.language for report in reports]
    return join_blocks([details, _format_table(table, languages), conclusion])


def _format_table(table: _StatusTable, languages: list[str]) -> str:
    rows = [["", *languages]]
    for operation, statuses in table.items():
        rows.append([operation, *statuses.values()])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


COMMAND = Command(
    name="check",
    summary="run every check of the SDKs, without a model",
    handler=handle,
    add_arguments=add_arguments,
    position=2,
)

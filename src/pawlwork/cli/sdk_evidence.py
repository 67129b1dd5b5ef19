"""`pawl sdk check`, `cases` and `diff`. None needs a model."""

import asyncio
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from pawlwork.cli.flags import settings_in
from pawlwork.cli.progress import Steps, say
from pawlwork.cli.report import DONE, NOT_DONE, show
from pawlwork.config.loader import load_settings
from pawlwork.config.settings import Settings
from pawlwork.home import new_verdict_log_folder, state_folder
from pawlwork.quantities import count_of
from pawlwork.redaction import Redactor
from pawlwork.text import read_user_file
from pawlwork.toolchains.detection import build_output_folders
from pawlwork.workflows.sdk.checks.checker import CHECK_KINDS
from pawlwork.workflows.sdk.checks.survey import Survey
from pawlwork.workflows.sdk.openapi.description import ApiDescription, load_description
from pawlwork.workflows.sdk.openapi.diff import diff_descriptions
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.problems.report import MISSING, SdkReport, format_problems
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.wire.comparison import format_case
from pawlwork.workflows.sdk.wire.conformance import Conformance
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees import revisions


def working_tree(repository: Repository) -> tuple[str, str]:
    """Its last commit, and its files as they are."""
    head = repository.head() or repository.commit(repository.empty_tree(), None, "Start the repository\n")
    return head, revisions.snapshot_checkout(repository, head, build_output_folders(repository.root)).tree


def working_project(arguments: Namespace) -> SdkProject:
    home = Repository.find(Path.cwd())
    return SdkProject.load(
        home.root, home.files(working_tree(home)[1]), load_settings(home.root, settings_in(arguments))
    )


def check(arguments: Namespace) -> int:
    project, steps = working_project(arguments), Steps()
    sdks, operations = (
        project.select_sdks(arguments.language),
        project.description.select_operations(arguments.operations) or project.operations,
    )
    trees = {root: working_tree(Repository.find(root)) for root in {sdk.root for sdk in sdks}}
    survey = Survey(project, state_folder(), new_verdict_log_folder(state_folder()), steps.say, steps.working)
    reports = asyncio.run(steps.during(survey.reports(sdks, trees, operations, arguments.only or CHECK_KINDS)))
    table = {each.name: {report.language: report.standing(each.name) for report in reports} for each in operations}
    problems = [each for report in reports for each in report.problems]
    value = {
        "consistent": not problems,
        "operations": table,
        "findings": [each.model_dump() for each in problems],
        "logs": str(survey.logs),
    }
    show(value, Redactor.for_environment().mask(_described(table, reports, arguments.only)), arguments.json)
    return NOT_DONE if problems else DONE


def _described(table: Mapping[str, Mapping[str, str]], reports: Sequence[SdkReport], only: list[str] | None) -> str:
    rows = [["", *(each.language for each in reports)], *([name, *row.values()] for name, row in table.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    problems = [each for report in reports for each in report.problems]
    details = format_problems([each for each in problems if each.rule != MISSING or each.detail])
    verdict = f"{count_of(len(problems), 'finding')}. `pawl sdk fix` works through them." if problems else "No finding."
    limit = f" Only this evidence was run: {', '.join(only)}." if only else ""
    return "\n\n".join(filter(None, ["", details, "\n".join(lines), verdict + limit]))


def _description(file: str) -> ApiDescription:
    return load_description(file, lambda path: read_user_file(Path(path), MAX_DESCRIPTION_BYTES))


def cases(arguments: Namespace) -> int:
    alone = arguments.description and SdkProject(Path(), Settings(), _description(arguments.description), Conformance())
    project = alone or working_project(arguments)
    operations = project.description.select_operations(arguments.operations) or project.operations
    found = [case for each in operations for case in project.cases(each)]
    lines = [format_case(each, project.description.base_path) for each in found]
    show([each.model_dump() for each in found], "\n".join(lines), arguments.json)
    say(f"{count_of(len(found), 'case')} for {count_of(len(operations), 'operation')}.")
    return DONE


def diff(arguments: Namespace) -> int:
    found = diff_descriptions(_description(arguments.old), _description(arguments.new))
    lines = [
        *(f"added    {each}" for each in found.added),
        *(f"removed  {each}  (breaks callers)" for each in found.removed),
    ]
    for route, changes in found.changed.items():
        lines += [f"changed  {route}", *(f"    {each.text}{'  (breaks callers)' * each.breaks}" for each in changes)]
    counts = f"{len(found.added)} added, {len(found.removed)} removed, {len(found.changed)} changed"
    summary = f"Operations: {counts}. {len(found.breaking)} of them break callers."
    show(found.summary(), "\n".join([*lines, *[""] * bool(lines), summary]), arguments.json)
    return NOT_DONE if arguments.fail_on_breaking and found.breaking else DONE

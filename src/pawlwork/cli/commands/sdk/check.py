"""`pawl sdk check`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_language_filter, add_operations
from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    join_blocks,
    show,
)
from pawlwork.errors import PawlError
from pawlwork.home import new_verdict_log_folder, state_folder
from pawlwork.redaction import Redactor


def add_arguments(parser: ArgumentParser) -> None:
    add_operations(parser)
    parser.add_argument(
        "--only",
        action="append",
        choices=("static", "tests", "wire"),
        help="run only this kind of check; may be repeated",
    )
    parser.add_argument(
        "--update-baseline", action="store_true", help="record what is found now, so that only what is new fails"
    )
    flags.RUNNING_CHECKS.add_to(parser)
    add_language_filter(parser)


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.cli.step_log import StepLog
    from pawlwork.workflows.sdk.checks.checker import CHECK_KINDS
    from pawlwork.workflows.sdk.checks.survey import Survey
    from pawlwork.workflows.sdk.problems.baseline import Baseline
    from pawlwork.workflows.sdk.problems.summary import CheckSummary
    from pawlwork.workflows.sdk.working_copy import load_working_project, snapshot_working_tree
    from pawlwork.workspace.git.repository import Repository

    project = load_working_project(Path.cwd(), flags.setting_flags(arguments))
    is_whole = not (arguments.operations or arguments.only or arguments.language)
    if arguments.update_baseline and not is_whole:
        raise PawlError("A baseline covers all checks. Use --update-baseline without operations, --only or --language.")
    baseline_file = project.home / project.settings.sdk_baseline
    baseline = Baseline() if arguments.update_baseline else Baseline.read(baseline_file)
    log = StepLog()
    sdks = project.select_sdks(arguments.language)
    operations = project.description.select_operations(arguments.operations) or project.operations
    roots = {sdk.root for sdk in sdks}
    trees = {root: snapshot_working_tree(Repository.find(root)) for root in roots}
    logs = new_verdict_log_folder(state_folder())
    survey = Survey(project, state_folder(), logs, log.announce, log.on_output, may_use_builtin_driver=True)
    reports = asyncio.run(log.with_heartbeat(survey.reports(sdks, trees, operations, arguments.only or CHECK_KINDS)))

    notes = []
    if arguments.update_baseline:
        baseline = Baseline.of(reports)
        baseline.write(baseline_file)
        notes.append(f"Wrote {project.settings.sdk_baseline}. Commit it.")
    elif is_whole and any(map(baseline.count_gone, reports)):
        notes.append(
            "Some of the baseline no longer applies. Drop it with --update-baseline, so that it cannot return."
        )
    if arguments.only:
        notes.append(f"Only this evidence was run: {', '.join(arguments.only)}.")
    summary = CheckSummary(reports, [operation.name for operation in operations], baseline)
    redactor = Redactor.for_environment()
    text = join_blocks([*summary.blocks(), *notes])
    result = redactor.mask_values(summary.to_json() | {"logs": str(logs)})
    show(result, redactor.mask(text), arguments.json)
    return DONE if summary.passes else NOT_DONE


COMMAND = Command(
    name="check",
    summary="run every check of the SDKs, without a model",
    handler=handle,
    add_arguments=add_arguments,
    position=2,
)

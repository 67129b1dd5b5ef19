"""`pawl sdk init`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.sdk._shared import add_agent_flags, index_rules_and_examples, start_run
from pawlwork.cli.output import (
    DONE,
    say,
    show,
)
from pawlwork.quantities import count_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--description", metavar="FILE", help="the OpenAPI description (default: detected)")
    flags.add_repeated(parser, "--language", "NAME=PATH", "an SDK and its folder")
    add_agent_flags(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.sdk.launch import SdkRequest
    from pawlwork.workflows.sdk.working_copy import load_working_project

    _write_settings(arguments)
    project = load_working_project(Path.cwd(), flags.setting_flags(arguments))
    settings = project.settings
    operations = count_of(len(project.operations), "operation")
    say(f"{settings.sdk_description} has {operations}, for: {', '.join(project.sdks)}.")

    without_driver = [sdk.name for sdk in project.sdks.values() if not (sdk.root / sdk.driver_file).exists()]
    if without_driver and (settings.has_outside_agent or settings.model_for("editor")):
        return start_run(SdkRequest("drivers", (), without_driver, "", arguments.yes), arguments)

    if not without_driver:  # Only a run reads the index, and a run needs drivers. Building it takes minutes.
        index_rules_and_examples(project)
    text = "Next: pawl sdk check"
    without_any = [name for name in without_driver if not project.sdks[name].profile.builtin_driver]
    if without_any:
        languages = ", ".join(without_any)
        text = f"No driver is there for {languages}. Run this again with --model or --agent to draft them."
    value = {"description": settings.sdk_description, "languages": list(project.sdks), "without_driver": without_driver}
    show(value, text, arguments.json)
    return DONE


def _write_settings(arguments: Namespace) -> None:
    from pawlwork.config.loader import load_settings
    from pawlwork.home import PROJECT_FILE
    from pawlwork.workflows.sdk.setup import write_settings
    from pawlwork.workflows.sdk.working_copy import snapshot_working_tree
    from pawlwork.workspace.git.repository import Repository

    repository = Repository.find(Path.cwd())
    load_settings(repository.root, flags.setting_flags(arguments))  # A file that cannot be read is not written to.

    def from_root(path: str) -> str:
        return os.path.relpath(Path(path).resolve(), repository.root)

    description = from_root(arguments.description) if arguments.description else None
    languages = [(name, from_root(path)) for name, path in flags.parse_pairs("--language", arguments.language)]
    _, tree = snapshot_working_tree(repository)
    if write_settings(repository, repository.files(tree), description, languages):
        say(f"Wrote [sdk] into {PROJECT_FILE}.")


COMMAND = Command(
    name="init",
    summary="write [sdk] into pawl.toml, index the rules and examples, and draft the drivers",
    handler=handle,
    add_arguments=add_arguments,
    position=1,
)

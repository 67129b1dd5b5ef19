"""`pawl completion`, and the answers that its script asks for."""

import json
from argparse import Action, ArgumentParser, Namespace

from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
)
from pawlwork.cli.report import describe_status
from pawlwork.engine.summaries import list_runs
from pawlwork.errors import PawlError
from pawlwork.home import state_folder

_RUNS_OFFERED = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def handle(arguments: Namespace) -> int:
    import argcomplete

    script = argcomplete.shell_integration.shellcode(["pawl"], shell=arguments.shell)
    print(json.dumps({"script": script}) if arguments.json else script)
    return DONE


def complete_and_exit(parser: ArgumentParser) -> None:
    import argcomplete

    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_complete_value)  # type: ignore[arg-type]


def _complete_value(action: Action, **_: object) -> dict[str, str]:
    """Returns each candidate with its description. If there is none, the shell offers file names."""
    if action.metavar != "RUN":
        return {}
    try:
        runs = list_runs(state_folder(), _RUNS_OFFERED)
    except PawlError:
        return {}
    candidates = {"last": "this project's newest"}
    for run in runs:
        candidates[run["id"]] = f"{describe_status(run)}: {run['title']}"
    return candidates


COMMAND = Command(
    name="completion",
    summary="print the shell script that completes commands, flags and runs",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.SET_UP,
    position=4,
)

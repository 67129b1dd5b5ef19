"""Shell completion, of commands, flags and runs."""

import argparse
import json
from contextlib import suppress

import argcomplete

from pawlwork.cli.report import DONE, state_of
from pawlwork.engine.summaries import list_runs
from pawlwork.errors import PawlError
from pawlwork.home import state_folder

_RUNS_OFFERED = 30


def script(arguments: argparse.Namespace) -> int:
    text = argcomplete.shell_integration.shellcode(["pawl"], shell=arguments.shell)
    print(json.dumps({"script": text}) if arguments.json else text)
    return DONE


def complete(parser: argparse.ArgumentParser) -> None:
    """Answers the shell, and ends the process."""
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_values)  # type: ignore[arg-type]


def _values(action: argparse.Action, **_: object) -> dict[str, str]:
    """Where there are none, the shell offers files."""
    with suppress(PawlError):
        if action.metavar == "RUN":
            runs = list_runs(state_folder(), _RUNS_OFFERED)
            return {"last": "this project's newest"} | {run["id"]: f"{state_of(run)}: {run['title']}" for run in runs}
    return {}

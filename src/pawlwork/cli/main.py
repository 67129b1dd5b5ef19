"""The entry point: parses the arguments, calls the command's handler, and turns an error into one line."""

import gc
import json
import os
import sys
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from pawlwork.cli.command import Command
from pawlwork.cli.debug import describe_unexpected, enable_debug_if_asked, print_traceback_in_debug_mode
from pawlwork.cli.interpreter import tune_interpreter
from pawlwork.cli.output import BAD_USAGE, DONE, NOT_DONE, warn
from pawlwork.cli.parser import build_parser, find_commands, parse_command_line
from pawlwork.errors import PawlError, TryLater, Unavailable, describe_error
from pawlwork.telemetry.otlp.environment import is_exporting
from pawlwork.text import one_line


def main() -> NoReturn:
    tune_interpreter()
    argv = sys.argv[1:]
    try:
        status = run_command(argv)
    except Exception as error:  # noqa: BLE001 - Python's own traceback would not mask secrets.
        _report_error(error, describe_unexpected(error), argv)
        status = NOT_DONE
    gc.freeze()  # Spares the interpreter a last collection over all of them.
    sys.exit(status)


def run_command(argv: list[str]) -> int:
    """Returns the exit status. An unexpected error is raised, so that a test can tell a crash from a refusal."""
    status = _run_and_report(argv)
    name = next((word for word in argv if not word.startswith("-")), "")
    for _, command in find_commands():
        if command.name == name and isinstance(command, Command) and command.always_succeeds:
            return DONE
    return status


def _run_and_report(argv: list[str]) -> int:
    enable_debug_if_asked(argv)
    _replace_unencodable_output()
    try:
        return _call_handler(parse_arguments(argv))
    except BrokenPipeError:
        # The reader has gone. This keeps Python from failing again when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return NOT_DONE
    except (PawlError, OSError) as error:
        _report_error(error, describe_error(error), argv)
        return BAD_USAGE
    except (Unavailable, TryLater) as error:
        _report_error(error, str(error), argv)
        return NOT_DONE
    except KeyboardInterrupt as error:
        _report_error(error, "Interrupted before it was done.", argv)
        return NOT_DONE


def parse_arguments(argv: list[str]) -> Namespace:
    if "_ARGCOMPLETE" in os.environ:
        from pawlwork.cli.commands.completion import complete_and_exit

        complete_and_exit(build_parser())
    return parse_command_line(build_parser(argv), argv)


def _call_handler(arguments: Namespace) -> int:
    if arguments.requires:
        arguments.requires()
    with _telemetry_export():
        status: int = arguments.handler(arguments)
        sys.stdout.flush()
    return status


def _telemetry_export() -> AbstractContextManager[None]:
    if not is_exporting():
        return nullcontext()
    from pawlwork.telemetry.otlp.background import exporting

    return exporting(warn)


def _replace_unencodable_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        reconfigure = getattr(stream, "reconfigure", None)
        if reconfigure:
            reconfigure(errors="replace")


def _report_error(error: BaseException, message: str, argv: list[str]) -> None:
    print_traceback_in_debug_mode(error)
    line = one_line(message, 1000)
    warn(line)
    if "--json" in argv:
        print(json.dumps({"error": line}))

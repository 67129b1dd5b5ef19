"""The entry point. A command's module is imported only when it runs, so that each starts quickly."""

import gc
import importlib
import json
import os
import sys
from types import ModuleType
from typing import NoReturn

from pawlwork.cli.parser import build_parser
from pawlwork.cli.report import BAD_USAGE, NOT_DONE
from pawlwork.cli.sdk_parser import with_sdk_command
from pawlwork.errors import PawlError
from pawlwork.extras import require_knowledge
from pawlwork.text import one_line

_KNOWLEDGE_COMMANDS = ("indexing", "searching", "corrections", "serving", "evaluating", "support")


def main() -> NoReturn:
    sys.exit(run_command(sys.argv[1:]))


def _imported(name: str) -> ModuleType:
    """What an import makes lives as long as the process, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def run_command(argv: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        arguments = build_parser().parse_args(with_sdk_command(argv))
        module, function = arguments.handler.split(":")
        if module.startswith(_KNOWLEDGE_COMMANDS):
            require_knowledge()
        status: int = getattr(_imported(f"pawlwork.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return NOT_DONE
    except (PawlError, OSError) as error:
        _complain(one_line(str(error), 1000), argv)
        return BAD_USAGE
    except KeyboardInterrupt:
        _complain("Interrupted before it was done.", argv)
        return NOT_DONE
    return status


def _complain(message: str, argv: list[str]) -> None:
    print(f"pawl: {message}", file=sys.stderr)
    if "--json" in argv:
        print(json.dumps({"error": message}))

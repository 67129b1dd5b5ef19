"""The entry point. A command's module is imported only when it runs, so that each starts quickly."""

import gc
import importlib
import json
import os
import sys
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import NoReturn

from pawlwork.cli.eval_parser import with_eval_command
from pawlwork.cli.parser import build_parser
from pawlwork.cli.report import BAD_USAGE, NOT_DONE
from pawlwork.cli.sdk_parser import with_sdk_command
from pawlwork.engine.storage.database import JOURNAL_URL_VARIABLE, is_journal_shared
from pawlwork.errors import PawlError, TryLater, Unavailable, describe_error
from pawlwork.extras import require_cluster_extra, require_knowledge_extra
from pawlwork.telemetry.otlp.environment import is_exporting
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


def parse_arguments(argv: list[str]) -> Namespace:
    parser = build_parser()
    if "_ARGCOMPLETE" in os.environ:
        _imported("pawlwork.cli.completion").complete(parser)
    return parser.parse_args(with_eval_command(with_sdk_command(argv)))


def _exported() -> AbstractContextManager[None]:
    if not is_exporting():
        return nullcontext()
    from pawlwork.telemetry.otlp.background import exporting

    return exporting(lambda warning: print(f"pawl: {warning}", file=sys.stderr))


def run_command(argv: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        arguments = parse_arguments(argv)
        module, function = arguments.handler.split(":")
        if module.startswith(_KNOWLEDGE_COMMANDS):
            require_knowledge_extra()
        if module == "clustering" or getattr(arguments, "cluster", False):
            _require_a_cluster()
        with _exported():
            status: int = getattr(_imported(f"pawlwork.cli.{module}"), function)(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return NOT_DONE
    except (PawlError, OSError) as error:
        _complain(one_line(describe_error(error), 1000), argv)
        return BAD_USAGE
    except (Unavailable, TryLater) as error:
        _complain(one_line(str(error), 1000), argv)
        return NOT_DONE
    except KeyboardInterrupt:
        _complain("Interrupted before it was done.", argv)
        return NOT_DONE
    return status


def _require_a_cluster() -> None:
    require_cluster_extra()
    if not is_journal_shared():
        raise PawlError(
            f"A cluster shares its journal. Set {JOURNAL_URL_VARIABLE} to postgresql://USER:PASSWORD@HOST/DATABASE."
        )


def _complain(message: str, argv: list[str]) -> None:
    print(f"pawl: {message}", file=sys.stderr)
    if "--json" in argv:
        print(json.dumps({"error": message}))

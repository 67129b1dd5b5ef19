"""`pawl eval import`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pawlwork.cli.command import Command
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.quantities import count_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="JSON or JSON Lines")
    parser.add_argument("suite", metavar="SUITE")
    parser.add_argument(
        "--from",
        dest="address",
        metavar="URL",
        help="where to clone from, with {repo} or {name} for the repository (default: GitHub)",
    )


def handle(arguments: Namespace) -> int:
    from pawlwork.evals import swe_bench
    from pawlwork.evals.suite_writer import add_cases

    address = arguments.address or swe_bench.GITHUB
    if ":" not in address:
        address = str(Path(address).absolute())
    cases = swe_bench.read_cases(Path(arguments.file), address)
    add_cases(Path(arguments.suite), "repair", cases, swe_bench.SETTINGS)
    value = {"suite": arguments.suite, "workflow": "repair", "added": [case["id"] for case in cases]}
    show(value, f"Added {count_of(len(cases), 'case')} to {arguments.suite}.", arguments.json)
    return DONE


COMMAND = Command(
    name="import",
    summary="turn tasks in SWE-bench's format into cases",
    handler=handle,
    add_arguments=add_arguments,
    position=3,
)

"""`pawl stalls`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.quantities import count_of
from pawlwork.text import one_line


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="JSON Lines of {id, steps: [{tool, args, result}]}, gzipped or not"
    )


def handle(arguments: Namespace) -> int:
    from pawlwork.agent.stalls.recordings import read_recorded_runs
    from pawlwork.agent.stalls.rules import find_first_stall
    from pawlwork.config.loader import load_settings
    from pawlwork.workspace.git.repository import Repository

    repository = Repository.find_or_none(Path.cwd())
    settings = load_settings(repository.root if repository else None, {})
    results: list[dict[str, object]] = []
    lines = []
    for run_id, steps in read_recorded_runs(Path(arguments.file)):
        first_stall = find_first_stall(steps, settings)
        if not first_stall:
            results.append({"id": run_id, "step": None, "rule": None})
            continue
        step, stall = first_stall
        results.append({"id": run_id, "step": step, "rule": stall.rule})
        lines.append(f"{one_line(str(run_id))}, step {step}: [{stall.rule}] {stall.evidence}")
    lines.append(f"{len(lines)} of {count_of(len(results), 'run')} would have been interrupted.")
    show(results, "\n".join(lines), arguments.json)
    return DONE


COMMAND = Command(
    name="stalls",
    summary="replay recorded runs of any agent through the stall rules",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.EVALUATE,
    position=3,
)

"""`pawl stalls`."""

from argparse import Namespace
from pathlib import Path

from pawlwork.agent.stalls.recordings import read_recorded_runs
from pawlwork.agent.stalls.rules import find_first_stall
from pawlwork.cli.report import DONE, show
from pawlwork.config.loader import load_settings
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workspace.git.repository import Repository


def stalls(arguments: Namespace) -> int:
    repository = Repository.find_or_none(Path.cwd())
    settings, results, lines = load_settings(repository.root if repository else None, {}), [], []
    for name, steps in read_recorded_runs(Path(arguments.file)):
        step, stall = find_first_stall(steps, settings) or (None, None)
        results.append({"id": name, "step": step, "rule": stall and stall.rule})
        lines += [f"{one_line(str(name))}, step {step}: [{stall.rule}] {stall.evidence}"] if stall else []
    lines.append(f"{len(lines)} of {count_of(len(results), 'run')} would have been interrupted.")
    show(results, "\n".join(lines), arguments.json)
    return DONE

"""`pawl runs` and `pawl status`."""

from argparse import Namespace
from datetime import datetime
from pathlib import Path

from pawlwork.cli.report import DONE, describe_run, show, state_of
from pawlwork.home import state_folder
from pawlwork.runs.listing import find_run, list_runs
from pawlwork.text import one_line


def runs(arguments: Namespace) -> int:
    found = list_runs(state_folder())
    width = max((len(state_of(run)) for run in found), default=0)
    lines = [
        f"{run['id']}  {datetime.fromisoformat(run['created_at']).astimezone():%Y-%m-%d %H:%M}  "
        f"{state_of(run):<{width}}  {Path(run.get('checkout', '')).name}: {one_line(run['title'], 60)}"
        for run in found
    ]
    show(found, "\n".join(lines) or 'No runs yet. Try `pawl demo`, or `pawl run "PROMPT"`.', arguments.json)
    return DONE


def status(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run)
    show(run, describe_run(run), arguments.json)
    return DONE

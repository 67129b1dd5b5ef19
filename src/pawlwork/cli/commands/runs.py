"""`pawl runs`."""

from argparse import Namespace
from datetime import datetime
from pathlib import Path

from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, show
from pawlwork.cli.report import describe_status
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, RunSummary, list_runs
from pawlwork.home import state_folder
from pawlwork.quantities import count_of
from pawlwork.text import one_line

_SUPPORT_TURNS_SHOWN = 10


def handle(arguments: Namespace) -> int:
    runs = list_runs(state_folder(), with_turns=True)
    show(runs, _describe(runs), arguments.json)
    return DONE


def _describe(runs: list[RunSummary]) -> str:
    if not runs:
        return 'No runs yet. Try `pawl demo`, or `pawl run "PROMPT"`.'
    turn_ids = [run["id"] for run in runs if run["workflow"] == SUPPORT_WORKFLOW]
    hidden = set(turn_ids[_SUPPORT_TURNS_SHOWN:])
    shown = [run for run in runs if run["id"] not in hidden]
    id_width = max(len(run["id"]) for run in shown)
    status_width = max(len(describe_status(run)) for run in shown)

    lines = []
    for run in shown:
        created = datetime.fromisoformat(run["created_at"]).astimezone()
        status = describe_status(run).ljust(status_width)
        project = Path(run.get("checkout") or run["workflow"]).name
        title = one_line(run["title"], 60)
        lines.append(f"{run['id']:<{id_width}}  {created:%Y-%m-%d %H:%M}  {status}  {project}: {title}")
    if hidden:
        lines.append(f"--json also has {count_of(len(hidden), 'older support turn')}.")
    return "\n".join(lines)


COMMAND = Command(name="runs", summary="list runs, newest first", handler=handle, section=Section.INSPECT, position=1)

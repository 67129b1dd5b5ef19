"""`pawl runs` and `pawl status`."""

from argparse import Namespace
from datetime import datetime
from pathlib import Path

from pawlwork.cli.report import DONE, describe_run, show, state_of
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, RunSummary, find_run, list_runs
from pawlwork.home import state_folder
from pawlwork.quantities import count_of, format_usage
from pawlwork.text import one_line

_TURNS_SHOWN = 10


def runs(arguments: Namespace) -> int:
    found = list_runs(state_folder(), with_turns=True)
    hidden = {run["id"] for run in [run for run in found if run["workflow"] == SUPPORT_WORKFLOW][_TURNS_SHOWN:]}
    shown = [run for run in found if run["id"] not in hidden]
    width, id_width = (max(map(len, column), default=0) for column in (map(state_of, shown), (r["id"] for r in shown)))
    lines = [
        f"{run['id']:<{id_width}}  {datetime.fromisoformat(run['created_at']).astimezone():%Y-%m-%d %H:%M}  "
        f"{state_of(run):<{width}}  {Path(run.get('checkout') or run['workflow']).name}: {one_line(run['title'], 60)}"
        for run in shown
    ]
    lines += [f"--json also has {count_of(len(hidden), 'older support turn')}."] if hidden else []
    show(found, "\n".join(lines) or 'No runs yet. Try `pawl demo`, or `pawl run "PROMPT"`.', arguments.json)
    return DONE


def status(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run, with_turns=True)
    show(run, (_describe_turn if run["workflow"] == SUPPORT_WORKFLOW else describe_run)(run), arguments.json)
    return DONE


def _describe_turn(turn: RunSummary) -> str:
    usage = turn["usage"]
    facts = [
        ("Customer", turn["customer"]),
        ("Asked", turn["question"]),
        ("Answer", turn["answer"]),
        *(("Source", f"{each['title']} ({each['url'] or each['id']})") for each in turn["sources"]),
        ("Vote", turn["vote"]),
        ("Spent", format_usage(usage["tokens"], usage["cost"], usage["seconds"])),
    ]
    rows = [f"  {label:<9} {one_line(value, 2000)}" for label, value in facts if value]
    return "\n".join([f"Turn {turn['id']}: {turn['outcome'] or state_of(turn)}. {turn['message']}".rstrip(), "", *rows])

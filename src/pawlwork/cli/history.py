"""`pawl logs`, `pawl diff` and `pawl clean`."""

import asyncio
import sys
from argparse import Namespace
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

from pawlwork.cli.live import line_for
from pawlwork.cli.report import DONE, show
from pawlwork.errors import PawlError
from pawlwork.evidence.pool import remove_idle_trees
from pawlwork.evidence.remembered import forget_results
from pawlwork.home import run_folder, state_folder
from pawlwork.quantities import count_of
from pawlwork.runs.engine import Engine
from pawlwork.runs.events import Transitioned
from pawlwork.runs.journal import Journal
from pawlwork.runs.listing import SUPPORT, find_run, list_runs
from pawlwork.runs.run import Observer
from pawlwork.text import one_line
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery import housekeeping
from pawlwork.workflows.delivery.travelling import state_to_read
from pawlwork.workspace.history_packs import remove_idle_histories
from pawlwork.workspace.worktree import worktree_path


def logs(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run, with_turns=True)
    with closing(Journal(state_folder())) as journal:
        events = asyncio.run(journal.events(run["id"], sealed=True))
    said = [event for event in events if event.describe()]
    shown = [one for one, later in zip_longest(said, said[1:]) if not _is_heading(one) or not _is_heading(later)]
    lines = [f"{event.at.astimezone():%H:%M:%S} {line_for(*line)}" for event in shown for line in event.describe()]
    if run["workflow"] != SUPPORT and not run.get("queue"):
        lines.append(f"\nEach command's whole output is under {run['folder']}/logs.")
    show([{"type": event.tag, **event.model_dump(mode="json")} for event in events], "\n".join(lines), arguments.json)
    return DONE


def _is_heading(event: object) -> bool:
    return isinstance(event, Transitioned)


def diff(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run)
    with closing(Journal(state_folder())) as journal:
        state = asyncio.run(state_to_read(journal, run["id"]))
    patch = housekeeping.current_diff(state, Path(run["folder"]))
    if arguments.json or sys.stdout.isatty():
        text = patch.decode(errors="replace")
        show({"id": run["id"], "diff": text}, text.rstrip("\n"), arguments.json)
    else:
        sys.stdout.buffer.write(patch)  # Byte for byte, for `git apply`.
    return DONE


def clean(arguments: Namespace) -> int:
    home = state_folder()

    async def clean_run(engine: Engine, run_id: str) -> str | None:
        try:
            async with engine.open(run_id) as run:
                return await housekeeping.clean(run)
        except PawlError as error:
            if not (worktree := worktree_path(run_folder(home, run_id))).exists():
                return None
            return f"kept ({one_line(str(error), 120)}). Delete {worktree} if you do not need it"

    idle = [run["id"] for run in list_runs(home) if run["status"] not in ("running", "waiting")]
    idle = [run_id for run_id in idle if worktree_path(run_folder(home, run_id)).exists()]
    with closing(Journal(home)) as journal:
        engine = Engine(journal, WORKFLOWS, Observer())
        outcomes = {run_id: outcome for run_id in idle if (outcome := asyncio.run(clean_run(engine, run_id)))}
    trees = remove_idle_trees(home)
    forget_results(home)
    remove_idle_histories(home)
    lines = [f"Worktree of {run_id}: {outcome}." for run_id, outcome in outcomes.items()]
    lines.append(f"Removed {count_of(trees, 'cached tree')} of the gate.")
    show({"worktrees": outcomes, "gate_trees": trees}, "\n".join(lines), arguments.json)
    return DONE

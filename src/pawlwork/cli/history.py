"""`pawl logs`, `pawl diff` and `pawl clean`."""

import asyncio
import sys
from argparse import Namespace
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

from pawlwork.cli.live import line_for
from pawlwork.cli.report import DONE, show
from pawlwork.engine.engine import Engine
from pawlwork.engine.events import PhaseEntered
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, find_run
from pawlwork.gate.execution.pool import remove_idle_trees
from pawlwork.gate.execution.result_cache import clear_result_cache
from pawlwork.home import state_folder
from pawlwork.quantities import count_of
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.cleanup import RunCleanup
from pawlwork.workflows.delivery.snapshots import worktrees
from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
from pawlwork.workflows.delivery.snapshots.snapshot_sync import load_state_with_trees
from pawlwork.workspace.trees.history_packs import remove_idle_histories


def logs(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run, with_turns=True)
    with closing(Journal(state_folder())) as journal:
        events = asyncio.run(journal.events(run["id"], sealed=True))
    said = [event for event in events if event.describe()]
    shown = [one for one, later in zip_longest(said, said[1:]) if not _is_heading(one) or not _is_heading(later)]
    lines = [f"{event.at.astimezone():%H:%M:%S} {line_for(*line)}" for event in shown for line in event.describe()]
    if run["workflow"] != SUPPORT_WORKFLOW and not run.get("queue"):
        lines.append(f"\nEach command's whole output is under {run['folder']}/logs.")
    show([{"type": event.tag, **event.model_dump(mode="json")} for event in events], "\n".join(lines), arguments.json)
    return DONE


def _is_heading(event: object) -> bool:
    return isinstance(event, PhaseEntered)


def diff(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run)
    require_snapshots(run)
    with closing(Journal(state_folder())) as journal:
        state = asyncio.run(load_state_with_trees(journal, run["id"]))
    patch = worktrees.current_diff(state, Path(run["folder"]))
    if arguments.json or sys.stdout.isatty():
        text = patch.decode(errors="replace")
        show({"id": run["id"], "diff": text}, text.rstrip("\n"), arguments.json)
    else:
        sys.stdout.buffer.write(patch)  # Byte for byte, for `git apply`.
    return DONE


def clean(arguments: Namespace) -> int:
    home = state_folder()
    with closing(Journal(home)) as journal:
        cleanup = RunCleanup(Engine(journal, WORKFLOWS, RunObserver()))
        asyncio.run(cleanup.perform())
    trees = remove_idle_trees(home)
    clear_result_cache(home)
    remove_idle_histories(home)
    lines = [f"Worktree of {run_id}: {outcome}." for run_id, outcome in cleanup.worktrees.items()]
    if cleanup.released:
        runs = count_of(len(cleanup.released), "finished run")
        lines.append(f"Dropped the snapshots of {runs}; `git gc` frees their space.")
    lines.append(f"Removed {count_of(trees, 'cached tree')} of the gate.")
    result = {"worktrees": cleanup.worktrees, "released": cleanup.released, "gate_trees": trees}
    show(result, "\n".join(lines), arguments.json)
    return DONE

"""`pawl diff`."""

import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, show
from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.engine.journal import Journal
    from pawlwork.workflows import catalogue  # noqa: F401 - it registers every workflow's events.
    from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
    from pawlwork.workflows.delivery.snapshots.snapshot_sync import load_state_with_trees
    from pawlwork.workflows.delivery.snapshots.worktrees import current_diff

    run = find_run(state_folder(), arguments.run)
    require_snapshots(run)
    with closing(Journal(state_folder())) as journal:
        state = asyncio.run(load_state_with_trees(journal, run["id"]))
    patch = current_diff(state, Path(run["folder"]))
    if arguments.json or sys.stdout.isatty():
        text = patch.decode(errors="replace")
        show({"id": run["id"], "diff": text}, text.rstrip("\n"), arguments.json)
    else:
        sys.stdout.buffer.write(patch)  # Byte for byte, so that `git apply` accepts it.
    return DONE


COMMAND = Command(
    name="diff",
    summary="print a run's change as a patch",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.RESULT,
    position=1,
)

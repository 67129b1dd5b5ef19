"""`pawl diff`."""

import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, say, show
from pawlwork.engine.summaries import RunSummary
from pawlwork.home import state_folder


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.delivery.other_repositories import find_run_here, runs_with_changes

    run = find_run_here(arguments.run)
    runs = runs_with_changes(run)
    patches = [_patch_of(one) for one in runs]
    if not arguments.json and not sys.stdout.isatty():
        sys.stdout.buffer.write(patches[0])  # Byte for byte, so that `git apply` accepts it.
        if runs[0] is not run:
            say(f"This is the patch for {runs[0]['checkout']}.")
        for other in runs[1:]:  # One patch cannot span repositories.
            say(f"`pawl diff {other['id']}` has the patch for {other['checkout']}.")
        return DONE

    texts = [patch.decode(errors="replace") for patch in patches]
    summary: dict[str, object] = {"id": run["id"], "diff": texts[0]}
    text = texts[0]
    if run.get("elsewhere"):
        pairs = list(zip(runs, texts, strict=True))
        summary["repositories"] = [
            {"repository": one["checkout"], "run": one["id"], "diff": diff} for one, diff in pairs
        ]
        text = "\n".join(f"# {one['checkout']}\n{diff}" for one, diff in pairs)
    show(summary, text.rstrip("\n"), arguments.json)
    return DONE


def _patch_of(run: RunSummary) -> bytes:
    import asyncio

    from pawlwork.engine.journal import Journal
    from pawlwork.workflows import catalogue  # noqa: F401 - it registers every workflow's events.
    from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
    from pawlwork.workflows.delivery.snapshots.snapshot_sync import load_state_with_trees
    from pawlwork.workflows.delivery.snapshots.worktrees import current_diff

    require_snapshots(run)
    with closing(Journal(state_folder())) as journal:
        state = asyncio.run(load_state_with_trees(journal, run["id"]))
    return current_diff(state, Path(run["folder"]))


COMMAND = Command(
    name="diff",
    summary="print a run's change as a patch",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.RESULT,
    position=1,
)

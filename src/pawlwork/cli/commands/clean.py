"""`pawl clean`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, show
from pawlwork.home import state_folder
from pawlwork.quantities import count_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--older-than", metavar="TIME", help="also delete, for good, the runs that ended this long ago, such as 90d"
    )


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.config.flag_values import parse_duration_flag
    from pawlwork.engine.engine import Engine
    from pawlwork.engine.journal import Journal
    from pawlwork.engine.run import RunObserver
    from pawlwork.gate.execution.pool import remove_idle_trees
    from pawlwork.gate.execution.result_cache import clear_result_cache
    from pawlwork.workflows.catalogue import WORKFLOWS
    from pawlwork.workflows.cleanup import RunCleanup
    from pawlwork.workflows.retention import delete_old_runs, delete_old_verdict_logs
    from pawlwork.workspace.trees.history_packs import remove_idle_histories

    home = state_folder()
    age = None if arguments.older_than is None else parse_duration_flag("--older-than", arguments.older_than)
    deleted = []
    with closing(Journal(home)) as journal:
        engine = Engine(journal, WORKFLOWS, RunObserver())
        cleanup = RunCleanup(engine)
        asyncio.run(cleanup.perform())
        if age:
            deleted = asyncio.run(delete_old_runs(engine, age))
            delete_old_verdict_logs(home, age)
    tree_count = remove_idle_trees(home)
    clear_result_cache(home)
    remove_idle_histories(home)

    lines = [f"Worktree of {run_id}: {outcome}." for run_id, outcome in cleanup.worktrees.items()]
    if cleanup.released:
        runs = count_of(len(cleanup.released), "finished run")
        lines.append(f"Dropped the snapshots of {runs}; `git gc` frees their space.")
    if age:
        lines.append(f"Deleted {count_of(len(deleted), 'old run')}.")
    lines.append(f"Removed {count_of(tree_count, 'cached tree')} of the gate.")
    value = {"worktrees": cleanup.worktrees, "released": cleanup.released, "gate_trees": tree_count}
    if age:
        value["deleted"] = deleted
    show(value, "\n".join(lines), arguments.json)
    return DONE


COMMAND = Command(
    name="clean",
    summary="free the disk space of ended runs; branches and unfinished work are kept",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.SET_UP,
    position=5,
)

"""The commands with which a person steers a run: tell, open, rewind and apply."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console

from pawlwork.cli.driving import at_rest, conclude, go_on, halt, report
from pawlwork.cli.flags import settings_in
from pawlwork.cli.live import LiveObserver
from pawlwork.cli.report import DONE, NOT_DONE, show, state_of
from pawlwork.config.loader import with_flags
from pawlwork.config.settings import Settings
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal, StopRequest
from pawlwork.engine.run import Run
from pawlwork.engine.storage.database import open_database
from pawlwork.engine.summaries import RunSummary, find_run, is_checkout_of
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.quantities import count_of
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery import launch
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
from pawlwork.workflows.delivery.snapshots.snapshot_sync import SnapshotSync
from pawlwork.workflows.delivery.steering import apply as applying
from pawlwork.workflows.delivery.steering import manual_edits
from pawlwork.workspace.git.filters import GitFilters
from pawlwork.workspace.git.remote import Remote
from pawlwork.workspace.git.repository import Repository

_RECEIPT_SECONDS = 3
_PATHS_SHOWN = 30


def tell(arguments: Namespace) -> int:
    run, flags = _steerable(arguments), settings_in(arguments)
    text = manual_edits.checked_instruction(arguments.text, len(run.get("instructions", [])))
    if flags and (_is_held(run) or run["status"] == "running"):
        raise PawlError(f"Run {run['id']} is working, so its settings cannot change. Stop it first, or give no flags.")
    with closing(Journal(state_folder())) as journal:
        count = asyncio.run(journal.add_instruction(run["id"], text))
    deadline = time.monotonic() + _RECEIPT_SECONDS
    while _is_held(run) or (run.get("queue") and run["status"] == "running"):
        run = find_run(state_folder(), run["id"])
        if (len(run.get("instructions", [])) >= count and run["status"] == "running") or time.monotonic() > deadline:
            show(run, f"Run {run['id']} gets that at its next step, and keeps it for later rounds.", arguments.json)
            return DONE
        time.sleep(0.05)

    async def take_up(engine: Engine, held: Run[Any]) -> bool:
        await launch.reconfigure(held, flags)
        return await manual_edits.take_up_instruction(engine, held)

    if at_rest(run["id"], take_up):
        return conclude(go_on(run["id"], {}), arguments)
    return report(run["id"], arguments.json, "The run keeps that for when it goes on.")


def open_shell(arguments: Namespace) -> int:
    run, flags = _steerable(arguments), settings_in(arguments)
    if run.get("queue"):
        raise PawlError(
            f"Run {run['id']} is in a cluster, and has no worktree here. Push to its branch, or use `pawl tell`."
        )
    if was_working := _is_held(run):
        halt(run["id"], StopRequest.PAUSE)

    async def visit(engine: Engine, held: Run[Any]) -> bool:
        await launch.reconfigure(held, flags)
        await (stay := manual_edits.ManualEditSession(engine, held)).begin()
        with tempfile.TemporaryDirectory() as scripts:
            filters = GitFilters(DeliveryJob(held).repository, held.state.base).settings_for_user_shell(Path(scripts))
            await asyncio.to_thread(_shell_in, held.state.worktree, filters, arguments.json)
        held.start_clock()
        return await stay.end() and held.state.round.number > 0

    # Ctrl-C belongs to the shell. A handler, unlike an ignored signal, is not handed down to it.
    handlers = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        has_edits = at_rest(run["id"], visit, LiveObserver(Console(stderr=True, highlight=False)))
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if has_edits or was_working:
        return conclude(go_on(run["id"], {}), arguments)
    return report(run["id"], arguments.json)


def _shell_in(worktree: str, filters: dict[str, str], keeps_output_clear: bool) -> None:
    print(
        f"This is your own shell in {printable(worktree)}, outside the sandbox. An agent wrote files here.\n"
        "Leave it with `exit`. Your edits are then checked, and the run goes on.",
        file=sys.stderr,
    )
    # The agent can write the hooks' folder, and a filter's or a monitor's script.
    settings = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", **filters}
    variables = os.environ | {"PWD": worktree}
    position = int(variables.get("GIT_CONFIG_COUNT") or 0)
    for key, value in settings.items():
        variables[f"GIT_CONFIG_KEY_{position}"] = key
        variables[f"GIT_CONFIG_VALUE_{position}"] = value
        position += 1
    variables["GIT_CONFIG_COUNT"] = str(position)
    shell = os.environ.get("SHELL") or "/bin/sh"
    try:
        subprocess.run([shell], cwd=worktree, env=variables, stdout=sys.stderr if keeps_output_clear else None)
    except OSError as error:
        raise PawlError(f"Cannot start {shell}: {error.strerror}. Set SHELL, and open the run again.") from None


def rewind(arguments: Namespace) -> int:
    async def go_back(engine: Engine, run: Run[Any]) -> None:
        if run.state.queue:
            await SnapshotSync.attach(run)
        await engine.record_outcome(run, await ratchet.rewind(DeliveryJob(run), arguments.round))

    at_rest(run_id := find_run(state_folder(), arguments.run)["id"], go_back)
    return report(run_id, arguments.json)


def apply(arguments: Namespace) -> int:
    if arguments.run == "last" and not Checkout.current():
        raise PawlError("This folder is in no project, so `last` could write into any. Go into one, or give an id.")
    run = find_run(state_folder(), arguments.run)
    require_snapshots(run)
    target = _checkout_to_write(run)

    async def bring(engine: Engine, held: Run[Any]) -> applying.ApplyResult:
        job = DeliveryJob(held)
        if held.state.queue:
            job.repository = await (await SnapshotSync.attach(held)).copy_to(Repository.find(target))
        elif str(target) != held.state.checkout:
            job.repository = await _with_work_of(job, Repository.find(target))
        return await applying.apply_to_checkout(job)

    changed, conflicts = at_rest(run["id"], bring)
    if conflicts:
        advice = f"Nothing was changed. Stash or undo your edits there, or merge `pawl diff {run['id']}` by hand."
        print(f"pawl: Your checkout conflicts in {one_line(', '.join(conflicts), 400)}. {advice}", file=sys.stderr)
    elif run["status"] != "delivered":
        print(f"pawl: Run {run['id']} was not delivered: {state_of(run)}. This is unfinished work.", file=sys.stderr)
    lines = [f"Changed {count_of(len(changed), 'file')} in {target}, uncommitted:", *changed[:_PATHS_SHOWN]]
    text = "\n  ".join(lines + ["..."] * (len(changed) > _PATHS_SHOWN)) if changed else "The checkout has it already."
    if arguments.json or not conflicts:
        result = {"id": run["id"], "applied": not conflicts, "changed": changed, "conflicts": conflicts}
        show(result, text, arguments.json)
    return NOT_DONE if conflicts else DONE


def _checkout_to_write(run: RunSummary) -> Path:
    """The one that the user is in. Outside any, the run's own."""
    if run.get("queue"):  # Anyone who has its base may take it.
        return Repository.find(Path.cwd()).root
    if not run.get("checkout"):
        raise PawlError(f"Run {run['id']} works on no repository, so it has nothing to apply.")
    here = Checkout.current()
    if not here or here.is_run_worktree(state_folder()):
        return Path(run["checkout"])
    if not is_checkout_of(here, run):
        raise PawlError(
            f"Run {run['id']} is of another project, which it knows at {run['checkout']}. "
            f"Apply it there, or bring its patch here with `pawl diff {run['id']} | git apply`."
        )
    return here.root


async def _with_work_of(job: DeliveryJob, checkout: Repository) -> Repository:
    """A linked worktree shares the run's objects. A copy lacks those that were made after it."""
    state = job.state
    wanted = {state.base, state.tree, *(attempt.tree for attempt in (await ratchet.round_results(job)).values())}
    wanted |= {delivery.commit or delivery.tree for delivery in state.deliveries}
    missing = [name for name in sorted(wanted) if not checkout.resolve(f"{name}^{{tree}}")]
    if available := [name for name in missing if job.repository.resolve(f"{name}^{{tree}}")]:
        await Remote(checkout, state.checkout).fetch_refs(*available)
    return checkout


def _steerable(arguments: Namespace) -> RunSummary:
    with_flags(Settings(), settings_in(arguments))  # A bad flag is refused before anything is stored.
    run = find_run(state_folder(), arguments.run)
    if run["reason"] == "rejected":
        raise PawlError(f"Run {run['id']} was rejected, which is final. Start a new one.")
    require_snapshots(run)
    return run


def _is_held(run: RunSummary) -> bool:
    with closing(open_database(state_folder())) as database:
        return bool(database.holder(run["id"]))

"""Performs a user's action on a run. Each is a `pawl` process of its own, so that the run outlives the dashboard."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from pawlwork.dashboard.access import TOKEN_VARIABLE
from pawlwork.engine.summaries import RunSummary, find_run
from pawlwork.errors import PawlError
from pawlwork.workflows.delivery.service import allowed_actions

# The limits that can end a run, each with an example of a value for the form.
LIMIT_EXAMPLES = {
    "max_rounds": "20",
    "max_failures": "10",
    "max_tokens": "20000000",
    "max_runtime": "4h",
    "max_cost": "20",
    "total_cost": "200",
}
_ACTIONS_THAT_CONTINUE = ("approve", "revise", "resume")
_START_TIMEOUT_SECONDS = 90
_MAX_ARGUMENT_BYTES = 100_000

_processes: list[subprocess.Popen[bytes]] = []  # Kept until they are reaped.


async def perform_action(home: Path, action: str, run: RunSummary, form: Mapping[str, str]) -> None:
    """Returns once the run is working again, or the command has ended."""
    _require_current_page(action, run, form)
    command = [sys.executable, "-P", "-m", "pawlwork", *_command_arguments(action, run, form)]
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    log_path = Path(run["folder"]) / "web.log"
    log_path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile() as stdout, log_path.open("ab") as log:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=log, start_new_session=True
        )
        _processes.append(process)
        _processes[:] = [started for started in _processes if started.poll() is None]
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            if action in _ACTIONS_THAT_CONTINUE and find_run(home, run["id"])["status"] == "running":
                return
        stdout.seek(0)
        output = stdout.read()
    try:
        error = json.loads(output).get("error")
    except ValueError:
        if process.poll() is None:
            return
        error = f"`pawl {action}` ended without an answer. Read {log_path}."
    if error:
        raise PawlError(error)


def _require_current_page(action: str, run: RunSummary, form: Mapping[str, str]) -> None:
    """A page that shows an older plan must not approve the newer one. Stopping is always safe."""
    is_current = action == "stop" or form.get("seen") == str(len(run["transitions"]))
    if action not in allowed_actions(run) or not is_current:
        raise PawlError("The run has moved on since this page was drawn. Look at it again.")


def _command_arguments(action: str, run: RunSummary, form: Mapping[str, str]) -> list[str]:
    flags = []
    operands = []
    limit = form.get("limit", "").strip()
    if action in ("approve", "revise", "reject"):  # The run may move on while the process starts.
        flags.append(f"--seen={len(run['transitions'])}")
    if action == "resume" and limit and run["reason"] in LIMIT_EXAMPLES:
        flags.append(f"--{run['reason'].replace('_', '-')}={limit}")
    elif action == "revise":
        operands.append(form.get("feedback", ""))
    elif action == "rewind":
        operands.append(form.get("round", ""))
    for argument in flags + operands:
        if "\0" in argument or len(argument.encode()) > _MAX_ARGUMENT_BYTES:
            raise PawlError(f"That text must be plain, and under {_MAX_ARGUMENT_BYTES:,} bytes. Shorten it.")
    return [action, "--json", *flags, "--", run["id"], *operands]

"""What a person can do to a run. Each act is `pawl` in a process of its own, so the run outlasts the pages."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pawlwork.dashboard.access import TOKEN_VARIABLE
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, RunSummary, find_run
from pawlwork.errors import PawlError

LIMITS = {
    "max_rounds": "20",
    "max_failures": "10",
    "max_tokens": "20000000",
    "max_runtime": "4h",
    "max_cost": "20",
    "total_cost": "200",
}
_SECONDS_TO_START = 90
_LONGEST_ARGUMENT = 100_000
_started: list[subprocess.Popen[bytes]] = []


def actions_for(run: RunSummary) -> list[str]:
    if run["workflow"] in (SUPPORT_WORKFLOW, "sdk-language") or run.get("eval_report"):
        return []
    if run["status"] == "running":
        return ["stop"]
    rewind = ["rewind"] * bool(run["rounds"] and (run["resumable"] or (run["pushed"] and run["status"] == "delivered")))
    if run["waits_for"] == "decision":
        return ["approve", "revise", "reject", "stop", *rewind]
    return ["resume"] * run["resumable"] + ["stop"] * (run["status"] == "waiting") + rewind


def _arguments(action: str, run: RunSummary, form: Mapping[str, str]) -> list[str]:
    if action not in actions_for(run) or (action != "stop" and form.get("seen") != str(len(run["transitions"]))):
        raise PawlError("The run has moved on since this page was drawn. Look at it again.")
    limit = form.get("limit", "").strip() if action == "resume" and run["reason"] in LIMITS else ""
    flags = [f"--{run['reason'].replace('_', '-')}={limit}"] if limit else []
    words = {"revise": [form.get("feedback", "")], "rewind": [form.get("round", "")]}.get(action, [])
    if any("\0" in word or len(word.encode()) > _LONGEST_ARGUMENT for word in (*flags, *words)):
        raise PawlError(f"That text must be plain, and under {_LONGEST_ARGUMENT:,} bytes. Shorten it.")
    return [action, "--json", *flags, "--", run["id"], *words]


async def act(home: Path, action: str, run: RunSummary, form: Mapping[str, str]) -> None:
    """Returns once the run works again, or the command is over."""
    command = [sys.executable, "-P", "-m", "pawlwork", *_arguments(action, run, form)]
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    (folder := Path(run["folder"])).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile() as answer, (folder / "web.log").open("ab") as log:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=answer, stderr=log, start_new_session=True
        )
        _started[:] = [each for each in (*_started, process) if each.poll() is None]
        deadline = time.monotonic() + _SECONDS_TO_START
        while process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            if action in ("approve", "revise", "resume") and find_run(home, run["id"])["status"] == "running":
                return
        answer.seek(0)
        with suppress(ValueError):
            if error := json.loads(answer.read()).get("error"):
                raise PawlError(error)
            return
    if process.poll() is not None:
        raise PawlError(f"`pawl {action}` ended without an answer. Read {folder / 'web.log'}.")

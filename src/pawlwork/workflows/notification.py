"""Tells a command of the user's that a run has ended, or waits for them."""

import json
import os
from pathlib import Path

from pawlwork.engine.summaries import RunSummary
from pawlwork.redaction import redact
from pawlwork.text import one_line
from pawlwork.workspace.process.host_command import run_on_host

_SECONDS = 60


async def notify(command: str, run: RunSummary) -> str | None:
    """What went wrong, if something did. The run's words go by variables and input, and never into the command."""
    facts = {
        "PAWL_RUN": run["id"],
        "PAWL_STATUS": run["status"],
        "PAWL_REASON": run["reason"] or "",
        "PAWL_MESSAGE": one_line(run["message"], 2000),
        "PAWL_URL": one_line((run.get("pull_request") or {}).get("url", ""), 2000),
    }
    folder = next(Path(each) for each in (run.get("checkout"), run["folder"]) if each and Path(each).is_dir())
    ran = await run_on_host(
        command, cwd=folder, environment=os.environ | facts, timeout=_SECONDS, stdin=json.dumps(run) + "\n"
    )
    said = one_line(redact(ran.output)[-300:], 300)
    return None if ran.succeeded else f"The notify command failed ({ran.exit_description}){said and ': '}{said}"

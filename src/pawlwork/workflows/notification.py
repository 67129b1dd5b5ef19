"""Runs the user's `notify` command when a run ends, or waits for them."""

import json
import os
from pathlib import Path

from pawlwork.engine.summaries import RunSummary
from pawlwork.redaction import redact
from pawlwork.text import one_line
from pawlwork.workspace.process.host_command import run_on_host

_TIMEOUT_SECONDS = 60


async def notify(command: str, run: RunSummary) -> str | None:
    """Returns an error message if the command fails.

    The run's text reaches the command through environment variables and standard input, never in the command line.
    """
    pull_request = run.get("pull_request") or {}
    variables = {
        "PAWL_RUN": run["id"],
        "PAWL_STATUS": run["status"],
        "PAWL_REASON": run["reason"] or "",
        "PAWL_MESSAGE": one_line(run["message"], 2000),
        "PAWL_URL": one_line(pull_request.get("url", ""), 2000),
    }
    folder = Path(run["folder"])
    if run.get("checkout") and Path(run["checkout"]).is_dir():
        folder = Path(run["checkout"])
    result = await run_on_host(
        command, cwd=folder, environment=os.environ | variables, timeout=_TIMEOUT_SECONDS, stdin=json.dumps(run) + "\n"
    )
    if result.succeeded:
        return None

    message = f"The notify command failed ({result.exit_description})"
    output = one_line(redact(result.output)[-300:], 300)
    if output:
        message += f": {output}"
    return message

"""The editor's only access to the live system: commands that the user wrote, called by name and without arguments."""

import re
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from pawlwork.agent.tools import Tool
from pawlwork.errors import ToolError
from pawlwork.text import clip
from pawlwork.workflows.delivery.deploy.live_system import LiveSystem
from pawlwork.workflows.delivery.events import LiveCommandEnded, LiveCommandStarted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState, LiveCommandResult

_WRITTEN_COMMAND = re.compile(r"^\W{0,4}LIVE COMMAND:\W{0,4}([\w-]{1,60})", re.M)
_MAX_WRITTEN_COMMANDS = 5
_MAX_STORED_CHARACTERS = 3000


class LiveCommand(BaseModel):
    """Run one of the listed diagnostic or recovery commands on the deployed system, and read its output."""

    name: str = Field(max_length=100)


def live_command_tools(job: DeliveryJob) -> list[Tool[Any]]:
    if not job.state.live_command_keys:
        return []
    return [Tool("live_command", "run", LiveCommand, partial(_run_live_command, job))]


async def _run_live_command(job: DeliveryJob, call: LiveCommand) -> str:
    keys = job.state.live_command_keys
    if call.name not in keys:
        raise ToolError(f"There is no such command. Give one of: {', '.join(keys)}.")
    await job.run.record(LiveCommandStarted(name=call.name))
    result = await LiveSystem(job).run(keys[call.name])
    output = clip(result.output, _MAX_STORED_CHARACTERS)
    stored = LiveCommandResult(name=call.name, ending=result.exit_description, output=output)
    await job.run.record(LiveCommandEnded(operation=stored))
    return f"{result.exit_description}\n{result.output}"


async def run_written_commands(job: DeliveryJob, reply: str) -> None:
    """An editor without the `live_command` tool names commands in its reply. One that a kill cut off is not rerun."""
    started = {event.name for event in job.run.recorded(LiveCommandStarted)}
    for name in _written_commands(job.state, reply):
        if name not in started:
            await _run_live_command(job, LiveCommand(name=name))


def awaits_output(state: DeliveryState, reply: str) -> bool:
    """Whether the editor only asked to inspect the system, and so has yet to act on the output."""
    names = _written_commands(state, reply)
    return bool(names) and not any(map(state.is_recovery_command, names))


def _written_commands(state: DeliveryState, reply: str) -> list[str]:
    available = state.live_command_keys
    names = [name for name in dict.fromkeys(_WRITTEN_COMMAND.findall(reply)) if name in available]
    return names[:_MAX_WRITTEN_COMMANDS]

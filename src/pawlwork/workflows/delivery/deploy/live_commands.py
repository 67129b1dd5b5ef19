"""The editor's only reach into the live system: commands that a person wrote, called by name and without arguments."""

import re
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from pawlwork.agent.tools import Tool
from pawlwork.errors import ToolError
from pawlwork.text import clip, one_line
from pawlwork.workflows.delivery.deploy.live_system import LiveSystem, commands_of
from pawlwork.workflows.delivery.events.publish import LiveCommandEnded, LiveCommandStarted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.state.publish import LiveCommandResult

_WRITTEN = re.compile(r"^\W{0,4}LIVE COMMAND:\W{0,4}([\w-]{1,60})", re.M)
_MOST_WRITTEN = 5
_KEPT_CHARACTERS = 3000


class LiveCommand(BaseModel):
    """Run one of the listed diagnostic or recovery commands on the deployed system, and read its output."""

    name: str = Field(max_length=100)


def _keys(state: DeliveryState) -> dict[str, str]:
    """Only while a deployment that failed is up."""
    last = state.deployments[-1] if state.deployments else None
    if not last or last.result != "failed" or last.is_torn_down:
        return {}
    return {key.rpartition(".")[2]: key for key in commands_of(state) if "." in key or key == "logs"}


def on_offer(state: DeliveryState) -> dict[str, str]:
    """Each name, and what it does."""
    commands = commands_of(state)
    return {
        name: f"{'changes it' if key.startswith('recover.') else 'only looks'}: {one_line(commands[key], 200)}"
        for name, key in _keys(state).items()
    }


def tools(job: DeliveryJob) -> list[Tool[Any]]:
    return [Tool("live_command", "run", LiveCommand, partial(_call, job))] if _keys(job.state) else []


async def _call(job: DeliveryJob, call: LiveCommand) -> str:
    if not (key := (keys := _keys(job.state)).get(call.name)):
        raise ToolError(f"There is no such command. Give one of: {', '.join(keys)}.")
    await job.run.record(LiveCommandStarted(name=call.name))
    ran = await LiveSystem(job).run(key)
    operation = LiveCommandResult(
        name=call.name, ending=ran.exit_description, output=clip(ran.output, _KEPT_CHARACTERS)
    )
    await job.run.record(LiveCommandEnded(operation=operation))
    return f"{ran.exit_description}\n{ran.output}"


def _written(state: DeliveryState, text: str) -> list[str]:
    return [name for name in dict.fromkeys(_WRITTEN.findall(text)) if name in _keys(state)][:_MOST_WRITTEN]


async def run_written(job: DeliveryJob, text: str) -> None:
    """For an editor that has no such tool. A command that a kill cut off is not run again."""
    for name in _written(job.state, text):
        if name not in [each.name for each in job.run.recorded(LiveCommandStarted)]:
            await _call(job, LiveCommand(name=name))


def awaits_output(state: DeliveryState, text: str) -> bool:
    """Whether the editor only asked to look, and so has yet to act on what it sees."""
    names = _written(state, text)
    return bool(names) and not any(_keys(state)[name].startswith("recover.") for name in names)

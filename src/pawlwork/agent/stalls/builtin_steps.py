"""Converts the built-in loop's tool calls into steps for the stall rules."""

import json

from pawlwork.agent.events import ToolFinished, call_subject
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.steps import AgentStep, CallEffect, classify_command, make_step
from pawlwork.models.messages import ToolCall

_CANNOT_RUN_EXIT_CODES = (126, 127)  # The shell could not find or execute the program.


def classify_call(role: Role, call: ToolCall) -> CallEffect:
    """A call to an unknown tool counts as a command."""
    tool_kind = role.tool_kind(call.name) or "run"
    arguments = call.parsed_arguments
    command = arguments.get("command")
    if tool_kind == "run" and isinstance(command, str):
        return classify_command(command)
    path = str(arguments.get("path", ""))
    if tool_kind == "conclude":
        return CallEffect("read", path)
    return CallEffect(tool_kind, path)


def step_from_call(role: Role, call: ToolCall, finished: ToolFinished) -> AgentStep:
    effect = classify_call(role, call)
    text = finished.result.text
    status = finished.command
    if status and status.exit_code == 0:
        text = text.removesuffix(status.line)  # So that a command with no output has an empty result.
    could_not_run = status is not None and status.exit_code in _CANNOT_RUN_EXIT_CODES
    return make_step(
        effect.kind,
        _normalise_call(call),
        text,
        label=f"{call.name} {call_subject(call)}".strip(),
        is_refused=not finished.result.ok or could_not_run,
        has_failed=status is not None and status.exit_code != 0,
        target=effect.target,
        files_hash=finished.files,
    )


def _normalise_call(call: ToolCall) -> str:
    """A call with another timeout, or with its arguments in another order, is still the same call."""
    arguments = call.parsed_arguments
    arguments.pop("timeout", None)
    if not arguments:
        return f"{call.name} {call.arguments}"
    return f"{call.name} {json.dumps(arguments, sort_keys=True)}"

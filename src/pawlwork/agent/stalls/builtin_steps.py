"""Reads the built-in loop's calls into steps."""

import json
import re

from pawlwork.agent.events import ToolFinished, call_subject
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.steps import AgentStep, StepKind, kind_of_command, make_step
from pawlwork.models.messages import ToolCall

_ENDING = re.compile(r"\[(exit status (\d+)|timed out[^]]*)\]\Z")
_KINDS: dict[str, StepKind] = {"edit": "edit", "run": "run"}
_CANNOT_RUN = ("126", "127")


def kind_of_call(role: Role, call: ToolCall) -> tuple[StepKind, str]:
    """What the call does, and the file that it changes."""
    kind, values = next((tool.kind for tool in role.tools if tool.name == call.name), "run"), call.parsed_arguments
    if kind == "run" and isinstance(command := values.get("command"), str):
        return kind_of_command(command)
    return _KINDS.get(kind, "read"), str(values.get("path", ""))


def step_of_call(role: Role, call: ToolCall, finished: ToolFinished) -> AgentStep:
    (kind, target), result = kind_of_call(role, call), finished.result
    ending = _ENDING.search(result.text[-100:])
    # The same call with another time limit, or with its arguments in another order, is the same call.
    arguments = {name: value for name, value in call.parsed_arguments.items() if name != "timeout"}
    return make_step(
        kind,
        f"{call.name} {json.dumps(arguments, sort_keys=True) if arguments else call.arguments}",
        result.text.removesuffix("[exit status 0]"),
        shown=f"{call.name} {call_subject(call)}".strip(),
        is_refused=not result.ok or bool(ending and ending[2] in _CANNOT_RUN),
        has_failed=bool(ending and ending[2] != "0"),
        target=target,
        state=finished.files,
    )

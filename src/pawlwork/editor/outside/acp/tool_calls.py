"""Assembles an ACP agent's tool calls from their updates, and decides its requests for permission."""

import json
import shlex
import zlib
from typing import Any

from acp import schema

from pawlwork.agent.role import Role
from pawlwork.agent.stalls.steps import CallEffect, StepKind, classify_command
from pawlwork.editor.outside.events import AcpCallFinished
from pawlwork.editor.read_tools import MAX_RESULT_CHARACTERS
from pawlwork.editor.safety import find_danger
from pawlwork.text import clip, one_line

_CallUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

# By the protocol's tool kind. Any other kind counts as "run".
_STEP_KINDS: dict[str | None, StepKind] = {
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "read": "read",
    "search": "read",
    "fetch": "read",
    "think": "read",
}
# An agent gives these keys new values each time, even when it repeats a call.
_VOLATILE_KEYS = {"description", "timeout", "call_id", "process_id", "turn_id"}


class AcpCallTracker:
    def __init__(self, role: Role, conversation_name: str) -> None:
        self._role = role
        self._conversation_name = conversation_name
        self._open_calls: dict[str, schema.ToolCallUpdate] = {}
        self._refused_ids: set[str] = set()
        self._terminal_output: dict[str, str] = {}
        self._edits_checksum = 0
        self.unasked_danger = ""  # A command that `--safe` would have refused, and that the agent just ran.

    @property
    def has_running_calls(self) -> bool:
        return bool(self._open_calls.keys() - self._refused_ids)

    def update(self, update: _CallUpdate) -> AcpCallFinished | None:
        """Return the event for the call if this update finishes it. A refused call already has its event."""
        call = self._merge(update)
        if update.status not in ("completed", "failed"):
            return None
        del self._open_calls[call.tool_call_id]
        terminal_output = self._terminal_output.pop(call.tool_call_id, "")
        if call.tool_call_id in self._refused_ids:
            self._refused_ids.remove(call.tool_call_id)
            return None
        command = _command_of(call)
        if call.status == "completed" and self._danger_in(command):
            self.unasked_danger = one_line(self._role.mask(command), 80)
        is_refused = call.status == "failed" and not command  # A command that fails has still run.
        return self._finish(call, terminal_output or _output_of(call), is_refused)

    def refuse_if_forbidden(self, update: _CallUpdate) -> AcpCallFinished | None:
        """Return the event for the call if it is refused, or None if it is allowed."""
        call = self._merge(update)
        reason = self._reason_to_refuse(call)
        if not reason:
            return None
        self._refused_ids.add(call.tool_call_id)
        return self._finish(call, f"Refused: {reason}.", is_refused=True)

    def _reason_to_refuse(self, call: schema.ToolCallUpdate) -> str | None:
        command = _command_of(call)
        # The sandbox keeps a command from writing. It cannot do so for a tool of an MCP server.
        if self._role.must_submit and not command and _STEP_KINDS.get(call.kind) != "read":
            return f"the {self._role.name} only reads"
        return self._danger_in(command)

    def _danger_in(self, command: str) -> str | None:
        return find_danger(command) if self._role.settings.safe else None

    def _merge(self, update: _CallUpdate) -> schema.ToolCallUpdate:
        """An update carries only the fields that have changed."""
        call_id = update.tool_call_id
        call = self._open_calls.get(call_id) or schema.ToolCallUpdate(tool_call_id=call_id)
        changes = {name: value for name, value in update if value and name in schema.ToolCallUpdate.model_fields}
        self._open_calls[call_id] = call.model_copy(update=changes)
        output = self._terminal_output.get(call_id, "") + _terminal_output_in(update)
        self._terminal_output[call_id] = clip(output, MAX_RESULT_CHARACTERS)
        return self._open_calls[call_id]

    def _finish(self, call: schema.ToolCallUpdate, result: str, is_refused: bool) -> AcpCallFinished:
        mask = self._role.mask
        effect = _effect_of(call)
        diffs = _diffs_of(call)
        if not is_refused:
            for diff in diffs:  # With XOR, an edit and its reversal cancel out.
                self._edits_checksum ^= _checksum(diff.path, diff.old_text) ^ _checksum(diff.path, diff.new_text)
        arguments = json.dumps(_arguments_of(call, effect.target), sort_keys=True, ensure_ascii=False)
        return AcpCallFinished(
            conversation=self._conversation_name,
            kind=effect.kind,
            title=one_line(mask(_command_of(call) or call.title or call.kind or "a tool call")),
            call=_clip_with_checksum(mask(f"{call.kind} {arguments}")),
            result=clip(mask(result), MAX_RESULT_CHARACTERS),
            target=effect.target,
            is_refused=is_refused,
            has_failed=call.status == "failed" or _has_nonzero_exit(call.raw_output),
            files=str(self._edits_checksum) if diffs else None,
        )


def _command_of(call: schema.ToolCallUpdate) -> str:
    """The shell command that the call runs, or an empty string."""
    arguments = call.raw_input if isinstance(call.raw_input, dict) else {}
    command = arguments.get("command") or arguments.get("cmd")
    if not command and call.kind == "execute":
        command = call.title
    if isinstance(command, list):
        words = [str(word) for word in command]
        if len(words) >= 2 and words[-2] in ("-c", "-lc"):  # As in `bash -lc SCRIPT`.
            return words[-1]
        return shlex.join(words)
    # An editing tool can have a `command` argument too, which names its action.
    if isinstance(command, str) and call.kind not in _STEP_KINDS:
        return command
    return ""


def _effect_of(call: schema.ToolCallUpdate) -> CallEffect:
    command = _command_of(call)
    if command:
        return classify_command(command)
    kind = _STEP_KINDS.get(call.kind, "run")
    if call.locations:
        return CallEffect(kind, call.locations[0].path)
    diffs = _diffs_of(call)
    if diffs:
        return CallEffect(kind, diffs[0].path)
    return CallEffect(kind)


def _diffs_of(call: schema.ToolCallUpdate) -> list[schema.FileEditToolCallContent]:
    return [content for content in call.content or [] if isinstance(content, schema.FileEditToolCallContent)]


def _arguments_of(call: schema.ToolCallUpdate, target: str) -> object:
    """What identifies the call: its input, or else its title, target and edits."""
    arguments = call.raw_input
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if name not in _VOLATILE_KEYS}
    if arguments:
        return arguments
    edits = [(diff.old_text, diff.new_text) for diff in _diffs_of(call)]
    return [call.title, target, edits]


def _output_of(call: schema.ToolCallUpdate) -> str:
    texts = []
    for content in call.content or []:
        if isinstance(content, schema.ContentToolCallContent) and isinstance(content.content, schema.TextContentBlock):
            texts.append(content.content.text)
    text = "\n".join(texts)
    if text:
        return text
    if not isinstance(call.raw_output, dict):
        return str(call.raw_output or "")
    values = [value for name, value in call.raw_output.items() if name not in _VOLATILE_KEYS]
    return "\n".join(value for value in values if isinstance(value, str))


def _terminal_output_in(update: _CallUpdate) -> str:
    """Codex sends a command's output only in these pieces."""
    piece = (update.field_meta or {}).get("terminal_output_delta")
    return str(piece.get("data") or "") if isinstance(piece, dict) else ""


def _has_nonzero_exit(output: Any) -> bool:
    """Each agent has its own key for a command's exit code."""
    if not isinstance(output, dict):
        return False
    if any(output.get(key) for key in ("exit", "exit_code", "exitCode")):
        return True
    return _has_nonzero_exit(output.get("metadata"))


def _checksum(*texts: str | None) -> int:
    return zlib.crc32(ascii(texts).encode())


def _clip_with_checksum(text: str) -> str:
    """The checksum keeps two long calls apart if they differ only in the part that is cut out."""
    if len(text) <= MAX_RESULT_CHARACTERS:
        return text
    return f"{clip(text, MAX_RESULT_CHARACTERS)} {_checksum(text)}"

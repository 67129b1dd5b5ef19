"""Puts an ACP agent's tool calls together from their updates, and judges its requests for permission."""

import json
import shlex
import zlib
from typing import Any

from acp import schema

from pawlwork.agent.role import Role
from pawlwork.agent.stalls.steps import StepKind, kind_of_command
from pawlwork.editor.outside.events import AcpCallFinished
from pawlwork.editor.read_tools import RESULT_CHARACTERS
from pawlwork.editor.safety import find_danger
from pawlwork.text import clip, one_line

Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
_KINDS: dict[str | None, StepKind] = dict.fromkeys(["edit", "delete", "move"], "edit")
_KINDS |= dict.fromkeys(["read", "search", "fetch", "think"], "read")
# An agent words these anew each time, though the call is the same.
_REMARKS = {"description", "timeout", "call_id", "process_id", "turn_id"}


class AcpCallTracker:
    def __init__(self, role: Role, conversation: str) -> None:
        self._role, self._conversation = role, conversation
        self._open: dict[str, schema.ToolCallUpdate] = {}
        self._refused: set[str] = set()
        self._edits = 0

    @property
    def are_open(self) -> bool:
        return bool(self._open.keys() - self._refused)

    def merge(self, update: Update) -> schema.ToolCallUpdate:
        known = self._open.get(update.tool_call_id) or schema.ToolCallUpdate(tool_call_id=update.tool_call_id)
        news = {name: value for name, value in update if value and name in schema.ToolCallUpdate.model_fields}
        self._open[update.tool_call_id] = call = known.model_copy(update=news)
        return call

    def finish(self, update: Update) -> AcpCallFinished | None:
        """The call, if this update ends it."""
        call = self.merge(update)
        if update.status not in ("completed", "failed"):
            return None
        del self._open[call.tool_call_id]
        if call.tool_call_id in self._refused:
            self._refused.remove(call.tool_call_id)
            return None
        return self._acted(call, _output_of(call), is_refused=call.status == "failed" and not _command_of(call))

    def refusal(self, update: Update) -> AcpCallFinished | None:
        """The call, if it may not be made."""
        call, role = self.merge(update), self._role
        why = find_danger(command) if role.settings.safe and (command := _command_of(call)) else None
        if role.must_submit and _KINDS.get(call.kind) == "edit":
            why = f"the {role.name} only reads"
        if not why:
            return None
        self._refused.add(call.tool_call_id)
        return self._acted(call, f"Refused: {why}.", is_refused=True)

    def _acted(self, call: schema.ToolCallUpdate, result: str, is_refused: bool) -> AcpCallFinished:
        command, mask = _command_of(call), self._role.mask
        diffs = [each for each in call.content or [] if isinstance(each, schema.FileEditToolCallContent)]
        target = next((each.path for each in call.locations or []), diffs[0].path if diffs else "")
        kind, target = kind_of_command(command) if command else (_KINDS.get(call.kind, "run"), target)
        given = (
            {k: v for k, v in call.raw_input.items() if k not in _REMARKS}
            if isinstance(call.raw_input, dict)
            else call.raw_input
        )
        arguments = given or [call.title, target, [(each.old_text, each.new_text) for each in diffs]]
        for each in diffs if not is_refused else []:  # An edit and its reversal cancel out.
            self._edits ^= _checksum(each.path, each.old_text) ^ _checksum(each.path, each.new_text)
        return AcpCallFinished(
            conversation=self._conversation,
            kind=kind,
            title=one_line(mask(command or call.title or call.kind or "a tool call")),
            call=_shortened(mask(f"{call.kind} {json.dumps(arguments, sort_keys=True, ensure_ascii=False)}")),
            result=clip(mask(result), RESULT_CHARACTERS),
            target=target,
            is_refused=is_refused,
            has_failed=call.status == "failed" or bool(_exit_status(call.raw_output)),
            files=str(self._edits) if diffs else None,
        )


def _command_of(call: schema.ToolCallUpdate) -> str:
    given = call.raw_input if isinstance(call.raw_input, dict) else {}
    command = given.get("command") or given.get("cmd") or (call.title if call.kind == "execute" else "")
    if isinstance(command, list):
        words = list(map(str, command))
        return words[-1] if words[-2:-1] in (["-c"], ["-lc"]) else shlex.join(words)
    return command if isinstance(command, str) and call.kind not in _KINDS else ""


def _output_of(call: schema.ToolCallUpdate) -> str:
    blocks = [each.content for each in call.content or [] if isinstance(each, schema.ContentToolCallContent)]
    text, raw = "\n".join(each.text for each in blocks if isinstance(each, schema.TextContentBlock)), call.raw_output
    if text or not isinstance(raw, dict):
        return text or str(raw or "")
    return "\n".join(value for name, value in raw.items() if isinstance(value, str) and name not in _REMARKS)


def _exit_status(output: Any) -> object:
    if not isinstance(output, dict):
        return None
    return (
        output.get("exit") or output.get("exit_code") or output.get("exitCode") or _exit_status(output.get("metadata"))
    )


def _checksum(*texts: str | None) -> int:
    return zlib.crc32(ascii(texts).encode())


def _shortened(text: str) -> str:
    return text if len(text) <= RESULT_CHARACTERS else f"{clip(text, RESULT_CHARACTERS)} {_checksum(text)}"

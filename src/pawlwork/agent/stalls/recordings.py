"""Converts other agents' recorded runs into steps. Only this module knows tools by name; the rules see only kinds."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pawlwork.agent.stalls.steps import AgentStep, CallEffect, StepKind, classify_command, make_step
from pawlwork.errors import PawlError
from pawlwork.text import decode, one_line

MAX_FILE_BYTES = 1_000_000_000
_GZIP_MAGIC = b"\x1f\x8b"
_CUT_RESULT_CHARACTERS = 2000  # A recorded result of this length is assumed to be cut short.

_SHELL_TOOL = re.compile(r"bash|shell|terminal|^(sh|run|exec(ute)?|(run|execute)_command)$")
_EDIT_TOOL = re.compile(r"edit|write|create|replace|insert|patch")
_READ_TOOL = re.compile(r"read|view|open|goto|scroll|search|find|grep|glob|list|get|extract")
_RESULT_WRAPPER = re.compile(r"\A<returncode>(-?\d+)</returncode>\s*<output>|</output>\s*\Z")
_REFUSAL = re.compile(
    r"\A.{0,80}?\b(?:error|failure|usage|not found|no such file|no file open|not applied|exactly one)\b", re.I
)
_FILE_NAME = re.compile(r"[\w./-]*\w\.\w+\b")


def read_recorded_runs(path: Path) -> Iterator[tuple[object, Iterator[AgentStep]]]:
    """Yield each run's id and steps. Nothing else is read from a run, so no rule can see its outcome."""
    for number, line in enumerate(_read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            run = json.loads(line)
            run_id = run["id"]
            records = [dict(step) for step in run["steps"]]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise PawlError(f"Line {number} of {path} is not a JSON object with `id` and `steps`. Fix it.") from None
        yield run_id, map(step_from_record, records)


def step_from_record(record: Mapping[str, Any]) -> AgentStep:
    tool = _as_text(record.get("tool"))
    arguments = _as_text(record.get("args"))
    result = _as_text(record.get("result"))
    call = f"{tool} {arguments}"
    is_shell = bool(_SHELL_TOOL.search(tool.lower()))
    effect = _classify_record(tool, arguments, result, is_shell)

    is_cut = len(result) >= _CUT_RESULT_CHARACTERS
    is_file_content = effect.kind == "read" and is_cut
    wrapper = _RESULT_WRAPPER.match(result)
    exit_code = wrapper[1] if wrapper else None
    return make_step(
        effect.kind,
        call,
        _RESULT_WRAPPER.sub("", result),
        label=one_line(call),
        is_refused=not is_shell and not is_file_content and bool(_REFUSAL.match(result)),
        has_failed=None if exit_code is None else exit_code != "0" and effect.kind != "read",
        target=effect.target,
        full_result_id=_as_text(record.get("result_sha")) if is_cut else "",
    )


def _classify_record(tool: str, arguments: str, result: str, is_shell: bool) -> CallEffect:
    try:
        values = dict(json.loads(arguments))
    except (ValueError, TypeError, RecursionError):
        values = {}
    command = _as_text(values.get("command"))
    if is_shell:
        return classify_command(command or arguments)
    # A tool with several actions, such as `view` and `create`, names the action in its `command` argument.
    action = command if command.isidentifier() else tool.lower()
    first_result_line = result[:300].partition("\n")[0]
    file_name = _FILE_NAME.search(_as_text(values.get("path")) or first_result_line)
    return CallEffect(_kind_of_action(action), file_name[0] if file_name else "")


def _kind_of_action(name: str) -> StepKind:
    if _EDIT_TOOL.search(name):
        return "edit"
    if _READ_TOOL.search(name):
        return "read"
    return "run"


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(_GZIP_MAGIC):
                data = gzip.GzipFile(fileobj=file).read(MAX_FILE_BYTES + 1)
            else:
                data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PawlError(f"Cannot read {path}: {cause}. Check the file.") from None
    if len(data) > MAX_FILE_BYTES:
        raise PawlError(f"{path} holds over {MAX_FILE_BYTES // 10**9} GB. Split it.")
    decoded = decode(data)
    if decoded is None:
        raise PawlError(f"{path} is not text. Give JSON Lines, gzipped or not.")
    return decoded.text

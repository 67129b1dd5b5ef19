"""Reads other agents' recorded runs into steps. Only here are tools known by name; the rules see kinds."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pawlwork.agent.stalls.steps import AgentStep, StepKind, kind_of_command, make_step
from pawlwork.errors import PawlError
from pawlwork.text import decode, one_line

MAX_FILE_BYTES = 1_000_000_000
_RECORDED_CHARACTERS = 2000
_SHELL = re.compile(r"bash|shell|terminal|^(sh|run|exec(ute)?|(run|execute)_command)$")
_EDITING = re.compile(r"edit|write|create|replace|insert|patch")
_READING = re.compile(r"read|view|open|goto|scroll|search|find|grep|glob|list|get|extract")
_STATUS = re.compile(r"\A<returncode>(-?\d+)</returncode>\s*<output>|</output>\s*\Z")
_REFUSAL = re.compile(
    r"\A.{0,80}?\b(?:error|failure|usage|not found|no such file|no file open|not applied|exactly one)\b", re.I
)
_FILE = re.compile(r"[\w./-]*\w\.\w+\b")


def read_recorded_runs(path: Path) -> Iterator[tuple[object, Iterator[AgentStep]]]:
    """Each run's id and steps. Nothing else of a run is read, so no rule can see its outcome."""
    for number, line in enumerate(_text_of(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            run = json.loads(line)
            name, steps = run["id"], [dict(step) for step in run["steps"]]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise PawlError(f"Line {number} of {path} is no JSON object with `id` and `steps`. Correct it.") from None
        yield name, map(step_from_record, steps)


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            data = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise PawlError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file.") from None
    if len(data) > MAX_FILE_BYTES:
        raise PawlError(f"{path} holds over {MAX_FILE_BYTES // 10**9} GB. Split it.")
    if (decoded := decode(data)) is None:
        raise PawlError(f"{path} is not text. Give JSON Lines, gzipped or not.")
    return decoded.text


def step_from_record(record: Mapping[str, Any]) -> AgentStep:
    tool, arguments, result = (_as_text(record.get(key)) for key in ("tool", "args", "result"))
    values = {}
    with suppress(ValueError, TypeError, RecursionError):
        values = dict(json.loads(arguments))
    action, is_shell = _as_text(values.get("command")), bool(_SHELL.search(tool.lower()))
    if is_shell:
        kind, target = kind_of_command(action or arguments)
    else:
        kind = _kind_of_tool(action if action.isidentifier() else tool.lower())
        named = _FILE.search(_as_text(values.get("path")) or result[:300].partition("\n")[0])
        target = named[0] if named else ""
    status = _STATUS.match(result)
    is_cut = len(result) >= _RECORDED_CHARACTERS
    return make_step(
        kind,
        f"{tool} {arguments}",
        _STATUS.sub("", result),
        shown=one_line(f"{tool} {arguments}"),
        is_refused=not is_shell and bool(_REFUSAL.match(result)) and not (kind == "read" and is_cut),
        has_failed=bool(status and status[1] not in (None, "0") and kind != "read"),
        target=target,
        unseen=_as_text(record.get("result_sha")) if is_cut else "",
    )


def _kind_of_tool(name: str) -> StepKind:
    return "edit" if _EDITING.search(name) else "read" if _READING.search(name) else "run"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, sort_keys=True)

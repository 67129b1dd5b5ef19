"""Finds runs and reads their summaries. It imports little, so that `pawl status` starts quickly."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.runs.database import JOURNAL_FILE, connect, explained
from pawlwork.runs.locks import holder
from pawlwork.text import one_line, well_formed

Summary = dict[str, Any]

SUPPORT = "support"  # The workflow whose runs are a customer's turns. They can only be looked at.
IS_TURN = f"json_extract(summary, '$.workflow') = '{SUPPORT}'"


def lease_file(home: Path, run_id: str) -> Path:
    return run_folder(home, run_id) / "lease"


def list_runs(home: Path, limit: int = -1, with_turns: bool = False) -> list[Summary]:
    """Runs that are nobody's child, newest first."""
    kinds = "" if with_turns else f"AND NOT {IS_TURN}"
    return _select(home, f"parent IS NULL {kinds} ORDER BY rowid DESC LIMIT ?", limit)


def find_run(home: Path, name: str, with_turns: bool = False) -> Summary:
    """The run that an id, a prefix of one, or `last` names. `last` prefers the checkout that we are in."""
    name = one_line(name)
    found = _last(home, with_turns) if name == "last" else _select(home, "instr(id, ?) = 1 LIMIT 5", name or " ")
    if len(found) > 1:
        raise PawlError(f"'{name}' fits {', '.join(run['id'] for run in found)}. Give more of the id.")
    if not found:
        raise PawlError(f"No run is called '{name}'. `pawl runs` lists them.")
    if found[0]["workflow"] == SUPPORT and not with_turns:
        raise PawlError(f"Run {found[0]['id']} is a turn of the support agent. `pawl status` and `pawl logs` show it.")
    return found[0]


def _last(home: Path, with_turns: bool) -> list[Summary]:
    here = "parent IS NULL AND instr(?, json_extract(summary, '$.checkout') || '/') = 1"
    return _select(home, f"{here} ORDER BY rowid DESC LIMIT 1", well_formed(f"{Path.cwd()}/")) or list_runs(
        home, 1, with_turns
    )


def _select(home: Path, condition: str, value: object) -> list[Summary]:
    if not (home / JOURNAL_FILE).exists():
        return []
    with explained(home), closing(connect(home)) as connection:
        rows = connection.execute(f"SELECT summary FROM runs WHERE {condition}", [value]).fetchall()
    return [_as_it_is_now(home, json.loads(summary)) for (summary,) in rows]


def _as_it_is_now(home: Path, summary: Summary) -> Summary:
    summary["folder"] = str(run_folder(home, summary["id"]))
    # A killed process cannot record its own end.
    if summary["status"] == "running" and not holder(lease_file(home, summary["id"])):
        summary |= {"status": "stopped", "reason": "interrupted", "message": "Its process is gone."}
    return summary

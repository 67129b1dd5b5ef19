"""Finds runs and reads their summaries. It imports little, so that `pawl status` starts quickly."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.runs.database import JOURNAL_FILE, Database, is_shared, open_database
from pawlwork.text import one_line, well_formed

Summary = dict[str, Any]

SUPPORT = "support"  # The workflow whose runs are a customer's turns. They can only be looked at.
IS_TURN = f"workflow = '{SUPPORT}'"
IS_LISTED = "parent IS NULL AND eval_report IS NULL"  # Children and an eval's runs are reached through their owners.
# Copies of a summary's values, by which runs are chosen without reading one.
COLUMNS = ("workflow", "status", "created_at", "title", "checkout", "customer", "eval_report", "gap_in")


def columns_of(summary: Summary) -> list[str | None]:
    is_wanting = summary.get("outcome") == "unanswered" or summary.get("vote") == "down"
    values = summary | {"gap_in": summary["index"] if is_wanting and not summary["eval_report"] else None}
    return [values.get(name) for name in COLUMNS]


def is_moving(run: Summary) -> bool:
    """Whether it will go on without a person."""
    return bool(run["status"] == "running" or (run["status"] == "waiting" and run["reason"] == "usage_limit"))


def list_runs(home: Path, limit: int = 10**9, with_turns: bool = False) -> list[Summary]:
    """Newest first."""
    kinds = "" if with_turns else f"AND NOT {IS_TURN}"
    return select_runs(home, f"{IS_LISTED} {kinds} ORDER BY created_at DESC LIMIT ?", limit)


def find_run(home: Path, name: str, with_turns: bool = False) -> Summary:
    """The run that an id, a prefix of one, or `last` names. `last` prefers the checkout that we are in."""
    if (name := one_line(name)) == "last":
        found = _last(home, with_turns)
    else:  # Ids are hexadecimal.
        found = (
            select_runs(home, "id >= ? AND id < ? ORDER BY id LIMIT 5", name or "g", f"{name}g")
            if name.isalnum()
            else []
        )
    if len(found := [run for run in found if run["id"] == name] or found) > 1:
        raise PawlError(f"'{name}' fits {', '.join(run['id'] for run in found)}. Give more of the id.")
    if not found:
        raise PawlError(f"No run is called '{name}'. `pawl runs` lists them.")
    if found[0]["workflow"] == SUPPORT and not with_turns:
        raise PawlError(f"Run {found[0]['id']} is a turn of the support agent. `pawl status` and `pawl logs` show it.")
    return found[0]


def _last(home: Path, with_turns: bool) -> list[Summary]:
    here = f"{IS_LISTED} AND substr(?, 1, length(checkout) + 1) = checkout || '/' ORDER BY created_at DESC LIMIT 1"
    found = select_runs(home, here, well_formed(f"{Path.cwd()}/"))
    if found or not is_shared():
        return found or list_runs(home, 1, with_turns)
    # In a shared journal the newest run may be a colleague's. A turn can only be looked at.
    if not (turns := select_runs(home, f"{IS_LISTED} AND {IS_TURN} ORDER BY created_at DESC LIMIT 1") * with_turns):
        raise PawlError("No run was started in this checkout, and the journal is shared. Give the run's id.")
    return turns


def select_runs(home: Path, condition: str, *values: object) -> list[Summary]:
    if not is_shared() and not (home / JOURNAL_FILE).exists():
        return []
    with closing(open_database(home)) as database:
        rows = database.query(f"SELECT id, summary FROM runs WHERE {condition}", *values)
        return [_as_it_is_now(database, read_summary(database, *row)) for row in rows]


def read_summary(database: Database, run_id: str, stored: str) -> Summary:
    try:
        summary: Summary = json.loads(stored)
    except ValueError:
        raise PawlError(
            f"The record of run {run_id} is damaged. Restore the journal {database.place} from a backup, or move it "
            "aside. Branches and snapshots stay in git."
        ) from None
    return summary


def _as_it_is_now(database: Database, summary: Summary) -> Summary:
    summary["folder"] = str(run_folder(database.home, summary["id"]))
    summary["holder"] = database.holder(summary["id"]) if summary["status"] == "running" else None
    # A killed process cannot record its own end. In a cluster, another takes its place.
    if summary["status"] == "running" and not summary["holder"] and not summary.get("queue"):
        summary |= {"status": "stopped", "reason": "interrupted", "message": "Its process is gone."}
    return summary

"""Finds runs and reads their summaries. It imports little, so that `pawl status` starts quickly."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pawlwork.engine.checkouts import Checkout, CheckoutLocator
from pawlwork.engine.storage.database import JOURNAL_FILE, Database, is_journal_shared, open_database
from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.redaction import SEALED_PREFIX, Redactor
from pawlwork.text import one_line, replace_surrogates

RunSummary = dict[str, Any]

SUPPORT_WORKFLOW = "support"  # The workflow whose runs are a customer's turns. They can only be looked at.
IS_SUPPORT_TURN = f"workflow = '{SUPPORT_WORKFLOW}'"
IS_LISTED = "parent IS NULL AND eval_report IS NULL"  # Children and an eval's runs are reached through their owners.
# Copies of a summary's values, by which runs are chosen without reading one.
SUMMARY_COLUMNS = (
    "workflow",
    "status",
    "created_at",
    "title",
    "checkout",
    "customer",
    "eval_report",
    "gap_in",
    "project",
)
# Up to format 4 keys were masked too. These are the ones that runs are listed by, and that can pass for a secret.
_KEYS = Redactor(["created_at", "eval_report", "waits_for", "pull_request"])
_STRUCTURE = ("id", "created_at", "reason", "phase", "checkout", "base", "tree", "commit", "branch")


def summary_column_values(summary: RunSummary) -> list[str | None]:
    is_wanting = summary.get("outcome") == "unanswered" or summary.get("vote") == "down"
    values = summary | {"gap_in": summary["index"] if is_wanting and not summary["eval_report"] else None}
    return [values.get(name) for name in SUMMARY_COLUMNS]


def continues_by_itself(run: RunSummary) -> bool:
    """Whether it will go on without a person."""
    return bool(run["status"] == "running" or (run["status"] == "waiting" and run["reason"] == "usage_limit"))


def is_checkpoint(run: RunSummary) -> bool:
    """Whether its work has passed, and only --checkpoint-only keeps it from a commit."""
    is_uncommitted = run.get("patch") and not run["commit"] and run["reason"] != "rejected"
    return bool(is_uncommitted) and run["workflow"] in ("run", "goal")


def list_runs(home: Path, limit: int = 10**9, with_turns: bool = False) -> list[RunSummary]:
    """Newest first."""
    kinds = "" if with_turns else f"AND NOT {IS_SUPPORT_TURN}"
    return select_runs(home, f"{IS_LISTED} {kinds} ORDER BY created_at DESC LIMIT ?", limit)


def find_run(home: Path, name: str, with_turns: bool = False) -> RunSummary:
    """The run that an id, a prefix of one, or `last` names. Inside a project, `last` is never another's."""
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
    if found[0]["workflow"] == SUPPORT_WORKFLOW and not with_turns:
        raise PawlError(f"Run {found[0]['id']} is a turn of the support agent. `pawl status` and `pawl logs` show it.")
    return found[0]


def _last(home: Path, with_turns: bool) -> list[RunSummary]:
    here = Checkout.current()
    if here and (run := _last_of_project(home, here)):
        return [run]
    if not here and not is_journal_shared():
        return list_runs(home, 1, with_turns)
    # What is left are turns, and runs of one's own workflows that were started outside any repository.
    conditions = [IS_LISTED, "checkout IS NULL", "(project IS NULL OR project = ?)"]
    if not with_turns:
        conditions.append(f"NOT {IS_SUPPORT_TURN}")
    if is_journal_shared():  # The newest may be a colleague's, and only a turn cannot be moved.
        conditions.append(IS_SUPPORT_TURN)
    project = here.project if here else None
    if found := select_runs(home, f"{' AND '.join(conditions)} ORDER BY created_at DESC LIMIT 1", project):
        return found
    if here:
        raise PawlError("No run is called 'last', since this project has no run. Give an id; `pawl runs` lists them.")
    raise PawlError("This folder is in no project, and the journal is shared. Give the run's id.")


def _last_of_project(home: Path, here: Checkout) -> RunSummary | None:
    """Those of this checkout come before those of the project's other worktrees and copies."""
    newest = None
    for run in list_project_runs(home, here):
        if (
            run.get("checkout", str(here.root)) == replace_surrogates(str(here.root))
            or run["id"] == here.root.parent.name
        ):
            return run
        newest = newest or run
    return newest


def list_project_runs(home: Path, here: Checkout) -> Iterator[RunSummary]:
    """Newest first. Summaries are read only as far as they are asked for."""
    if not _has_journal(home):
        return
    root = replace_surrogates(str(here.root))
    with closing(open_database(home)) as database:
        locator = CheckoutLocator(home)
        rows = database.query(
            f"""SELECT id, project, checkout FROM runs
                WHERE {IS_LISTED} AND NOT {IS_SUPPORT_TURN}
                AND (project = ? OR (project IS NULL AND checkout IS NOT NULL))
                ORDER BY created_at DESC""",
            here.project,
        )
        for run_id, project, checkout in rows:
            if checkout != root and not here.owns(run_id, project):
                continue
            for row in database.query("SELECT id, summary FROM runs WHERE id = ?", run_id):
                run = _as_it_is_now(database, locator, read_summary(database, *row))
                if is_checkout_of(here, run):
                    yield run


def is_checkout_of(checkout: Checkout, run: RunSummary) -> bool:
    """Whether it is the run's project. A path alone proves nothing, since it may hold a new repository by now."""
    if checkout.owns(run["id"], run.get("project")):
        return True
    if run.get("project") or run["checkout"] != replace_surrogates(str(checkout.root)):
        return False
    return checkout.has_objects([run["base"]] if run.get("queue") else [run["base"], run["tree"]])


def _has_journal(home: Path) -> bool:
    return is_journal_shared() or (home / JOURNAL_FILE).exists()


def select_runs(home: Path, condition: str, *values: object) -> list[RunSummary]:
    if not _has_journal(home):
        return []
    with closing(open_database(home)) as database:
        rows = database.query(f"SELECT id, summary FROM runs WHERE {condition}", *values)
        locator = CheckoutLocator(home)
        return [_as_it_is_now(database, locator, read_summary(database, *row)) for row in rows]


def unseal_keys(stored: str) -> str:
    return _KEYS.unseal(stored)


def read_summary(database: Database, run_id: str, stored: str) -> RunSummary:
    try:
        summary: RunSummary = json.loads(unseal_keys(stored))
    except ValueError:
        raise PawlError(
            f"The record of run {run_id} is damaged. Restore the journal {database.location} from a backup, or move it "
            "aside. Branches and snapshots stay in git."
        ) from None
    return _with_structure_unsealed(summary) if SEALED_PREFIX in stored else summary


def _with_structure_unsealed(summary: RunSummary) -> RunSummary:
    """Up to format 4 a summary was masked as one text."""
    redactor = Redactor.for_environment()

    def unsealed(value: object) -> Any:
        return json.loads(redactor.unseal(json.dumps(value)))

    mended = {unsealed(key): value for key, value in summary.items()}
    return mended | {key: unsealed(mended[key]) for key in _STRUCTURE if key in mended}


def _as_it_is_now(database: Database, locator: CheckoutLocator, summary: RunSummary) -> RunSummary:
    if summary.get("checkout"):
        summary["checkout"] = locator.find_path(summary["id"], summary.get("project"), summary["checkout"])
    summary["folder"] = str(run_folder(database.home, summary["id"]))
    summary["holder"] = database.holder(summary["id"]) if summary["status"] == "running" else None
    # A killed process cannot record its own end. In a cluster, another takes its place.
    if summary["status"] == "running" and not summary["holder"] and not summary.get("queue"):
        summary |= {"status": "stopped", "reason": "interrupted", "message": "Its process is gone."}
    return summary

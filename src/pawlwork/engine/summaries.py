"""Finds runs in the journal and reads their summaries, without loading any events.

`pawl status` must start quickly, so this module must not import pydantic or asyncio.
"""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pawlwork.engine.checkouts import Checkout, CheckoutLocator
from pawlwork.engine.storage.backends import open_database
from pawlwork.engine.storage.database import JOURNAL_FILE, Database, is_journal_shared
from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.redaction import SEALED_PREFIX, Redactor
from pawlwork.text import one_line, replace_surrogates

RunSummary = dict[str, Any]  # As `RunState.summary` returns it.

SUPPORT_WORKFLOW = "support"  # Each of its runs is one turn of a customer's conversation, and can only be viewed.

# SQL conditions on the `runs` table. Child runs and an eval's runs are not listed, but reached through their owners.
IS_SUPPORT_TURN = f"workflow = '{SUPPORT_WORKFLOW}'"
IS_LISTED = "parent IS NULL AND eval_report IS NULL"

# Columns that hold copies of a summary's values, so that runs can be selected without parsing their summaries.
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

# Up to journal format 4, a summary was masked as one piece of text, including its keys and its structural values.
# These are the keys that listing needs and that can be mistaken for a secret.
_KEY_REDACTOR = Redactor(["created_at", "eval_report", "waits_for", "pull_request"])
_STRUCTURAL_KEYS = ("id", "created_at", "reason", "phase", "checkout", "base", "tree", "commit", "branch")


def list_runs(home: Path, limit: int = 10**9, with_turns: bool = False) -> list[RunSummary]:
    """Newest first."""
    condition = IS_LISTED
    if not with_turns:
        condition += f" AND NOT {IS_SUPPORT_TURN}"
    return select_runs(home, f"{condition} ORDER BY created_at DESC LIMIT ?", limit)


def find_run(home: Path, name: str, with_turns: bool = False) -> RunSummary:
    """The run named by an id, a prefix of an id, or `last`. Inside a project, `last` is never another project's run."""
    name = one_line(name)
    matches = _find_matches(home, name, with_turns)
    if not matches:
        raise PawlError(f"No run is called '{name}'. `pawl runs` lists them.")
    if len(matches) > 1:
        ids = ", ".join(run["id"] for run in matches)
        raise PawlError(f"'{name}' matches {ids}. Give more of the id.")
    run = matches[0]
    if run["workflow"] == SUPPORT_WORKFLOW and not with_turns:
        raise PawlError(f"Run {run['id']} is a turn of the support agent. `pawl status` and `pawl logs` show it.")
    return run


def select_runs(home: Path, condition: str, *values: object) -> list[RunSummary]:
    """`condition` is the SQL that follows WHERE."""
    if not _has_journal(home):
        return []
    with closing(open_database(home)) as database:
        rows = database.query(f"SELECT id, summary FROM runs WHERE {condition}", *values)
        locator = CheckoutLocator(home)
        return [_read_live_summary(database, locator, run_id, stored) for run_id, stored in rows]


def list_batch(home: Path, batch: str) -> list[RunSummary]:
    """Oldest first. Empty if there is no such batch."""
    condition = f"{IS_LISTED} AND summary LIKE ? ORDER BY created_at"
    return [run for run in select_runs(home, condition, f"%{batch}%") if run.get("batch") == batch]


def list_project_runs(home: Path, checkout: Checkout) -> Iterator[RunSummary]:
    """Newest first. Each summary is read only when the caller asks for it."""
    if not _has_journal(home):
        return
    root = _stored_path(checkout)
    with closing(open_database(home)) as database:
        locator = CheckoutLocator(home)
        candidates = database.query(
            f"""SELECT id, project, checkout FROM runs
                WHERE {IS_LISTED} AND NOT {IS_SUPPORT_TURN}
                    AND (project = ? OR (project IS NULL AND checkout IS NOT NULL))
                ORDER BY created_at DESC""",
            checkout.project,
        )
        for run_id, project, recorded_path in candidates:
            if recorded_path != root and not checkout.owns(run_id, project):
                continue
            rows = database.query("SELECT summary FROM runs WHERE id = ?", run_id)
            if not rows:  # It was deleted in the meantime.
                continue
            run = _read_live_summary(database, locator, run_id, rows[0][0])
            if is_checkout_of(checkout, run):
                yield run


def is_checkout_of(checkout: Checkout, run: RunSummary) -> bool:
    """Whether the checkout holds the run's project. An equal path is no proof: it may hold a new repository by now."""
    if checkout.owns(run["id"], run.get("project")):
        return True
    if run.get("project") or run["checkout"] != _stored_path(checkout):
        return False
    if run.get("queue"):
        return checkout.has_objects([run["base"]])
    return checkout.has_objects([run["base"], run["tree"]])


def continues_by_itself(run: RunSummary) -> bool:
    """Whether the run will continue without any action from a user."""
    if run["status"] == "running":
        return True
    return bool(run["status"] == "waiting" and run["reason"] in ("usage_limit", "polling", "queued"))


def awaits_decision_on_change(run: RunSummary) -> bool:
    return bool(run["waits_for"] == "decision" and run["rounds"] and run.get("tree"))


def is_checkpoint(run: RunSummary) -> bool:
    """Whether the run's work has passed, and is uncommitted only because of --checkpoint-only."""
    is_uncommitted = run.get("patch") and not run["commit"] and run["reason"] != "rejected"
    return bool(is_uncommitted) and run["workflow"] in ("run", "goal")


def summary_column_values(summary: RunSummary) -> list[str | None]:
    """The values for `SUMMARY_COLUMNS`. `gap_in` is the index that failed to answer a support turn."""
    is_gap = summary.get("outcome") == "unanswered" or summary.get("vote") == "down"
    gap_in = None
    if is_gap and not summary["eval_report"]:
        gap_in = summary["index"]
    values = summary | {"gap_in": gap_in}
    return [values.get(name) for name in SUMMARY_COLUMNS]


def read_summary(database: Database, run_id: str, stored: str) -> RunSummary:
    """Parse a stored summary. Secrets in its content stay masked."""
    try:
        summary: RunSummary = json.loads(unseal_keys(stored))
    except ValueError:
        raise PawlError(
            f"The record of run {run_id} is damaged. Restore the journal {database.location} from a backup, or move it "
            "aside. Branches and snapshots stay in git."
        ) from None
    if SEALED_PREFIX in stored:
        return _unseal_structure(summary)
    return summary


def unseal_keys(stored: str) -> str:
    """Restore the JSON keys that journal formats up to 4 could mask."""
    return _KEY_REDACTOR.unseal(stored)


def _unseal_structure(summary: RunSummary) -> RunSummary:
    """Restore the keys and structural values that journal formats up to 4 could mask."""
    redactor = Redactor.for_environment()

    def unseal(value: object) -> Any:
        return json.loads(redactor.unseal(json.dumps(value)))

    restored = {unseal(key): value for key, value in summary.items()}
    for key in _STRUCTURAL_KEYS:
        if key in restored:
            restored[key] = unseal(restored[key])
    return restored


def _read_live_summary(database: Database, locator: CheckoutLocator, run_id: str, stored: str) -> RunSummary:
    """The stored summary, updated with where the run's checkout is now and which process holds the run."""
    summary = read_summary(database, run_id, stored)
    if summary.get("checkout"):
        summary["checkout"] = locator.find_path(summary["id"], summary.get("project"), summary["checkout"])
    summary["folder"] = str(run_folder(database.home, summary["id"]))
    summary["holder"] = None
    if summary["status"] != "running":
        return summary
    summary["holder"] = database.holder(summary["id"])
    # A killed process cannot record that its run stopped. In a cluster, another worker takes the run over.
    if not summary["holder"] and not summary.get("queue"):
        summary |= {"status": "stopped", "reason": "interrupted", "message": "Its process is gone."}
    return summary


def _find_matches(home: Path, name: str, with_turns: bool) -> list[RunSummary]:
    """Up to five runs that the name could mean. An exact match is returned alone."""
    if name == "last":
        return _find_last_run(home, with_turns)
    if not name.isalnum():
        return []
    # This finds the ids with that prefix: they are hexadecimal, so "g" sorts after all of their digits.
    matches = select_runs(home, "id >= ? AND id < ? ORDER BY id LIMIT 5", name, f"{name}g")
    exact_matches = [run for run in matches if run["id"] == name]
    return exact_matches or matches


def _find_last_run(home: Path, with_turns: bool) -> list[RunSummary]:
    """A list of at most one run."""
    checkout = Checkout.current()
    if checkout:
        run = _last_run_of_project(home, checkout)
        if run:
            return [run]
    elif not is_journal_shared():
        return list_runs(home, 1, with_turns)

    matches = _last_run_without_checkout(home, checkout, with_turns)
    if matches:
        return matches
    if checkout:
        raise PawlError("No run is called 'last', since this project has no run. Give an id; `pawl runs` lists them.")
    raise PawlError("This folder is in no project, and the journal is shared. Give the run's id.")


def _last_run_of_project(home: Path, checkout: Checkout) -> RunSummary | None:
    """A run of this checkout is preferred to a newer one from the project's other worktrees and copies."""
    newest = None
    for run in list_project_runs(home, checkout):
        was_started_here = run.get("checkout", str(checkout.root)) == _stored_path(checkout)
        is_its_worktree = run["id"] == checkout.root.parent.name
        if was_started_here or is_its_worktree:
            return run
        if newest is None:
            newest = run
    return newest


def _last_run_without_checkout(home: Path, checkout: Checkout | None, with_turns: bool) -> list[RunSummary]:
    """Such runs are support turns, and runs of a user's own workflows."""
    conditions = [IS_LISTED, "checkout IS NULL", "(project IS NULL OR project = ?)"]
    if not with_turns:
        conditions.append(f"NOT {IS_SUPPORT_TURN}")
    if is_journal_shared():
        # The newest run may be a colleague's. Only a support turn is safe to pick, because no command can change it.
        conditions.append(IS_SUPPORT_TURN)
    project = checkout.project if checkout else None
    return select_runs(home, f"{' AND '.join(conditions)} ORDER BY created_at DESC LIMIT 1", project)


def _stored_path(checkout: Checkout) -> str:
    """The checkout's path as the journal stores it."""
    return replace_surrogates(str(checkout.root))


def _has_journal(home: Path) -> bool:
    return is_journal_shared() or (home / JOURNAL_FILE).exists()

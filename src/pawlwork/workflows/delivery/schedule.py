"""`--every`: whether a turn of a schedule starts a run, and from which commit."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import RunSummary, list_project_runs, list_runs
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.project_id import git_folder_of, project_id
from pawlwork.text import replace_surrogates
from pawlwork.workflows.delivery.publish.destination import find_target_branch, open_forge_connection, require_project
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.git.remote import current_branch, upstream_name
from pawlwork.workspace.git.repository import Repository


def schedule_of(home: Path, repository: Repository, goal: str) -> str:
    """It outlasts the process and a move of the checkout, so that one which is started again knows the earlier runs."""
    shared = git_folder_of(repository.root)
    for run in list_project_runs(home, Checkout(repository.root)):
        by_path = _key(run.get("checkout", ""), goal)  # As schedules were named before projects had ids.
        if run.get("schedule") == by_path and run["checkout"] == str(repository.root):
            return by_path
    worktree = repository.checkout.folder.resolve().relative_to(shared)  # Each may be on a branch of its own.
    return _key(f"{project_id(shared)}/{worktree}", goal)


def _key(place: str, goal: str) -> str:
    return hashlib.sha256(replace_surrogates(f"{place}\0{goal}").encode()).hexdigest()[:12]


def runs_of(home: Path, schedule: str) -> list[RunSummary]:
    return [run for run in list_runs(home) if run.get("schedule") == schedule]


async def reason_to_skip(runs: Sequence[RunSummary], repository: Repository, settings: Settings) -> str | None:
    """`runs` are the schedule's, newest first."""
    if busy := next((run for run in runs if run["status"] in ("running", "waiting")), None):
        return f"run {busy['id']} is still {busy['status']}"
    if not (last := next((run for run in runs if run["patch"] or run["pushed"]), None)):
        return None
    has_branch = repository.resolve(f"refs/heads/{last['branch']}")
    if last["pushed"]:
        found = await (link := await open_forge_connection(repository, settings)).forge.find_pull_request(
            last["branch"]
        )
        if not found and last["pull_request"]:
            found = await link.forge.get_pull_request(last["pull_request"]["number"])
        if found and found.pull_request.state == "open":
            return f"{found.pull_request.url} is still open"
        if has_branch and not (found and found.pull_request.state == "merged"):
            return f"the work on {last['branch']} was not merged; delete that local branch to have it done again"
    elif (has_branch or not last["commit"]) and _is_still_current(repository, last["base"]):
        return f"run {last['id']} did this for the same commit; take its result, or delete its branch"
    return None


def _is_still_current(repository: Repository, base: str) -> bool:
    """A run's base may be the remote's tip, ahead of the checkout."""
    head = repository.head()
    return not head or bool(repository.resolve(f"{base}^{{commit}}") and history_contains(repository, [base], head))


async def newer_base(repository: Repository, settings: Settings, schedule: str) -> str | None:
    """Nobody pulls in an unattended checkout, and a run from there would do merged work again."""
    if not settings.wants_pull_request or not (head := repository.head()):
        return None
    with suppress(PawlError, Unavailable, TryLater):  # The run itself says what is wrong with the remote.
        link = await open_forge_connection(repository, settings)
        target = await find_target_branch(
            link, await require_project(link), upstream_name(repository, current_branch(repository))
        )
        tip = await link.remote.fetch(target, f"refs/pawl/schedule-{schedule}")
        return tip if history_contains(repository, [tip], head) else None
    return None


def keeps_failing(runs: Sequence[RunSummary], most: int | None) -> bool:
    """Finding nothing to do is no failure."""
    failed = [run for run in runs[:most] if run["status"] != "delivered" and run["reason"] != "no_change"]
    return most is not None and len(failed) == most

"""`--every`: decides whether a turn of a schedule starts a run, and from which commit."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.locks import lock_holder, try_lock
from pawlwork.engine.summaries import RunSummary, list_project_runs, list_runs
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.project_id import git_folder_of, project_id
from pawlwork.text import replace_surrogates
from pawlwork.workflows.delivery.launch import RunRequest
from pawlwork.workflows.delivery.publish.destination import find_target_branch, open_forge_connection, require_project
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.git.remote import current_branch, upstream_name
from pawlwork.workspace.git.repository import Repository


class Schedule:
    def __init__(self, home: Path, request: RunRequest, repository: Repository, settings: Settings) -> None:
        self._home = home
        self._request = request
        self._repository = repository
        self._settings = settings
        subject = f"issue {request.issue}" if request.issue else request.goal
        self._id = _schedule_id(home, repository, subject)

    def lock(self) -> AbstractContextManager[object]:
        """Raises if another process already runs the same schedule."""
        file = self._home / "schedules" / self._id
        lock = try_lock(file)
        if not lock:
            raise PawlError(
                f"That is on a schedule already, in {lock_holder(file) or 'another process'}. End it first."
            )
        return lock

    def runs(self) -> list[RunSummary]:
        """Newest first, including those that earlier processes started."""
        return [run for run in list_runs(self._home) if run.get("schedule") == self._id]

    async def reason_to_skip(self) -> str | None:
        runs = self.runs()
        for run in runs:
            if run["status"] in ("running", "waiting"):
                return f"run {run['id']} is still {run['status']}"
        runs_with_work = [run for run in runs if run["patch"] or run["pushed"]]
        if not runs_with_work:
            return None
        last = runs_with_work[0]
        try:
            if last["pushed"]:
                return await self._reason_from_pull_request(last)
        except (PawlError, Unavailable, TryLater) as error:
            if last["pull_request"]:  # Otherwise the remote may be on no forge.
                return f"the last pull request cannot be looked up. {error}".rstrip(".")
        return self._reason_from_local_result(last)

    async def next_request(self) -> RunRequest:
        return self._request._replace(schedule=self._id, base=await self._newer_base())

    async def _reason_from_pull_request(self, run: RunSummary) -> str | None:
        connection = await open_forge_connection(self._repository, self._settings)
        details = await connection.forge.find_pull_request(run["branch"])
        if not details and run["pull_request"]:
            details = await connection.forge.get_pull_request(run["pull_request"]["number"])
        if details and details.pull_request.state == "open":
            return f"{details.pull_request.url} is still open"
        is_merged = details and details.pull_request.state == "merged"
        if self._has_branch_of(run) and not is_merged:
            return f"the work on {run['branch']} was not merged; delete that local branch to have it done again"
        return None

    def _reason_from_local_result(self, run: RunSummary) -> str | None:
        result_exists = self._has_branch_of(run) or not run["commit"]
        if result_exists and self._is_up_to_date(run["base"]):
            return f"run {run['id']} did this for the same commit; take its result, or delete its branch"
        return None

    def _has_branch_of(self, run: RunSummary) -> bool:
        return bool(self._repository.resolve(f"refs/heads/{run['branch']}"))

    def _is_up_to_date(self, base: str) -> bool:
        """A run's base may be the remote's tip, which is ahead of the checkout."""
        head = self._repository.head()
        if not head:
            return True
        if not self._repository.resolve(f"{base}^{{commit}}"):
            return False
        return history_contains(self._repository, [base], head)

    async def _newer_base(self) -> str | None:
        """The remote's tip, if it is ahead. Nobody pulls in an unattended checkout, so merged work would be redone."""
        if not self._settings.wants_pull_request:
            return None
        repository = self._repository
        head = repository.head()
        if not head:
            return None
        with suppress(PawlError, Unavailable, TryLater):  # The run itself reports what is wrong with the remote.
            connection = await open_forge_connection(repository, self._settings)
            project = await require_project(connection)
            upstream = upstream_name(repository, current_branch(repository))
            target = await find_target_branch(connection, project, upstream)
            tip = await connection.remote.fetch(target, f"refs/pawl/schedule-{self._id}")
            if history_contains(repository, [tip], head):
                return tip
        return None


def keeps_failing(runs: Sequence[RunSummary], max_failures: int | None) -> bool:
    """Whether the newest `max_failures` runs all failed. Finding nothing to do is not a failure."""
    if max_failures is None or len(runs) < max_failures:
        return False
    return all(run["status"] != "delivered" and run["reason"] != "no_change" for run in runs[:max_failures])


def _schedule_id(home: Path, repository: Repository, subject: str) -> str:
    """The id survives a restart and a move of the checkout, so that the schedule finds its earlier runs."""
    git_folder = git_folder_of(repository.root)
    for run in list_project_runs(home, Checkout(repository.root)):
        # Before projects had ids, a schedule was named after the checkout's path.
        old_id = _hash(run.get("checkout", ""), subject)
        if run.get("schedule") == old_id and run["checkout"] == str(repository.root):
            return old_id
    # Each worktree has its own schedule, since each may be on a different branch.
    worktree = repository.checkout.folder.resolve().relative_to(git_folder)
    return _hash(f"{project_id(git_folder)}/{worktree}", subject)


def _hash(location: str, subject: str) -> str:
    return hashlib.sha256(replace_surrogates(f"{location}\0{subject}").encode()).hexdigest()[:12]

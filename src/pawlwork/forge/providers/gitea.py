"""Where Gitea and Forgejo differ: a title makes a draft, and all CI reports through statuses."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any, ClassVar, TypeVar

from pawlwork.forge.base import Forge
from pawlwork.forge.client import ForgeRefusal
from pawlwork.forge.values import CiJob, PullRequestDetails

_PAGES_SEARCHED = 6
_PAUSES = (0.5, 1, 2, 4)

T = TypeVar("T")


class Gitea(Forge):
    headers: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}
    page_size: ClassVar[Mapping[str, int]] = {"limit": 50}

    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        return await _once_it_has_noticed(partial(self._search, branch))

    async def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails:
        return await _once_it_has_noticed(partial(super().open_draft, branch, base, title, body))

    async def _search(self, branch: str) -> PullRequestDetails | None:
        """The list cannot be filtered by branch. It starts with the newest, and the one that is sought is young."""
        searched = 0
        async with aclosing(self.api.pages(f"{self._path}/pulls", None, {"state": "all", **self.page_size})) as pages:
            async for page in pages:
                for each in filter(None, page):
                    if each["head"]["label"] == branch and each["head"]["repo_id"] == each["base"]["repo_id"]:
                        return self._proposal(each)
                if (searched := searched + 1) == _PAGES_SEARCHED:
                    break
        return None

    def _as_draft(self, title: str) -> dict[str, object]:
        return {"title": f"WIP: {title}"}

    async def ci_jobs(self, commit: str) -> list[CiJob]:
        statuses = sorted(await self._all(f"/commits/{commit}/statuses"), key=lambda each: each["id"])
        latest = {status["context"]: status for status in statuses}
        jobs = [_unless_skipped(job) for job in self._status_jobs(latest.values())]
        if not any(job.state == "failed" and "/actions/runs/" in job.url for job in jobs):
            return jobs
        runs = await self._all_if_allowed("/actions/runs", "workflow_runs", head_sha=commit) or []
        actions = [job for run in runs for job in await self._all(f"/actions/runs/{run['id']}/jobs", "jobs")]
        return [_with_log(job, actions) for job in jobs]

    async def job_log(self, job: CiJob) -> str:
        """Only an administrator's token can find a job's id. A public repository also serves the log by its page."""
        if not job.log_id and job.url.startswith("/") and "/actions/runs/" in job.url:
            origin = "/".join(self.api.root.split("/")[:3])
            job = job.model_copy(update={"url": f"{origin}{job.url}/logs"})
        return await super().job_log(job)

    async def _line_comments(self, number: int, reviews: list[Any]) -> list[Any]:
        found: list[Any] = []
        for review in (each for each in reviews if each.get("comments_count")):
            found += await self.api.get(f"{self._path}/pulls/{number}/reviews/{review['id']}/comments") or []
        return [each | {"line": each.get("position")} for each in found if not each.get("resolver")]


async def _once_it_has_noticed(call: Callable[[], Awaitable[T]]) -> T:
    """Gitea takes note of a push in the background. Until then it knows no new branch, nor a first commit."""
    for pause in _PAUSES:
        try:
            return await call()
        except ForgeRefusal as refusal:
            if refusal.status != 404:
                raise
        await asyncio.sleep(pause)
    return await call()


def _unless_skipped(job: CiJob) -> CiJob:
    """Forgejo and older versions of Gitea give a skipped job the status "success". Only its description tells."""
    is_skipped = job.state == "passed" and job.summary == "Has been skipped"
    return job.model_copy(update={"state": "skipped"}) if is_skipped else job


def _with_log(job: CiJob, actions: list[Any]) -> CiJob:
    """A status links to its job's page, and the log goes by the job's id. A cancelled job's status says "failure"."""
    found = next((each for each in actions if job.url and each["html_url"].endswith(job.url)), None)
    if not found:
        return job
    state = "halted" if found.get("conclusion") == "cancelled" else job.state
    return job.model_copy(update={"log_id": found["id"], "state": state})

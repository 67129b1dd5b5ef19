"""Gitea. A prefix in the title makes a pull request a draft, and all CI reports through commit statuses."""

import os
from collections.abc import Mapping
from contextlib import aclosing
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote

from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from pawlwork.forge.client import ForgeRefusal, get_anonymously
from pawlwork.forge.github_style import GitHubStyleForge
from pawlwork.forge.site import ForgeSite, hostname_of
from pawlwork.forge.values import CiJob, Labelling, PullRequestDetails

_TOKEN_VARIABLES = ("GITEA_TOKEN", "FORGEJO_TOKEN", "GITEA_SERVER_TOKEN")
_MAX_PAGES_SEARCHED = 6


def _is_not_found(error: BaseException) -> bool:
    return isinstance(error, ForgeRefusal) and error.status == 404


# Gitea processes a push in the background. Until it is done, it knows neither a new branch nor a first commit.
_retry_until_push_is_processed = retry(
    retry=retry_if_exception(_is_not_found),
    stop=stop_after_attempt(5),
    wait=wait_exponential(multiplier=0.5),
    reraise=True,
)


class Gitea(GitHubStyleForge):
    display_name = "Gitea"
    api_path = "/api/v1"
    headers: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}
    page_size: ClassVar[Mapping[str, int]] = {"limit": 50}

    @classmethod
    async def is_running_at(cls, web: str) -> bool:
        """A server that demands a login can still be recognised by its refusal."""
        response = await get_anonymously(f"{web}{cls.api_path}/version")
        if not isinstance(response.value, dict):
            return False
        return "version" in response.value or "signed in" in str(response.value)

    @classmethod
    def url_from_environment(cls) -> str | None:
        return os.environ.get("GITEA_SERVER_URL")

    @classmethod
    def token_variables(cls, site: ForgeSite) -> tuple[str, ...]:
        named_server = cls.url_from_environment()
        if named_server and hostname_of(named_server) != hostname_of(site.web):
            return ()
        return _TOKEN_VARIABLES

    @classmethod
    def missing_token_advice(cls, site: ForgeSite) -> str:
        if not cls.token_variables(site):
            return "GITEA_SERVER_URL names another server. Unset it."
        return super().missing_token_advice(site)

    async def _fetch_write_access(self, user: str) -> bool | None:
        """Only an administrator may ask directly. A writer may list who can be assigned, which is nearly the same."""
        try:
            return await super()._fetch_write_access(user)
        except ForgeRefusal as refusal:
            if refusal.status != 403:
                raise
        assignees = await self.api.get(f"{self._repository_path}/assignees") or []
        if user not in [account["login"] for account in assignees]:
            return False
        # The members of a team that only reads can be assigned too.
        teams = await self.api.get(f"{self._repository_path}/teams", absent=[405]) or []
        writing_teams = [team for team in teams if _may_write_code(team)]
        if writing_teams == teams:
            return True
        for team in writing_teams:
            if await self.api.get(f"/teams/{team['id']}/members/{quote(user, safe='')}", absent=[403, 404]):
                return True
        return None

    async def last_labelling(self, issue: int, label: str) -> Labelling | None:
        for event in reversed(await self._list(f"/issues/{issue}/timeline")):
            was_added = event["type"] == "label" and event["body"] == "1"
            if was_added and (event.get("label") or {}).get("name", "").lower() == label.lower():
                return Labelling(event["user"]["login"], datetime.fromisoformat(event["created_at"]))
        return None

    @_retry_until_push_is_processed
    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        """The list cannot be filtered by branch. It starts with the newest, and ours is recent."""
        pages = self.api.pages(f"{self._repository_path}/pulls", None, {"state": "all", **self.page_size})
        pages_searched = 0
        async with aclosing(pages):
            async for page in pages:
                for pull_request in page:
                    if pull_request and _is_from_branch(pull_request, branch):
                        return self._read_pull_request(pull_request)
                pages_searched += 1
                if pages_searched == _MAX_PAGES_SEARCHED:
                    break
        return None

    @_retry_until_push_is_processed
    async def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails:
        return await super().open_draft(branch, base, title, body)

    def _draft_fields(self, title: str) -> dict[str, object]:
        return {"title": f"WIP: {title}"}

    async def ci_jobs(self, commit: str) -> list[CiJob]:
        statuses = await self._list(f"/commits/{commit}/statuses")
        statuses.sort(key=lambda status: status["id"])
        latest_statuses = {status["context"]: status for status in statuses}
        jobs = [_mark_if_skipped(job) for job in self._jobs_from_statuses(latest_statuses.values())]
        if not any(job.state == "failed" and "/actions/runs/" in job.url for job in jobs):
            return jobs
        workflow_jobs = await self._workflow_jobs(await self._workflow_runs(commit))
        return [_add_workflow_details(job, workflow_jobs) for job in jobs]

    async def job_log(self, job: CiJob) -> str:
        """Only an administrator's token can find a job's id. A public repository also serves the log by its page."""
        if not job.log_id and job.url.startswith("/") and "/actions/runs/" in job.url:
            origin = "/".join(self.api.root.split("/")[:3])
            job = job.model_copy(update={"url": f"{origin}{job.url}/logs"})
        return await super().job_log(job)

    async def _line_comments(self, number: int, reviews: list[Any]) -> list[Any]:
        comments = []
        for review in reviews:
            if not review.get("comments_count"):
                continue
            path = f"{self._repository_path}/pulls/{number}/reviews/{review['id']}/comments"
            for comment in await self.api.get(path) or []:
                if not comment.get("resolver"):
                    comments.append(comment | {"line": comment.get("position")})
        return comments


def _may_write_code(team: Any) -> bool:
    permission = (team.get("units_map") or {}).get("repo.code", team["permission"])
    return permission in ("write", "admin", "owner")


def _is_from_branch(pull_request: Any, branch: str) -> bool:
    """A fork's branch of the same name does not count."""
    head = pull_request["head"]
    return bool(head["label"] == branch and head["repo_id"] == pull_request["base"]["repo_id"])


def _mark_if_skipped(job: CiJob) -> CiJob:
    """Forgejo and older versions of Gitea give a skipped job the status "success". Only its description differs."""
    if job.state == "passed" and job.summary == "Has been skipped":
        return job.model_copy(update={"state": "skipped"})
    return job


def _add_workflow_details(job: CiJob, workflow_jobs: list[Any]) -> CiJob:
    """A status only links to its job's page. The log needs the job's id, and a cancelled job's status is "failure"."""
    if not job.url:
        return job
    for workflow_job in workflow_jobs:
        if workflow_job["html_url"].endswith(job.url):
            state = "halted" if workflow_job.get("conclusion") == "cancelled" else job.state
            return job.model_copy(update={"log_id": workflow_job["id"], "state": state})
    return job


FORGE = Gitea

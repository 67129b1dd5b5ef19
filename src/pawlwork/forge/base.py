"""The interface to one repository on a forge.

Several forges follow GitHub's REST API, so most calls are written once, here. A provider fills in the abstract
methods, and overrides any call that its API makes differently.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import quote

from pawlwork.errors import PawlError, Unavailable
from pawlwork.forge.client import ForgeClient, ForgeRefusal, download_log
from pawlwork.forge.site import ForgeSite, ForgeToken, hostname_of
from pawlwork.forge.values import (
    CiJob,
    ForgeComment,
    ForgeIssue,
    ForgeProject,
    JobState,
    PullRequest,
    PullRequestDetails,
)
from pawlwork.text import one_line

_OWN_STATUS_PREFIX = "pawlwork/"
_MAX_STATUS_CHARACTERS = 140
_JOB_STATES: dict[str | None, JobState] = {
    "success": "passed",
    "neutral": "skipped",
    "skipped": "skipped",
    "warning": "skipped",
    "failure": "failed",
    "error": "failed",
    "timed_out": "failed",
    "startup_failure": "failed",
    "cancelled": "halted",
    "action_required": "halted",
    "stale": "halted",
}


def job_state(conclusion: str | None) -> JobState:
    return _JOB_STATES.get(conclusion, "pending")


class Forge(ABC):
    display_name: ClassVar[str]
    api_path: ClassVar[str]  # Where a self-hosted server has its API, below its web address.
    headers: ClassVar[Mapping[str, str]]  # Sent with every call.
    page_size: ClassVar[Mapping[str, int]]  # The query parameter that asks for the largest pages.
    ssh_hosts: ClassVar[Mapping[str, str]] = {}  # The web host for each SSH host of the public service.

    def __init__(self, api: ForgeClient, repository: str) -> None:
        self.api = api
        self.repository = repository
        self._write_access: dict[str, bool | None] = {}

    # Detection

    @classmethod
    def known_site(cls, web: str, wanted_kind: str | None) -> ForgeSite | None:
        """The site, if its host name or the environment shows that it runs this forge. This sends no request."""
        return None

    @classmethod
    @abstractmethod
    async def is_running_at(cls, web: str) -> bool:
        """Ask a server, without a token, whether it runs this forge."""

    @classmethod
    def url_from_environment(cls) -> str | None:
        """The web address of the server that the user's environment variables name."""
        return None

    # Tokens

    @classmethod
    @abstractmethod
    def token_variables(cls, site: ForgeSite) -> tuple[str, ...]:
        """The environment variables whose token may be sent to this site, best first."""

    @classmethod
    def token_from_login(cls, site: ForgeSite) -> ForgeToken | None:
        """The token that the forge's own command-line tool has stored."""
        return None

    @classmethod
    def missing_token_advice(cls, site: ForgeSite) -> str:
        return f"Set {cls.token_variables(site)[0]}."

    # The user and the repository

    async def current_user(self) -> str:
        user = await self.api.get("/user")
        return str(user["login"])

    async def get_project(self) -> ForgeProject | None:
        data = await self.api.get(self._repository_path, absent=[404])
        if not data:
            return None
        return self._read_project(data)

    async def create_private_project(self) -> ForgeProject:
        owner, name = self.repository.split("/")
        user = await self.current_user()
        path = "/user/repos" if owner.lower() == user.lower() else f"/orgs/{owner}/repos"
        data = await self.api.send("POST", path, name=name, private=True)
        return self._read_project(data)

    def _read_project(self, data: Any) -> ForgeProject:
        self.repository = data.get("full_name") or self.repository  # The repository may have been renamed.
        return ForgeProject(
            default_branch=data.get("default_branch") or "main",
            url=data["html_url"],
            clone_url=data["clone_url"],
            is_private=data["private"],
        )

    async def can_write(self, user: str) -> bool | None:
        """Whether a user has write access. None if the token may not ask."""
        if user not in self._write_access:
            self._write_access[user] = await self._fetch_write_access(user)
        return self._write_access[user]

    async def _fetch_write_access(self, user: str) -> bool | None:
        path = f"{self._repository_path}/collaborators/{quote(user, safe='')}/permission"
        try:
            data = await self.api.get(path, absent=[404])
        except ForgeRefusal as refusal:
            if refusal.status == 403:
                return None
            raise
        return bool(data) and data["permission"] in ("write", "admin", "owner")

    # Pull requests

    @abstractmethod
    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        """The newest pull request from that branch, whether it is open or not."""

    @abstractmethod
    def _draft_fields(self, title: str) -> dict[str, object]:
        """The fields that give a new pull request its title and make it a draft."""

    async def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails:
        fields = {"head": branch, "base": base, "body": body, **self._draft_fields(title)}
        try:
            data = await self.api.send("POST", f"{self._repository_path}/pulls", **fields)
        except (ForgeRefusal, Unavailable) as error:
            # The response may have been lost, or someone may have opened the pull request first.
            may_exist = isinstance(error, Unavailable) or error.status in (409, 422)
            if may_exist:
                existing = await self.find_pull_request(branch)
                if existing:
                    return existing
            raise
        return self._read_pull_request(data)

    async def get_pull_request(self, number: int) -> PullRequestDetails:
        data = await self.api.get(f"{self._repository_path}/pulls/{number}")
        return self._read_pull_request(data)

    async def set_description(self, number: int, body: str) -> None:
        await self.api.send("PATCH", f"{self._repository_path}/pulls/{number}", body=body)

    def _read_pull_request(self, data: Any) -> PullRequestDetails:
        pull_request = PullRequest(
            number=data["number"],
            url=data["html_url"],
            state="merged" if data.get("merged_at") else data["state"],
            draft=bool(data.get("draft")),
        )
        return PullRequestDetails(pull_request, data.get("body") or "", data["head"]["sha"])

    # CI

    async def set_status(self, commit: str, name: str, passed: bool, summary: str) -> None:
        await self.api.send(
            "POST",
            f"{self._repository_path}/statuses/{commit}",
            state="success" if passed else "failure",
            context=_OWN_STATUS_PREFIX + name,
            description=one_line(summary, _MAX_STATUS_CHARACTERS),
        )

    @abstractmethod
    async def ci_jobs(self, commit: str) -> list[CiJob]:
        """The latest result of each job on exactly this commit, without Pawlwork's own statuses."""

    def _jobs_from_statuses(self, statuses: Iterable[Any]) -> list[CiJob]:
        jobs = []
        for status in statuses:
            if status["context"].startswith(_OWN_STATUS_PREFIX):
                continue
            job = CiJob(
                name=status["context"],
                state=job_state(status.get("state") or status.get("status")),
                url=status.get("target_url") or "",
                summary=status.get("description") or "",
            )
            jobs.append(job)
        return jobs

    async def _workflow_runs(self, commit: str) -> list[Any]:
        return await self._list_if_allowed("/actions/runs", "workflow_runs", head_sha=commit) or []

    async def _workflow_jobs(self, runs: Iterable[Any]) -> list[Any]:
        jobs = []
        for run in runs:
            jobs += await self._list(f"/actions/runs/{run['id']}/jobs", "jobs")
        return jobs

    async def job_log(self, job: CiJob) -> str:
        """Empty if the log has expired or is kept elsewhere. A status's link is followed only on the forge's host."""
        with suppress(Unavailable):
            if job.log_id:
                url = f"{self.api.root}{self._repository_path}/actions/jobs/{job.log_id}/logs"
                return await download_log(url, self.api.headers)
            if job.url.startswith("http") and hostname_of(job.url) == hostname_of(self.api.root):
                return await download_log(job.url)
        return ""

    # Comments and issues

    async def comments(self, number: int) -> list[ForgeComment]:
        """All that people wrote on a pull request, except the text of an approval."""
        all_reviews = await self._list(f"/pulls/{number}/reviews")
        reviews = [review for review in all_reviews if _is_active_review(review)]
        not_approving = [review for review in reviews if review["state"] != "APPROVED"]
        summaries = _read_comments("review", not_approving)
        line_comments = _read_comments("line", await self._line_comments(number, reviews))
        conversation = await self._conversation(number)
        return [*conversation, *summaries, *line_comments]

    @abstractmethod
    async def _line_comments(self, number: int, reviews: list[Any]) -> list[Any]:
        """The comments on lines of the diff that belong to these reviews, as GitHub's API gives them."""

    async def _conversation(self, number: int) -> list[ForgeComment]:
        return _read_comments("comment", await self._list(f"/issues/{number}/comments"))

    async def get_issue(self, number: int) -> ForgeIssue:
        """The issue, with only the comments of its author and of users with write access."""
        issue = await self.api.get(f"{self._repository_path}/issues/{number}", absent=[404, 410])
        if not issue:
            raise PawlError(f"{self.repository} has no issue {number} that the token may read. Check the number.")
        if issue.get("pull_request"):
            raise PawlError(f"Number {number} of {self.repository} is a pull request. Give an issue's.")
        author = (issue.get("user") or {}).get("login")
        trusted_comments = []
        for comment in await self._conversation(number):
            if comment.author == author or await self.can_write(comment.author):
                trusted_comments.append(comment)
        return ForgeIssue(issue["title"], issue.get("body") or "", trusted_comments)

    # Lists

    @property
    def _repository_path(self) -> str:
        return f"/repos/{self.repository}"

    async def _list(self, path: str, key: str | None = None, **query: str) -> list[Any]:
        """The items on all pages of one of the repository's lists."""
        items = []
        async for page in self.api.pages(self._repository_path + path, key, {**query, **self.page_size}):
            items += page
        return items

    async def _list_if_allowed(self, path: str, key: str, **query: str) -> list[Any] | None:
        """None if the server lacks the feature, or the token lacks the permission."""
        try:
            return await self._list(path, key, **query)
        except ForgeRefusal as refusal:
            if refusal.status in (403, 404):
                return None
            raise


def _is_active_review(review: Any) -> bool:
    return review["state"] not in ("PENDING", "DISMISSED") and not review.get("dismissed")


def _read_comments(kind: str, items: Iterable[Any]) -> list[ForgeComment]:
    """Empty comments and those of bots are left out."""
    comments = []
    for item in items:
        text = item.get("body") or ""
        user = item.get("user")
        if not text.strip() or not user or user.get("type") == "Bot":
            continue
        comment = ForgeComment(
            id=f"{kind}-{item['id']}",
            author=user["login"],
            text=text,
            location=_comment_location(item),
            hunk=item.get("diff_hunk") or "",
        )
        comments.append(comment)
    return comments


def _comment_location(comment: Any) -> str:
    line = comment.get("line") or comment.get("original_line")
    if line:
        return f"{comment['path']}:{line}"
    return comment.get("path") or ""

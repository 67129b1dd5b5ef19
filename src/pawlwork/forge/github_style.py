"""The calls of the forges that follow GitHub's REST API. A provider overrides any that its API makes differently."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from pawlwork.errors import PawlError
from pawlwork.forge.base import OWN_STATUS_PREFIX, Forge
from pawlwork.forge.values import (
    CiJob,
    ForgeComment,
    ForgeIssue,
    ForgeProject,
    JobState,
    PullRequest,
    PullRequestDetails,
)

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


class GitHubStyleForge(Forge):
    compare_path = "/compare"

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

    async def _fetch_write_access(self, user: str) -> bool:
        path = f"{self._repository_path}/collaborators/{quote(user, safe='')}/permission"
        data = await self.api.get(path, absent=[404])
        return bool(data) and data["permission"] in ("write", "admin", "owner")

    # Pull requests

    @abstractmethod
    def _draft_fields(self, title: str) -> dict[str, object]:
        """The fields that give a new pull request its title and make it a draft."""

    async def _create_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails:
        fields = {"head": branch, "base": base, "body": body, **self._draft_fields(title)}
        return self._read_pull_request(await self.api.send("POST", f"{self._repository_path}/pulls", **fields))

    async def get_pull_request(self, number: int) -> PullRequestDetails:
        data = await self.api.get(f"{self._repository_path}/pulls/{number}")
        return self._read_pull_request(data)

    async def set_description(self, number: int, body: str) -> None:
        await self.api.send("PATCH", f"{self._repository_path}/pulls/{number}", body=body)

    async def set_title(self, number: int, title: str) -> None:
        await self.api.send("PATCH", f"{self._repository_path}/pulls/{number}", title=title)

    def _read_pull_request(self, data: Any) -> PullRequestDetails:
        pull_request = PullRequest(
            number=data["number"],
            url=data["html_url"],
            state="merged" if data.get("merged_at") else data["state"],
            draft=bool(data.get("draft")),
        )
        return PullRequestDetails(pull_request, data["title"], data.get("body") or "", data["head"]["sha"])

    # CI

    async def _post_status(self, commit: str, name: str, passed: bool, summary: str) -> None:
        path = f"{self._repository_path}/statuses/{commit}"
        await self.api.send("POST", path, state="success" if passed else "failure", context=name, description=summary)

    def _jobs_from_statuses(self, statuses: Iterable[Any]) -> list[CiJob]:
        jobs = []
        for status in statuses:
            if status["context"].startswith(OWN_STATUS_PREFIX):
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

    def _log_path(self, log_id: int) -> str:
        return f"/actions/jobs/{log_id}/logs"

    # Comments and issues

    async def comments(self, number: int) -> list[ForgeComment]:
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
        issue = await self._fetch_issue(number)
        if issue.get("pull_request"):
            raise PawlError(f"Number {number} of {self.repository} is a pull request. Give an issue's.")
        author = (issue.get("user") or {}).get("login")
        comments = await self._trusted_comments(await self._conversation(number), author)
        return ForgeIssue(issue["title"], issue.get("body") or "", comments)

    @property
    def _repository_path(self) -> str:
        return f"/repos/{self.repository}"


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

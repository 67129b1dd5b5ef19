"""The calls of the forges that follow GitHub's REST API. A provider overrides any that its API makes differently."""

from abc import abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import Any
from urllib.parse import quote

from pawlwork.forge.base import OWN_STATUS_PREFIX, Forge
from pawlwork.forge.values import (
    CiJob,
    ForgeComment,
    ForgeProject,
    JobState,
    PullRequest,
    PullRequestDetails,
    Topic,
    TopicDetails,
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
    pull_request_ref = "refs/pull/{}/head"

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

    async def _fetch_write_access(self, user: str) -> bool | None:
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
        return PullRequestDetails(
            pull_request, data["title"], data.get("body") or "", data["head"]["sha"], data["base"]["ref"]
        )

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

    # Issues, and what they share with pull requests

    def _read_issue(self, data: Any) -> TopicDetails:
        return TopicDetails(
            topic=Topic(data["number"], is_pull_request=bool(data.get("pull_request"))),
            title=data["title"],
            body=data.get("body") or "",
            author=(data.get("user") or {}).get("login", ""),
            is_open=data["state"] == "open",
            labels=[label["name"] for label in data.get("labels") or []],
            updated_at=datetime.fromisoformat(data["updated_at"]),
        )

    async def topics_updated_since(self, moment: datetime) -> list[TopicDetails]:
        return list(map(self._read_issue, await self._list("/issues", state="all", since=f"{moment:%Y-%m-%dT%TZ}")))

    async def issues_labelled(self, label: str) -> list[TopicDetails]:
        return list(map(self._read_issue, await self._list("/issues", state="open", labels=label)))

    # Comments

    async def comments(self, topic: Topic) -> list[ForgeComment]:
        number = topic.number
        conversation = _read_comments("comment", await self._list(f"/issues/{number}/comments"))
        if not topic.is_pull_request:
            return conversation
        all_reviews = await self._list(f"/pulls/{number}/reviews")
        reviews = [review for review in all_reviews if _is_active_review(review)]
        not_approving = [review for review in reviews if review["state"] != "APPROVED"]
        line_comments = await self._line_comments(number, reviews) if reviews else []
        return [*conversation, *_read_comments("review", not_approving), *_read_comments("line", line_comments)]

    @abstractmethod
    async def _line_comments(self, number: int, reviews: list[Any]) -> list[Any]:
        """The comments on lines of the diff that belong to these reviews, as GitHub's API gives them."""

    async def post_comment(self, topic: Topic, text: str, reply_to: str = "") -> None:
        await self.api.send("POST", f"{self._repository_path}/issues/{topic.number}/comments", body=text)

    async def edit_comment(self, topic: Topic, comment: ForgeComment, text: str) -> None:
        number = comment.id.partition("-")[2]
        await self.api.send("PATCH", f"{self._repository_path}/issues/comments/{number}", body=text)

    @property
    def _repository_path(self) -> str:
        return f"/repos/{self.repository}"


def _is_active_review(review: Any) -> bool:
    return review["state"] not in ("PENDING", "DISMISSED") and not review.get("dismissed")


def _read_comments(kind: str, items: Iterable[Any]) -> list[ForgeComment]:
    """Empty comments are left out."""
    comments = []
    for item in items:
        text = item.get("body") or ""
        user = item.get("user")
        if not text.strip() or not user:
            continue
        created_at = item.get("created_at") or item["submitted_at"]
        comment = ForgeComment(
            id=f"{kind}-{item['id']}",
            author=user["login"],
            text=text,
            created_at=datetime.fromisoformat(created_at),
            updated_at=datetime.fromisoformat(item.get("updated_at") or created_at),
            is_by_bot=user.get("type") == "Bot",
            reply_to=str(item.get("in_reply_to_id") or item["id"]) if kind == "line" else "",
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

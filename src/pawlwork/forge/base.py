"""One repository on a forge. Gitea's API follows GitHub's, so most calls are written once, here."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import quote

from pawlwork.errors import PawlError, Unavailable
from pawlwork.forge.address import hostname_of
from pawlwork.forge.client import ForgeClient, ForgeRefusal, download_log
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

OWN_STATUS = "pawlwork/"
_STATUS_CHARACTERS = 140
_STATES: dict[str | None, JobState] = {
    "success": "passed",
    **dict.fromkeys(("neutral", "skipped", "warning"), "skipped"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys(("cancelled", "action_required", "stale"), "halted"),
}


def job_state(word: str | None) -> JobState:
    return _STATES.get(word, "pending")


class Forge(ABC):
    headers: ClassVar[Mapping[str, str]]
    page_size: ClassVar[Mapping[str, int]]

    def __init__(self, api: ForgeClient, repository: str) -> None:
        self.api, self.repository = api, repository
        self._writers: dict[str, bool | None] = {}

    @property
    def _path(self) -> str:
        return f"/repos/{self.repository}"

    async def _all(self, path: str, key: str | None = None, **query: str) -> list[Any]:
        pages = self.api.pages(self._path + path, key, {**query, **self.page_size})
        return [item async for page in pages for item in page]

    async def _all_if_allowed(self, path: str, key: str, **query: str) -> list[Any] | None:
        """None where the server lacks the feature, or the token the permission."""
        try:
            return await self._all(path, key, **query)
        except ForgeRefusal as refusal:
            if refusal.status not in (403, 404):
                raise
        return None

    async def current_user(self) -> str:
        return str((await self.api.get("/user"))["login"])

    async def get_project(self) -> ForgeProject | None:
        found = await self.api.get(self._path, absent=[404])
        return self._project(found) if found else None

    async def create_private_project(self) -> ForgeProject:
        owner, name = self.repository.split("/")
        path = "/user/repos" if owner.lower() == (await self.current_user()).lower() else f"/orgs/{owner}/repos"
        return self._project(await self.api.send("POST", path, name=name, private=True))

    def _project(self, found: Any) -> ForgeProject:
        self.repository = found.get("full_name") or self.repository  # It may have been renamed.
        return ForgeProject(
            found.get("default_branch") or "main", found["html_url"], found["clone_url"], found["private"]
        )

    @abstractmethod
    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        """The newest from that branch, open or not."""

    @abstractmethod
    def _as_draft(self, title: str) -> dict[str, object]: ...

    async def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails:
        try:
            fields = {"head": branch, "base": base, "body": body, **self._as_draft(title)}
            return self._proposal(await self.api.send("POST", f"{self._path}/pulls", **fields))
        except (ForgeRefusal, Unavailable) as error:
            # The answer may have been lost, or a person been quicker.
            may_exist = isinstance(error, Unavailable) or error.status in (409, 422)
            if may_exist and (found := await self.find_pull_request(branch)):
                return found
            raise

    async def get_pull_request(self, number: int) -> PullRequestDetails:
        return self._proposal(await self.api.get(f"{self._path}/pulls/{number}"))

    def _proposal(self, found: Any) -> PullRequestDetails:
        state = "merged" if found.get("merged_at") else found["state"]
        pull = PullRequest(number=found["number"], url=found["html_url"], state=state, draft=bool(found.get("draft")))
        return PullRequestDetails(pull, found.get("body") or "", found["head"]["sha"])

    async def set_description(self, number: int, body: str) -> None:
        await self.api.send("PATCH", f"{self._path}/pulls/{number}", body=body)

    async def set_status(self, commit: str, name: str, passed: bool, summary: str) -> None:
        fields = {"context": OWN_STATUS + name, "description": one_line(summary, _STATUS_CHARACTERS)}
        await self.api.send(
            "POST", f"{self._path}/statuses/{commit}", state="success" if passed else "failure", **fields
        )

    @abstractmethod
    async def ci_jobs(self, commit: str) -> list[CiJob]:
        """The latest result of each job on exactly this commit, without Pawlwork's own statuses."""

    def _status_jobs(self, statuses: Iterable[Any]) -> list[CiJob]:
        return [
            CiJob(
                name=each["context"],
                state=job_state(each.get("state") or each.get("status")),
                url=each.get("target_url") or "",
                summary=each.get("description") or "",
            )
            for each in statuses
            if not each["context"].startswith(OWN_STATUS)
        ]

    async def job_log(self, job: CiJob) -> str:
        """Nothing where it has expired or is kept elsewhere. A status's link is followed only on the forge's host."""
        with suppress(Unavailable):
            if job.log_id:
                return await download_log(
                    f"{self.api.root}{self._path}/actions/jobs/{job.log_id}/logs", self.api.headers
                )
            if job.url.startswith("http") and hostname_of(job.url) == hostname_of(self.api.root):
                return await download_log(job.url)
        return ""

    async def comments(self, number: int) -> list[ForgeComment]:
        """All that people wrote on a pull request, but the words that go with an approval."""
        reviews = [each for each in await self._all(f"/pulls/{number}/reviews") if _is_standing(each)]
        summaries = _comments("review", [each for each in reviews if each["state"] != "APPROVED"])
        inline = _comments("line", await self._line_comments(number, reviews))
        return [*await self._conversation(number), *summaries, *inline]

    @abstractmethod
    async def _line_comments(self, number: int, reviews: list[Any]) -> list[Any]: ...

    async def _conversation(self, number: int) -> list[ForgeComment]:
        return _comments("comment", await self._all(f"/issues/{number}/comments"))

    async def can_write(self, user: str) -> bool | None:
        """None if the token may not ask."""
        if user not in self._writers:
            try:
                found = await self.api.get(f"{self._path}/collaborators/{quote(user, safe='')}/permission", [404])
                self._writers[user] = bool(found) and found["permission"] in ("write", "admin", "owner")
            except ForgeRefusal as refusal:
                if refusal.status != 403:
                    raise
                self._writers[user] = None
        return self._writers[user]

    async def get_issue(self, number: int) -> ForgeIssue:
        """With the comments of its author and of people with write access."""
        if not (found := await self.api.get(f"{self._path}/issues/{number}", absent=[404, 410])):
            raise PawlError(f"{self.repository} has no issue {number} that the token may read. Check the number.")
        if found.get("pull_request"):
            raise PawlError(f"Number {number} of {self.repository} is a pull request. Give an issue's.")
        author, comments = (found.get("user") or {}).get("login"), await self._conversation(number)
        trusted = [each for each in comments if each.author == author or await self.can_write(each.author)]
        return ForgeIssue(found["title"], found.get("body") or "", trusted)


def _is_standing(review: Any) -> bool:
    return review["state"] not in ("PENDING", "DISMISSED") and not review.get("dismissed")


def _comments(kind: str, found: Iterable[Any]) -> list[ForgeComment]:
    return [
        ForgeComment(
            f"{kind}-{each['id']}", each["user"]["login"], each["body"], _place(each), each.get("diff_hunk") or ""
        )
        for each in found
        if (each.get("body") or "").strip() and each.get("user") and each["user"].get("type") != "Bot"
    ]


def _place(comment: Any) -> str:
    line = comment.get("line") or comment.get("original_line")
    return f"{comment['path']}:{line}" if line else comment.get("path") or ""

"""GitLab. A prefix in the title makes a merge request a draft, and CI reports through pipelines."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, ClassVar
from urllib.parse import quote

from pawlwork.forge.base import OWN_STATUS_PREFIX, Forge
from pawlwork.forge.client import get_anonymously
from pawlwork.forge.site import LOOPBACK_HOSTS, ForgeSite, hostname_of
from pawlwork.forge.values import (
    CiJob,
    ForgeComment,
    ForgeProject,
    JobState,
    Labelling,
    PullRequest,
    PullRequestDetails,
    Topic,
    TopicDetails,
)

_PUBLIC_HOST = "gitlab.com"
_DEVELOPER_ACCESS = 30
_BOT_NAME = re.compile(r"(project|group)_\d+_bot\w*")
_JOB_STATES: dict[str, JobState] = {
    "success": "passed",
    "skipped": "skipped",
    "failed": "failed",
    "canceled": "halted",
    "manual": "halted",
}


class GitLab(Forge):
    display_name = "GitLab"
    api_path = "/api/v4"
    compare_path = "/-/compare"
    pull_request_ref = "refs/merge-requests/{}/head"
    settle_seconds = 65  # A note updates its topic at most once a minute.
    time_slack = timedelta(seconds=1)  # Its times have milliseconds.
    has_subgroups = True
    headers: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}
    page_size: ClassVar[Mapping[str, int]] = {"per_page": 100}
    ssh_hosts: ClassVar[Mapping[str, str]] = {_PUBLIC_HOST: _PUBLIC_HOST, f"altssh.{_PUBLIC_HOST}": _PUBLIC_HOST}

    @classmethod
    def known_site(cls, web: str, wanted_kind: str | None) -> ForgeSite | None:
        if hostname_of(web) != _PUBLIC_HOST:
            return None
        return ForgeSite(kind="gitlab", web=f"https://{_PUBLIC_HOST}", api=f"https://{_PUBLIC_HOST}{cls.api_path}")

    @classmethod
    async def is_running_at(cls, web: str) -> bool:
        """It tells its version only to a user, and has its own words for refusing."""
        response = await get_anonymously(f"{web}{cls.api_path}/version")
        return bool(response.value == {"message": "401 Unauthorized"})

    @classmethod
    def url_from_environment(cls) -> str | None:
        host = os.environ.get("GITLAB_HOST") or os.environ.get("CI_SERVER_URL")
        return host if not host or "://" in host else f"https://{host}"

    @classmethod
    def token_variables(cls, site: ForgeSite) -> tuple[str, ...]:
        named_server = cls.url_from_environment()
        hosts = [hostname_of(named_server)] if named_server else [_PUBLIC_HOST, *LOOPBACK_HOSTS]
        return ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN") if hostname_of(site.web) in hosts else ()

    @classmethod
    def missing_token_advice(cls, site: ForgeSite) -> str:
        if cls.token_variables(site):
            return "Set GITLAB_TOKEN, with the scope `api`."
        return f"Set GITLAB_HOST to {site.host}, and GITLAB_TOKEN, with the scope `api`."

    # The user and the repository

    @property
    def _repository_path(self) -> str:
        return f"/projects/{quote(self.repository, safe='')}"

    async def current_user(self) -> str:
        user = await self.api.get("/user")
        return str(user["username"])

    async def get_project(self) -> ForgeProject | None:
        data = await self.api.get(self._repository_path, absent=[404])
        return self._read_project(data) if data else None

    async def create_private_project(self) -> ForgeProject:
        group, _, name = self.repository.rpartition("/")
        namespace = await self.api.get(f"/namespaces/{quote(group, safe='')}")
        data = await self.api.send("POST", "/projects", path=name, namespace_id=namespace["id"], visibility="private")
        return self._read_project(data)

    def _read_project(self, data: Any) -> ForgeProject:
        self.repository = data["path_with_namespace"]  # The project may have been moved.
        return ForgeProject(
            default_branch=data.get("default_branch") or "main",
            url=data["web_url"],
            clone_url=data["http_url_to_repo"],
            is_private=data.get("visibility") == "private",
        )

    async def _fetch_write_access(self, user: str) -> bool:
        for account in await self.api.get("/users", username=user):
            member = await self.api.get(f"{self._repository_path}/members/all/{account['id']}", absent=[404])
            if member and member.get("state") == "active" and member["access_level"] >= _DEVELOPER_ACCESS:
                return True
        return False

    # Merge requests

    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        for request in await self._list("/merge_requests", source_branch=branch, state="all"):
            if request["source_project_id"] == request["target_project_id"]:  # A fork's branch does not count.
                return _read_merge_request(request)
        return None

    async def _create_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails:
        fields = {"source_branch": branch, "target_branch": base, "title": f"Draft: {title}", "description": body}
        return _read_merge_request(await self.api.send("POST", f"{self._repository_path}/merge_requests", **fields))

    async def get_pull_request(self, number: int) -> PullRequestDetails:
        return _read_merge_request(await self.api.get(f"{self._repository_path}/merge_requests/{number}"))

    async def set_title(self, number: int, title: str) -> None:
        await self.api.send("PUT", f"{self._repository_path}/merge_requests/{number}", title=title)

    async def set_description(self, number: int, body: str) -> None:
        await self.api.send("PUT", f"{self._repository_path}/merge_requests/{number}", description=body)

    # CI

    async def _post_status(self, commit: str, name: str, passed: bool, summary: str) -> None:
        """It joins the commit's pipeline. In a newer one of its own, it would show the merge request as green."""
        fields = {"state": "success" if passed else "failed", "name": name, "description": summary}
        pipelines = await self._list_if_allowed("/pipelines", sha=commit)
        if pipelines:
            fields["pipeline_id"] = max(pipeline["id"] for pipeline in pipelines)
        await self.api.send("POST", f"{self._repository_path}/statuses/{commit}", **fields)

    async def ci_jobs(self, commit: str) -> list[CiJob]:
        on_commit = await self._list_if_allowed("/pipelines", sha=commit) or []
        pipelines = _latest_pipelines([*on_commit, *await self._merged_results_pipelines(commit)])
        statuses = await self._list(f"/repository/commits/{commit}/statuses") if on_commit else []
        jobs = []
        for pipeline in pipelines:
            jobs += await self._jobs_of(pipeline, statuses)
        return jobs

    async def _merged_results_pipelines(self, commit: str) -> list[Any]:
        """These run on a commit of GitLab's own, which merges this one into the target branch."""
        pipelines = []
        for request in await self._list(f"/repository/commits/{commit}/merge_requests"):
            own = await self._list_if_allowed(f"/merge_requests/{request['iid']}/pipelines") or []
            for pipeline in _latest_pipelines(item for item in own if item["ref"].endswith("/merge")):
                merge = await self.api.get(
                    f"{self._repository_path}/repository/commits/{pipeline['sha']}", absent=[404]
                )
                if merge and commit in merge["parent_ids"]:
                    pipelines.append(pipeline)
        return pipelines

    async def _jobs_of(self, pipeline: Any, statuses: list[Any]) -> list[CiJob]:
        path = f"/pipelines/{pipeline['id']}"
        builds = await self._list(f"{path}/jobs")
        bridges = await self._list(f"{path}/bridges")
        known_ids = {job["id"] for job in [*builds, *bridges]}
        others = [item for item in statuses if item["pipeline_id"] == pipeline["id"] and item["id"] not in known_ids]
        jobs = [_read_job(build, pipeline, log_id=build["id"]) for build in builds]
        jobs += [_read_job(_with_downstream_result(bridge), pipeline) for bridge in bridges]
        jobs += [_read_job(item, pipeline) for item in others if not item["name"].startswith(OWN_STATUS_PREFIX)]
        if jobs or pipeline.get("source") == "external":
            return jobs
        # A pipeline whose definition cannot be read has no job.
        details = await self.api.get(self._repository_path + path)
        return [_read_job(details | {"name": "pipeline", "description": details.get("yaml_errors")}, pipeline)]

    def _log_path(self, log_id: int) -> str:
        return f"/jobs/{log_id}/trace"

    # Issues, and what they share with merge requests

    def _read_issue(self, data: Any) -> TopicDetails:
        return TopicDetails(
            topic=Topic(data["iid"], is_pull_request="source_branch" in data),
            title=data["title"],
            body=data.get("description") or "",
            author=data["author"]["username"],
            is_open=data["state"] in ("opened", "locked"),
            labels=data.get("labels") or [],
            updated_at=datetime.fromisoformat(data["updated_at"]),
        )

    async def topics_updated_since(self, moment: datetime) -> list[TopicDetails]:
        since = f"{moment:%Y-%m-%dT%TZ}"
        issues = await self._list("/issues", updated_after=since)
        return list(map(self._read_issue, [*issues, *await self._list("/merge_requests", updated_after=since)]))

    async def issues_labelled(self, label: str) -> list[TopicDetails]:
        return list(map(self._read_issue, await self._list("/issues", state="opened", labels=label)))

    async def last_labelling(self, issue: int, label: str) -> Labelling | None:
        events = await self._list(f"/issues/{issue}/resource_label_events")
        for event in sorted(events, key=lambda event: event["id"], reverse=True):
            is_that_label = (event.get("label") or {}).get("name", "").lower() == label.lower()
            if event["action"] == "add" and is_that_label and event["user"]:
                return Labelling(event["user"]["username"], datetime.fromisoformat(event["created_at"]))
        return None

    # Comments

    async def comments(self, topic: Topic) -> list[ForgeComment]:
        discussions = await self._list(f"{_path_of(topic)}/discussions")
        return [comment for discussion in discussions for comment in _read_notes(discussion)]

    async def post_comment(self, topic: Topic, text: str, reply_to: str = "") -> None:
        discussion = f"/discussions/{reply_to}" if reply_to else ""
        await self.api.send("POST", f"{self._repository_path}{_path_of(topic)}{discussion}/notes", body=text)

    async def edit_comment(self, topic: Topic, comment: ForgeComment, text: str) -> None:
        number = comment.id.partition("-")[2]
        await self.api.send("PUT", f"{self._repository_path}{_path_of(topic)}/notes/{number}", body=text)


def _path_of(topic: Topic) -> str:
    return f"/{'merge_requests' if topic.is_pull_request else 'issues'}/{topic.number}"


def _read_merge_request(data: Any) -> PullRequestDetails:
    state = data["state"] if data["state"] in ("closed", "merged") else "open"
    request = PullRequest(number=data["iid"], url=data["web_url"], state=state, draft=bool(data.get("draft")))
    return PullRequestDetails(
        request, data["title"], data.get("description") or "", data.get("sha") or "", data["target_branch"]
    )


def _latest_pipelines(pipelines: Iterable[Any]) -> list[Any]:
    """A pipeline can run twice on one commit."""
    latest = {}
    for pipeline in sorted(pipelines, key=lambda pipeline: pipeline["id"]):
        latest[pipeline["ref"], pipeline.get("source") == "external"] = pipeline
    return list(latest.values())


def _with_downstream_result(bridge: Any) -> Any:
    """By default, a job that starts another pipeline succeeds as soon as it has."""
    downstream = bridge.get("downstream_pipeline")
    if not downstream or bridge["status"] != "success":
        return bridge
    return bridge | {"status": downstream["status"], "web_url": downstream["web_url"]}


def _read_job(job: Any, pipeline: Any, log_id: int | None = None) -> CiJob:
    state = _JOB_STATES.get(job["status"], "pending")
    if job.get("allow_failure") and job["status"] in ("failed", "manual"):
        state = "skipped"
    elif job["status"] == "created" and pipeline["status"] == "manual":  # It waits behind a job that a person starts.
        state = "halted"
    summary = job.get("description") or job.get("failure_reason") or ""
    url = job.get("web_url") or job.get("target_url") or ""
    return CiJob(name=job["name"], state=state, url=url, summary=summary, log_id=log_id)


def _read_notes(discussion: Any) -> list[ForgeComment]:
    """An internal note is left out too, since what answers it would be quoted in the description."""
    comments = []
    for note in discussion["notes"]:
        if any(note.get(flag) for flag in ("system", "resolved", "internal")):
            continue
        comment = ForgeComment(
            id=f"note-{note['id']}",
            author=note["author"]["username"],
            text=note["body"],
            created_at=datetime.fromisoformat(note["created_at"]),
            updated_at=datetime.fromisoformat(note["updated_at"]),
            is_by_bot=bool(_BOT_NAME.fullmatch(note["author"]["username"])),
            reply_to=discussion["id"],
            location=_location_of(note.get("position")),
        )
        comments.append(comment)
    return comments


def _location_of(position: Any) -> str:
    if not position:
        return ""
    line = position.get("new_line") or position.get("old_line")
    return f"{position['new_path']}:{line}" if line else str(position["new_path"])


FORGE = GitLab

"""GitHub and GitHub Enterprise. CI reports through check runs and workflow runs as well as commit statuses."""

import os
import subprocess
from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar

from pawlwork.forge.client import get_anonymously
from pawlwork.forge.github_style import GitHubStyleForge, job_state
from pawlwork.forge.site import LOOPBACK_HOSTS, ForgeSite, ForgeToken, hostname_of
from pawlwork.forge.values import CiJob, Labelling, PullRequestDetails, Topic

_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_TOKEN_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_SERVER_VARIABLES = ("GH_HOST", "GITHUB_SERVER_URL", "GITHUB_API_URL")


class GitHub(GitHubStyleForge):
    display_name = "GitHub"
    api_path = "/api/v3"
    has_app_tokens = True
    headers: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    page_size: ClassVar[Mapping[str, int]] = {"per_page": 100}
    ssh_hosts: ClassVar[Mapping[str, str]] = {"github.com": "github.com", "ssh.github.com": "github.com"}

    @classmethod
    def known_site(cls, web: str, wanted_kind: str | None) -> ForgeSite | None:
        host = hostname_of(web)
        api_url = _api_url_from_environment(host)
        if api_url and wanted_kind in (None, "github"):
            return ForgeSite(kind="github", web=web, api=api_url)
        if _is_hosted_by_github(host):
            return ForgeSite(kind="github", web=f"https://{host}", api=f"https://api.{host}")
        return None

    @classmethod
    async def is_running_at(cls, web: str) -> bool:
        """A server that demands a login can still be recognised by the headers of its refusal."""
        response = await get_anonymously(f"{web}{cls.api_path}/meta")
        has_github_header = any(name.startswith("x-github-") for name in response.headers)
        return has_github_header or "verifiable_password_authentication" in str(response.value)

    @classmethod
    def url_from_environment(cls) -> str | None:
        if os.environ.get("GITHUB_SERVER_URL"):
            return os.environ["GITHUB_SERVER_URL"]
        if os.environ.get("GH_HOST"):
            return f"https://{os.environ['GH_HOST']}"
        return None

    @classmethod
    def token_variables(cls, site: ForgeSite) -> tuple[str, ...]:
        host = hostname_of(site.web)
        if _is_hosted_by_github(host):
            return _TOKEN_VARIABLES
        named_hosts = [hostname_of(os.environ.get(name, "")) for name in _SERVER_VARIABLES]
        if host in named_hosts or host in LOOPBACK_HOSTS:
            return _ENTERPRISE_TOKEN_VARIABLES + _TOKEN_VARIABLES
        return _ENTERPRISE_TOKEN_VARIABLES

    @classmethod
    def token_from_login(cls, site: ForgeSite) -> ForgeToken | None:
        argv = ["gh", "auth", "token", "--hostname", site.host]
        try:
            result = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20, check=True
            )
        except (OSError, subprocess.SubprocessError):
            return None
        token = result.stdout.strip()
        if not token:
            return None
        return ForgeToken(token, "gh's login")

    @classmethod
    def missing_token_advice(cls, site: ForgeSite) -> str:
        return f"Set {cls.token_variables(site)[0]}, or run `gh auth login --hostname {site.host}`."

    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        owner = self.repository.partition("/")[0]
        for pull_request in await self._list("/pulls", head=f"{owner}:{branch}", state="all"):
            if pull_request["head"]["ref"] == branch:
                return self._read_pull_request(pull_request)
        return None

    def _draft_fields(self, title: str) -> dict[str, object]:
        return {"title": title, "draft": True}

    async def ci_jobs(self, commit: str) -> list[CiJob]:
        statuses = await self._list_if_allowed(f"/commits/{commit}/status", "statuses") or []
        checks = await self._list_if_allowed(f"/commits/{commit}/check-runs", "check_runs")
        runs = _latest_runs(await self._workflow_runs(commit))
        if checks is None:  # A fine-grained token cannot read checks, but it can read the jobs behind them.
            checks = await self._workflow_jobs(runs)
        suite_ids = {run["check_suite_id"] for run in runs if run.get("check_suite_id")}
        jobs = [_job_from_check(check) for check in checks if not _is_superseded(check, suite_ids)]

        # A job that waits for another has no check yet, and a workflow that cannot be parsed never has any.
        # So a workflow run is listed too, if it has not passed and no job shows its state.
        shown_states = {job.state for job in jobs} | {"passed"}
        for run in runs:
            job = _job_from_workflow_run(run)
            if job.state not in shown_states:
                jobs.append(job)
        return [*self._jobs_from_statuses(statuses), *jobs]

    async def last_labelling(self, issue: int, label: str) -> Labelling | None:
        for event in reversed(await self._list(f"/issues/{issue}/events")):
            if event["event"] == "labeled" and event["label"]["name"].lower() == label.lower() and event["actor"]:
                return Labelling(event["actor"]["login"], datetime.fromisoformat(event["created_at"]))
        return None

    async def post_comment(self, topic: Topic, text: str, reply_to: str = "") -> None:
        if reply_to:
            path = f"{self._repository_path}/pulls/{topic.number}/comments/{reply_to}/replies"
            await self.api.send("POST", path, body=text)
        else:
            await super().post_comment(topic, text)

    async def _line_comments(self, number: int, reviews: list[Any]) -> list[Any]:
        review_ids = {review["id"] for review in reviews}
        comments = []
        for comment in await self._list(f"/pulls/{number}/comments"):
            review_id = comment.get("pull_request_review_id")
            if review_id is None or review_id in review_ids:
                comments.append(comment)
        return comments


def _is_hosted_by_github(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


def _api_url_from_environment(host: str) -> str | None:
    """A workflow's variables describe the server that runs it, which need not be the remote's server."""
    api_url = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    if not api_url or api_url.endswith("/api/v1"):  # Gitea's runner sets the same variable.
        return None
    server_url = os.environ.get("GITHUB_SERVER_URL")
    if server_url:
        is_for_this_host = hostname_of(server_url) == host
    else:
        is_for_this_host = _is_hosted_by_github(host) or hostname_of(api_url) == host
    return api_url if is_for_this_host else None


def _latest_runs(runs: list[Any]) -> list[Any]:
    """A workflow can run twice on one commit, as when a pull request is reopened."""
    latest = {}
    for run in sorted(runs, key=lambda run: run["id"]):
        latest[run.get("workflow_id"), run.get("event")] = run
    return list(latest.values())


def _is_from_actions(check: Any) -> bool:
    app = check.get("app") or {}
    return app.get("slug") in (None, "github-actions")


def _is_superseded(check: Any, latest_suite_ids: set[int]) -> bool:
    """Whether the check belongs to a workflow run that a later one has replaced."""
    suite_id: int | None = (check.get("check_suite") or {}).get("id")
    if not suite_id or not latest_suite_ids or not _is_from_actions(check):
        return False
    return suite_id not in latest_suite_ids and suite_id < max(latest_suite_ids)


def _job_from_check(check: Any) -> CiJob:
    output = check.get("output") or {}
    texts = [output[key] for key in ("title", "summary", "text") if output.get(key)]
    return CiJob(
        name=check["name"],
        state=job_state(check.get("conclusion")),
        url=check.get("html_url") or "",
        summary="\n".join(texts),
        log_id=check["id"] if _is_from_actions(check) else None,
    )


def _job_from_workflow_run(run: Any) -> CiJob:
    conclusion = run.get("conclusion")
    summary = ""
    if conclusion:
        summary = f"The workflow {run.get('path', '')} ended as {conclusion}."
    return CiJob(
        name=run.get("name") or run.get("path") or "workflow",
        state=job_state(conclusion),
        url=run.get("html_url") or "",
        summary=summary,
    )


FORGE = GitHub

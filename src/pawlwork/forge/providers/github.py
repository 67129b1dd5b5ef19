"""Where GitHub differs: drafts, and CI that reports through checks and workflow runs as well as statuses."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pawlwork.forge.base import Forge, job_state
from pawlwork.forge.values import CiJob, PullRequestDetails


class GitHub(Forge):
    headers: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    page_size: ClassVar[Mapping[str, int]] = {"per_page": 100}

    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        found = await self._all("/pulls", head=f"{self.repository.partition('/')[0]}:{branch}", state="all")
        return next((self._proposal(each) for each in found if each["head"]["ref"] == branch), None)

    def _as_draft(self, title: str) -> dict[str, object]:
        return {"title": title, "draft": True}

    async def ci_jobs(self, commit: str) -> list[CiJob]:
        statuses = await self._all_if_allowed(f"/commits/{commit}/status", "statuses") or []
        checks = await self._all_if_allowed(f"/commits/{commit}/check-runs", "check_runs")
        runs = _latest(await self._all_if_allowed("/actions/runs", "workflow_runs", head_sha=commit) or [])
        if checks is None:  # A fine-grained token cannot read checks, but can read the jobs behind them.
            checks = [job for run in runs for job in await self._all(f"/actions/runs/{run['id']}/jobs", "jobs")]
        suites = {run.get("check_suite_id") for run in runs}
        jobs = [_job(each) for each in checks if not _is_superseded(each, suites)]
        # A job that needs another has no check yet, and a workflow that cannot be parsed never has any.
        shown = {job.state for job in jobs} | {"passed"}
        untold = [each for each in map(_workflow, runs) if each.state not in shown]
        return [*self._status_jobs(statuses), *jobs, *untold]

    async def _line_comments(self, number: int, reviews: list[Any]) -> list[Any]:
        submitted = {None, *(review["id"] for review in reviews)}
        found = await self._all(f"/pulls/{number}/comments")
        return [each for each in found if each.get("pull_request_review_id") in submitted]


def _latest(runs: list[Any]) -> list[Any]:
    """A workflow can run twice on one commit, as when a pull request is reopened."""
    in_order = sorted(runs, key=lambda run: run["id"])
    return list({(run.get("workflow_id"), run.get("event")): run for run in in_order}.values())


def _is_from_actions(check: Any) -> bool:
    return (check.get("app") or {}).get("slug") in (None, "github-actions")


def _is_superseded(check: Any, suites: set[int | None]) -> bool:
    suite, known = (check.get("check_suite") or {}).get("id"), list(filter(None, suites))
    return bool(suite and known and _is_from_actions(check) and suite not in known and suite < max(known))


def _job(check: Any) -> CiJob:
    output = check.get("output") or {}
    return CiJob(
        name=check["name"],
        state=job_state(check.get("conclusion")),
        url=check.get("html_url") or "",
        summary="\n".join(filter(None, map(output.get, ("title", "summary", "text")))),
        log_id=check["id"] if _is_from_actions(check) else None,
    )


def _workflow(run: Any) -> CiJob:
    name, conclusion = run.get("name") or run.get("path") or "workflow", run.get("conclusion")
    summary = f"The workflow {run.get('path', '')} ended as {conclusion}." if conclusion else ""
    return CiJob(name=name, state=job_state(conclusion), url=run.get("html_url") or "", summary=summary)

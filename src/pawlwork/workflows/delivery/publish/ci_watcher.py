"""The `ci` phase: poll a pull request's CI jobs and comments, and send what they report to a repair round."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from pawlwork.engine.events import Event, NoteAdded, RunEnded, RunPaused
from pawlwork.engine.run import EventT
from pawlwork.engine.state import POLLING
from pawlwork.engine.workflow import RESUME_SIGNAL, End, Next, Outcome, Wait
from pawlwork.errors import Unavailable
from pawlwork.forge.values import CiJob, ForgeComment, Topic
from pawlwork.forge.visible_text import visible_text
from pawlwork.gate.runners.failures import error_lines
from pawlwork.log_excerpts import excerpt_log, redact_log
from pawlwork.quantities import format_duration
from pawlwork.text import clip, one_line, printable
from pawlwork.workflows.delivery.events import (
    BaseCompared,
    CiReported,
    CommentsSeen,
    FollowingStarted,
    FollowRequested,
    PullRequestSeen,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import comments, description, routes
from pawlwork.workflows.delivery.publish.destination import Destination, find_destination
from pawlwork.workflows.delivery.publish.remote_merge import conflicts_with_base, merge_remote_changes
from pawlwork.workflows.delivery.publish.repairs import ci_failure_title, start_repair
from pawlwork.workflows.delivery.state import ALL_SKIPPED, CiReport, RepairRequest

_MAX_JOBS_PER_ROUND = 5
_MAX_COMMENTS_PER_ROUND = 30
_LOG_CHARACTERS = 10_000
_COMMENT_CHARACTERS = 6000
_MIN_POLL_SECONDS = 0.2
_MAX_POLL_SECONDS = 30
_MAX_OUTAGE_SECONDS = 900
# A worker may follow hundreds of pull requests with one token, so it polls each far less often.
_MIN_PAUSE_SECONDS = 2
_MAX_PAUSE_SECONDS = 300
_MAX_REVIEW_PAUSE_SECONDS = 1800
_REVIEW_WAIT_NOTE = "for review comments"


async def follow_ci(job: DeliveryJob) -> Outcome:
    state = job.state
    if not routes.should_follow(state):  # The run was resumed without --follow.
        return await routes.reopen_for_instructions(job) or routes.deploy_or_finish(state)
    if not _events_since_start(job):
        await job.run.record(FollowingStarted(expected_jobs=sorted(state.ci.jobs_that_ran) if state.ci else []))
    with job.run.pause_clock():
        watcher = _CiWatcher(job, await find_destination(job))
        if state.queue or state.watched:
            return await watcher.poll_once()
        return await watcher.poll_until_outcome()


def _events_since_start(job: DeliveryJob) -> list[Event[Any]]:
    """They begin with `FollowingStarted`. When a person continues the run, the waits start again."""
    events: list[Event[Any]] = []
    for event in job.run.recorded(Event):
        if isinstance(event, RunEnded) or (isinstance(event, RunPaused) and not event.awaited.until):
            events = []
        elif events or isinstance(event, FollowingStarted):
            events.append(event)
    return events


def _seconds_since(event: Event[Any]) -> float:
    return (datetime.now(UTC) - event.at).total_seconds()


class _CiWatcher:
    """All that it remembers between polls is in the journal, so that any worker can make the next one."""

    def __init__(self, job: DeliveryJob, destination: Destination) -> None:
        self._job = job
        self._state = job.state
        self._settings = job.settings
        self._destination = destination
        self._forge = destination.forge
        self._unverifiable_authors: set[str] = set()
        self._started = job.run.recorded(FollowingStarted)[-1]
        self._expected_jobs = set(self._started.expected_jobs)

    async def poll_once(self) -> Outcome:
        """The run then waits for a timer, and holds no worker meanwhile."""
        outcome = await routes.reopen_for_instructions(self._job) or await self._poll()
        if outcome:
            return outcome
        seconds = min(max(_seconds_since(self._started) / 3, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS)
        message = "It waits for CI."
        if self._is_waiting_for_review and self._settings.review_wait:
            remaining = self._settings.review_wait - self._seconds_since_last_report()
            seconds = min(
                max(self._seconds_since_last_report(), _MIN_PAUSE_SECONDS), _MAX_REVIEW_PAUSE_SECONDS, remaining
            )
            message = "It waits for review comments."
        return Wait(RESUME_SIGNAL, POLLING, message, datetime.now(UTC) + timedelta(seconds=seconds))

    async def poll_until_outcome(self) -> Outcome:
        answered_at = time.monotonic()
        while True:
            try:
                outcome = await routes.reopen_for_instructions(self._job) or await self._poll()
                if outcome:
                    return outcome
                answered_at = time.monotonic()
            except Unavailable as error:
                if time.monotonic() - answered_at > min(_MAX_OUTAGE_SECONDS, self._settings.ci_timeout):
                    raise
                await self._job.run.note(f"{error} Trying again.")
            interval = _seconds_since(self._started) / 5  # The longer it has taken, the less often it polls.
            await self._sleep(min(max(interval, _MIN_POLL_SECONDS), _MAX_POLL_SECONDS))

    def _since_start(self, kind: type[EventT]) -> list[EventT]:
        return [event for event in _events_since_start(self._job) if isinstance(event, kind)]

    def _seconds_since_last_report(self) -> float:
        return _seconds_since([self._started, *self._since_start(CiReported)][-1])

    @property
    def _is_waiting_for_review(self) -> bool:
        return any(note.text.endswith(_REVIEW_WAIT_NOTE) for note in self._since_start(NoteAdded))

    async def _sleep(self, seconds: float) -> None:
        """An instruction from the user ends it early."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._state.has_unread_instructions("editor"):
            await asyncio.sleep(_MIN_POLL_SECONDS)

    async def _poll(self) -> Outcome | None:
        """None if there is nothing to do but poll again."""
        job = self._job
        state = self._state
        assert state.pull_request and state.commit
        details = await self._forge.get_pull_request(state.pull_request.number)
        if details.pull_request != state.pull_request:
            await job.run.record(PullRequestSeen(pull=details.pull_request))
        if details.pull_request.state != "open":
            return routes.deploy_or_finish(state)
        if details.head != state.commit:
            merged = await merge_remote_changes(
                job, self._destination.remote, self._destination.target, with_base=False
            )
            if merged:
                return merged

        await comments.answer_comments(job, self._destination)
        ci_jobs = await self._forge.ci_jobs(state.commit)
        report = await self._record_report(state.commit, ci_jobs)
        requests, seen = await self._new_comments(details.pull_request.number)
        if requests or self._has_finished_failing(report):
            failed = [ci_job for ci_job in ci_jobs if ci_job.state == "failed"]
            failures = [await self._failure_request(ci_job) for ci_job in failed[:_MAX_JOBS_PER_ROUND]]
            return await start_repair(job, [*failures, *requests], seen)
        if seen.ids:
            await job.run.record(seen)

        outcome = await self._outcome_of(report)
        if isinstance(outcome, Next):
            return outcome
        return await routes.reopen_for_instructions(job) or outcome

    # CI jobs

    async def _record_report(self, commit: str, ci_jobs: list[CiJob]) -> CiReport:
        """Only a change is recorded."""
        brief_jobs = []
        for ci_job in ci_jobs:
            brief_jobs.append(ci_job.model_copy(update={"summary": "", "name": one_line(ci_job.name, 200)}))
        brief_jobs.sort(key=lambda ci_job: ci_job.name)
        report = CiReport(commit=commit, jobs=brief_jobs)

        previous = self._state.ci
        if report == previous:
            return report
        await self._job.run.record(CiReported(report=report))
        has_new_state = not previous or previous.commit != commit or previous.state != report.state
        if has_new_state and report.state != "none":
            await description.update_on_forge(self._job, self._destination)
        return report

    def _has_finished_failing(self, report: CiReport) -> bool:
        """After one failure the other jobs get some time, since one round for all is cheaper than one for each."""
        if report.state != "failed":
            return False
        failures = [event for event in self._since_start(CiReported) if event.report.state == "failed"]
        waited = _seconds_since(failures[0] if failures else self._started)
        return not report.job_names("pending") or waited > self._settings.ci_start

    async def _outcome_of(self, report: CiReport) -> Outcome | None:
        """For a report that needs no repair yet."""
        waited = _seconds_since(self._started)
        if report.state == "halted":
            halted = one_line(", ".join(report.job_names("halted")), 300)
            return _wait_for_user(f"CI was cancelled, or waits for consent: {halted}. Start it again.")
        if report.job_names("pending"):
            if waited <= self._settings.ci_timeout:
                return None
            pending = one_line(", ".join(report.job_names("pending")), 300)
            return _wait_for_user(f"After {format_duration(waited)}, CI has not finished: {pending}.")

        may_yet_start = waited <= self._settings.ci_start
        # A pull request that conflicts with its base may get no CI at all.
        if report.state == "passed" or not may_yet_start:
            merged = await self._merge_base()
            if merged:
                return merged

        unreported = self._expected_jobs - {ci_job.name for ci_job in report.jobs}
        if may_yet_start and (unreported or not report.jobs_that_ran):
            return None
        return await self._outcome_after_ci(report)

    async def _merge_base(self) -> Next | End | None:
        """A base that has moved is merged once. After that only a conflict is, since each merge starts CI again."""
        job = self._job
        remote = self._destination.remote
        target = self._destination.target
        if not self._since_start(BaseCompared):
            merged = await merge_remote_changes(job, remote, target)
            if merged:
                return merged
            await job.run.record(BaseCompared())
        if not await conflicts_with_base(job, remote, target):
            return None
        await job.run.record(FollowRequested())  # The base may then be merged again in the same round.
        return await merge_remote_changes(job, remote, target)

    async def _outcome_after_ci(self, report: CiReport) -> Outcome | None:
        commit = report.commit[:10]
        if self._state.vouched_for != report.commit:  # The status said that the run had failed.
            await description.set_gate_status(self._job, self._destination)
        if self._expected_jobs and not report.jobs:
            return _wait_for_user(f"CI has not started on {commit}, as it did before.")
        if self._expected_jobs and not report.jobs_that_ran:
            return _wait_for_user(f"CI did not run on {commit}, as it did before: {ALL_SKIPPED}.")
        if routes.should_deploy(self._state):
            if report.state == "skipped":
                advice = "Have it run, or resume with --no-follow to deploy without it."
                return _wait_for_user(f"CI did not run: {ALL_SKIPPED}. {advice}")
            return Next("deploy")
        if await self._is_review_wait_over():
            return routes.finish(self._state)
        return None

    async def _failure_request(self, ci_job: CiJob) -> RepairRequest:
        log = excerpt_log(self._redact(await self._forge.job_log(ci_job)), _LOG_CHARACTERS)
        summary = clip(self._redact(ci_job.summary), 3000)
        details = log or "Its log cannot be read. The job's definition in the repository may tell what it runs."
        return RepairRequest(
            source="ci",
            job=one_line(ci_job.name, 200),
            title=ci_failure_title(ci_job.name),
            text=f"{summary}\n{details}".strip(),
            gist="; ".join(error_lines(log or summary, 2)),
        )

    # Comments

    async def _is_review_wait_over(self) -> bool:
        review_wait = self._settings.review_wait
        if not review_wait:
            return True
        if not self._is_waiting_for_review:
            await self._job.run.note(f"waiting {format_duration(review_wait)} {_REVIEW_WAIT_NOTE}", "plain")
        return self._seconds_since_last_report() >= review_wait

    async def _new_comments(self, number: int) -> tuple[list[RepairRequest], CommentsSeen]:
        """The new comments of trusted people, and the event that marks them and the strangers' as seen."""
        requests: list[RepairRequest] = []
        ids = []
        strangers = []
        all_comments = await self._forge.comments(Topic(number, is_pull_request=True))
        for comment in comments.unseen_review_comments(self._state, all_comments):
            if len(requests) == _MAX_COMMENTS_PER_ROUND:
                break
            is_trusted = await self._forge.trusts(comment.author, self._settings.trusted_users)
            if is_trusted is None:
                await self._warn_of_unverifiable_author(comment.author)
                continue
            ids.append(comment.id)
            if is_trusted:
                requests.append(self._comment_request(comment))
            elif comment.author not in strangers:
                strangers.append(comment.author)
        return requests, CommentsSeen(ids=ids, strangers=strangers)

    async def _warn_of_unverifiable_author(self, author: str) -> None:
        if author in self._unverifiable_authors:
            return
        self._unverifiable_authors.add(author)
        await self._job.run.note(
            f"A comment by {one_line(author)} is ignored, since this token may not ask who has write access. "
            "Use a repository administrator's, or name people in trusted_users."
        )

    def _comment_request(self, comment: ForgeComment) -> RepairRequest:
        title = f"{comment.author} commented"
        if comment.location:
            title += f" on {comment.location}"
        comment_text = clip(self._redact(visible_text(comment.text)), _COMMENT_CHARACTERS)
        text = comment_text
        code = "\n".join(printable(comment.hunk).splitlines()[-6:])[-1000:]
        if code:
            text += f"\n\nThat was written at these lines:\n{code}"
        return RepairRequest(
            source="comment",
            title=one_line(title, 300),
            text=text,
            gist=one_line(comment_text, 500),
            comment=comment.id,
            reply_to=comment.reply_to,
        )

    def _redact(self, text: str) -> str:
        return redact_log(text, self._job.known_secrets())


def _wait_for_user(message: str) -> Wait:
    return Wait(RESUME_SIGNAL, "ci_pending", message)

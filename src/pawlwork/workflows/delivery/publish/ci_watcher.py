"""The phase that waits for a pull request's CI and comments, and sends what they say to a repair round."""

import asyncio
import time

from pawlwork.engine.workflow import RESUME_SIGNAL, Next, Outcome, Wait
from pawlwork.errors import Unavailable
from pawlwork.forge.values import CiJob, ForgeComment
from pawlwork.gate.runners.failures import error_lines
from pawlwork.log_excerpts import excerpt_log, redact_log
from pawlwork.quantities import format_duration
from pawlwork.text import clip, one_line, printable
from pawlwork.workflows.delivery.events.publish import CiReported, CommentsSeen, PullRequestSeen
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import description, routes
from pawlwork.workflows.delivery.publish.destination import Destination, find_destination
from pawlwork.workflows.delivery.publish.remote_merge import merge_remote_changes
from pawlwork.workflows.delivery.publish.repairs import failure_title, send_to_repair
from pawlwork.workflows.delivery.state.publish import ALL_SKIPPED, CiReport, RepairRequest

MAX_JOBS_A_ROUND = 5
MAX_COMMENTS_A_ROUND = 30
_LOG_CHARACTERS = 10_000
_COMMENT_CHARACTERS = 6000
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 30
_LONGEST_OUTAGE = 900


async def follow(job: DeliveryJob) -> Outcome:
    if not routes.is_to_be_followed(job.state):  # It was resumed without.
        return await routes.reopen_for_instructions(job) or routes.deploy_or_finish(job.state)
    with job.run.pause_clock():
        return await _Watch(job, await find_destination(job)).until_something_happens()


class _Watch:
    def __init__(self, job: DeliveryJob, to: Destination) -> None:
        self._job, self._state, self._settings, self._to = job, job.state, job.settings, to
        self._started = self._answered = time.monotonic()
        self._first_seen: dict[str, float] = {}
        self._unknown_people: set[str] = set()
        # Those that reported on an earlier commit are waited for on this one.
        self._expected = job.state.ci.ran if job.state.ci else set()

    async def until_something_happens(self) -> Outcome:
        while True:
            try:
                if outcome := await routes.reopen_for_instructions(self._job) or await self._look():
                    return outcome
                self._answered = time.monotonic()
            except Unavailable as error:
                if time.monotonic() - self._answered > min(_LONGEST_OUTAGE, self._settings.ci_timeout):
                    raise
                await self._job.run.note(f"{error} Trying again.")
            await self._rest(min(max((time.monotonic() - self._started) / 5, _SHORTEST_PAUSE), _LONGEST_PAUSE))

    async def _rest(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until and not self._state.has_unread_instructions("editor"):
            await asyncio.sleep(_SHORTEST_PAUSE)

    def _since(self, moment: str) -> float:
        return time.monotonic() - self._first_seen.setdefault(moment, time.monotonic())

    async def _look(self) -> Outcome | None:
        job, state, to = self._job, self._state, self._to
        assert state.pull_request and state.commit
        now = await to.forge.get_pull_request(state.pull_request.number)
        if now.pull_request != state.pull_request:
            await job.run.record(PullRequestSeen(pull=now.pull_request))
        if now.pull_request.state != "open":
            return routes.deploy_or_finish(state)
        if now.head != state.commit and (merged := await merge_remote_changes(job, to, with_base=False)):
            return merged
        report = await self._report(state.commit, jobs := await to.forge.ci_jobs(state.commit))
        comments, seen = await self._new_comments(now.pull_request.number)
        # One round for all that fail is cheaper than one for each.
        has_failed = report.state == "failed" and (
            comments or not report.job_names("pending") or self._since("failure") > self._settings.ci_start
        )
        if comments or has_failed:
            failed = [each for each in jobs if each.state == "failed"][:MAX_JOBS_A_ROUND]
            return await send_to_repair(job, [*[await self._failure(each) for each in failed], *comments], seen)
        if seen.ids:
            await job.run.record(seen)
        conclusion = await self._conclusion(report)
        if isinstance(conclusion, Next):
            return conclusion
        return await routes.reopen_for_instructions(job) or conclusion

    async def _report(self, commit: str, jobs: list[CiJob]) -> CiReport:
        plain = [each.model_copy(update={"summary": "", "name": one_line(each.name, 200)}) for each in jobs]
        report, before = CiReport(commit=commit, jobs=sorted(plain, key=lambda each: each.name)), self._state.ci
        if report != before:
            await self._job.run.record(CiReported(report=report))
            if report.state != "none" and (not before or (before.commit, before.state) != (commit, report.state)):
                await description.update(self._job, self._to)
        return report

    async def _conclusion(self, report: CiReport) -> Outcome | None:
        settings, waited = self._settings, self._since("start")
        is_missing_some = not report.ran or self._expected - {each.name for each in report.jobs}
        if report.state == "halted":
            halted = one_line(", ".join(report.job_names("halted")), 300)
            return Wait(
                RESUME_SIGNAL, "ci_pending", f"CI was cancelled, or waits for consent: {halted}. Start it again."
            )
        if report.job_names("pending") and waited > settings.ci_timeout:
            pending = one_line(", ".join(report.job_names("pending")), 300)
            return Wait(
                RESUME_SIGNAL, "ci_pending", f"After {format_duration(waited)}, CI has not finished: {pending}."
            )
        # A pull request that conflicts with its base may get no CI at all.
        if (report.state == "passed" or waited > settings.ci_start) and not report.job_names("pending"):
            if "base" not in self._first_seen and (merged := await merge_remote_changes(self._job, self._to)):
                return merged
            self._since("base")
        if report.job_names("pending") or (is_missing_some and waited <= settings.ci_start):
            return None
        if not report.jobs and self._expected:
            return Wait(RESUME_SIGNAL, "ci_pending", f"CI has not started on {report.commit[:10]}, as it did before.")
        if not report.ran and self._expected:
            return Wait(
                RESUME_SIGNAL, "ci_pending", f"CI did not run on {report.commit[:10]}, as it did before: {ALL_SKIPPED}."
            )
        if routes.is_to_be_deployed(self._state):
            if report.state == "skipped":
                advice = "Have it run, or resume with --no-follow to deploy without it."
                return Wait(RESUME_SIGNAL, "ci_pending", f"CI did not run: {ALL_SKIPPED}. {advice}")
            return Next("deploy")
        return routes.finish(self._state) if await self._has_listened() else None

    async def _has_listened(self) -> bool:
        if (wait := self._settings.review_wait) and "quiet" not in self._first_seen:
            await self._job.run.note(f"waiting {format_duration(wait)} for review comments", "plain")
        return self._since("quiet") >= (wait or -1)

    async def _failure(self, failed: CiJob) -> RepairRequest:
        log = excerpt_log(self._without_secrets(await self._to.forge.job_log(failed)), _LOG_CHARACTERS)
        summary = clip(self._without_secrets(failed.summary), 3000)
        lacking = "Its log cannot be read. The job's definition in the repository may tell what it runs."
        return RepairRequest(
            source="ci",
            title=failure_title(failed.name),
            text=f"{summary}\n{log or lacking}".strip(),
            gist="; ".join(error_lines(log or summary, 2)),
        )

    def _without_secrets(self, text: str) -> str:
        return redact_log(text, self._job.known_secrets())

    async def _new_comments(self, number: int) -> tuple[list[RepairRequest], CommentsSeen]:
        troubles, ids, strangers = list[RepairRequest](), [], []
        for comment in await self._to.forge.comments(number):
            if comment.id in self._state.comments_seen or len(troubles) == MAX_COMMENTS_A_ROUND:
                continue
            can_write = comment.author in self._settings.trusted_users or await self._to.forge.can_write(comment.author)
            if can_write is None:
                await self._say_once_that_unknown(comment.author)
                continue
            ids.append(comment.id)
            troubles += [self._remark(comment)] if can_write else []
            strangers += [] if can_write else [comment.author]
        return troubles, CommentsSeen(ids=ids, strangers=list(dict.fromkeys(strangers)))

    async def _say_once_that_unknown(self, author: str) -> None:
        if author not in self._unknown_people:
            self._unknown_people.add(author)
            await self._job.run.note(
                f"A comment by {one_line(author)} is ignored, since this token may not ask who has write access. "
                "Use a repository administrator's, or name people in trusted_users."
            )

    def _remark(self, comment: ForgeComment) -> RepairRequest:
        text = clip(self._without_secrets(comment.text), _COMMENT_CHARACTERS)
        lines = "\n".join(printable(comment.hunk).splitlines()[-6:])[-1000:]
        return RepairRequest(
            source="comment",
            title=one_line(f"{comment.author} commented{comment.location and ' on '}{comment.location}", 300),
            text=f"{text}\n\nThat was written at these lines:\n{lines}" if lines else text,
            gist=one_line(text, 500),
        )

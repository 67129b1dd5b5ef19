"""Looks after one repository: reads what has changed on its forge, and shows there what has changed in its runs."""

import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial

from pawlwork.engine.daily_budgets import set_daily_budget
from pawlwork.engine.engine import Engine
from pawlwork.engine.state import POLLING
from pawlwork.engine.summaries import find_run
from pawlwork.forge.client import ForgeRefusal
from pawlwork.forge.values import Topic, TopicDetails
from pawlwork.watch.changes import TopicChanges
from pawlwork.watch.housekeeping import Housekeeping
from pawlwork.watch.intake import Intake
from pawlwork.watch.records import IssueRecord, WatchRecords
from pawlwork.watch.reports import Comments, Reporter
from pawlwork.watch.repository import WatchedRepository
from pawlwork.watch.runner import Runner
from pawlwork.watch.setbacks import Setbacks
from pawlwork.watch.steering import Steering, can_be_reopened, is_over, reply_when_over
from pawlwork.watch.verification import PullRequestJudge
from pawlwork.workflows.delivery.service import DeliveryService
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.history import history_contains, merge_commits

_HOUSEKEEPING_SECONDS = 3600
_DELETED = (404, 410)


class RepositoryWatcher:
    def __init__(self, repository: WatchedRepository, engine: Engine, service: DeliveryService, runner: Runner) -> None:
        self._repository = repository
        self._journal = engine.journal
        self._service = service
        self._runner = runner
        self._records = records = WatchRecords(engine.journal, repository.name)
        self._changes = TopicChanges(repository, records)
        self._intake = Intake(repository, records, engine)
        self._steering = Steering(repository, records, engine, service)
        self._reporter = Reporter(repository, records, engine.journal)
        self._judge = PullRequestJudge(repository, records, engine.journal, runner)
        self._housekeeping = Housekeeping(repository, records, engine)
        self._states: dict[str, DeliveryState] = {}
        self._reported_lengths: dict[str, int] = {}  # How many events each run had when its comments were compared.
        self._compared_tip = ""
        self._tidied_at: float | None = None
        self.setbacks = Setbacks(repository.log)

    @property
    def runs_waiting_for_ci(self) -> list[str]:
        return [state.id for state in self._states.values() if state.reason == POLLING]

    async def take_over(self) -> None:
        """Continues what an earlier watcher left. Every timer ends now, so that each run looks at its CI."""
        self._apply_daily_budget()
        await self._for_each_record(self._continue_run)

    async def _continue_run(self, record: IssueRecord) -> None:
        state = await self._state(record)
        if not state or not state.watched:
            return
        has_timer = state.awaited and state.awaited.until
        if state.reason in ("paused", "interrupted") or (state.queue and state.status == "running"):
            await self._service.resume(find_run(self._journal.home, state.id), {})
        elif has_timer and not state.queue:
            self._runner.drive(state)

    async def read_forge(self) -> None:
        repository = self._repository
        repository.forge.forget_write_access()
        await repository.follow_default_branch()
        self._apply_daily_budget()
        for record in self._records.active:
            await self._state(record)  # So that each pull request is known to be its run's.
        for details in await self._changes.to_read():
            await self.setbacks.attempt("read", details.topic, partial(self._read_and_mark, details))
        self._changes.save_cursor()
        if self._compared_tip != repository.tip and await self._for_each_record(self._wake_if_conflicting):
            self._compared_tip = repository.tip
        if self._tidied_at is None or time.monotonic() - self._tidied_at > _HOUSEKEEPING_SECONDS:
            self._tidied_at = time.monotonic()
            await self._for_each_record(self._give_up_if_idle)
            await self._housekeeping.delete_expired()

    async def advance_runs(self) -> None:
        """This sends a request only for a run whose comments are out of date."""
        for action in (self._drive_if_due, self._report, self._drive_if_due):
            await self._for_each_record(action)

    async def _for_each_record(self, action: Callable[[IssueRecord], Awaitable[None]]) -> bool:
        """Returns whether it was done for all."""
        is_complete = True
        for record in self._records.active:
            is_complete &= await self.setbacks.attempt(action.__name__, Topic(record.issue), partial(action, record))
        return is_complete

    def _apply_daily_budget(self) -> None:
        settings = self._repository.settings
        limits = settings.watch_cost_limit, settings.watch_daily_tokens
        set_daily_budget(self._journal.database, self._repository.name, *limits)

    # From the forge to the runs

    async def _read_and_mark(self, details: TopicDetails) -> None:
        try:
            is_done = await self._read(details)
        except ForgeRefusal as refusal:
            if refusal.status not in _DELETED:
                raise
            is_done = True
        if is_done:
            self._changes.mark_read(details.topic)

    async def _read(self, details: TopicDetails) -> bool:
        """Returns whether nothing is left to do for it."""
        topic = details.topic
        record = self._records.record_of(topic)
        if not record and topic.is_pull_request:
            return not details.is_open or await self._judge.consider(details)
        record = record or await self._intake.consider(details)
        if not record:
            return True
        state = await self._state(record)
        if state and topic.is_pull_request and can_be_reopened(state):
            await self._steering.notice_reopening(record, state)
        if record.over_since:
            await self._answer_late_commands(record, state, topic)
            return True
        if state and not details.is_open and not topic.is_pull_request:
            await self._steering.stop_for_closed_issue(state)
        await self._synchronise(record)
        await self._drive_if_due(record)
        return True

    async def _synchronise(self, record: IssueRecord) -> None:
        """Commands come first, so that none is taken for an answer to what is about to be shown."""
        if record.goal and not record.problem:
            await self._intake.make_run(record)
        await self._state(record)
        topics = record.topics
        comments = await self._comments(record)
        await self._obey(record, comments)
        state = await self._state(record)
        if topics != record.topics:  # Its pull request is new, and the next pass does the rest.
            return
        if state and topics[-1].is_pull_request:
            details = await self._repository.forge.get_pull_request(topics[-1].number)
            await self._steering.notice_pull_request(record, state, details, comments[topics[-1]])
            state = await self._state(record)
        await self._reporter.show(record, state, comments)

    async def _comments(self, record: IssueRecord) -> Comments:
        """An issue that was deleted is left out, and counts as closed."""
        comments = {}
        for topic in record.topics:
            try:
                comments[topic] = await self._repository.forge.comments(topic)
            except ForgeRefusal as refusal:
                if refusal.status not in _DELETED or topic.is_pull_request:
                    raise
                if state := await self._state(record):
                    await self._steering.stop_for_closed_issue(state)
        return comments

    async def _obey(self, record: IssueRecord, comments: Comments) -> None:
        commands = []
        for topic, written in comments.items():
            unhandled = [comment for comment in written if comment.id not in record.handled]
            commands += [(topic, command) for command in await self._repository.trusted_commands(unhandled)]
        for topic, command in sorted(commands, key=lambda item: item[1].comment.created_at):
            if await self._state(record):
                await self._steering.obey(record, topic, comments[topic], command)
            else:
                await self._intake.obey_without_a_run(record, comments[topic], command)

    async def _answer_late_commands(self, record: IssueRecord, state: DeliveryState | None, topic: Topic) -> None:
        comments = await self._repository.forge.comments(topic)
        for command in await self._repository.trusted_commands(comments):
            comment = command.comment
            if comment.id not in record.handled:
                await self._repository.reply(topic, comments, comment.id, reply_when_over(state), run_id=record.run_id)
                record.handled.append(comment.id)
                self._records.save(record)

    async def _wake_if_conflicting(self, record: IssueRecord) -> None:
        """Git tells this, at no cost to the forge's rate limit. A run that is not at rest finds out for itself."""
        state = await self._state(record)
        if not state or state.status != "delivered" or not state.has_open_pull_request or not state.pushed:
            return
        if await self._conflicts(state.pushed, state):
            await self._steering.wake(state)

    async def _conflicts(self, commit: str, state: DeliveryState) -> bool:
        repository = self._repository
        if not repository.git.resolve(f"{commit}^{{commit}}"):  # A worker made it.
            commit = await repository.remote.fetch(state.branch, f"refs/pawl/{state.id}/remote-branch")
        if history_contains(repository.git, [commit], repository.tip):
            return False
        return bool(merge_commits(repository.git, commit, repository.tip).conflicts)

    # From the runs to the forge

    async def _state(self, record: IssueRecord) -> DeliveryState | None:
        """None if the run has not been made. A state is loaded again only if its run has more events."""
        length = await self._journal.count_events(record.run_id)
        if not length:
            return None
        state = self._states.get(record.run_id)
        if not state or state.length != length:
            state = await self._journal.state(record.run_id, DeliveryState)
            if not record.over_since:
                self._states[record.run_id] = state
        if state.pull_request and not record.pull_request:
            record.pull_request = state.pull_request.number
            self._records.save(record)
        return state

    async def _drive_if_due(self, record: IssueRecord) -> None:
        state = await self._state(record)
        if not state or state.queue:
            return
        timer = state.awaited and state.awaited.until
        if state.status == "running" or (timer and timer <= datetime.now(UTC)):
            self._runner.drive(state)

    async def _report(self, record: IssueRecord) -> None:
        state = await self._state(record)
        if state and self._reported_lengths.get(state.id) == state.length:
            return
        is_to_be_made = record.goal and not record.problem
        if is_to_be_made or self._reporter.is_outdated(record, state):
            await self._synchronise(record)
            state = await self._state(record)
        if not state or self._reporter.is_outdated(record, state) or self._runner.has_task(state.id):
            return
        if is_over(state):
            await self._retire(record, state)
        else:
            await self._housekeeping.free_worktree(state)
            self._reported_lengths[state.id] = state.length

    async def _retire(self, record: IssueRecord, state: DeliveryState) -> None:
        await self._housekeeping.retire(record, state)
        self._states.pop(state.id, None)
        self._reported_lengths.pop(state.id, None)

    async def _give_up_if_idle(self, record: IssueRecord) -> None:
        state = await self._state(record)
        if state and await self._housekeeping.has_been_idle_too_long(state):
            await self._service.stop(find_run(self._journal.home, state.id))
            await self._synchronise(record)
            await self._retire(record, state)

"""Looks after one repository: reads what has changed on its forge, and shows there what has changed in its runs."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from pawlwork.engine.daily_budgets import set_daily_budget
from pawlwork.engine.engine import Engine
from pawlwork.engine.storage.database import RunLocked
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError, TransientError
from pawlwork.forge.client import ForgeRefusal
from pawlwork.forge.values import TopicDetails
from pawlwork.watch.changes import TopicChanges
from pawlwork.watch.housekeeping import Housekeeping
from pawlwork.watch.intake import Intake
from pawlwork.watch.records import IssueRecord, WatchRecords
from pawlwork.watch.reports import Comments, Reporter
from pawlwork.watch.repository import WatchedRepository
from pawlwork.watch.runner import Runner
from pawlwork.watch.steering import Steering, is_over
from pawlwork.watch.verification import PullRequestJudge
from pawlwork.workflows.delivery.service import DeliveryService
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.history import history_contains, merge_commits

_HOUSEKEEPING_SECONDS = 3600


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
        self._problems: set[str] = set()

    async def take_over(self) -> None:
        """Continues what an earlier watcher left. Every timer ends now, so that each run looks at its CI."""
        self._apply_daily_budget()
        for record in self._records.active:
            async with self._going_on(record.issue):
                state = await self._state(record)
                if not state or not state.watched:
                    continue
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
            async with self._going_on(details.topic.number):
                if await self._read_unless_refused(details):
                    self._changes.mark_read(details.topic)
        self._changes.save_cursor()
        await self._wake_conflicting_runs()
        if self._tidied_at is None or time.monotonic() - self._tidied_at > _HOUSEKEEPING_SECONDS:
            self._tidied_at = time.monotonic()
            await self._tidy_up()

    async def advance_runs(self) -> None:
        """This sends a request only for a run whose comments are out of date."""
        for record in self._records.active:
            async with self._going_on(record.issue):
                await self._drive_if_due(record)
        for record in self._records.active:
            async with self._going_on(record.issue):
                await self._report(record)
                await self._drive_if_due(record)

    def _apply_daily_budget(self) -> None:
        settings = self._repository.settings
        limits = settings.watch_cost_limit, settings.watch_daily_tokens
        set_daily_budget(self._journal.database, self._repository.name, *limits)

    @asynccontextmanager
    async def _going_on(self, number: int) -> AsyncIterator[None]:
        """One topic's trouble holds up no other. What was cut short is tried again at the next poll."""
        try:
            yield
        except RunLocked:
            pass
        except PawlError as error:
            if isinstance(error, ForgeRefusal) and error.status == 401:
                raise
            problem = f"number {number}: {error}"
            if problem not in self._problems or isinstance(error, TransientError):
                self._problems.add(problem)
                self._repository.log(problem)

    # From the forge to the runs

    async def _read_unless_refused(self, details: TopicDetails) -> bool:
        """Returns whether nothing is left to do for it."""
        try:
            return await self._read(details)
        except ForgeRefusal as refusal:
            if refusal.status not in (404, 410):
                raise
            return True  # It has been deleted.

    async def _read(self, details: TopicDetails) -> bool:
        record = self._records.record_of(details.topic)
        if not record and details.is_open:
            if details.topic.is_pull_request:
                return await self._judge.consider(details)
            record = await self._intake.consider(details)
        if not record:
            return True
        if record.over_since:
            await self._answer_late_commands(record, details)
            return True
        state = await self._state(record)
        if state and not details.is_open and not details.topic.is_pull_request:
            await self._steering.stop_for_closed_issue(state)
        await self._synchronise(record)
        await self._drive_if_due(record)
        return True

    async def _synchronise(self, record: IssueRecord) -> None:
        """Commands come first, so that none is taken for an answer to what is about to be shown."""
        forge = self._repository.forge
        if record.goal and not record.problem:
            await self._intake.make_run(record)
        await self._state(record)
        comments = {topic: await forge.comments(topic) for topic in record.topics}
        await self._obey(record, comments)
        state = await self._state(record)
        if state and len(record.topics) == len(comments) > 1:
            topic = record.topics[-1]
            details = await forge.get_pull_request(topic.number)
            await self._steering.notice_pull_request(record, state, details, comments[topic])
            state = await self._state(record)
        if len(record.topics) == len(comments):  # Otherwise its pull request is new, and the next pass does this.
            await self._reporter.show(record, state, comments)

    async def _obey(self, record: IssueRecord, comments: Comments) -> None:
        commands = []
        for topic, written in comments.items():
            unhandled = [comment for comment in written if comment.id not in record.handled]
            commands += [(topic, command) for command in await self._repository.trusted_commands(unhandled)]
        for topic, command in sorted(commands, key=lambda item: item[1].comment.created_at):
            if await self._state(record):
                await self._steering.obey(record, topic, comments[topic], command)
                continue
            record.handled.append(command.comment.id)
            if command.verb in ("resume", "request"):
                record.problem = ""
                await self._intake.make_run(record)

    async def _answer_late_commands(self, record: IssueRecord, details: TopicDetails) -> None:
        comments = await self._repository.forge.comments(details.topic)
        for command in await self._repository.trusted_commands(comments):
            if command.comment.id not in record.handled:
                await self._repository.reply(details.topic, comments, command.comment.id, "over", run_id=record.run_id)

    async def _wake_conflicting_runs(self) -> None:
        """Git tells this, at no cost to the forge's rate limit. A run that is not at rest finds out for itself."""
        repository = self._repository
        if self._compared_tip == repository.tip:
            return
        is_complete = True
        for record in self._records.active:
            state = await self._state(record)
            if not state or state.status != "delivered" or not state.has_open_pull_request or not state.pushed:
                continue
            was_complete, is_complete = is_complete, False
            async with self._going_on(record.issue):
                if await self._conflicts(state.pushed, state):
                    await self._steering.wake(state)
                is_complete = was_complete
        if is_complete:
            self._compared_tip = repository.tip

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
            state = self._states[record.run_id] = await self._journal.state(record.run_id, DeliveryState)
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

    async def _tidy_up(self) -> None:
        for record in self._records.active:
            async with self._going_on(record.issue):
                state = await self._state(record)
                if state and await self._housekeeping.has_been_idle_too_long(state):
                    await self._service.stop(find_run(self._journal.home, state.id))
                    await self._synchronise(record)
                    await self._retire(record, state)
        await self._housekeeping.delete_expired()

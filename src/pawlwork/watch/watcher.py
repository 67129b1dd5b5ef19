"""Polls each repository in turn. Of the watchers that share a journal, one at a time has a repository."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pawlwork.engine.engine import Engine
from pawlwork.engine.events import Event, RunEnded, RunPaused
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.state import RunState
from pawlwork.engine.storage.database import RunLocked
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.models.factory import require_prices
from pawlwork.text import one_line
from pawlwork.watch.repository import Log, WatchedRepository, WatchOptions
from pawlwork.watch.repository_watcher import RepositoryWatcher
from pawlwork.watch.runner import Runner
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.events import PullRequestSeen
from pawlwork.workflows.delivery.launch import check_models, required_roles
from pawlwork.workflows.delivery.service import ClusterControl, DeliveryService

_LOCK_RETRY_SECONDS = 1


@dataclass
class _Watch:
    repository: WatchedRepository
    watcher: RepositoryWatcher | None = None  # None while another process has the repository.
    next_poll: float = 0  # By `time.monotonic()`, as is the next.
    blocked_until: float = 0
    problem: str = ""


class _LoggingObserver(RunObserver):
    def __init__(self, log: Log) -> None:
        self._log = log

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        if isinstance(event, PullRequestSeen) or (isinstance(event, RunPaused | RunEnded) and event.reason != "paused"):
            for _, text in event.describe():
                self._log(f"{state.id}  {one_line(text, 300)}")


class Watcher:
    def __init__(self, journal: Journal, options: WatchOptions, log: Log, crash: Callable[[Exception], str]) -> None:
        self._journal = journal
        self._options = options
        self._log = log
        self._report_crash = crash
        self._engine = Engine(journal, WORKFLOWS, _LoggingObserver(log))
        self._service = DeliveryService(self._engine, _cluster_control(options), _leave_to_the_runner)
        self._locks = ExitStack()

    async def serve(self, sources: Sequence[str], once: bool) -> None:
        """With `once`, it returns when nothing is left that could go on without a person, CI or a timer."""
        opened = [await WatchedRepository.open(source, self._journal, self._options, self._log) for source in sources]
        watches = [_Watch(repository) for repository in {item.name: item for item in opened}.values()]
        for watch in watches:
            self._check_settings(watch.repository)
        runner = Runner(self._engine, watches[0].repository.settings.watch_parallel, self._report_crash)
        with self._locks:
            try:
                await (self._serve_once(watches, runner) if once else self._serve_for_ever(watches, runner))
            finally:
                await runner.shut_down()

    def _check_settings(self, repository: WatchedRepository) -> None:
        """A fault here is the operator's, who should hear of it before any issue does."""
        settings = repository.settings
        if settings.checkpoint_only:
            raise PawlError("--checkpoint-only commits nothing, so no issue could get a pull request. Leave it out.")
        has_models = all(settings.model_for(role) for role in required_roles("run", settings))
        if not has_models and not settings.has_outside_agent and not settings.watch_verify:
            raise PawlError("No model is chosen. Pass --model PROVIDER:NAME, or --agent NAME.")
        if not self._options.in_cluster:
            require_prices(check_models("run", settings), settings, "watch_daily_cost", "use --daily-tokens")

    async def _serve_for_ever(self, watches: Sequence[_Watch], runner: Runner) -> None:
        while True:
            runner.task_ended.clear()
            for watch in watches:
                await self._step_and_go_on(watch, runner)
            # Between polls, a run's timer may be due.
            seconds = min(min(watch.next_poll for watch in watches) - time.monotonic(), 1)
            await _wait_for_a_task(runner, max(seconds, 0.05))

    async def _serve_once(self, watches: Sequence[_Watch], runner: Runner) -> None:
        """An error ends it, but only once the other runs have done their work. It waits for no other watcher."""
        while True:
            runner.task_ended.clear()
            is_last = not runner.is_busy
            for watch in watches:
                if is_last and watch.watcher:
                    watch.next_poll = 0
                await self._step_and_go_on(watch, runner)
            if is_last and not runner.is_busy and not runner.task_ended.is_set():
                break
            if runner.is_busy:
                await _wait_for_a_task(runner, _LOCK_RETRY_SECONDS)
        for watch in watches:
            for run_id in watch.watcher.runs_waiting_for_ci if watch.watcher else []:
                watch.repository.log(f"run {run_id} waits for CI. The next `pawl watch` goes on with it.")
        for watch in watches:
            problems = [watch.problem, *(watch.watcher.setbacks.problems if watch.watcher else [])]
            if problem := next(filter(None, problems), None):
                raise Unavailable(f"Work is left in {watch.repository.forge.repository}: {problem}")

    async def _step_and_go_on(self, watch: _Watch, runner: Runner) -> None:
        if time.monotonic() < watch.blocked_until:
            return
        try:
            await self._step(watch, runner)
            watch.problem = ""
        except (PawlError, Unavailable, TryLater, OSError) as error:
            seconds = watch.repository.settings.watch_interval
            if isinstance(error, TryLater):
                seconds = (error.until - datetime.now(UTC)).total_seconds()
            watch.blocked_until = watch.next_poll = time.monotonic() + seconds
            if str(error) != watch.problem:
                watch.repository.log(str(error))
            watch.problem = str(error)

    async def _step(self, watch: _Watch, runner: Runner) -> None:
        repository = watch.repository
        if not watch.watcher:
            if not self._take_lock(watch):
                return
            watch.watcher = RepositoryWatcher(repository, self._engine, self._service, runner)
            repository.log(f"watching for the label `{repository.settings.watch_label}`, and for `/pawl`")
            await watch.watcher.take_over()
        if time.monotonic() >= watch.next_poll:
            await watch.watcher.read_forge()
            watch.next_poll = time.monotonic() + repository.settings.watch_interval
        await watch.watcher.advance_runs()

    def _take_lock(self, watch: _Watch) -> bool:
        name = f"watch-{hashlib.sha256(watch.repository.name.encode()).hexdigest()[:12]}"
        try:
            self._locks.enter_context(self._journal.database.lock_run(name))
        except RunLocked:
            if not watch.next_poll:
                watch.repository.log(f"{self._journal.database.holder(name)} has it. This one stands by.")
            watch.next_poll = time.monotonic() + _LOCK_RETRY_SECONDS
            return False
        watch.next_poll = 0
        return True


async def _wait_for_a_task(runner: Runner, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await runner.task_ended.wait()


async def _leave_to_the_runner(engine: Engine, run: Run[Any]) -> None:
    """The service records an action, and drives nothing."""


def _cluster_control(options: WatchOptions) -> ClusterControl | None:
    if not options.in_cluster:
        return None
    from pawlwork.cluster.control import TemporalControl  # It needs the `cluster` extra.

    return TemporalControl()

"""Starts a run for `pawl run` or `pawl goal`: once, on a schedule, or in a cluster."""

import asyncio
import signal
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import driver
from pawlwork.cli.flags import setting_flags
from pawlwork.cli.output import DONE, NOT_DONE, say, show
from pawlwork.cli.questions import choose_model
from pawlwork.cli.report import describe_batch, describe_run, exit_status
from pawlwork.cluster.requirements import require_cluster
from pawlwork.config.flag_values import parse_count_flag, parse_duration_flag, parse_money_flag
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import RunSummary, find_run
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.models.images import read_images
from pawlwork.text import read_user_file
from pawlwork.workflows.delivery.issue_prompt import parse_issue_number
from pawlwork.workflows.delivery.launch import RunRequest, validate_goal
from pawlwork.workflows.delivery.schedule import Schedule, keeps_failing
from pawlwork.workflows.delivery.service import PreparedRun, prepare_cluster_launches, prepare_local_launch, prepare_run

if TYPE_CHECKING:
    from pawlwork.cluster.submission import BatchLimits

_ENDED_BY_THE_USER = ("interrupted", "stop_requested")
_DEFAULT_PARALLEL = 10
_MAX_PARALLEL = 1000


def start_from_arguments(
    workflow: str, arguments: Namespace, auto_approve: bool = False, issue: str | None = None
) -> int:
    if arguments.cluster:
        require_cluster()
    request = _read_request(workflow, arguments, auto_approve, issue)
    if arguments.cluster:
        return _start_in_cluster(request, arguments)
    if arguments.tasks or arguments.total_cost or arguments.parallel is not None:
        raise PawlError("--tasks, --parallel and --total-cost are for a cluster. Add --cluster.")
    if arguments.every is not None:
        interval = parse_duration_flag("--every", arguments.every)
        return _run_on_schedule(_prepare(request, arguments), interval, arguments.json)
    return driver.finish(run_here(_prepare(request, arguments)), arguments)


def run_here(prepared: PreparedRun) -> RunSummary:
    local = prepare_local_launch(prepared)
    local.download_models()
    return driver.start(local.launch)


def submit_and_report(launches: Sequence[Launch], arguments: Namespace, batch: "BatchLimits | None" = None) -> int:
    from pawlwork.cluster.submission import submit  # It needs the `cluster` extra.

    with closing(Journal(state_folder())) as journal:
        run_ids = asyncio.run(submit(journal, launches, batch))
    if arguments.wait:
        runs = [driver.watch(run_id, print_events=batch is None) for run_id in run_ids]
    else:
        runs = [find_run(state_folder(), run_id) for run_id in run_ids]

    if batch:
        show(runs, f"{describe_batch(runs)} `pawl status {runs[0]['batch']}` shows how they stand.", arguments.json)
    else:
        show(runs[0], describe_run(runs[0]), arguments.json)
    return max(exit_status(run) for run in runs)


def _read_request(workflow: str, arguments: Namespace, auto_approve: bool, issue: str | None) -> RunRequest:
    goal = f"{arguments.prompt}\n\n"
    prompt_file = None
    if arguments.prompt_file:
        prompt_file = Path(arguments.prompt_file)
        goal += read_user_file(prompt_file)
    issue_number = None if issue is None else parse_issue_number(issue)
    if arguments.include_uncommitted and arguments.every is not None:
        raise PawlError("--every would send the same uncommitted work with each run. Commit it first.")
    request = RunRequest(workflow, goal, auto_approve, prompt_file, issue_number)
    images = read_images([Path(name) for name in arguments.image])
    is_forced = getattr(arguments, "force", False) or arguments.every is not None  # A schedule knows its own runs.
    return request._replace(is_forced=is_forced, include_uncommitted=arguments.include_uncommitted, images=images)


def _prepare(request: RunRequest, arguments: Namespace) -> PreparedRun:
    return prepare_run(request, Path.cwd(), setting_flags(arguments), choose_model)


def _start_in_cluster(request: RunRequest, arguments: Namespace) -> int:
    if arguments.every is not None or (arguments.tasks and request.issue):
        raise PawlError("--cluster does not go with --every, nor --tasks with --issue. Leave one out.")
    if arguments.tasks:
        return _start_batch(request, arguments)
    if arguments.total_cost or arguments.parallel is not None:
        raise PawlError("--parallel and --total-cost are for a file of tasks. Add --tasks FILE.")
    prepared = _prepare(request, arguments)
    launches = prepare_cluster_launches(prepared, [prepared.request.goal], total_cost=None)
    return submit_and_report(launches, arguments)


def _start_batch(request: RunRequest, arguments: Namespace) -> int:
    from pawlwork.cluster.submission import BatchLimits
    from pawlwork.cluster.task_file import read_tasks

    parallel = _DEFAULT_PARALLEL
    if arguments.parallel is not None:
        parallel = parse_count_flag("--parallel", arguments.parallel, _MAX_PARALLEL)
    total_cost = None
    if arguments.total_cost:
        total_cost = parse_money_flag("--total-cost", arguments.total_cost) or None

    goals = [validate_goal(f"{task}\n\n{request.goal}") for task in read_tasks(Path(arguments.tasks))]
    prepared = _prepare(request._replace(goal=goals[0]), arguments)
    launches = prepare_cluster_launches(prepared, goals, total_cost)
    return submit_and_report(launches, arguments, BatchLimits(parallel, total_cost))


def _run_on_schedule(prepared: PreparedRun, interval: float, as_json: bool) -> int:
    """A turn that falls due during a run is dropped. Every turn uses the settings that were read at the start."""
    schedule = Schedule(state_folder(), prepared.request, prepared.repository, prepared.settings)
    started = time.monotonic()
    runs: list[RunSummary] = []  # Newest first.
    with schedule.lock(), suppress(KeyboardInterrupt):
        while True:
            run = _take_turn(schedule, prepared)
            if run:
                runs.insert(0, run)
                say(f"\n{describe_run(run)}\n")
                if run["reason"] in _ENDED_BY_THE_USER:
                    break
                max_failures = prepared.settings.max_failures
                if keeps_failing(runs, max_failures):
                    say(f"The schedule ends, since its last {max_failures} runs were not delivered.")
                    break
            _sleep_until_next_turn(started, interval)

    all_runs = schedule.runs()
    if not all_runs:
        show(None, "The schedule has ended.", as_json)
        return NOT_DONE
    last = all_runs[0]
    show(last, "The schedule has ended.", as_json)
    return DONE if last["reason"] == "no_change" else exit_status(last)


def _take_turn(schedule: Schedule, prepared: PreparedRun) -> RunSummary | None:
    reason = asyncio.run(schedule.reason_to_skip())
    if reason:
        say(f"This turn is skipped, since {reason}.")
        return None
    return run_here(prepared._replace(request=asyncio.run(schedule.next_request())))


def _sleep_until_next_turn(started: float, interval: float) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Each run resets the handler when it ends.
    pause = interval - (time.monotonic() - started) % interval
    next_turn = datetime.now(UTC) + timedelta(seconds=pause)
    say(f"The next turn is at {next_turn.astimezone():%Y-%m-%d %H:%M:%S}.")
    time.sleep(pause)

"""`pawl run` and `pawl goal`, once or on a schedule."""

import asyncio
import signal
import time
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pawlwork.cli.asking import choose_worker
from pawlwork.cli.driving import check_total_cost, conclude, drive
from pawlwork.cli.flags import settings_in
from pawlwork.cli.progress import say
from pawlwork.cli.report import DONE, NOT_DONE, describe_run, exit_status, show
from pawlwork.config.loader import load_settings, parse_count_flag, parse_duration_flag, parse_money_flag
from pawlwork.config.settings import Settings
from pawlwork.engine.locks import lock_holder, try_lock
from pawlwork.engine.summaries import RunSummary
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.home import state_folder
from pawlwork.models.embedded import download_embedded_models
from pawlwork.text import read_user_file
from pawlwork.workflows.delivery import issue_prompt, launch, schedule
from pawlwork.workflows.delivery.launch import RunRequest
from pawlwork.workspace.git.repository import Repository

_ENDED_BY_A_PERSON = ("interrupted", "stop_requested")
_MOST_AT_ONCE, _ANY_COST = 1000, 1e6


def start(arguments: Namespace) -> int:
    file = Path(arguments.prompt_file) if arguments.prompt_file else None
    goal = f"{arguments.prompt}\n\n{read_user_file(file) if file else ''}"
    number = getattr(arguments, "issue", None)
    issue = None if number is None else issue_prompt.issue_number(number)
    order = RunRequest(arguments.command, goal, getattr(arguments, "yes", False), file, issue)
    if arguments.cluster:
        return _submit(order, arguments)
    if arguments.tasks or arguments.total_cost or arguments.parallel is not None:
        raise PawlError("--tasks, --parallel and --total-cost are for a cluster. Add --cluster.")
    if arguments.every is None:
        return conclude(deliver(order, Path.cwd(), settings_in(arguments)), arguments)
    return _repeat(order, parse_duration_flag("--every", arguments.every), settings_in(arguments), arguments.json)


def _submit(order: RunRequest, arguments: Namespace) -> int:
    from pawlwork.cli.clustering import hand_over
    from pawlwork.cluster.submission import BatchLimits
    from pawlwork.cluster.task_file import read_tasks

    if arguments.every is not None or (arguments.tasks and order.issue):
        raise PawlError("--cluster does not go with --every, nor --tasks with --issue. Leave one out.")
    if not arguments.tasks and (arguments.total_cost or arguments.parallel is not None):
        raise PawlError("--parallel and --total-cost are for a file of tasks. Add --tasks FILE.")
    parallel = 10 if arguments.parallel is None else parse_count_flag("--parallel", arguments.parallel, _MOST_AT_ONCE)
    tasks = read_tasks(Path(arguments.tasks)) if arguments.tasks else []
    goals = [launch.validate_goal(f"{task}\n\n{order.goal}") for task in tasks]
    order, repository, settings = _prepared(
        order._replace(goal=goals[0]) if goals else order, Path.cwd(), settings_in(arguments)
    )
    launch.check_cluster_settings(settings)
    if total := arguments.total_cost and parse_money_flag("--total-cost", arguments.total_cost):
        check_total_cost(settings)
        # A limit that is set makes each worker refuse a model whose price it does not know.
        settings = settings.model_copy(update={"max_cost": settings.cost_limit or _ANY_COST})
    launches = [launch.build_launch(order._replace(goal=goal), repository, settings) for goal in goals or [order.goal]]
    return hand_over(launches, arguments, BatchLimits(parallel, total or None) if tasks else None)


def deliver(order: RunRequest, folder: Path, flags: Mapping[str, object]) -> RunSummary:
    return _launch(*_prepared(order, folder, flags))


def _prepared(order: RunRequest, folder: Path, flags: Mapping[str, object]) -> tuple[RunRequest, Repository, Settings]:
    goal = order.goal if order.issue else launch.validate_goal(order.goal)
    repository = Repository.find(folder)
    settings = launch.with_workflow_defaults(order.workflow, load_settings(repository.root, flags))
    if order.issue:
        goal = launch.validate_goal(
            asyncio.run(issue_prompt.prompt_from_issue(repository, settings, order.issue, goal))
        )
    roles = launch.required_roles(order.workflow, settings)
    if not settings.has_outside_agent and not all(map(settings.model_for, roles)):
        settings = settings.model_copy(update=choose_worker())
    return order._replace(goal=goal), repository, settings


def _launch(order: RunRequest, repository: Repository, settings: Settings) -> RunSummary:
    request = launch.build_launch(order, repository, settings)
    download_embedded_models(launch.check_models(order.workflow, settings))
    return drive(lambda engine: engine.start(request))


def _repeat(order: RunRequest, interval: float, flags: Mapping[str, object], as_json: bool) -> int:
    """A turn that falls within a run is dropped. The settings are those of the start."""
    order, repository, settings = _prepared(order, Path.cwd(), flags)
    name = schedule.schedule_of(state_folder(), repository, f"issue {order.issue}" if order.issue else order.goal)
    lock_file, started, runs = state_folder() / "schedules" / name, time.monotonic(), list[RunSummary]()
    if not (lock := try_lock(lock_file)):
        raise PawlError(
            f"That is on a schedule already, in {lock_holder(lock_file) or 'another process'}. End it first."
        )
    with lock, suppress(KeyboardInterrupt):
        while True:
            if run := _take_turn(order._replace(schedule=name), repository, settings):
                runs.insert(0, run)
                say(f"\n{describe_run(run)}\n")
                if run["reason"] in _ENDED_BY_A_PERSON:
                    break
                if schedule.keeps_failing(runs, settings.max_failures):
                    say(f"The schedule ends, since its last {settings.max_failures} runs were not delivered.")
                    break
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # Each run puts the default back.
            pause = interval - (time.monotonic() - started) % interval
            say(f"The next turn is at {(datetime.now(UTC) + timedelta(seconds=pause)).astimezone():%Y-%m-%d %H:%M:%S}.")
            time.sleep(pause)
    last = next(iter(schedule.runs_of(state_folder(), name)), None)
    show(last, "The schedule has ended.", as_json)
    return (DONE if last["reason"] == "no_change" else exit_status(last)) if last else NOT_DONE


def _take_turn(order: RunRequest, repository: Repository, settings: Settings) -> RunSummary | None:
    assert order.schedule
    earlier = schedule.runs_of(state_folder(), order.schedule)
    try:
        reason = asyncio.run(schedule.reason_to_skip(earlier, repository, settings))
    except (PawlError, Unavailable, TryLater) as error:
        reason = f"the last pull request cannot be looked up. {error}".rstrip(".")
    if reason:
        say(f"This turn is skipped, since {reason}.")
        return None
    base = asyncio.run(schedule.newer_base(repository, settings, order.schedule))
    return _launch(order._replace(base=base), repository, settings)

"""What the commands that run a suite share: `pawl eval run` and `pawl learn`."""

from __future__ import annotations

import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pawlwork.cli import flags
from pawlwork.cli.output import (
    warn,
)
from pawlwork.errors import PawlError

if TYPE_CHECKING:
    from pawlwork.cli.step_log import StepLog
    from pawlwork.evals.runner import EvalRunner

_MAX_REPEATS = 100
_MAX_PARALLEL = 64

T = TypeVar("T")


def add_runner_arguments(parser: ArgumentParser) -> None:
    flags.add_repeated(parser, "--case", "GLOB", "run only these cases")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="attempts at each case (default: 1)")
    parser.add_argument(
        "--parallel", type=int, metavar="N", help="how many cases run at once (default: 4, or 1 with local: or ollama:)"
    )
    parser.add_argument("--fresh", action="store_true", help="start anew instead of continuing an unfinished eval")
    parser.add_argument(
        "--judge-model", metavar="MODEL", help="the model for cases with a `judge` (default: the reviewer's)"
    )
    groups = [
        flags.MODELS,
        flags.AGENT.only("--agent")._replace(title="the agent to use"),
        flags.LIMITS._replace(title="limits for each attempt (`none` removes one)"),
        flags.BEHAVIOUR.only("--review", "--review-first", "--safe")._replace(title="behaviour in each attempt"),
        flags.RUNNING_CHECKS,
        flags.KNOWLEDGE_BASE,
        flags.SUPPORT_AGENT.only("--prompt-file", "--max-steps", "--check-answers", "--checker-model")._replace(
            title="support cases"
        ),
    ]
    for group in groups:
        group.add_to(parser)


def build_runner(arguments: Namespace, log: StepLog, with_loop: bool = True) -> EvalRunner:
    from pawlwork.config.flag_values import parse_count_flag
    from pawlwork.config.loader import find_settings_folder
    from pawlwork.evals.attempts import EvalConditions
    from pawlwork.evals.runner import EvalRunner
    from pawlwork.evals.suites import Suite
    from pawlwork.models.providers import parse_model

    suite = Suite.load(Path(arguments.suite)).select_cases(arguments.case)
    if not with_loop and suite.workflow != "repair":
        raise PawlError("--no-loop is for repair suites. For the support agent, compare --check-answers.")
    checkout = find_settings_folder() if suite.workflow in ("support", "retrieval") else None
    conditions = EvalConditions(flags.setting_flags(arguments), checkout, with_loop, arguments.judge_model)

    settings = conditions.settings(suite, checkout)
    parallel = arguments.parallel
    if parallel is None:
        is_local = settings.model and parse_model(settings.model, settings).runs_locally
        parallel = 1 if is_local else 4
    repeats = parse_count_flag("--repeat", arguments.repeat, _MAX_REPEATS)
    parallel = parse_count_flag("--parallel", parallel, _MAX_PARALLEL)
    return EvalRunner(suite, conditions, repeats, parallel, arguments.fresh, log.print_step)


def run_until_signal(work: Coroutine[Any, Any, T], log: StepLog) -> T:
    """Ctrl-C or SIGTERM cancels the work, which keeps the attempts that are finished."""
    import asyncio

    from pawlwork.cli.signals import cancel_on_signals

    async def run_cancellably() -> T:
        task = asyncio.ensure_future(log.with_heartbeat(work))
        cancel_on_signals(task, (signal.SIGINT, signal.SIGTERM))
        return await task

    try:
        return asyncio.run(run_cancellably())
    except asyncio.CancelledError:
        warn("The same command goes on from here.")
        raise KeyboardInterrupt from None

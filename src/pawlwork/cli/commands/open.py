"""`pawl open`."""

from __future__ import annotations

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
    say,
)
from pawlwork.cli.report import show_run
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError
from pawlwork.home import state_folder

if TYPE_CHECKING:
    from pawlwork.workflows.delivery.job import DeliveryJob


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver
    from pawlwork.cli.live import LiveObserver

    run = find_run(state_folder(), arguments.run)
    settings = flags.setting_flags(arguments)

    async def edit(job: DeliveryJob) -> None:
        await _edit_in_shell(job, keep_stdout_clear=arguments.json)

    was_working = driver.call_service(lambda service: service.pause_for_editing(run, settings))
    with _keyboard_signals_left_to_the_shell():
        has_edits = driver.call_service(lambda service: service.edit_by_hand(run, settings, edit), LiveObserver())
    if has_edits or was_working:
        return driver.finish(driver.resume(run, {}), arguments)
    show_run(run["id"], arguments.json)
    return DONE


@contextmanager
def _keyboard_signals_left_to_the_shell() -> Iterator[None]:
    """Installs handlers that do nothing. The shell would inherit an ignored signal, but not a handler."""
    previous = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


async def _edit_in_shell(job: DeliveryJob, keep_stdout_clear: bool) -> None:
    import asyncio
    import tempfile

    from pawlwork.workspace.git.filters import GitFilters

    with tempfile.TemporaryDirectory() as scripts:
        filters = GitFilters(job.repository, job.state.base).settings_for_user_shell(Path(scripts))
        # The agent can write to the hooks' folder, and to the script of a filter or a file system monitor.
        git_settings = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", **filters}
        await asyncio.to_thread(_run_shell, job.state.worktree, git_settings, keep_stdout_clear)


def _run_shell(worktree: str, git_settings: dict[str, str], keep_stdout_clear: bool) -> None:
    import subprocess

    say(f"This is your own shell in {worktree}, outside the sandbox. An agent wrote files here.")
    say("Leave it with `exit`. Your edits are then checked, and the run goes on.")
    environment = os.environ | {"PWD": worktree}
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for key, value in git_settings.items():
        environment[f"GIT_CONFIG_KEY_{count}"] = key
        environment[f"GIT_CONFIG_VALUE_{count}"] = value
        count += 1
    environment["GIT_CONFIG_COUNT"] = str(count)

    shell = os.environ.get("SHELL") or "/bin/sh"
    try:
        subprocess.run([shell], cwd=worktree, env=environment, stdout=sys.stderr if keep_stdout_clear else None)
    except OSError as error:
        raise PawlError(f"Cannot start {shell}: {error.strerror}. Set SHELL, and open the run again.") from None


COMMAND = Command(
    name="open",
    summary="pause a run, and edit its worktree in a shell",
    handler=handle,
    add_arguments=flags.add_run_id_and_settings,
    section=Section.STEER,
    position=5,
)

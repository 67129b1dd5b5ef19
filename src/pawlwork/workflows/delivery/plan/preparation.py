"""The first phase: all that can stop a run is tried here, before any model is paid."""

import re
from pathlib import PurePosixPath

from pawlwork.config.settings import Settings
from pawlwork.editor.outside.presets import preset_for
from pawlwork.engine.events import WarningAdded
from pawlwork.errors import PawlError
from pawlwork.gate.execution.hooks import copy_hook
from pawlwork.gate.runners.failures import NOT_FOUND_STATUS, error_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import BaseChecked, WorktreeAssigned
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.launch import describe_limits
from pawlwork.workflows.delivery.progress.progress_file import EMPTY_PROGRESS
from pawlwork.workflows.delivery.progress.todos import open_todos
from pawlwork.workflows.delivery.publish.destination import announce_destination
from pawlwork.workspace.host_access import resolve_variables
from pawlwork.workspace.sandbox.selection import describe_sandbox
from pawlwork.workspace.trees.worktree import worktree_path

_MANY_TESTS = 5  # Fewer may all be there to state the task.


async def prepare_run(job: DeliveryJob, is_quiet: bool = False) -> None:
    """A child is quiet about what its parent has said."""
    run, state = job.run, job.state
    if not state.branch:
        if not is_quiet:
            await _say_how_it_works(job)
        job.keep_ref(state.base, "base")
        hook = copy_hook(job.repository, run.folder / "hooks")
        branch = _branch_name(job)
        await run.record(
            WorktreeAssigned(branch=branch, worktree=str(worktree_path(run.folder)), hook=hook and str(hook))
        )
    if job.settings.deploy:
        resolve_variables(job.settings.deploy_env, "deploy_env")
    await announce_destination(job)
    if state.checks or job.settings.setup or job.settings.hidden_checks or job.settings.deployment_checks:
        verdict = await job.gate.check_base(run.folder / "logs")
        await run.record(BaseChecked(verdict=verdict))
        _blame_environment(verdict)
        for check in verdict.failed_checks:
            if check.ending == f"exit status {NOT_FOUND_STATUS}" and not check.missing:
                await run.note(
                    f"`{one_line(check.command)}` runs a file that is not committed. The editor must write it."
                )
            elif check.failures >= check.tests - check.skipped >= _MANY_TESTS:
                cause = "; ".join(error_lines(check.output, 1)) or check.ending
                advice = f"Unless that is the task, stop the run, read {check.log}, and mend your environment."
                await run.note(f"No test passes on the base ({one_line(cause)}). {advice}")


async def _say_how_it_works(job: DeliveryJob) -> None:
    run, state, sandbox = job.run, job.state, job.sandbox_config.sandbox
    await run.note(f"limits: {describe_limits(job.settings)}", "plain")
    await run.note(f"sandbox: {describe_sandbox(sandbox)}", "warning" if sandbox.gaps else "plain")
    if (preset := preset_for(job.settings)) and preset.protocol == "command":
        await run.record(WarningAdded(text=f"{preset.name} reports no usage, so only time and rounds are capped."))
    await _say_what_is_to_do(job)
    if state.left_out:
        paths = count_of(state.left_out, "uncommitted path")
        await run.note(f"Left out of this run, and untouched: {paths} in your checkout. Commit work to include it.")


async def _say_what_is_to_do(job: DeliveryJob) -> None:
    name, todos = job.settings.progress_file, open_todos(job.state.progress)
    if todos:
        await job.run.note(f"{count_of(len(todos), 'open TODO')} from {name}", "plain")
    elif job.state.progress != EMPTY_PROGRESS:
        await job.run.note(f"{name} has no open TODO, so it binds the editor to nothing. Write each as `- [ ] TEXT`.")
    elif name != Settings().progress_file:
        await job.run.note(f"Your checkout has no {name}, so the run starts with no TODO.")


def _branch_name(job: DeliveryJob) -> str:
    words = re.findall(r"[a-z0-9]+", job.state.title.lower())
    slug = "-".join(words[:5])[:40].rstrip("-")
    # A branch called `pawl` leaves no room for a folder of that name.
    prefix = "pawl-" if job.repository.resolve("refs/heads/pawl") else "pawl/"
    return prefix + "-".join(filter(None, [slug, job.state.id]))


def _blame_environment(verdict: Verdict) -> None:
    """No edit can mend these, so an agent that tried would only burn money."""
    for check in (each for each in verdict.failed_checks if not each.subject):
        if check.kind == "setup":
            cause = "; ".join(error_lines(check.output, 1)) or check.ending
            raise PawlError(f"The setup command failed ({cause}). Read {check.log}, and correct it.")
        for finding in verdict.findings:
            named = PurePosixPath(finding.path).name in check.command + check.output
            if finding.rule == "setup-failed" or (finding.rule == "empty-submodule" and named):
                raise PawlError(f"`{one_line(check.command)}` fails before any work. {finding.message}")
        if check.missing:
            raise PawlError(check.missing_program_message)

"""Prepares a run. Everything that could stop it is tried here, before any model call is paid for."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from pawlwork.config.settings import Settings
from pawlwork.editor.outside.presets import preset_for
from pawlwork.engine.events import WarningAdded
from pawlwork.errors import PawlError
from pawlwork.gate import rule_table
from pawlwork.gate.check import CheckResult
from pawlwork.gate.execution.hook_runner import HOOK_SETUP
from pawlwork.gate.execution.hooks import configured_hook_manager, copy_hooks
from pawlwork.gate.factory import as_detected
from pawlwork.gate.runners.failures import NOT_FOUND_STATUS, error_lines
from pawlwork.gate.sandbox_hints import lacks_network
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import BaseChecked, WorktreeAssigned
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.limits import describe_limits
from pawlwork.workflows.delivery.progress.progress_file import EMPTY_PROGRESS
from pawlwork.workflows.delivery.progress.todos import open_todos
from pawlwork.workflows.delivery.publish.destination import announce_destination
from pawlwork.workflows.delivery.publish.message_check import try_message_hook
from pawlwork.workspace.host_access import resolve_variables
from pawlwork.workspace.sandbox.selection import describe_sandbox
from pawlwork.workspace.trees.worktree import worktree_path

_HOOK_WARNING = "hook-not-run"
_MANY_TESTS = 5  # If fewer tests than this all fail, they may have been written to state the task.


async def prepare_run(job: DeliveryJob, is_quiet: bool = False) -> None:
    """A child run passes `is_quiet`, so as not to repeat what its parent has announced."""
    settings = job.settings
    if not job.state.branch:
        if not is_quiet:
            await _announce_setup(job)
        await _assign_worktree(job)
    if settings.deploy:
        resolve_variables(settings.deploy_env, "deploy_env")  # It raises an error if one is not set.
    await announce_destination(job)
    job.preload_models()
    if job.state.checks or settings.setup or settings.hidden_checks or settings.deployment_checks:
        await _check_base(job)
    if not is_quiet:
        await _try_hook(job)
        await try_message_hook(job)


async def _announce_setup(job: DeliveryJob) -> None:
    run = job.run
    sandbox = job.sandbox_config.sandbox
    await run.note(f"limits: {describe_limits(job.settings)}", "plain")
    await run.note(f"sandbox: {describe_sandbox(sandbox)}", "warning" if sandbox.gaps else "plain")
    preset = preset_for(job.settings)
    if preset and preset.protocol == "command":
        await run.record(WarningAdded(text=f"{preset.name} reports no usage, so only time and rounds are capped."))
    await _announce_todos(job)
    if job.state.left_out:
        paths = count_of(job.state.left_out, "uncommitted path")
        advice = "Commit work to include it, or pass --include-uncommitted."
        await run.note(f"Left out of this run, and untouched: {paths} in your checkout. {advice}")
    if job.state.started_with:
        paths = count_of(job.state.started_with, "uncommitted path")
        await run.note(f"The branch starts with a commit of {paths} of yours. Your checkout stays as it is.")
    if job.settings.mcp_servers and preset:
        await run.note(f"{preset.name} does not get mcp_servers. It uses those in its own settings.")


async def _announce_todos(job: DeliveryJob) -> None:
    file = job.settings.progress_file
    todos = open_todos(job.state.progress)
    if todos:
        await job.run.note(f"{count_of(len(todos), 'open TODO')} from {file}", "plain")
    elif job.state.progress != EMPTY_PROGRESS:
        await job.run.note(f"{file} has no open TODO, so it binds the editor to nothing. Write each as `- [ ] TEXT`.")
    elif file != Settings().progress_file:
        await job.run.note(f"Your checkout has no {file}, so the run starts with no TODO.")


async def _assign_worktree(job: DeliveryJob) -> None:
    job.keep_ref(job.state.base, "base")
    hooks = copy_hooks(job.repository, job.run.folder / "hooks")
    assigned = WorktreeAssigned(
        branch=_branch_name(job),
        worktree=str(worktree_path(job.run.folder)),
        hook=hooks.get("pre-commit"),
        message_hook=hooks.get("commit-msg"),
    )
    await job.run.record(assigned)


def _branch_name(job: DeliveryJob) -> str:
    words = re.findall(r"[a-z0-9]+", job.state.title.lower())
    slug = "-".join(words[:5])[:40].rstrip("-")
    # Git cannot have both a branch called `pawl` and branches under `pawl/`.
    prefix = "pawl-" if job.repository.resolve("refs/heads/pawl") else "pawl/"
    if not slug:
        return f"{prefix}{job.state.id}"
    return f"{prefix}{slug}-{job.state.id}"


async def _check_base(job: DeliveryJob) -> None:
    gate = job.gate
    if job.state.has_detected_checks:
        gate = replace(gate, checks=as_detected(gate.checks))
    verdict = await gate.check_base(job.run.folder / "logs")
    await job.run.record(BaseChecked(verdict=verdict))
    for check in verdict.failed_checks:
        if not check.subject:
            _raise_if_environment_is_broken(check, verdict)
    if job.state.unusable_check_findings and job.state.workflow != "run":  # A planner may know the set-up.
        raise PawlError(job.state.unusable_check_findings[0].message)
    for check in verdict.failed_checks:
        if check.exit_code == NOT_FOUND_STATUS and not check.missing:
            command = one_line(check.command)
            await job.run.note(f"`{command}` runs a file that is not committed. The editor must write it.")
        elif check.failures >= check.tests - check.skipped >= _MANY_TESTS:
            advice = f"Unless that is the task, stop the run, read {check.log}, and fix your environment."
            await job.run.note(f"No test passes on the base ({one_line(_cause_of(check))}). {advice}")


async def _try_hook(job: DeliveryJob) -> None:
    state = job.state
    unused = _describe_unused_hook(job)
    if unused and _HOOK_WARNING not in state.warning_keys:
        await job.run.record(WarningAdded(text=unused, key=_HOOK_WARNING))
    result = None if state.is_new_project else await job.gate.try_hook(job.run.folder / "logs" / "base")
    if not result or result.passed:
        return

    remedy = "or pass --no-commit-hooks"
    if result.missing:
        raise PawlError(
            f"The pre-commit hook needs {result.missing}, which the sandbox lacks. Put it on PATH, {remedy}."
        )
    if result.command == HOOK_SETUP.command:
        cause = one_line(_cause_of(result))
        raise PawlError(f"The hooks of pre-commit could not be installed ({cause}). Run `{result.command}`, {remedy}.")
    if lacks_network(result.output):
        raise PawlError(f"The pre-commit hook needs the network, which the sandbox lacks. Pass --network, {remedy}.")
    advice = f"Unless the task mends that, stop the run, and read {result.log} {remedy}."
    await job.run.note(f"The pre-commit hook rejects files of the base ({one_line(_cause_of(result))}). {advice}")


def _describe_unused_hook(job: DeliveryJob) -> str:
    if job.state.hook:
        return "" if job.settings.commit_hooks else "The pre-commit hook was skipped, because `commit_hooks` is off."
    configured = configured_hook_manager(job.repository.files(job.state.base_tree))
    if not configured or (job.state.message_hook and configured.file.endswith("commit-msg")):
        return ""
    return f"The hooks in {configured.file} were not run, because they are not installed. Run `{configured.install}`."


def _raise_if_environment_is_broken(check: CheckResult, verdict: Verdict) -> None:
    """No edit can fix these failures, so an agent that tried would only waste money."""
    if check.kind == "setup":
        raise PawlError(f"The setup command failed ({_cause_of(check)}). Read {check.log}, and correct it.")
    for finding in verdict.findings:
        names_the_path = PurePosixPath(finding.path).name in check.command + check.output
        needs_submodule = finding.rule == rule_table.EMPTY_SUBMODULE.id and names_the_path
        if finding.rule == rule_table.SETUP_FAILED.id or needs_submodule:
            raise PawlError(f"`{one_line(check.command)}` fails before any work. {finding.message}")
    if check.missing:
        raise PawlError(check.missing_program_message)


def _cause_of(check: CheckResult) -> str:
    return "; ".join(error_lines(check.output, 1)) or check.ending

"""Holds the commit's message to the repository's commit-msg hook."""

from pathlib import Path

from pawlwork.engine.workflow import End, Next
from pawlwork.errors import PawlError
from pawlwork.gate.execution.hook_runner import HOOK_SETUP, MessageTrial
from pawlwork.text import clip, one_line
from pawlwork.workflows.delivery.editor_workspace import round_log_folder
from pawlwork.workflows.delivery.events import CommitMessageAccepted, CommitMessageRefused
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.commit_message import commit_messages, rewording

_MAX_OUTPUT_CHARACTERS = 3000
_WAY_AROUND = "or pass --no-commit-hooks"


async def try_message_hook(job: DeliveryJob) -> None:
    """Before any work: raises if the hook cannot run at all."""
    if _has_hook(job):
        await _run_hook(job, commit_messages(job)[0])


async def try_description(job: DeliveryJob) -> str:
    """What the hook says against the message as it would be now. Empty if it passes."""
    if not _has_hook(job):
        return ""
    trial = await _run_hook(job, commit_messages(job)[0])
    return "" if trial.result.passed else _complaint_of(trial)


async def require_accepted_message(job: DeliveryJob) -> Next | End | None:
    """If the hook refuses every subject that Pawlwork can word, the editor gets one round. After that the user must."""
    state = job.state
    is_accepted = any(event.tree == state.tree for event in job.run.recorded(CommitMessageAccepted))
    if state.commit or is_accepted or not _has_hook(job):
        return None
    complaints = []
    for message in commit_messages(job):
        trial = await _run_hook(job, message)
        if trial.result.passed:
            reworded = rewording(job, trial.message.partition("\n")[0])
            await job.run.record(CommitMessageAccepted(tree=state.tree, message=trial.message, reworded=reworded))
            return None
        complaints.append(_complaint_of(trial))

    refused = CommitMessageRefused(output=complaints[0])
    builtin = job.builtin_agent("editor")
    can_describe = not builtin or builtin.uses_tools
    was_asked = state.previous.message_refusal or state.round.message_refusal
    if can_describe and not was_asked and not state.is_out_of_rounds and not state.is_published:
        return Next("implementation", [refused])
    message = (
        f"The checks pass, but the commit-msg hook refuses the message ({one_line(complaints[0], 300)}). "
        f"`pawl tell {state.id}` the editor what title it needs, or resume with --no-commit-hooks."
    )
    return End("failed", "commit_message", message, events=[refused])


def _has_hook(job: DeliveryJob) -> bool:
    return bool(job.state.message_hook) and job.settings.commit_hooks and not job.settings.checkpoint_only


async def _run_hook(job: DeliveryJob, message: str) -> MessageTrial:
    assert job.state.message_hook
    trial = await job.gate.try_message(Path(job.state.message_hook), message, round_log_folder(job.run))
    result = trial.result
    if result.missing:
        raise PawlError(
            f"The commit-msg hook needs {result.missing}, which the sandbox lacks. Install it, {_WAY_AROUND}."
        )
    if result.command == HOOK_SETUP.command:
        raise PawlError(f"The hooks of pre-commit could not be installed. Run `{result.command}`, {_WAY_AROUND}.")
    return trial


def _complaint_of(trial: MessageTrial) -> str:
    return clip(trial.result.output.strip(), _MAX_OUTPUT_CHARACTERS) or trial.result.ending

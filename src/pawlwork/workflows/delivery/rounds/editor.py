"""The roles of the editor and the reflector, and the editor's `request_change` tool."""

import re
from functools import partial

from pydantic import BaseModel, Field

from pawlwork.agent.events import Brief
from pawlwork.agent.requests import RETRY_TEMPERATURE
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.editor.edit_tools import make_edit_tools
from pawlwork.editor.packages import InstallDependencies
from pawlwork.editor.shell_tool import RunCommand
from pawlwork.editor.text_mode.reply_parser import parse_edits
from pawlwork.models.messages import ModelReply, ToolCall, estimate_tokens
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.workflows.delivery.context.knowledge_search import KnowledgeSearch
from pawlwork.workflows.delivery.context.prompt_context import PromptContext
from pawlwork.workflows.delivery.context.role_tools import file_tools
from pawlwork.workflows.delivery.controller.change_requests import files_named
from pawlwork.workflows.delivery.deploy.live_commands import live_command_tools
from pawlwork.workflows.delivery.events import ChangeRequested
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.rounds.change_description import describe_change_tool
from pawlwork.workflows.delivery.rounds.package_installation import install_dependencies

# The embedded engine holds a small model to this pattern. It fixes the form of the answer, never its content.
_CODE_BLOCK_PATTERN = r"```[a-z]*\n([^`]|`[^`]|``[^`])*```"
_EXTRA_REPLY_TOKENS = 300  # By how much a corrected file may be longer than the prompt.

_MAX_OPEN_REQUESTS = 20
_WRITTEN_REQUEST = re.compile(r"^REQUEST CHANGE:[ \t]*(\S.{0,1999}?)[ \t]+BECAUSE:?[ \t]+(\S.{0,1999})", re.M)
_REPLY_BY_REQUEST_STATUS = {
    "open": "Noted. Make the change now if you have not, and go on. A person decides when all else is done.",
    "granted": "A person has granted that.",
    "declined": "A person has declined that.",
}


def editor_role(job: DeliveryJob, run_command: RunCommand) -> Role:
    workspace = job.open_workspace()

    def parse_text_reply(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        return parse_edits(reply.text, brief.shown, workspace.files.text_or_none)

    def due_call() -> str | None:
        """Only while a check fails. A comment or a review may well need no edit."""
        if not PromptContext(job, "tools", 0).failed or workspace.snapshot_tree() != job.state.tree:
            return None
        return "No file has changed yet: call edit_file or write_file, or read_file first."

    tools = [
        *file_tools(job, make_edit_tools(workspace.files, run_command, job.settings.safe)),
        describe_change_tool(job),
        Tool("install_dependencies", "run", InstallDependencies, partial(install_dependencies, job)),
        Tool("request_change", "edit", RequestChange, partial(_request_change, job)),
        *KnowledgeSearch(job).tools(),
        *live_command_tools(job),
    ]
    return Role(
        "editor",
        partial(_write_editor_brief, job),
        tools,
        parse_text_reply,
        settings=job.settings,
        mask=job.mask,
        hash_files=workspace.snapshot_tree,
        due_call=due_call,
    )


def _write_editor_brief(job: DeliveryJob, audience: Audience, room: int) -> Brief:
    context = PromptContext(job, audience, room)
    if audience != "text":
        return context.write_brief(__package__, "editor")

    pattern = _CODE_BLOCK_PATTERN if context.is_one_file_repair else None
    brief = context.write_brief(__package__, "editor", pattern=pattern)
    # Given the same prompt and no randomness, a small model repeats its last answer.
    temperature = RETRY_TEMPERATURE if job.state.round.number > 1 else 0
    reply_tokens = None
    if pattern:  # Without a limit, it may never close the code block.
        reply_tokens = estimate_tokens(brief.prompt) + _EXTRA_REPLY_TOKENS
    changes = {"temperature": temperature, "reply_tokens": reply_tokens, "asks_for_code_alone": bool(pattern)}
    return brief.model_copy(update=changes)


def reflector_role(job: DeliveryJob) -> Role:
    """It has no tools, and answers in one step."""

    def write_brief(audience: Audience, room: int) -> Brief:
        return PromptContext(job, "tools", room).write_brief(__package__, "reflector")

    return Role("reflector", write_brief, settings=job.settings.model_copy(update={"max_steps": 1}))


class RequestChange(BaseModel):
    """Ask a person to let you change an existing test, or to amend the plan: a wrong criterion, or a file outside it.

    Do not wait for the answer. Make the change and go on: the person decides once, when all else is done.
    """

    what: str = Field(
        min_length=1, max_length=2000, description="The change. Name each file, or the criterion's number"
    )
    reason: str = Field(min_length=1, max_length=2000, description="Why the test or the plan is wrong as it is")


async def record_written_requests(job: DeliveryJob, reply: str) -> None:
    """An agent without the `request_change` tool writes its requests in its reply."""
    for what, reason in _WRITTEN_REQUEST.findall(reply):
        await _request_change(job, RequestChange(what=what, reason=reason))


async def _request_change(job: DeliveryJob, call: RequestChange) -> str:
    state = job.state
    if _is_already_allowed(job, call.what):
        return "You may change that already, so nobody needs to be asked."
    for request in state.requests:
        if request.what == call.what:
            return f"{_REPLY_BY_REQUEST_STATUS[request.status]} {request.feedback}".strip()
    if len(state.open_requests) >= _MAX_OPEN_REQUESTS:
        return f"Not noted: {_MAX_OPEN_REQUESTS} requests are open, which is the limit."
    await job.run.record(ChangeRequested(what=call.what, reason=call.reason))
    return _REPLY_BY_REQUEST_STATUS["open"]


def _is_already_allowed(job: DeliveryJob, what: str) -> bool:
    """Whether a request is only about files that the editor may change."""
    files = files_named(what, job.repository.files(job.state.base_tree).entries)
    if not files or "criteri" in what.lower():
        return False
    allowed = match_user_globs(files, job.state.allowed_test_changes)
    return len(allowed) == len(files)

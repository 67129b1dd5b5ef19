"""The planner, the editor, the reviewer and the reflector: what each is told, and what it may do."""

from functools import partial

from pawlwork.agent.events import Brief
from pawlwork.agent.loop import RETRY_TEMPERATURE
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.editor.edit_tools import make_edit_tools
from pawlwork.editor.packages import InstallDependencies
from pawlwork.editor.read_tools import make_read_tools
from pawlwork.editor.safety import find_danger
from pawlwork.editor.text_mode.reply_parser import parse_edits
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelReply, ToolCall, estimate_tokens
from pawlwork.toolchains.detection import match_user_globs
from pawlwork.workflows.delivery.context.knowledge_search import KnowledgeSearch
from pawlwork.workflows.delivery.context.prompt_context import PromptContext
from pawlwork.workflows.delivery.controller.change_requests import MAX_REQUESTS, RequestChange, files_named
from pawlwork.workflows.delivery.deploy import live_commands
from pawlwork.workflows.delivery.deploy.live_system import needs_planned_commands
from pawlwork.workflows.delivery.events.steering import ChangeRequested
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.rounds.package_installation import install_dependencies
from pawlwork.workflows.delivery.state.plan import Plan, parse_plan
from pawlwork.workflows.delivery.state.review import Review, parse_review, validate_review

# Shapes that the embedded engine holds a small model to. They fix the form of an answer, never its content.
_PLAN_SHAPE = r"Summary: [^\n`]{10,300}\n\nSteps:(\n[1-3]\. [^\n`]{5,200}){1,3}"
_REVIEW_SHAPE = r"## Review Result: (PASS|NEEDS_FIX\n### Issues(\n- [^\n]{5,300}){1,3})"
_CODE_SHAPE = r"```[a-z]*\n([^`]|`[^`]|``[^`])*```"
_ROOM_TO_GROW = 300
_ASKED = "Noted. Make the change now if you have not, and go on. A person decides when all else is done."


def planner_role(job: DeliveryJob) -> Role:
    def brief(audience: Audience, room: int) -> Brief:
        briefing = PromptContext(job, audience, room)
        # Without checks of the project's own, the model has to name some, which this shape has no room for.
        fits_the_shape = audience == "text" and job.settings.checks and not needs_planned_commands(job.settings)
        return briefing.write("planner", pattern=_PLAN_SHAPE if fits_the_shape else None)

    def read_text(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        return [ToolCall.from_arguments("submit_plan", parse_plan(_whole(reply), brief.shown, job.settings.checks))]

    async def accept(plan: Plan) -> str:
        if not job.settings.checks and not plan.commands:
            raise ToolError("This project has no checks, so at least one criterion needs a command that proves it.")
        if needs_planned_commands(job.settings) and not plan.deploy:
            raise ToolError("The work is to be deployed, so the plan needs its deployment commands.")
        # Criteria run before a person has seen them.
        for danger in filter(None, map(find_danger, [*plan.commands, plan.setup or ""] if job.settings.safe else [])):
            raise ToolError(f"Refused: {danger}. Name commands that destroy nothing.")
        return "Received."

    submit = Tool("submit_plan", "conclude", Plan, accept)
    tools = [*make_read_tools(job.open_workspace().files), *KnowledgeSearch(job).tools(), submit]
    return Role("planner", brief, tools, read_text, must_submit=True, settings=job.settings, mask=job.mask)


def editor_role(job: DeliveryJob) -> Role:
    bench = job.open_workspace()

    def brief(audience: Audience, room: int) -> Brief:
        briefing = PromptContext(job, audience, room)
        if audience != "text":
            return briefing.write("editor")
        written = briefing.write("editor", pattern=_CODE_SHAPE if briefing.is_one_file_repair else None)
        # With the same prompt and no randomness, a small model repeats its last answer; with no bound, it rambles.
        temperature = RETRY_TEMPERATURE if job.state.round.number > 1 else 0
        reply_tokens = estimate_tokens(written.prompt) + _ROOM_TO_GROW if written.pattern else None
        return written.model_copy(update={"temperature": temperature, "reply_tokens": reply_tokens})

    def read_text(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        return parse_edits(reply.text, brief.shown, bench.files.text_or_none)

    tools = [
        *make_read_tools(bench.files),
        *make_edit_tools(bench.files, partial(bench.run_command, job.sandbox_config), job.settings.safe),
        Tool("install_dependencies", "run", InstallDependencies, partial(install_dependencies, job)),
        Tool("request_change", "edit", RequestChange, partial(request_change, job)),
        *KnowledgeSearch(job).tools(),
        *live_commands.tools(job),
    ]
    return Role(
        "editor",
        brief,
        tools,
        read_text,
        settings=job.settings,
        mask=job.mask,
        hash_files=lambda: bench.snapshot()[0].tree,
    )


async def request_change(job: DeliveryJob, call: RequestChange) -> str:
    state = job.state
    named = files_named(call.what, job.repository.files(state.base_tree).entries)
    if (
        named
        and "criteri" not in call.what.lower()
        and len(match_user_globs(named, state.allowed_test_changes)) == len(named)
    ):
        return "You may change that already, so nobody needs to be asked."
    for earlier in (each for each in state.requests if each.what == call.what):
        answers = {"open": _ASKED, "granted": "A person has granted that.", "declined": "A person has declined that."}
        return f"{answers[earlier.status]} {earlier.feedback}".strip()
    if len(state.open_requests) >= MAX_REQUESTS:
        return f"Not noted: {MAX_REQUESTS} requests are open, which is the limit."
    await job.run.record(ChangeRequested(what=call.what, reason=call.reason))
    return _ASKED


def reviewer_role(job: DeliveryJob) -> Role:
    return _reviewing(job, "reviewer", len(job.state.ticks))


def auditor_role(job: DeliveryJob) -> Role:
    return _reviewing(job, "auditor", 0)


def _reviewing(job: DeliveryJob, prompt: str, ticks: int) -> Role:
    def brief(audience: Audience, room: int) -> Brief:
        return PromptContext(job, audience, room).write(
            "reviewer", _REVIEW_SHAPE if audience == "text" else None, prompt
        )

    def read_text(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        return [ToolCall.from_arguments("submit_review", parse_review(_whole(reply)))]

    submit = Tool("submit_review", "conclude", Review, partial(validate_review, ticks=ticks))
    tools = [*make_read_tools(job.open_workspace().files), submit]
    return Role("reviewer", brief, tools, read_text, must_submit=True, settings=job.settings, mask=job.mask)


def reflector_role(job: DeliveryJob) -> Role:
    one_step = job.settings.model_copy(update={"max_steps": 1})
    return Role(
        "reflector", lambda audience, room: PromptContext(job, "tools", room).write("reflector"), settings=one_step
    )


def _whole(reply: ModelReply) -> str:
    if reply.cut_off:
        raise ToolError("Your answer was cut off at the length limit. Give a shorter one.")
    return reply.text

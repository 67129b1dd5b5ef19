"""The agents' roles in an SDK run: the router, the rule reader, the docs writer and the evaluator."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field

from pawlwork.agent.events import Brief
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.editor.read_tools import make_read_tools
from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError, ToolError
from pawlwork.models.messages import ModelReply, ToolCall
from pawlwork.templates import render
from pawlwork.workflows.delivery.context.prompt_context import PromptContext
from pawlwork.workflows.delivery.rounds.editor import editor_role
from pawlwork.workflows.sdk.docs.rules import SdkDocs
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.retrieval import RetrievedDocument
from pawlwork.workflows.sdk.state import Evaluation
from pawlwork.workflows.sdk.wire.cases import applies_to, cases_for, rules_for
from pawlwork.workflows.sdk.wire.conformance import BusinessRule, Conformance, ConformanceCase

_SCORE = r"(100|[1-9]?[0-9])"
_ADVICE = r'(\{"text": "[^"\\\n]{10,200}"\})?'
# The embedded engine constrains a small model's reply to these patterns. The keys are the prompts' names.
_REPLY_PATTERNS = {
    "rules": r'\{"rules": \[(\{"operation": "\w+", "parameter": "\w+", "sends": "[^"\\\n]{1,120}"\})?\]\}',
    "evaluator": rf'\{{"interface": {_SCORE}, "idiom": {_SCORE}, "docs": {_SCORE}, "advice": \[{_ADVICE}\]\}}',
}


class Route(FrozenModel):
    """Choose the workflow and its operations, or ask. This ends your turn."""

    workflow: Literal["new", "update"] | None = Field(None, description="Leave it out if you ask")
    operations: list[str] = Field(default_factory=list, max_length=500)
    question: str | None = Field(None, max_length=2000, description="Only if the request could mean several things")


class Additions(FrozenModel):
    """Submit what the rules add to the description. This ends your turn."""

    rules: list[BusinessRule] = Field(default_factory=list, max_length=100)
    client: dict[str, str] = Field(
        default_factory=dict, description="A made-up value for each new setting of the client"
    )
    cases: list[ConformanceCase] = Field(
        default_factory=list, max_length=30, description="Only for what no rule can say"
    )


def merge_conformance(existing: Conformance, additions: Conformance | Additions) -> Conformance:
    """Additions can add and replace rules and cases, but never remove one."""
    rules = {(rule.operation, rule.parameter): rule for rule in existing.rules + additions.rules}
    cases = {(case.operation, case.name): case for case in existing.cases + additions.cases}
    client = additions.client | existing.client
    return Conformance(client=client, rules=list(rules.values()), cases=list(cases.values()))


def router_role(job: SdkJob, answers: Sequence[tuple[str, str]]) -> Role:
    """`answers` has the router's earlier questions, each with the user's answer."""

    def validate(route: Route) -> None:
        if route.question:
            return
        if not route.workflow or not job.project.description.select_operations(route.operations):
            raise PawlError("Give a workflow and its operations, or a question.")

    submit = _submit_tool("submit_route", Route, validate)
    return _submitting_role(
        job, "planner", "router", submit, {"operations": job.project.operations, "answers": answers}
    )


def rule_reader_role(job: SdkJob, operation: Operation, documents: Sequence[RetrievedDocument]) -> Role:
    committed = job.committed_project.conformance

    def validate(additions: Additions) -> None:
        merged = merge_conformance(committed, additions)
        cases_for(operation, merged)  # Raises if a rule has a placeholder without a value.
        entries: list[BusinessRule | ConformanceCase] = [*additions.rules, *additions.cases]
        for entry in entries:
            if "*" in entry.operation or not applies_to(entry, operation):
                raise PawlError(f"Each rule and case must name the operation {operation.name}.")
        for rule in additions.rules:
            if rule not in rules_for(operation, merged):
                raise PawlError(f"{operation.name} has no parameter or field called {rule.parameter}.")

    values = {
        "operation": operation,
        "documents": documents,
        "existing_rules": rules_for(operation, committed),
        "client": committed.client,
    }
    return _submitting_role(job, "planner", "rules", _submit_tool("submit_rules", Additions, validate), values)


def docs_writer_role(job: SdkJob, operation: Operation) -> Role:
    """The editor's role, with the task of writing the operation's page."""
    sdk = job.sdk
    workspace_files = job.open_workspace().files

    def write_brief(audience: Audience, room: int) -> Brief:
        files = job.repository.files(job.state.tree)
        sdk_files = sdk.select_files(files.entries)
        pages = [path for path in sdk_files if path.startswith(sdk.docs_folder)]
        path = SdkDocs(job.project, sdk, files).path_of(operation)
        page_exists = path in pages
        sample_text = None
        if page_exists:
            sample_text = workspace_files.text_or_none(path)
        elif pages:
            sample_text = workspace_files.text_or_none(pages[0])
        values = {
            "sdk": sdk,
            "operation": operation,
            "path": path,
            "page_exists": page_exists,
            "sample_text": sample_text,
            "facts": PromptContext(job, audience, room),
            "state": job.state,
            "project": job.project,
        }
        return Brief(
            system=render(__package__, "writer", part="system", **values),
            prompt=job.mask(render(__package__, "writer", part="prompt", **values)),
            shown=[path] if page_exists else [],
        )

    run_command = partial(job.open_workspace().run_command, job.sandbox_config)
    return replace(editor_role(job, run_command), write_brief=write_brief)


def evaluator_role(job: SdkJob) -> Role:
    def validate(evaluation: Evaluation) -> None:
        if evaluation.score < job.settings.sdk_threshold and not evaluation.advice:
            raise PawlError(f"A score under {job.settings.sdk_threshold} needs advice that says what to change.")

    diff = job.repository.diff(job.state.base_tree, job.state.tree).decode(errors="replace")
    read_tools = make_read_tools(job.open_workspace().files)
    submit = _submit_tool("submit_evaluation", Evaluation, validate)
    return _submitting_role(job, "reviewer", "evaluator", submit, {"diff": diff}, read_tools)


def _submit_tool(name: str, arguments: type[BaseModel], validate: Callable[[Any], None]) -> Tool[Any]:
    async def accept(submission: BaseModel) -> str:
        try:
            validate(submission)
        except PawlError as error:
            raise ToolError(str(error)) from None
        return "Received."

    return Tool(name, "conclude", arguments, accept)


def _submitting_role(
    job: SdkJob,
    name: str,
    prompt: str,
    submit: Tool[Any],
    prompt_values: Mapping[str, object],
    other_tools: Sequence[Tool[Any]] = (),
) -> Role:
    """A role that ends by calling `submit`. A model without tools replies with the same arguments as JSON."""

    def write_brief(audience: Audience, room: int) -> Brief:
        values = {"state": job.state, "room": room, "audience": audience, "submit": submit.spec, **prompt_values}
        return Brief(
            system=render(__package__, prompt, part="system", **values),
            prompt=job.mask(render(__package__, prompt, part="prompt", **values)),
            pattern=_REPLY_PATTERNS.get(prompt) if audience == "text" else None,
        )

    def parse_text_reply(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        for brace in re.finditer(r"\{", reply.text):
            try:
                arguments, _ = json.JSONDecoder(strict=False).raw_decode(reply.text, brace.start())
                return [ToolCall.from_arguments(submit.name, arguments)]
            except (ValueError, RecursionError):
                continue
        raise ToolError("Answer with one JSON object.")

    tools = [*other_tools, submit]
    return Role(name, write_brief, tools, parse_text_reply, must_submit=True, settings=job.settings, mask=job.mask)

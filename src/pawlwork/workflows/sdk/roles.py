"""The router, the reader of rules, the writer of docs and the evaluator."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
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
from pawlwork.workflows.delivery.rounds import editor as delivery
from pawlwork.workflows.sdk.docs.pages import page_path_for
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.retrieval import RetrievedDocument
from pawlwork.workflows.sdk.state import Evaluation
from pawlwork.workflows.sdk.wire.cases import cases_for, covers, rules_for
from pawlwork.workflows.sdk.wire.conformance import BusinessRule, Conformance, ConformanceCase

_SCORE = r"(100|[1-9]?[0-9])"
_ADVICE = r'(\{"text": "[^"\\\n]{10,200}"\})?'
# Shapes that the embedded engine holds a small model to.
_SHAPES = {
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


def merge_conformance(stored: Conformance, additions: Conformance | Additions) -> Conformance:
    """A model can add and replace, and never take away."""
    rules = {(each.operation, each.parameter): each for each in (*stored.rules, *additions.rules)}
    cases = {(each.operation, each.name): each for each in (*stored.cases, *additions.cases)}
    return Conformance(client=additions.client | stored.client, rules=list(rules.values()), cases=list(cases.values()))


def _concluding(
    job: SdkJob, name: str, prompt: str, submit: Tool[Any], reading: Sequence[Tool[Any]] = (), **values: object
) -> Role:
    def brief(audience: Audience, room: int) -> Brief:
        known = {"state": job.state, "room": room, "audience": audience, "submit": submit.spec, **values}
        system, first = (render(__package__, prompt, part=part, **known) for part in ("system", "prompt"))
        return Brief(system=system, prompt=job.mask(first), pattern=_SHAPES.get(prompt) if audience == "text" else None)

    def read_text(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        for start in re.finditer(r"\{", reply.text):
            with suppress(ValueError, RecursionError):
                return [
                    ToolCall.from_arguments(submit.name, json.JSONDecoder().raw_decode(reply.text, start.start())[0])
                ]
        raise ToolError("Answer with one JSON object.")

    return Role(name, brief, [*reading, submit], read_text, must_submit=True, settings=job.settings, mask=job.mask)


def _submitting(name: str, kind: type[BaseModel], check: Callable[[Any], None]) -> Tool[Any]:
    async def accept(call: BaseModel) -> str:
        try:
            check(call)
        except PawlError as error:
            raise ToolError(str(error)) from None
        return "Received."

    return Tool(name, "conclude", kind, accept)


def router(job: SdkJob, answers: Sequence[tuple[str, str]]) -> Role:
    def check(route: Route) -> None:
        if not route.question and not (route.workflow and job.project.description.select_operations(route.operations)):
            raise PawlError("Give a workflow and its operations, or a question.")

    submit = _submitting("submit_route", Route, check)
    return _concluding(job, "planner", "router", submit, operations=job.project.operations, answers=answers)


def rule_reader(job: SdkJob, operation: Operation, found: Sequence[RetrievedDocument]) -> Role:
    stored = job.stored_project.conformance

    def check(additions: Additions) -> None:
        cases_for(operation, whole := merge_conformance(stored, additions))
        added: list[BusinessRule | ConformanceCase] = [*additions.rules, *additions.cases]
        if not all(covers(each, operation) and "*" not in each.operation for each in added):
            raise PawlError(f"Each rule and case must name the operation {operation.name}.")
        for idle in (each for each in additions.rules if each not in rules_for(operation, whole)):
            raise PawlError(f"{operation.name} has no parameter or field called {idle.parameter}.")

    values = {"operation": operation, "found": found, "stored": rules_for(operation, stored), "client": stored.client}
    return _concluding(job, "planner", "rules", _submitting("submit_rules", Additions, check), (), **values)


def writer(job: SdkJob, operation: Operation) -> Role:
    """The editor, with another task and a fresh context."""
    (sdk,), files = job.sdks, job.open_workspace().files

    def brief(audience: Audience, room: int) -> Brief:
        pages = [
            path for path in sdk.select_files(job.repository.files(job.state.tree).entries) if path.startswith(sdk.docs)
        ]
        path = page_path_for(sdk, operation)
        model = path if path in pages else next(iter(pages), None)
        values = {
            "sdk": sdk,
            "operation": operation,
            "path": path,
            "model": model,
            "model_text": model and files.text_or_none(model),
        }
        values |= {"facts": PromptContext(job, audience, room), "state": job.state, "project": job.project}
        system, first = (render(__package__, "writer", part=part, **values) for part in ("system", "prompt"))
        return Brief(system=system, prompt=job.mask(first), shown=[path] * (path in pages))

    return replace(delivery.editor_role(job), write_brief=brief)


def evaluator(job: SdkJob) -> Role:
    def check(evaluation: Evaluation) -> None:
        if evaluation.score < job.settings.sdk_threshold and not evaluation.advice:
            raise PawlError(f"A score under {job.settings.sdk_threshold} needs advice that says what to change.")

    values = {"diff": job.repository.diff(job.state.base_tree, job.state.tree).decode(errors="replace")}
    reading = make_read_tools(job.open_workspace().files)
    return _concluding(
        job, "reviewer", "evaluator", _submitting("submit_evaluation", Evaluation, check), reading, **values
    )

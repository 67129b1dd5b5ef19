"""SDK operations. The result is examined anew, under the case's own rules."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pawlwork.agent.events import ConversationOpened
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import AttemptSlot, EvalAttempt, FailureCause, Harness, failure_cause, usage_scores
from pawlwork.evals.indexes import fill, with_eval_index
from pawlwork.evals.projects import (
    copy_repository,
    create_case_repository,
    final_tree,
    free_trees,
    isolate_settings,
    prepare_models,
    run_until_stopped,
)
from pawlwork.evals.suites import SdkCase
from pawlwork.gate.execution.workdir import announce_nothing
from pawlwork.text import one_line
from pawlwork.workflows.sdk.checks.survey import Survey
from pawlwork.workflows.sdk.launch import SdkRequest, load_committed_project, sdk_launch
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.roles import merge_conformance
from pawlwork.workflows.sdk.setup import knowledge_sources
from pawlwork.workflows.sdk.state import SdkState
from pawlwork.workflows.sdk.wire.conformance import Conformance
from pawlwork.workspace.git.repository import Repository


class SdkHarness(Harness[SdkCase]):
    metrics = ("delivered", "false_delivery", "tokens", "cost", "seconds")

    def _settings(self, checkout: Path | None) -> Settings:
        return isolate_settings(self.conditions.settings(self.suite, checkout), self.conditions.with_loop)

    async def open(self) -> None:
        prepare_models("run", self._settings(None))

    async def check(self, case: SdkCase) -> None:
        repository = await create_case_repository(self.suite, case, self.folder_of(case) / "source")
        repository.checkout("reset", "--quiet", "--hard")
        project = load_committed_project(repository, self._settings(repository.root))
        if any(sdk.root != repository.root for sdk in project.select_sdks(case.languages)):
            raise PawlError("Its SDKs must all be in the case's own repository.")
        sdk_launch(_wish(case), project)

    async def attempt(self, case: SdkCase, slot: AttemptSlot) -> EvalAttempt:
        root = slot.folder / "project"
        repository = Repository.find(root) if slot.run else await copy_repository(self.folder_of(case) / "source", root)
        settings = with_eval_index(self._settings(root), "sdk", str(slot.folder))
        project = load_committed_project(repository, settings.model_copy(update={"sdk_index": settings.kb_index}))
        await asyncio.to_thread(fill, settings, knowledge_sources(project), self.say)
        state: SdkState = await run_until_stopped(self, slot, lambda: sdk_launch(_wish(case), project))
        if failure_cause(state) == "unavailable":
            return EvalAttempt(cause="unavailable", detail=state.message, run=state.id)
        is_delivered = state.status == "delivered"
        objection = await self._objection(case, project, state, slot) if is_delivered else state.message
        free_trees(self, repository)
        scores = usage_scores(state) | {"delivered": is_delivered, "false_delivery": is_delivered and bool(objection)}
        if not objection:
            return EvalAttempt(passed=True, run=state.id, scores=scores)
        return EvalAttempt(cause=await self._cause(case, state), detail=objection, run=state.id, scores=scores)

    async def _objection(self, case: SdkCase, project: SdkProject, state: SdkState, slot: AttemptSlot) -> str:
        held = replace(project, conformance=merge_conformance(project.conformance, Conformance(rules=case.rules)))
        survey = Survey(held, self.journal.home, slot.folder / "logs", announce_nothing, lambda line: None)
        trees = {held.home: (state.base, final_tree(Repository.find(held.home), state))}
        operations = held.description.select_operations(case.operations)
        for report in await survey.reports(held.select_sdks(case.languages), trees, operations, ["static", "wire"]):
            for name in (each.name for each in operations if report.standing(each.name) != "consistent"):
                return one_line(f"It was delivered. {(report.problems_of([name]) or report.problems)[0].headline}", 400)
        return ""

    async def _cause(self, case: SdkCase, state: SdkState) -> FailureCause:
        if cause := "needed a person" if state.status == "waiting" else failure_cause(state):
            return cause
        approved = [each.model_dump(exclude={"source"}) for each in state.conformance.rules]
        for rule in (each for each in case.rules if each.model_dump(exclude={"source"}) not in approved):
            prompts = [
                each.brief.prompt
                for each in await self.journal.events(state.id)
                if isinstance(each, ConversationOpened)
            ]
            return "not read" if any(rule.source in prompt for prompt in prompts) else "not retrieved"
        return "wrong answer"


def _wish(case: SdkCase) -> SdkRequest:
    return SdkRequest(case.request, case.operations, case.languages, approves_itself=True)

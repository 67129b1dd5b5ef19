"""SDK operations. The result is examined anew, under the case's own rules."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pawlwork.agent.events import Opened
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import Attempt, Bench, Cause, Slot, cause_in, spending_of
from pawlwork.evals.indexes import fill, with_own_index
from pawlwork.evals.projects import contained, copy_of, final_tree, free_trees, lay_out, ready_models, run_to_rest
from pawlwork.evals.suites import SdkCase
from pawlwork.evidence.stage import unannounced
from pawlwork.sdk.project import Project
from pawlwork.sdk.surveying import Survey
from pawlwork.sdk.wire.conformance import Conformance
from pawlwork.text import one_line
from pawlwork.workflows.sdk.launch import Wish, committed_project, top_launch
from pawlwork.workflows.sdk.roles import merged
from pawlwork.workflows.sdk.setting_up import sources_of
from pawlwork.workflows.sdk.state import SdkState
from pawlwork.workspace.repository import Repository


class SdkBench(Bench[SdkCase]):
    metrics = ("delivered", "false_delivery", "tokens", "cost", "seconds")

    def _settings(self, checkout: Path | None) -> Settings:
        return contained(self.conditions.settings(self.suite, checkout), self.conditions.with_loop)

    async def open(self) -> None:
        ready_models("run", self._settings(None))

    async def check(self, case: SdkCase) -> None:
        repository = await lay_out(self.suite, case, self.folder_of(case) / "source")
        repository.checkout("reset", "--quiet", "--hard")
        project = committed_project(repository, self._settings(repository.root))
        if any(sdk.root != repository.root for sdk in project.chosen(case.languages)):
            raise PawlError("Its SDKs must all be in the case's own repository.")
        top_launch(_wish(case), project)

    async def attempt(self, case: SdkCase, slot: Slot) -> Attempt:
        root = slot.folder / "project"
        repository = Repository.find(root) if slot.run else await copy_of(self.folder_of(case) / "source", root)
        settings = with_own_index(self._settings(root), "sdk", str(slot.folder))
        project = committed_project(repository, settings.model_copy(update={"sdk_index": settings.kb_index}))
        await asyncio.to_thread(fill, settings, sources_of(project), self.say)
        state: SdkState = await run_to_rest(self, slot, lambda: top_launch(_wish(case), project))
        if cause_in(state) == "unavailable":
            return Attempt(cause="unavailable", detail=state.message, run=state.id)
        is_delivered = state.status == "delivered"
        objection = await self._objection(case, project, state, slot) if is_delivered else state.message
        free_trees(self, repository)
        scores = spending_of(state) | {"delivered": is_delivered, "false_delivery": is_delivered and bool(objection)}
        if not objection:
            return Attempt(passed=True, run=state.id, scores=scores)
        return Attempt(cause=await self._cause(case, state), detail=objection, run=state.id, scores=scores)

    async def _objection(self, case: SdkCase, project: Project, state: SdkState, slot: Slot) -> str:
        held = replace(project, conformance=merged(project.conformance, Conformance(rules=case.rules)))
        survey = Survey(held, self.journal.home, slot.folder / "logs", unannounced, lambda line: None)
        trees = {held.home: (state.base, final_tree(Repository.find(held.home), state))}
        operations = held.description.matching(case.operations)
        for report in await survey.reports(held.chosen(case.languages), trees, operations, ["static", "wire"]):
            for name in (each.name for each in operations if report.standing(each.name) != "consistent"):
                return one_line(f"It was delivered. {(report.of([name]) or report.problems)[0].headline}", 400)
        return ""

    async def _cause(self, case: SdkCase, state: SdkState) -> Cause:
        if cause := "needed a person" if state.status == "waiting" else cause_in(state):
            return cause
        approved = [each.model_dump(exclude={"source"}) for each in state.conformance.rules]
        for rule in (each for each in case.rules if each.model_dump(exclude={"source"}) not in approved):
            prompts = [each.brief.prompt for each in await self.journal.events(state.id) if isinstance(each, Opened)]
            return "not read" if any(rule.source in prompt for prompt in prompts) else "not retrieved"
        return "wrong answer"


def _wish(case: SdkCase) -> Wish:
    return Wish(case.request, case.operations, case.languages, approves_itself=True)

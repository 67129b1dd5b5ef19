"""The harness for SDK operations. A delivery is checked again, under the case's own business rules."""

import asyncio
from dataclasses import replace

from pawlwork.agent.events import ConversationOpened
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import EvalAttempt, FailureCause, failure_cause, usage_scores
from pawlwork.evals.harnesses.base import AttemptSlot
from pawlwork.evals.harnesses.projects import ProjectHarness, delivery_scores, final_tree
from pawlwork.evals.indexes import index_sources, with_eval_index
from pawlwork.evals.suites import SdkCase
from pawlwork.gate.context import announce_nothing
from pawlwork.text import one_line
from pawlwork.workflows.sdk.checks.survey import Survey
from pawlwork.workflows.sdk.gaps import gaps_as_problems, without_baseline
from pawlwork.workflows.sdk.indexing import knowledge_sources
from pawlwork.workflows.sdk.launch import SdkRequest, load_committed_project, sdk_launch
from pawlwork.workflows.sdk.problems.baseline import Baseline
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.roles import merge_conformance
from pawlwork.workflows.sdk.state import SdkState
from pawlwork.workflows.sdk.wire.cases import describe_unused
from pawlwork.workflows.sdk.wire.conformance import Conformance
from pawlwork.workspace.git.repository import Repository


class SdkHarness(ProjectHarness[SdkCase]):
    metrics = ("delivered", "false_delivery", "tokens", "cost", "seconds")

    async def open(self) -> None:
        self.prepare_models("run")

    async def validate(self, case: SdkCase) -> None:
        repository = await self.create_source_repository(case)
        repository.checkout("reset", "--quiet", "--hard")
        project = load_committed_project(repository, self.isolated_settings(repository.root))
        if any(sdk.root != repository.root for sdk in project.select_sdks(case.languages)):
            raise PawlError("Its SDKs must all be in the case's own repository.")
        if unused := describe_unused(project.description, Conformance(rules=case.rules)):
            raise PawlError(f"Nothing in the API matches {unused[0]}. Correct its names.")
        sdk_launch(_request_for(case), project)  # Raises if the run could not start.

    async def attempt(self, case: SdkCase, slot: AttemptSlot) -> EvalAttempt:
        repository = await self.open_attempt_repository(case, slot)
        settings = with_eval_index(self.isolated_settings(repository.root), "sdk", str(slot.folder))
        project = load_committed_project(repository, settings.model_copy(update={"sdk_index": settings.kb_index}))
        await asyncio.to_thread(index_sources, settings, knowledge_sources(project), self.log)
        state: SdkState = await self.run_until_stopped(slot, lambda: sdk_launch(_request_for(case), project))
        if failure_cause(state) == "unavailable":
            return EvalAttempt(cause="unavailable", detail=state.message, run=state.id)
        failure = state.message
        if state.status == "delivered":
            failure = await self._check_delivery(case, project, state, slot)
        self.remove_gate_trees(repository)
        scores = usage_scores(state) | delivery_scores(state, has_passed=not failure)
        if not failure:
            return EvalAttempt(passed=True, run=state.id, scores=scores)
        return EvalAttempt(cause=await self._diagnose(case, state), detail=failure, run=state.id, scores=scores)

    async def _check_delivery(self, case: SdkCase, project: SdkProject, state: SdkState, slot: AttemptSlot) -> str:
        """Returns the first problem, or an empty string if the operations are consistent."""
        own = Conformance(client=case.client, rules=case.rules)
        project = replace(project, conformance=merge_conformance(project.conformance, own))
        logs = slot.folder / "logs"
        survey = Survey(
            project, self.journal.home, logs, announce_nothing, lambda line: None, may_use_builtin_driver=True
        )
        trees = {project.home: (state.base, final_tree(Repository.find(project.home), state))}
        operations = project.description.select_operations(case.operations)
        reports = await survey.reports(project.select_sdks(case.languages), trees, operations, ["static", "wire"])
        if case.request == "update":
            baseline = Baseline.read(project.home / project.settings.sdk_baseline)
            reports = [without_baseline(report, baseline, operations) for report in reports]
        for report in reports:
            for operation in operations:
                if report.standing(operation.name) != "consistent":
                    problems = report.problems_of([operation.name]) or [*report.problems, *gaps_as_problems(report)]
                    return one_line(f"It was delivered. {problems[0].headline}", 400)
        return ""

    async def _diagnose(self, case: SdkCase, state: SdkState) -> FailureCause:
        if state.status == "waiting":
            return "needed a person"
        cause = failure_cause(state)
        if cause:
            return cause
        approved = [rule.model_dump(exclude={"source"}) for rule in state.conformance.rules]
        missed = [rule for rule in case.rules if rule.model_dump(exclude={"source"}) not in approved]
        if not missed or not missed[0].source:
            return "wrong answer"
        for event in await self.journal.events(state.id):
            if isinstance(event, ConversationOpened) and missed[0].source in event.brief.prompt:
                return "not read"
        return "not retrieved"


def _request_for(case: SdkCase) -> SdkRequest:
    return SdkRequest(case.request, case.operations, case.languages, approves_itself=True)

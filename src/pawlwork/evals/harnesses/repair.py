"""Repair tasks. The hidden checks run once the run is over, so the agent learns nothing of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pawlwork.agent.events import ConversationOpened, ToolStarted
from pawlwork.config.loader import SettingValues
from pawlwork.config.settings import Settings
from pawlwork.engine.events import Event
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import AttemptSlot, EvalAttempt, FailureCause, Harness, failure_cause, usage_scores
from pawlwork.evals.hidden_checks import objection_to, with_solution
from pawlwork.evals.projects import (
    copy_repository,
    create_case_repository,
    final_tree,
    free_trees,
    isolate_settings,
    prepare_models,
    run_until_stopped,
)
from pawlwork.evals.suites import RepairCase
from pawlwork.telemetry.rounds import RoundRecord, read_rounds
from pawlwork.workflows.delivery.launch import RunRequest, build_launch, validate_goal
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository


class RepairHarness(Harness[RepairCase]):
    metrics = ("delivered", "false_delivery", "rounds", "tokens", "cost", "seconds")

    def _settings(self, case: RepairCase | None, checkout: Path | None) -> Settings:
        own: SettingValues = case.model_dump(include={"checks", "setup"}, exclude_defaults=True) if case else {}
        return isolate_settings(self.conditions.settings(self.suite, checkout, own), self.conditions.with_loop)

    def _source(self, case: RepairCase) -> Path:
        return self.folder_of(case) / "source"

    async def open(self) -> None:
        prepare_models("goal", self._settings(None, None))

    async def check(self, case: RepairCase) -> None:
        repository = await create_case_repository(self.suite, case, self._source(case))
        settings, tree = self._settings(case, None), repository.tree_of(repository.head() or "")
        logs = self.folder_of(case) / "logs"
        try:
            if not await objection_to(case, repository, tree, settings, logs / "base"):
                raise PawlError("Its hidden checks pass before any work, so they prove nothing.")
            solved = case.solution and with_solution(case, repository)
            if solved and (objection := await objection_to(case, repository, solved, settings, logs / "solution")):
                raise PawlError(f"Its own solution does not pass here, so it needs a `setup`: {objection}")
        finally:
            free_trees(self, repository)

    async def attempt(self, case: RepairCase, slot: AttemptSlot) -> EvalAttempt:
        root = slot.folder / "project"
        repository = Repository.find(root) if slot.run else await copy_repository(self._source(case), root)

        def launch() -> Launch:
            return build_launch(RunRequest("goal", validate_goal(case.prompt)), repository, self._settings(case, root))

        state: DeliveryState = await run_until_stopped(self, slot, launch)
        if failure_cause(state) == "unavailable":
            return EvalAttempt(cause="unavailable", detail=state.message, run=state.id)
        events, is_delivered = await self.journal.events(state.id), state.status == "delivered"
        rounds = read_rounds(events)
        # Without the loop, nothing would have undone a round that the gate disliked.
        tree = rounds[0].tree if rounds and not self.conditions.with_loop else final_tree(repository, state)
        objection = await objection_to(case, repository, tree, self._settings(case, None), slot.folder / "logs")
        free_trees(self, repository)
        scores = usage_scores(state) | {"rounds": state.round.number}
        if self.conditions.with_loop:
            scores |= {"delivered": is_delivered, "false_delivery": is_delivered and bool(objection)}
        if not objection:
            return EvalAttempt(passed=True, run=state.id, scores=scores)
        cause, why = self._cause(case, repository, state, events, rounds)
        return EvalAttempt(cause=cause, detail=f"{why} {objection}".strip(), run=state.id, scores=scores)

    def _cause(
        self,
        case: RepairCase,
        repository: Repository,
        state: DeliveryState,
        events: Sequence[Event[Any]],
        rounds: Sequence[RoundRecord],
    ) -> tuple[FailureCause, str]:
        if state.status == "waiting":
            return "needed a person", state.message
        if cause := failure_cause(state):
            return cause, state.message
        wanted = repository.changed_paths(state.base_tree, with_solution(case, repository)) if case.solution else []
        wanted = [path for path in wanted if path in repository.files(state.base_tree).entries]
        trees = {state.tree, *(each.tree for each in rounds)} - {state.base_tree}
        seen = [path for tree in trees for path in repository.changed_paths(state.base_tree, tree)]
        seen += [path for event in events if isinstance(event, ConversationOpened) for path in event.brief.shown]
        seen += [event.subject for event in events if isinstance(event, ToolStarted)]
        if wanted and not state.settings.has_outside_agent and not any(p in each for p in wanted for each in seen):
            return "not read", f"It never opened {', '.join(wanted[:3])}."
        if state.tree == state.base_tree:
            return "wrong answer", "All its changes were undone." if trees else "It changed nothing."
        return "wrong answer", "It was delivered." if state.status == "delivered" else ""

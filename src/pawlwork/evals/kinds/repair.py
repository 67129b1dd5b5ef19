"""Repair tasks. The hidden checks run once the run is over, so the agent learns nothing of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pawlwork.agent.events import Opened, ToolStarted
from pawlwork.config.loading import Values
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import Attempt, Bench, Cause, Slot, cause_in, spending_of
from pawlwork.evals.hidden_checks import objection_to, with_solution
from pawlwork.evals.projects import contained, copy_of, final_tree, free_trees, lay_out, ready_models, run_to_rest
from pawlwork.evals.suites import RepairCase
from pawlwork.insight.rounds import RoundRecord, rounds_in
from pawlwork.runs.events import Event
from pawlwork.runs.workflow import Launch
from pawlwork.workflows.delivery.launch import Order, checked_goal, plan_launch
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.repository import Repository


class RepairBench(Bench[RepairCase]):
    metrics = ("delivered", "false_delivery", "rounds", "tokens", "cost", "seconds")

    def _settings(self, case: RepairCase | None, checkout: Path | None) -> Settings:
        own: Values = case.model_dump(include={"checks", "setup"}, exclude_defaults=True) if case else {}
        return contained(self.conditions.settings(self.suite, checkout, own), self.conditions.with_loop)

    def _source(self, case: RepairCase) -> Path:
        return self.folder_of(case) / "source"

    async def open(self) -> None:
        ready_models("goal", self._settings(None, None))

    async def check(self, case: RepairCase) -> None:
        repository = await lay_out(self.suite, case, self._source(case))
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

    async def attempt(self, case: RepairCase, slot: Slot) -> Attempt:
        root = slot.folder / "project"
        repository = Repository.find(root) if slot.run else await copy_of(self._source(case), root)

        def launch() -> Launch:
            return plan_launch(Order("goal", checked_goal(case.prompt)), repository, self._settings(case, root))

        state: DeliveryState = await run_to_rest(self, slot, launch)
        if cause_in(state) == "unavailable":
            return Attempt(cause="unavailable", detail=state.message, run=state.id)
        events, is_delivered = await self.journal.events(state.id), state.status == "delivered"
        rounds = rounds_in(events)
        # Without the loop, nothing would have undone a round that the gate disliked.
        tree = rounds[0].tree if rounds and not self.conditions.with_loop else final_tree(repository, state)
        objection = await objection_to(case, repository, tree, self._settings(case, None), slot.folder / "logs")
        free_trees(self, repository)
        scores = spending_of(state) | {"rounds": state.round.number}
        if self.conditions.with_loop:
            scores |= {"delivered": is_delivered, "false_delivery": is_delivered and bool(objection)}
        if not objection:
            return Attempt(passed=True, run=state.id, scores=scores)
        cause, why = self._cause(case, repository, state, events, rounds)
        return Attempt(cause=cause, detail=f"{why} {objection}".strip(), run=state.id, scores=scores)

    def _cause(
        self,
        case: RepairCase,
        repository: Repository,
        state: DeliveryState,
        events: Sequence[Event[Any]],
        rounds: Sequence[RoundRecord],
    ) -> tuple[Cause, str]:
        if state.status == "waiting":
            return "needed a person", state.message
        if cause := cause_in(state):
            return cause, state.message
        wanted = repository.changed(state.base_tree, with_solution(case, repository)) if case.solution else []
        wanted = [path for path in wanted if path in repository.files(state.base_tree).entries]
        trees = {state.tree, *(each.tree for each in rounds)} - {state.base_tree}
        seen = [path for tree in trees for path in repository.changed(state.base_tree, tree)]
        seen += [path for event in events if isinstance(event, Opened) for path in event.brief.shown]
        seen += [event.subject for event in events if isinstance(event, ToolStarted)]
        if wanted and not state.settings.has_outside_agent and not any(p in each for p in wanted for each in seen):
            return "not read", f"It never opened {', '.join(wanted[:3])}."
        if state.tree == state.base_tree:
            return "wrong answer", "All its changes were undone." if trees else "It changed nothing."
        return "wrong answer", "It was delivered." if state.status == "delivered" else ""

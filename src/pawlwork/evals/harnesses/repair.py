"""The harness for repair tasks. The hidden checks run after the run has ended, so the agent learns nothing of them."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pawlwork.agent.events import ConversationOpened, ToolStarted
from pawlwork.config.settings import Settings
from pawlwork.engine.events import Event
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import EvalAttempt, FailureCause, failure_cause, usage_scores
from pawlwork.evals.harnesses.base import AttemptSlot
from pawlwork.evals.harnesses.hidden_checks import run_hidden_checks, solution_tree
from pawlwork.evals.harnesses.projects import ProjectHarness, delivery_scores, final_tree
from pawlwork.evals.suites import RepairCase
from pawlwork.telemetry.rounds import read_rounds
from pawlwork.workflows.delivery.launch import RunRequest, build_launch, validate_goal
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository


class RepairHarness(ProjectHarness[RepairCase]):
    metrics = ("delivered", "false_delivery", "rounds", "tokens", "cost", "seconds")

    def _case_settings(self, case: RepairCase, checkout: Path | None = None) -> Settings:
        return self.isolated_settings(checkout, case.model_dump(include={"checks", "setup"}, exclude_defaults=True))

    async def open(self) -> None:
        self.prepare_models("goal")

    async def validate(self, case: RepairCase) -> None:
        """The hidden checks must fail on the base, and pass on the solution if the case has one."""
        repository = await self.create_source_repository(case)
        settings = self._case_settings(case)
        base = repository.tree_of(repository.head() or "")
        logs = self.folder_of(case) / "logs"
        try:
            if not await run_hidden_checks(case, repository, base, settings, logs / "base"):
                raise PawlError("Its hidden checks pass before any work, so they prove nothing.")
            if case.solution:
                solved = solution_tree(case, repository)
                failure = await run_hidden_checks(case, repository, solved, settings, logs / "solution")
                if failure:
                    raise PawlError(f"Its own solution does not pass here, so it needs a `setup`: {failure}")
        finally:
            self.remove_gate_trees(repository)

    async def attempt(self, case: RepairCase, slot: AttemptSlot) -> EvalAttempt:
        repository = await self.open_attempt_repository(case, slot)

        def make_launch() -> Launch:
            request = RunRequest("goal", validate_goal(case.prompt))
            return build_launch(request, repository, self._case_settings(case, repository.root))

        state: DeliveryState = await self.run_until_stopped(slot, make_launch)
        if failure_cause(state) == "unavailable":
            return EvalAttempt(cause="unavailable", detail=state.message, run=state.id)
        events = await self.journal.events(state.id)
        rounds = read_rounds(events)
        tree = final_tree(repository, state)
        if rounds and not self.conditions.with_loop:
            tree = rounds[0].tree  # Without the loop, nothing would have undone a round that failed the gate.
        failure = await run_hidden_checks(case, repository, tree, self._case_settings(case), slot.folder / "logs")
        self.remove_gate_trees(repository)

        scores = usage_scores(state) | {"rounds": state.round.number}
        if self.conditions.with_loop:
            scores |= delivery_scores(state, has_passed=not failure)
        if not failure:
            return EvalAttempt(passed=True, run=state.id, scores=scores)
        cause, explanation = _diagnose(case, repository, state, events)
        return EvalAttempt(cause=cause, detail=f"{explanation} {failure}".strip(), run=state.id, scores=scores)


def _diagnose(
    case: RepairCase, repository: Repository, state: DeliveryState, events: Sequence[Event[Any]]
) -> tuple[FailureCause, str]:
    """Returns the cause of a failed attempt, and a sentence that explains it."""
    if state.status == "waiting":
        return "needed a person", state.message
    cause = failure_cause(state)
    if cause:
        return cause, state.message

    edited_trees = {state.tree, *(record.tree for record in read_rounds(events))} - {state.base_tree}
    touched = _files_and_tool_arguments(events)
    for tree in edited_trees:
        touched += repository.changed_paths(state.base_tree, tree)
    needed = _files_that_the_solution_edits(case, repository, state.base_tree)
    has_seen_one = any(path in text for path, text in product(needed, touched))
    if needed and not has_seen_one and not state.settings.has_outside_agent:
        return "not read", f"It never opened {', '.join(needed[:3])}."

    if state.tree == state.base_tree and edited_trees:
        return "wrong answer", "All its changes were undone."
    if state.tree == state.base_tree:
        return "wrong answer", "It changed nothing."
    if state.status == "delivered":
        return "wrong answer", "It was delivered."
    return "wrong answer", ""


def _files_that_the_solution_edits(case: RepairCase, repository: Repository, base: str) -> list[str]:
    """Leaves out the files that it creates."""
    if not case.solution:
        return []
    existing = repository.files(base).entries
    return [path for path in repository.changed_paths(base, solution_tree(case, repository)) if path in existing]


def _files_and_tool_arguments(events: Sequence[Event[Any]]) -> list[str]:
    """Returns the files that prompts showed, and the main argument of each tool call."""
    texts = []
    for event in events:
        if isinstance(event, ConversationOpened):
            texts += event.brief.shown
        elif isinstance(event, ToolStarted):
            texts.append(event.subject)
    return texts

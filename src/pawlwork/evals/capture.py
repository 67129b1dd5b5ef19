"""Turns a run into a case."""

from pathlib import Path
from typing import Any

from pawlwork.agent.events import ConversationOpened
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, RunSummary
from pawlwork.errors import PawlError
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.sdk.state import SDK, SdkState
from pawlwork.workspace.git.repository import Repository

Case = dict[str, Any]


async def capture_case(journal: Journal, run: RunSummary) -> tuple[str, Case]:
    """With the workflow that it is for. Secrets stay masked, since a suite is made to be committed."""
    if run["parent"]:
        raise PawlError(f"Run {run['id']} is a part of run {run['parent']}. Name that one.")
    if run["workflow"] == SUPPORT_WORKFLOW:
        return "support", await _question(journal, run)
    if run["workflow"] == SDK:
        return "sdk", _operations(await journal.state(run["id"], SdkState, sealed=True))
    state = await journal.state(run["id"], DeliveryState, sealed=True)
    case = _repair(state)
    return "repair", case | {name: journal.redactor.mask(case[name]) for name in ("hidden_patch", "solution")}


async def _question(journal: Journal, turn: RunSummary) -> Case:
    """Only an answer that nobody objected to says which pages are right. The account is left out."""
    openings = [each for each in await journal.events(turn["id"], sealed=True) if isinstance(each, ConversationOpened)]
    return {
        "question": turn["question"],
        "pages": [each["id"] for each in turn["sources"] if turn["vote"] != "down"],
        "history": [each.model_dump() for opened in openings[:1] for each in opened.brief.history],
    }


def _operations(state: SdkState) -> Case:
    if not (operations := state.named or [name for name in state.targets if name.strip()]):
        raise PawlError(f"Run {state.id} has worked on no operation, so it makes no case. Name another.")
    return {
        "repository": state.home,
        "commit": state.heads[state.home],
        "request": state.request if state.request in ("new", "update") else "fix",
        "operations": operations,
        "languages": state.languages,
        "rules": [each.model_dump(exclude_none=True) for each in state.conformance.rules],
    }


def _repair(state: DeliveryState) -> Case:
    """A delivery's tests become the hidden ones, and the rest of it the solution."""
    commands = [check.command for check in state.checks]
    if not commands:
        raise PawlError(f"Run {state.id} has no check, so nothing could score it. Name another.")
    repository, tests, solution = Repository.find(Path(state.checkout)), b"", b""
    if state.status == "delivered":
        source = HybridTrees(Change(repository, state.base_tree, state.tree), commands, (), ()).with_base_tests()
        solution = repository.diff(state.base_tree, source, "--binary")
        separate = set(repository.changed_paths(source, state.tree)) - set(
            repository.changed_paths(state.base_tree, source)
        )
        entries = repository.files(state.tree).entries
        with_tests = repository.edit_tree(state.base_tree, {path: entries.get(path) for path in separate})
        tests = repository.diff(state.base_tree, with_tests, "--binary")
    return {
        "prompt": "\n\n".join([state.goal, *state.instructions]),
        "repository": state.checkout,
        "commit": state.base,
        "setup": state.settings.setup,
        "checks": state.settings.checks,
        "hidden_checks": commands,
        "hidden_patch": tests.decode(errors="replace"),
        "solution": solution.decode(errors="replace"),
    }

"""Turns a finished run into a case, for `pawl eval add`."""

from pathlib import Path
from typing import Any

from pawlwork.agent.events import ConversationOpened
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, RunSummary
from pawlwork.errors import PawlError
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.sdk.state import DRIVER, SDK, WHOLE_SDK, SdkState
from pawlwork.workspace.git.repository import Repository

CaseTable = dict[str, Any]


async def capture_case(journal: Journal, run: RunSummary) -> tuple[str, CaseTable]:
    """Returns the suite's workflow and the case. Secrets stay masked, because a suite is meant to be committed."""
    if run["parent"]:
        raise PawlError(f"Run {run['id']} is a part of run {run['parent']}. Name that one.")
    if run["workflow"] == SUPPORT_WORKFLOW:
        return "support", await _support_case(journal, run)
    if run["workflow"] == SDK:
        return "sdk", _sdk_case(await journal.state(run["id"], SdkState, sealed=True))
    case = _repair_case(await journal.state(run["id"], DeliveryState, sealed=True))
    for key in ("hidden_patch", "solution"):
        case[key] = journal.redactor.mask(case[key])
    return "repair", case


async def _support_case(journal: Journal, turn: RunSummary) -> CaseTable:
    """The customer's account is left out."""
    history = []
    for event in await journal.events(turn["id"], sealed=True):
        if isinstance(event, ConversationOpened):
            history = [exchange.model_dump() for exchange in event.brief.history]
            break
    pages = []
    if turn["vote"] != "down":  # The sources of an answer that was voted down may be the wrong ones.
        pages = [source["id"] for source in turn["sources"]]
    return {"question": turn["question"], "pages": pages, "history": history}


def _sdk_case(state: SdkState) -> CaseTable:
    operations = state.named or [name for name in state.targets if name not in (WHOLE_SDK, DRIVER)]
    if not operations:
        raise PawlError(f"Run {state.id} has worked on no operation, so it makes no case. Name another.")
    return {
        "repository": state.home,
        "commit": state.heads[state.home],
        "request": state.request if state.request in ("new", "update") else "fix",
        "operations": operations,
        "languages": state.languages,
        "rules": [rule.model_dump(exclude_none=True) for rule in state.conformance.rules],
        "client": state.conformance.client,
    }


def _repair_case(state: DeliveryState) -> CaseTable:
    commands = [check.command for check in state.checks]
    if not commands:
        raise PawlError(f"Run {state.id} has no check, so nothing could score it. Name another.")
    repository = Repository.find(Path(state.checkout))
    case = {
        "prompt": "\n\n".join([state.goal, *state.instructions]),
        "repository": state.checkout,
        "commit": state.base,
        "setup": state.settings.setup,
        "checks": state.settings.checks,
        "hidden_checks": commands,
        "hidden_patch": "",
        "solution": "",
    }
    if state.status == "delivered":
        case |= _split_delivery(repository, state.base_tree, state.tree, commands)
    return case


def _split_delivery(repository: Repository, base: str, delivered: str, commands: list[str]) -> CaseTable:
    """A delivery's tests become the hidden patch, and the rest of it becomes the solution."""
    source_only = HybridTrees(Change(repository, base, delivered), commands, (), ()).with_base_tests()
    source_paths = set(repository.changed_paths(base, source_only))
    test_paths = set(repository.changed_paths(source_only, delivered)) - source_paths
    entries = repository.files(delivered).entries
    tests_only = repository.edit_tree(base, {path: entries.get(path) for path in test_paths})
    return {
        "hidden_patch": repository.diff(base, tests_only, "--binary").decode(errors="replace"),
        "solution": repository.diff(base, source_only, "--binary").decode(errors="replace"),
    }

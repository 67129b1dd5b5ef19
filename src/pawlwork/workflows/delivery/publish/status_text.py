"""The text of the one comment that tells where a run stands."""

import hashlib
import re

from pawlwork.engine.journal import Journal
from pawlwork.engine.state import POLLING, QUEUED
from pawlwork.gate.report import verdict_markdown
from pawlwork.templates import render
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.publish.public_text import public_text
from pawlwork.workflows.delivery.state import DeliveryState

COMMAND = re.compile(r"\s*/pawl(?:\s+|$)", re.I)
MAX_DIFF_CHARACTERS = 40_000
_ACTIVITIES = {
    "prompt": "setting up",
    "audit": "reading the code",
    "proposal": "planning",
    "implementation": "editing",
    "draft_gate": "checking and reviewing",
    "reflection": "editing",
    "ci": "following its pull request",
    "deploy": "deploying",
}


def status_key(run_id: str) -> str:
    return f"run-{run_id}"


def awaits_decision(state: DeliveryState) -> bool:
    return state.awaited is not None and state.awaited.signal == DECISION_SIGNAL


def decision_version(state: DeliveryState) -> str:
    """It differs for each thing that a person is asked to decide on. Empty if there is none."""
    if not awaits_decision(state):
        return ""
    question = f"{state.decision_subject} {len(state.decisions)} {state.message}"
    return hashlib.sha256(question.encode()).hexdigest()[:12]


def status_text(state: DeliveryState, journal: Journal, diff: str = "") -> str:
    verdict = state.verdict
    text = render(
        __package__,
        "status",
        state=state,
        message=state.message,
        is_working=state.status == "running" or state.reason == POLLING,
        is_queued=state.reason == QUEUED,
        activity=_ACTIVITIES.get(state.phase, "working"),
        awaits_decision=awaits_decision(state),
        plan=state.plan_summaries[-1] if state.reason == "approval" else None,
        verdict=verdict,
        evidence=verdict_markdown(verdict, title=False) if verdict else "",
        diff=diff,
        max_diff=MAX_DIFF_CHARACTERS,
        command=lambda verb: f"`/pawl {verb}`" if state.watched else f"`pawl {verb} {state.id}`",
    )
    return public_text(text, journal, state.user_checkout)

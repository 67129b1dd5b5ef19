"""What a run's events add up to."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

RunStatus = Literal["running", "waiting", "delivered", "failed", "stopped"]


class FrozenModel(BaseModel):
    """An immutable part of an event or of a state."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Spend(FrozenModel):
    requests: int = 0
    tokens: int = 0
    cost: float | None = None  # None until a model with a known price is called.

    def plus(self, other: "Spend", sign: int = 1) -> "Spend":
        cost = self.cost if other.cost is None else round((self.cost or 0) + sign * other.cost, 9)
        return Spend(
            requests=self.requests + sign * other.requests, tokens=self.tokens + sign * other.tokens, cost=cost
        )


class Limits(FrozenModel):
    max_runtime: float | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    typed: list[str] = []  # The settings of those that the user chose. They must hold, and a default need not.


class Transition(FrozenModel):
    source: str
    target: str
    at: datetime


class AwaitedSignal(FrozenModel):
    signal: str
    until: datetime | None = None


class ModelTraits(FrozenModel):
    """What a run has learned about a model by calling it."""

    refuses_tools: bool = False
    context_window: int | None = None
    longest_reply: int | None = None
    uncounted_tokens: int = 0  # By how much our estimate of the last prompt fell short.
    cuts_prompts: bool = False


StallRemedy = Literal["nudge", "prune", "halt"]


class StallIntervention(FrozenModel):
    role: str
    rule: str
    evidence: str
    remedy: StallRemedy


class RunState(BaseModel):
    """The part that every workflow has. A workflow's own state is a subclass."""

    model_config = ConfigDict(defer_build=True)

    id: str = ""
    workflow: str = ""
    parent: str | None = None
    title: str = ""
    created_at: datetime | None = None
    eval_report: str | None = None  # The eval that it is an attempt of.
    queue: str | None = None  # Set for a run in a cluster.
    batch: str | None = None
    project: str | None = None  # None outside a repository, and in a run from before format 5 that nobody has opened.

    status: RunStatus = "running"
    reason: str | None = None
    message: str = ""
    phase: str = ""
    transitions: list[Transition] = []
    awaited: AwaitedSignal | None = None
    resume_phase: str | None = None
    final: bool = False
    children: list[str] = []
    instructions: list[str] = []  # What a person told the run on its way.
    heard: dict[str, int] = {}  # How many of them each role has been given.
    interventions: list[StallIntervention] = []  # The latest of the stall police.
    restarts: dict[str, int] = {}  # How often each role has been started afresh since its last progress.
    warnings: list[str] = []
    on_fallback: list[str] = []

    limits: Limits = Limits()
    spent: Spend = Spend()
    reserved: Spend = Spend()
    seconds: float = 0
    models: dict[str, ModelTraits] = {}

    length: int = 0  # How many events the run has.
    phase_start: int = 0  # How many it had when the current phase was entered.

    @property
    def local_checkout(self) -> str | None:
        """The user's checkout that it works with, if there is one."""
        return None

    def move_checkout(self, checkout: str) -> None:
        """The `local_checkout` is at that path now."""

    def has_unread_instructions(self, role: str) -> bool:
        return self.heard.get(role, 0) < len(self.instructions)

    def add_intervention(self, role: str, rule: str, evidence: str, remedy: StallRemedy) -> None:
        self.interventions = [
            *self.interventions[-19:],
            StallIntervention(role=role, rule=rule, evidence=evidence, remedy=remedy),
        ]

    def summary(self) -> dict[str, Any]:
        """The run as `--json` and `.loop-state.json` show it."""
        return {
            "id": self.id,
            "workflow": self.workflow,
            "title": self.title,
            "parent": self.parent,
            "eval_report": self.eval_report,
            "queue": self.queue,
            "batch": self.batch,
            "project": self.project,
            "created_at": self.created_at and self.created_at.isoformat(),
            "status": self.status,
            "phase": self.phase,
            "reason": self.reason,
            "message": self.message,
            "resumable": not self.final,
            "waits_for": self.awaited and self.awaited.signal,
            "instructions": self.instructions,
            "stalls": [each.model_dump() for each in self.interventions],
            "warnings": self.warnings,
            "usage": {
                **self.spent.model_dump(),
                "seconds": round(self.seconds, 1),
                "reserved": self.reserved.model_dump(),
            },
            **dict.fromkeys(("commit", "pull_request", "verdict")),  # Every run has these, if only empty.
            "branch": "",
            "worktree": "",
            "rounds": 0,
            "plans": [],
            "transitions": [
                {"from": step.source, "to": step.target, "at": step.at.isoformat()} for step in self.transitions
            ],
        }

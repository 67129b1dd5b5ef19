"""The state that every run has. It is the result of applying the run's events in order."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

RunStatus = Literal["running", "waiting", "delivered", "failed", "stopped"]
StallRemedy = Literal["nudge", "prune", "halt"]

# The reasons of timed waits in which a run only gives up its place: between two looks at its CI, and in a queue.
POLLING = "polling"
QUEUED = "queued"

_INTERVENTIONS_KEPT = 20


class FrozenModel(BaseModel):
    """An immutable part of an event or of a state."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Spend(FrozenModel):
    requests: int = 0
    tokens: int = 0
    cost: float | None = None  # None until a model with a known price is called.

    def plus(self, other: "Spend", sign: int = 1) -> "Spend":
        cost = self.cost
        if other.cost is not None:
            cost = round((self.cost or 0) + sign * other.cost, 9)
        return Spend(
            requests=self.requests + sign * other.requests,
            tokens=self.tokens + sign * other.tokens,
            cost=cost,
        )


class Limits(FrozenModel):
    max_runtime: float | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    # The names of the limits that the user set explicitly. Those must be enforced; a default need not be.
    typed: list[str] = []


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
    uncounted_tokens: int = 0  # How far our estimate of the last prompt was below the provider's count.
    cuts_prompts: bool = False


class StallIntervention(FrozenModel):
    role: str
    rule: str
    evidence: str
    remedy: StallRemedy


class RunState(BaseModel):
    """The state that every workflow has. A workflow adds its own fields in a subclass."""

    model_config = ConfigDict(defer_build=True)

    id: str = ""
    workflow: str = ""
    parent: str | None = None
    title: str = ""
    created_at: datetime | None = None
    eval_report: str | None = None  # Set if the run is an attempt in an eval.
    queue: str | None = None  # Set if the run is in a cluster.
    batch: str | None = None
    daily_budget: str | None = None
    # None outside a repository, and for a run from before journal format 5 that has not been opened since.
    project: str | None = None

    status: RunStatus = "running"
    reason: str | None = None
    message: str = ""
    phase: str = ""
    transitions: list[Transition] = []
    awaited: AwaitedSignal | None = None
    resume_phase: str | None = None
    final: bool = False
    children: list[str] = []
    instructions: list[str] = []  # What users have sent the run since it started.
    heard: dict[str, int] = {}  # For each role, how many of the instructions it has been given.
    interventions: list[StallIntervention] = []  # Only the most recent ones.
    restarts: dict[str, int] = {}  # For each role, how often it was restarted since it last made progress.
    warnings: list[str] = []
    warning_keys: list[str] = []  # The keys of the warnings that have one.
    on_fallback: list[str] = []  # The roles that have switched to the fallback model.

    limits: Limits = Limits()
    spent: Spend = Spend()
    reserved: Spend = Spend()
    seconds: float = 0
    models: dict[str, ModelTraits] = {}

    length: int = 0  # How many events the run has.
    phase_start: int = 0  # How many events it had when the current phase was entered.

    @property
    def local_checkout(self) -> str | None:
        """The path of the user's checkout. A workflow that uses one overrides this and `move_checkout`."""
        return None

    def move_checkout(self, checkout: str) -> None:
        """Set the path that `local_checkout` returns."""

    def has_unread_instructions(self, role: str) -> bool:
        return self.heard.get(role, 0) < len(self.instructions)

    def add_intervention(self, role: str, rule: str, evidence: str, remedy: StallRemedy) -> None:
        intervention = StallIntervention(role=role, rule=rule, evidence=evidence, remedy=remedy)
        self.interventions = [*self.interventions, intervention][-_INTERVENTIONS_KEPT:]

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
            "created_at": self.created_at.isoformat() if self.created_at else None,
            "status": self.status,
            "phase": self.phase,
            "reason": self.reason,
            "message": self.message,
            "resumable": not self.final,
            "waits_for": self.awaited.signal if self.awaited else None,
            "instructions": self.instructions,
            "stalls": [intervention.model_dump() for intervention in self.interventions],
            "warnings": self.warnings,
            "usage": {
                **self.spent.model_dump(),
                "seconds": round(self.seconds, 1),
                "reserved": self.reserved.model_dump(),
            },
            # Every summary has these keys. A workflow that has values for them overrides them.
            "commit": None,
            "pull_request": None,
            "verdict": None,
            "branch": "",
            "worktree": "",
            "rounds": 0,
            "plans": [],
            "transitions": [_transition_summary(transition) for transition in self.transitions],
        }


def _transition_summary(transition: Transition) -> dict[str, str]:
    return {"from": transition.source, "to": transition.target, "at": transition.at.isoformat()}

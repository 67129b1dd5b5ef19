"""The base of all events, and those that every run has."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import Field, JsonValue

from pawlwork.engine.state import AwaitedSignal, FrozenModel, Limits, RunState, Spend, Transition
from pawlwork.errors import PawlError
from pawlwork.text import one_line

StateT = TypeVar("StateT", bound=RunState)
Tone = Literal["plain", "detail", "heading", "good", "bad", "warning"]

_TYPES: dict[str, type["Event[Any]"]] = {}


class Event(FrozenModel, Generic[StateT]):
    """One fact about a run. `tag` is its stored name; a change of shape takes a new version in the tag."""

    tag: ClassVar[str]
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0  # The run's working time so far, stamped when the event is recorded.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "tag" in vars(cls) and _TYPES.setdefault(cls.tag, cls) is not cls:
            raise TypeError(f"two events are tagged {cls.tag}")

    def apply(self, state: StateT) -> None:
        """Change the state as this event demands. It must depend on nothing else."""

    def describe(self) -> list[tuple[Tone, str]]:
        """The lines that tell a person what happened."""
        return []


def parse_event(tag: str, payload: str, only_to_show: bool = False) -> Event[Any]:
    if tag not in _TYPES and only_to_show:
        return UnknownEvent.model_validate_json(payload).model_copy(update={"own_tag": tag})
    if tag not in _TYPES:
        raise PawlError(f"The journal holds an event ({tag}) from a newer Pawlwork. Upgrade to read this run.")
    return _TYPES[tag].model_validate_json(payload)


def apply_event(state: StateT, event: Event[StateT]) -> None:
    state.length += 1
    state.seconds = event.seconds
    event.apply(state)


class UnknownEvent(Event[RunState]):
    """Stands for an event of someone's own workflow, or of a newer Pawlwork, where a run is only looked at."""

    tag = "run.foreign/1"
    own_tag: str = ""


class RunStarted(Event[RunState]):
    tag = "run.started/1"
    id: str
    workflow: str
    phase: str
    title: str
    limits: Limits
    parent: str | None = None
    eval_report: str | None = None
    queue: str | None = None
    batch: str | None = None
    project: str | None = None

    def apply(self, state: RunState) -> None:
        state.id, state.workflow, state.parent, state.title = self.id, self.workflow, self.parent, self.title
        state.phase, state.limits, state.created_at = self.phase, self.limits, self.at
        state.eval_report, state.queue, state.batch = self.eval_report, self.queue, self.batch
        state.project = self.project

    def describe(self) -> list[tuple[Tone, str]]:
        return [("heading", f"Run {self.id}: {self.title}")]


class CheckoutLocated(Event[RunState]):
    """Its checkout has moved, or its project is known only now."""

    tag = "run.located/1"
    project: str
    checkout: str

    def apply(self, state: RunState) -> None:
        state.project = self.project
        state.move_checkout(self.checkout)


class PhaseEntered(Event[RunState]):
    tag = "run.transitioned/1"
    target: str

    def apply(self, state: RunState) -> None:
        state.transitions.append(Transition(source=state.phase, target=self.target, at=self.at))
        state.phase, state.phase_start = self.target, state.length

    def describe(self) -> list[tuple[Tone, str]]:
        return [("heading", self.target)]


class RunPaused(Event[RunState]):
    tag = "run.paused/1"
    awaited: AwaitedSignal
    reason: str
    message: str

    def apply(self, state: RunState) -> None:
        state.status, state.reason, state.message = "waiting", self.reason, self.message
        state.awaited = self.awaited

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", self.message)]


class SignalReceived(Event[RunState]):
    """What a waiting run was waiting for has come."""

    tag = "run.signalled/1"
    signal: str
    payload: Mapping[str, JsonValue] = {}

    def apply(self, state: RunState) -> None:
        state.status, state.reason, state.message, state.awaited = "running", None, "", None


class RunEnded(Event[RunState]):
    tag = "run.ended/1"
    status: Literal["delivered", "failed", "stopped"]
    reason: str | None = None
    message: str = ""
    final: bool = False
    resume_phase: str | None = None

    def apply(self, state: RunState) -> None:
        state.status, state.reason, state.message, state.awaited = self.status, self.reason, self.message, None
        state.final, state.resume_phase = self.final, self.resume_phase

    def describe(self) -> list[tuple[Tone, str]]:
        return [("good" if self.status == "delivered" else "bad", f"{self.status}: {self.message}")]


class RunResumed(Event[RunState]):
    tag = "run.resumed/1"

    def apply(self, state: RunState) -> None:
        state.status, state.reason, state.message, state.resume_phase = "running", None, "", None
        # The person may have given the server a larger window meanwhile.
        state.models = {name: each.model_copy(update={"context_window": None}) for name, each in state.models.items()}

    def describe(self) -> list[tuple[Tone, str]]:
        return [("heading", "resumed")]


class InstructionAdded(Event[RunState]):
    """An instruction from the run's inbox."""

    tag = "run.told/1"
    text: str

    def apply(self, state: RunState) -> None:
        state.instructions.append(self.text)

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", f"a person says: {one_line(self.text, 300)}")]


class LimitsChanged(Event[RunState]):
    tag = "run.limits_changed/1"
    limits: Limits

    def apply(self, state: RunState) -> None:
        state.limits = self.limits


class ChildrenSpawned(Event[RunState]):
    tag = "run.spawned/1"
    children: list[str]

    def apply(self, state: RunState) -> None:
        state.children += self.children


class BudgetCharged(Event[RunState]):
    """A change to the budget. It is copied into every ancestor's journal, so budgets nest."""

    tag = "budget.charged/1"
    reserve: Spend = Spend()
    release: Spend = Spend()
    spend: Spend = Spend()

    def apply(self, state: RunState) -> None:
        state.reserved = state.reserved.plus(self.reserve).plus(self.release, sign=-1)
        state.spent = state.spent.plus(self.spend)


class Heartbeat(Event[RunState]):
    """Counts the time of a long step, which a kill would otherwise leave uncharged."""

    tag = "run.heartbeat/1"


WorkKind = Literal["retrieval", "sandbox", "check"]


class WorkTimed(Event[RunState]):
    """Work that has no events of its own, once it is over."""

    tag = "run.timed/1"
    kind: WorkKind
    name: str
    took: float
    ok: bool = True


class WarningAdded(Event[RunState]):
    """Something that holds for the whole run, and that its summary repeats."""

    tag = "run.warned/1"
    text: str

    def apply(self, state: RunState) -> None:
        state.warnings.append(self.text)

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", self.text)]


class NoteAdded(Event[RunState]):
    tag = "run.noted/1"
    text: str
    tone: Tone = "warning"

    def describe(self) -> list[tuple[Tone, str]]:
        return [(self.tone, self.text)]

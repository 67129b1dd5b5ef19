"""The base class of all events, and the events that any run can have."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import Field, JsonValue

from pawlwork.engine.state import POLLING, AwaitedSignal, FrozenModel, Limits, RunState, Spend, Transition
from pawlwork.errors import PawlError
from pawlwork.text import one_line

StateT = TypeVar("StateT", bound=RunState)
Tone = Literal["plain", "detail", "heading", "good", "bad", "warning"]
WorkKind = Literal["retrieval", "sandbox", "check"]

_EVENT_TYPES: dict[str, type["Event[Any]"]] = {}


class Event(FrozenModel, Generic[StateT]):
    """One fact about a run.

    `tag` is the name under which it is stored. A new field needs a default, and any other change to the fields needs
    a new version in the tag.
    """

    tag: ClassVar[str]
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0  # The run's working time so far. It is set when the event is recorded.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "tag" not in vars(cls):
            return
        if cls.tag in _EVENT_TYPES:
            raise TypeError(f"two events are tagged {cls.tag}")
        _EVENT_TYPES[cls.tag] = cls

    def apply(self, state: StateT) -> None:
        """Update the state. The result must depend on nothing but the state and this event."""

    def describe(self) -> list[tuple[Tone, str]]:
        """The log lines that tell a user what happened."""
        return []


def apply_event(state: StateT, event: Event[StateT]) -> None:
    state.length += 1
    state.seconds = event.seconds
    event.apply(state)


def parse_event(tag: str, payload: str, allow_unknown: bool = False) -> Event[Any]:
    if tag in _EVENT_TYPES:
        return _EVENT_TYPES[tag].model_validate_json(payload)
    if allow_unknown:
        return UnknownEvent.model_validate_json(payload).model_copy(update={"own_tag": tag})
    raise PawlError(f"The journal holds an event ({tag}) from a newer Pawlwork. Upgrade to read this run.")


class UnknownEvent(Event[RunState]):
    """A placeholder for an event of a user's workflow or of a newer Pawlwork, in a run that is only displayed."""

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
        state.id = self.id
        state.workflow = self.workflow
        state.phase = self.phase
        state.title = self.title
        state.limits = self.limits
        state.parent = self.parent
        state.eval_report = self.eval_report
        state.queue = self.queue
        state.batch = self.batch
        state.project = self.project
        state.created_at = self.at

    def describe(self) -> list[tuple[Tone, str]]:
        return [("heading", f"Run {self.id}: {self.title}")]


class CheckoutLocated(Event[RunState]):
    """The run's checkout has moved, or its project has just become known."""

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
        state.phase = self.target
        state.phase_start = state.length

    def describe(self) -> list[tuple[Tone, str]]:
        return [("heading", self.target)]


class RunPaused(Event[RunState]):
    tag = "run.paused/1"
    awaited: AwaitedSignal
    reason: str
    message: str

    def apply(self, state: RunState) -> None:
        state.status = "waiting"
        state.reason = self.reason
        state.message = self.message
        state.awaited = self.awaited

    def describe(self) -> list[tuple[Tone, str]]:
        return [] if self.reason == POLLING else [("warning", self.message)]


class SignalReceived(Event[RunState]):
    """The signal that a paused run was waiting for has arrived."""

    tag = "run.signalled/1"
    signal: str
    payload: Mapping[str, JsonValue] = {}

    def apply(self, state: RunState) -> None:
        state.status = "running"
        state.reason = None
        state.message = ""
        state.awaited = None


class RunEnded(Event[RunState]):
    tag = "run.ended/1"
    status: Literal["delivered", "failed", "stopped"]
    reason: str | None = None
    message: str = ""
    final: bool = False
    resume_phase: str | None = None

    def apply(self, state: RunState) -> None:
        state.status = self.status
        state.reason = self.reason
        state.message = self.message
        state.awaited = None
        state.final = self.final
        state.resume_phase = self.resume_phase

    def describe(self) -> list[tuple[Tone, str]]:
        tone: Tone = "good" if self.status == "delivered" else "bad"
        return [(tone, f"{self.status}: {self.message}")]


class RunResumed(Event[RunState]):
    tag = "run.resumed/1"

    def apply(self, state: RunState) -> None:
        state.status = "running"
        state.reason = None
        state.message = ""
        state.resume_phase = None
        # The user may have given the model server a larger context window in the meantime.
        models = {}
        for name, traits in state.models.items():
            models[name] = traits.model_copy(update={"context_window": None})
        state.models = models

    def describe(self) -> list[tuple[Tone, str]]:
        return [("heading", "resumed")]


class InstructionAdded(Event[RunState]):
    """A user's instruction was read from the run's inbox."""

    tag = "run.told/1"
    text: str

    def apply(self, state: RunState) -> None:
        state.instructions.append(self.text)

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", f"instruction from the user: {one_line(self.text, 300)}")]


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
    """Budget is reserved, released or spent. Every ancestor records a copy of this event, so budgets nest."""

    tag = "budget.charged/1"
    reserve: Spend = Spend()
    release: Spend = Spend()
    spend: Spend = Spend()

    def apply(self, state: RunState) -> None:
        state.reserved = state.reserved.plus(self.reserve).plus(self.release, sign=-1)
        state.spent = state.spent.plus(self.spend)


class Heartbeat(Event[RunState]):
    """Stores the working time during a long step. Without it, that time would not count if the process were killed."""

    tag = "run.heartbeat/1"


class WorkTimed(Event[RunState]):
    """The duration of finished work that has no events of its own."""

    tag = "run.timed/1"
    kind: WorkKind
    name: str
    took: float
    ok: bool = True


class WarningAdded(Event[RunState]):
    """A warning that applies to the whole run. The run's summary repeats it."""

    tag = "run.warned/1"
    text: str
    key: str | None = None  # Lets code ask whether this warning was given, without reading its text.

    def apply(self, state: RunState) -> None:
        state.warnings.append(self.text)
        if self.key:
            state.warning_keys.append(self.key)

    def describe(self) -> list[tuple[Tone, str]]:
        return [("warning", self.text)]


class NoteAdded(Event[RunState]):
    """A log line that does not change the state."""

    tag = "run.noted/1"
    text: str
    tone: Tone = "warning"

    def describe(self) -> list[tuple[Tone, str]]:
        return [(self.tone, self.text)]

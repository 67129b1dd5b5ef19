"""A workflow is a table of phases. Each phase returns one of four outcomes: `Next`, `Wait`, `Spawn` or `End`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pawlwork.engine.events import Event, StateT
from pawlwork.engine.run import Run
from pawlwork.engine.state import Limits

ContextT = TypeVar("ContextT")

# The signal that `pawl resume` sends, and that the engine sends when a timed wait is over.
RESUME_SIGNAL = "resume"


@dataclass(frozen=True)
class Launch:
    """Everything that is needed to start a run."""

    workflow: str
    title: str
    events: Sequence[Event[Any]] = ()
    limits: Limits = field(default_factory=Limits)
    eval_report: str | None = None
    queue: str | None = None
    batch: str | None = None
    project: str | None = None
    run_id: str | None = None  # For a caller that notes the id first. If that run exists, it is not made again.


@dataclass(frozen=True)
class Next:
    """Go to another phase."""

    phase: str
    # Stored in the same transaction as the transition, so that a crash cannot separate a decision from its effect.
    events: Sequence[Event[Any]] = ()


@dataclass(frozen=True)
class Wait:
    """Pause, and run the same phase again when the signal arrives or the time `until` is reached."""

    signal: str
    reason: str
    message: str
    until: datetime | None = None


@dataclass(frozen=True)
class Spawn:
    """Run children concurrently on this run's budget, then go to the phase `then`."""

    children: Sequence[Launch]
    then: str


@dataclass(frozen=True)
class End:
    """End the run. It can be resumed, unless it is delivered or the end is `final`."""

    status: Literal["delivered", "failed", "stopped"]
    reason: str | None = None
    message: str = ""
    final: bool = False
    # The phase that a resumed run enters. By default it continues the current phase.
    resume_phase: str | None = None
    events: Sequence[Event[Any]] = ()


Outcome = Next | Wait | Spawn | End


@dataclass(frozen=True)
class Phase(Generic[ContextT]):
    """A phase can be interrupted at any point and run again. `Run.recorded` tells it what is already done."""

    run: Callable[[ContextT], Awaitable[Outcome]]
    leads_to: Sequence[str] = ()


@dataclass(frozen=True)
class Workflow(Generic[StateT, ContextT]):
    name: str
    state: type[StateT]
    # Builds the argument that the phases receive, once each time the run is driven.
    context: Callable[[Run[StateT]], ContextT]
    phases: Mapping[str, Phase[ContextT]]
    # Called whenever the run fails, including when a limit interrupts a phase.
    before_failing: Callable[[ContextT], Awaitable[None]] | None = None
    # Called whenever the run ends, after `before_failing`.
    before_ending: Callable[[ContextT, End], Awaitable[None]] | None = None
    # Whether a user can give commands to a child run of this workflow while its parent is not being driven.
    opens_as_a_child: bool = False

    @property
    def first_phase(self) -> str:
        return next(iter(self.phases))

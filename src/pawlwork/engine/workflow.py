"""A workflow is a table of phases. Each phase returns one of four outcomes."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pawlwork.engine.events import Event, StateT
from pawlwork.engine.run import Run
from pawlwork.engine.state import Limits

C = TypeVar("C")

# The signal that `pawl resume` sends, and that the clock sends when a wait's time has come.
RESUME_SIGNAL = "resume"


@dataclass(frozen=True)
class Next:
    phase: str
    # Recorded with the transition, so that no kill can come between a decision and its effect.
    events: Sequence[Event[Any]] = ()


@dataclass(frozen=True)
class Wait:
    """Run the same phase again once the signal has come, or the time."""

    signal: str
    reason: str
    message: str
    until: datetime | None = None


@dataclass(frozen=True)
class Launch:
    """What it takes to start a run."""

    workflow: str
    title: str
    events: Sequence[Event[Any]] = ()
    limits: Limits = field(default_factory=Limits)
    eval_report: str | None = None
    queue: str | None = None
    batch: str | None = None
    project: str | None = None


@dataclass(frozen=True)
class Spawn:
    """Run children side by side on this run's budget, then go to a phase."""

    children: Sequence[Launch]
    then: str


@dataclass(frozen=True)
class End:
    status: Literal["delivered", "failed", "stopped"]
    reason: str | None = None
    message: str = ""
    final: bool = False
    # Where a resumed run goes on. By default it takes up the current phase where it was.
    resume_phase: str | None = None
    events: Sequence[Event[Any]] = ()


Outcome = Next | Wait | Spawn | End


@dataclass(frozen=True)
class Phase(Generic[C]):
    """A phase may be cut off anywhere and run again; `Run.recorded` tells it what is already done."""

    run: Callable[[C], Awaitable[Outcome]]
    leads_to: Sequence[str] = ()


@dataclass(frozen=True)
class Workflow(Generic[StateT, C]):
    name: str
    state: type[StateT]
    # Makes what the phases work with, once for each stretch of work on a run.
    context: Callable[[Run[StateT]], C]
    phases: Mapping[str, Phase[C]]
    # Called however the run fails, also where a limit cuts a phase off.
    before_failing: Callable[[C], Awaitable[None]] | None = None
    # Called however it ends, after that.
    before_ending: Callable[[C, End], Awaitable[None]] | None = None
    # Whether a person can give commands to such a run where it is a child, while its parent rests.
    opens_as_a_child: bool = False

    @property
    def first_phase(self) -> str:
        return next(iter(self.phases))

    def mermaid(self) -> str:
        edges = [f"    {name} --> {to}" for name, phase in self.phases.items() for to in phase.leads_to]
        return "\n".join(["flowchart LR", *edges])

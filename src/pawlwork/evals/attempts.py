"""One try at one case, and what every workflow's way of trying has in common."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, Literal, TypeVar

from pydantic import Field

from pawlwork.config.loader import SettingValues, load_settings
from pawlwork.config.settings import Settings
from pawlwork.engine.journal import Journal
from pawlwork.engine.state import FrozenModel, RunState
from pawlwork.evals.suites import EvalCase, Suite
from pawlwork.workflows.skills import accepted_skill_folders

C = TypeVar("C", bound=EvalCase)
FailureCause = Literal[
    "not retrieved",
    "not read",
    "wrong answer",
    "stalled",
    "out of budget",
    "needed a person",
    "unavailable",  # These last two say nothing of the agent, so they are in no rate.
    "broken case",
]
UNSCORED: tuple[FailureCause, ...] = ("unavailable", "broken case")

_BY_REASON: dict[str | None, FailureCause] = {
    **dict.fromkeys(["max_tokens", "max_cost", "max_runtime"], "out of budget"),
    **dict.fromkeys(["stalled", "gave_up", "no_plan"], "stalled"),
    **dict.fromkeys(["unavailable", "environment", "stop_requested", "interrupted"], "unavailable"),
}


class EvalAttempt(FrozenModel):
    passed: bool = False
    cause: FailureCause | None = None
    detail: str = ""
    run: str | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    judge: str | None = None  # The model, if its opinion decided.


def failure_cause(state: RunState) -> FailureCause | None:
    """Where the way in which a run ended says it all."""
    return _BY_REASON.get(state.reason)


def usage_scores(state: RunState) -> dict[str, float]:
    cost = {} if state.spent.cost is None else {"cost": state.spent.cost}
    return {"tokens": state.spent.tokens, "seconds": round(state.seconds, 2), **cost}


@dataclass(frozen=True)
class EvalConditions:
    """All that may change a result, besides the cases."""

    flags: Mapping[str, object] = field(default_factory=dict)
    checkout: Path | None = None  # Whose pawl.toml holds for cases that bring none.
    with_loop: bool = True
    judge_model: str | None = None
    trial_skills: Path | None = None

    def settings(self, suite: Suite, checkout: Path | None, own: SettingValues | None = None) -> Settings:
        """A flag or a variable goes before the case, the case before the suite, and the suite before any file."""
        written = dict(suite.settings)
        if isinstance(file := written.get("support_prompt_file"), str):
            written["support_prompt_file"] = str(suite.path(file))
        if isinstance(shelves := written.get("skills"), list):
            written["skills"] = [str(suite.path(each)) for each in shelves]
        settings = load_settings(checkout, self.flags, overrides=written | (own or {}))
        # A case runs in a copy, which is another project.
        accepted = [str(shelf) for shelf in accepted_skill_folders(Path.cwd()) if shelf.is_dir()]
        trial = [str(self.trial_skills)] if self.trial_skills else []
        return settings.model_copy(update={"skills": [*accepted, *settings.skills, *trial]})


@dataclass(frozen=True)
class AttemptSlot:
    """Where an attempt keeps its files, and the run that an earlier sitting started for it."""

    folder: Path
    run: str | None
    on_start: Callable[[str], None]


@dataclass
class Harness(Generic[C]):
    """One subclass for each workflow."""

    metrics: ClassVar[tuple[str, ...]] = ()  # Besides the pass rate.

    suite: Suite
    conditions: EvalConditions
    journal: Journal
    report: str
    folder: Path
    say: Callable[[str], None]

    def folder_of(self, case: EvalCase) -> Path:
        return self.folder / hashlib.sha256(case.id.encode()).hexdigest()[:10]

    async def open(self) -> None:
        """Whatever would fail every case is raised here."""

    async def check(self, case: C) -> None:
        """Raises PawlError for a case that could prove nothing, before a model is paid for it."""

    async def attempt(self, case: C, slot: AttemptSlot) -> EvalAttempt:
        raise NotImplementedError

    async def close(self) -> None:
        pass

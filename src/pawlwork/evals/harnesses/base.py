"""The interface of a harness."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from pawlwork.engine.journal import Journal
from pawlwork.evals.attempts import EvalAttempt, EvalConditions
from pawlwork.evals.suites import EvalCase, Suite

C = TypeVar("C", bound=EvalCase)


@dataclass(frozen=True)
class AttemptSlot:
    folder: Path  # Where the attempt keeps its files.
    run: str | None  # The run that an interrupted eval had already started for it.
    on_start: Callable[[str], None]  # Receives the id of a new run.


@dataclass
class Harness(Generic[C]):
    metrics: ClassVar[tuple[str, ...]] = ()  # What it measures besides the pass rate.

    suite: Suite
    conditions: EvalConditions
    journal: Journal
    report_id: str
    folder: Path
    log: Callable[[str], None]

    def folder_of(self, case: EvalCase) -> Path:
        return self.folder / hashlib.sha256(case.id.encode()).hexdigest()[:10]

    async def open(self) -> None:
        """Raises any error that would fail every case."""

    async def validate(self, case: C) -> None:
        """Raises PawlError for a case that could prove nothing, before any money is spent on it."""

    async def attempt(self, case: C, slot: AttemptSlot) -> EvalAttempt:
        raise NotImplementedError

    async def close(self) -> None:
        pass

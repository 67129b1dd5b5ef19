"""A detector is the code that finds what a rule describes. Each module here that defines `DETECTOR` is one."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.gaps.extras import Extra


@dataclass(frozen=True)
class Evidence:
    """All that is known about a change once its checks have run."""

    context: GateContext
    hybrids: HybridTrees
    all_runs: Sequence[CheckRuns]
    extra_files: Sequence[Extra]  # The files that only the user's checkout has.
    planned_files: Sequence[str]  # The globs that an approved plan names.
    has_hidden_checks: bool

    @property
    def change(self) -> Change:
        return self.hybrids.change


@dataclass(frozen=True)
class Detector:
    find: Callable[[Evidence], Iterable[Finding]]
    order: int = 500  # Findings of the same severity are shown by this number, lowest first.


@cache
def all_detectors() -> list[Detector]:
    package = importlib.import_module(__package__)
    detectors = []
    for module in pkgutil.walk_packages(package.__path__, f"{__package__}."):
        detector = getattr(importlib.import_module(module.name), "DETECTOR", None)
        if detector:
            detectors.append(detector)
    return detectors

"""All SDKs, side by side."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.evidence.assembly import confinement_for, gate_for
from pawlwork.evidence.stage import Announce, Timing, untimed
from pawlwork.sdk.examining import KINDS, examiner
from pawlwork.sdk.gating import on_all_cores
from pawlwork.sdk.languages import Sdk
from pawlwork.sdk.openapi.description import Operation
from pawlwork.sdk.project import Project
from pawlwork.sdk.report import Kind, Report
from pawlwork.workspace.repository import Repository


def settings_for(sdks: Sequence[Sdk], settings: Settings, with_own: bool = False) -> Settings:
    """Those of a gate for these SDKs. `with_own` keeps the repository's own checks and set-up beside theirs."""
    setups = [settings.setup] * with_own + [sdk.setup for sdk in sdks]
    chosen = {
        "checks": list(dict.fromkeys([*settings.checks * with_own, *(sdk.test for sdk in sdks)])),
        "hidden_checks": settings.hidden_checks * with_own,
        "setup": "\n".join(f"({each}) || exit" for each in setups if each),
        "detect_checks": False,
        "deployment_checks": False,
        "require": settings.require or "no-worse",
    }
    return settings.model_copy(update=chosen)


@dataclass(frozen=True)
class Survey:
    project: Project
    state: Path
    logs: Path
    say: Announce
    on_line: Callable[[str], None]
    timed: Timing = untimed

    async def reports(
        self,
        sdks: Sequence[Sdk],
        trees: Mapping[Path, tuple[str, str]],
        operations: Sequence[Operation],
        kinds: Collection[Kind] = KINDS,
    ) -> list[Report]:
        """`trees` has each repository's commit, and the tree to look at."""

        async def report(sdk: Sdk) -> Report:
            repository, settings = Repository.find(sdk.root), settings_for([sdk], self.project.settings)
            commit, tree = trees[sdk.root]
            confinement = confinement_for(settings, repository, self.state, self.on_line)
            around = replace(gate_for(settings, repository, confinement, commit, self.say).around, timed=self.timed)
            async with examiner(self.project, sdk, around, tree, self.logs / sdk.name) as examining:
                return await examining.report(operations, kinds)

        return await on_all_cores(partial(report, sdk) for sdk in sdks)

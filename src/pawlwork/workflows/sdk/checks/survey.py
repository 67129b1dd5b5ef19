"""All SDKs, side by side."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.gate.execution.workdir import Announce, RecordTiming, record_no_timing
from pawlwork.gate.factory import build_gate, build_sandbox_config
from pawlwork.workflows.sdk.checks.checker import CHECK_KINDS, open_checker
from pawlwork.workflows.sdk.checks.sdk_gate import run_on_all_cores
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.problems.report import SdkCheckKind, SdkReport
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.repository import Repository


def gate_settings_for(sdks: Sequence[Sdk], settings: Settings, with_own: bool = False) -> Settings:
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
    project: SdkProject
    state: Path
    logs: Path
    say: Announce
    on_line: Callable[[str], None]
    timed: RecordTiming = record_no_timing

    async def reports(
        self,
        sdks: Sequence[Sdk],
        trees: Mapping[Path, tuple[str, str]],
        operations: Sequence[Operation],
        kinds: Collection[SdkCheckKind] = CHECK_KINDS,
    ) -> list[SdkReport]:
        """`trees` has each repository's commit, and the tree to look at."""

        async def report(sdk: Sdk) -> SdkReport:
            repository, settings = Repository.find(sdk.root), gate_settings_for([sdk], self.project.settings)
            commit, tree = trees[sdk.root]
            confinement = build_sandbox_config(settings, repository, self.state, self.on_line)
            around = replace(
                build_gate(settings, repository, confinement, commit, self.say).context, record_timing=self.timed
            )
            async with open_checker(self.project, sdk, around, tree, self.logs / sdk.name) as examining:
                return await examining.report(operations, kinds)

        return await run_on_all_cores(partial(report, sdk) for sdk in sdks)

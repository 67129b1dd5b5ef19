"""Checks several SDKs in parallel, outside any round of a run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.gate.context import Announce, RecordTiming, record_no_timing
from pawlwork.gate.factory import build_gate, build_sandbox_config
from pawlwork.workflows.sdk.checks.checker import CHECK_KINDS, open_checker
from pawlwork.workflows.sdk.checks.sdk_gate import run_on_all_cores
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.problems.report import SdkCheckKind, SdkReport
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.repository import Repository


def gate_settings_for(sdks: Sequence[Sdk], settings: Settings, with_repository_checks: bool = False) -> Settings:
    """Returns settings under which the gate sets up these SDKs and runs their tests."""
    setups = [sdk.setup_command for sdk in sdks]
    checks = [sdk.test_command for sdk in sdks]
    hidden_checks = []
    if with_repository_checks:
        setups.insert(0, settings.setup or "")
        checks = settings.checks + checks
        hidden_checks = list(settings.hidden_checks)
    overrides = {
        "checks": list(dict.fromkeys(checks)),
        "hidden_checks": hidden_checks,
        "setup": "\n".join(f"({setup}) || exit" for setup in setups if setup),
        "detect_checks": False,
        "deployment_checks": False,
        "require": settings.require or "no-worse",
    }
    return settings.model_copy(update=overrides)


@dataclass(frozen=True)
class Survey:
    project: SdkProject
    state_folder: Path
    logs: Path
    announce: Announce
    on_output_line: Callable[[str], None]
    record_timing: RecordTiming = record_no_timing
    may_use_builtin_driver: bool = False

    async def reports(
        self,
        sdks: Sequence[Sdk],
        trees: Mapping[Path, tuple[str, str]],
        operations: Sequence[Operation],
        kinds: Collection[SdkCheckKind] = CHECK_KINDS,
    ) -> list[SdkReport]:
        """`trees` maps the root of each repository to its base commit and the tree to check."""

        async def check(sdk: Sdk) -> SdkReport:
            repository = Repository.find(sdk.root)
            settings = gate_settings_for([sdk], self.project.settings)
            base, tree = trees[sdk.root]
            sandbox_config = build_sandbox_config(settings, repository, self.state_folder, self.on_output_line)
            gate = build_gate(settings, repository, sandbox_config, base, self.announce)
            context = replace(gate.context, record_timing=self.record_timing)
            async with open_checker(self.project, sdk, context, tree, self.logs / sdk.name) as checker:
                return await checker.check(operations, kinds, self.may_use_builtin_driver)

        return await run_on_all_cores(partial(check, sdk) for sdk in sdks)

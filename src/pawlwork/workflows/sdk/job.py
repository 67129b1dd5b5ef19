"""A delivery job whose gate also has the SDKs' own evidence."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pawlwork.engine.run import Run
from pawlwork.gate.extent import with_results
from pawlwork.gate.gate import Gate
from pawlwork.gate.verdict import CheckResult, Finding, Location, Severity, Verdict
from pawlwork.quantities import count_of
from pawlwork.text import clip
from pawlwork.workflows.delivery.editor_workspace import round_log_folder
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.sdk.checks.checker import open_checker
from pawlwork.workflows.sdk.checks.sdk_gate import SdkGate, run_on_all_cores
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.problems.report import MISSING, SdkCheckKind, SdkProblem, format_problems
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject, product_name
from pawlwork.workflows.sdk.state import DRIVER, SdkChecked, SdkState
from pawlwork.workspace.git.repository import Repository

ONE_LANGUAGE = "sdk-language"
_NO_EVIDENCE = ("setup", "build", "driver")  # With one of these, the rest was not seen.


def command_for(language: str, kind: SdkCheckKind) -> str:
    return f"pawl sdk check --language {language} --only {kind}"


class SdkJob(DeliveryJob):
    state: SdkState

    def __init__(self, run: Run[Any]) -> None:
        super().__init__(run)
        self.is_one_language = self.state.workflow == ONE_LANGUAGE
        self.product = product_name(self.settings, Path(self.state.home))
        self._approved: SdkProject | None = None
        self.knowledge_filter = [("product", self.product)]
        self.corrections_scope = f"{self.product} {self.state.languages[0]}" if self.is_one_language else ""

    @cached_property
    def stored_project(self) -> SdkProject:
        home = Repository.find(Path(self.state.home))
        return SdkProject.load(home.root, home.files(home.tree_of(self.state.heads[self.state.home])), self.settings)

    @property
    def project(self) -> SdkProject:
        """As it was approved. No editor's tree has a say in it."""
        if not self._approved or self._approved.conformance != self.state.conformance:
            self._approved = replace(self.stored_project, conformance=self.state.conformance)
        return self._approved

    @property
    def sdks(self) -> list[Sdk]:
        """Those of this run's repository."""
        return [
            sdk for sdk in self.stored_project.select_sdks(self.state.languages) if sdk.root == self.repository.root
        ]

    @property
    def targets(self) -> list[Operation]:
        return [each for each in self.stored_project.description.operations if each.name in self.state.targets]

    @property
    def gate(self) -> Gate:
        return SdkGate(**vars(super().gate), sdks=self.sdks)

    def blocks(self, problem: SdkProblem, count: int) -> bool:
        """`count` is how many of its kind there now are in that place."""
        if problem.rule in _NO_EVIDENCE or problem.operation in self.state.targets:
            return True
        if DRIVER in self.state.targets and (
            problem.rule == "wire-crash" or (problem.rule == MISSING and problem.detail)
        ):
            return True
        # A first driver, or a build that works again, brings the SDK's old faults to light.
        if problem.operation and f"{problem.language} *" in self.state.known:
            return False
        return count > self.state.known.count(problem.identity)

    async def examine(
        self, sdk: Sdk, operations: Sequence[Operation], kinds: Collection[SdkCheckKind]
    ) -> list[SdkProblem]:
        logs = round_log_folder(self.run)
        async with open_checker(self.project, sdk, self.gate.context, self.state.tree, logs) as examining:
            report = await examining.report(operations, kinds)
        unseen = [
            each.name for each in operations if each.name in self.state.targets and each.name not in report.examined
        ]
        counts = Counter(each.identity for each in report.problems)
        return [
            each
            for each in report.problems
            if self.blocks(each, counts[each.identity]) or (unseen and each.rule == "wire-crash")
        ]

    async def judge(self) -> Verdict:
        verdict = await super().judge()
        found = await run_on_all_cores(partial(self._own_evidence, sdk) for sdk in self.sdks)
        results = [result for each in found for result in each]
        # The conformance file alone needs no check: it is what a person approved.
        is_covered = results or self.changed_files() == [self.settings.sdk_conformance]
        findings = [each for each in verdict.findings if each.rule != "no-checks" or not is_covered]
        checks, findings = [*verdict.checks, *results], [*self._outside_its_folder(), *self._altered_cases(), *findings]
        return with_results(verdict, checks, findings)

    async def _own_evidence(self, sdk: Sdk) -> list[CheckResult]:
        operations, started = list(dict.fromkeys([*self.stored_project.operations, *self.targets])), time.monotonic()
        problems = await self.examine(sdk, operations, ["wire"] if self.is_one_language else ["static", "wire"])
        await self.run.record(SdkChecked(problems=problems))
        problems += self.state.static if self.is_one_language else []
        has_built = not any(each.rule in ("setup", "build") for each in problems)
        kinds: list[SdkCheckKind] = ["static", "wire"] if has_built else ["static"]
        return [self.result(sdk, kind, problems, time.monotonic() - started) for kind in kinds]

    def result(self, sdk: Sdk, kind: SdkCheckKind, problems: Sequence[SdkProblem], seconds: float) -> CheckResult:
        found = [each for each in problems if each.kind == kind]
        (log := round_log_folder(self.run) / f"{sdk.name}-{kind}.log").parent.mkdir(parents=True, exist_ok=True)
        log.write_text("\n".join(map(str, found)), encoding="utf-8", errors="replace")
        return CheckResult(
            command=command_for(sdk.name, kind),
            kind="criterion",
            passed=not found,
            seconds=round(seconds, 2),
            ending=count_of(len(found), "finding"),
            log=str(log),
            output=clip(format_problems(found, 20), 12_000),
            locations=list(dict.fromkeys(Location(path=each.path, line=each.line) for each in found))[:10],
            failures=len(found),
            judged_by="findings",
        )

    def _outside_its_folder(self) -> list[Finding]:
        if not self.is_one_language:
            return []
        changed, (sdk,), place = self.changed_files(), self.sdks, "the driver and its build"
        if DRIVER in self.state.targets:
            inside = sdk.drivers(changed) + sdk.select_files(changed, sdk.profile.marks or [])
        else:
            inside, place = sdk.select_files(changed), sdk.folder
        message = f"Only {place} may change. Put this file back."
        return [_out_of_bounds(path, message) for path in changed if path not in inside]

    def _altered_cases(self) -> list[Finding]:
        """What a merge brought may well be right, but the evidence did not rest on it. So a person must look."""
        state, path = self.state, self.settings.sdk_conformance
        if str(self.repository.root) != state.home:
            return []
        text = self.repository.files(state.tree).text(path, MAX_DESCRIPTION_BYTES)
        is_approved = text == state.conformance.text() and not self.is_one_language
        fixed = {*self.stored_project.description.files, *[path] * (not is_approved)}
        altered = sorted(fixed & set(self.changed_files()))
        if state.earliest_round:
            message = "The cases come from this file, and since a merge it differs from the approved one."
            return [_out_of_bounds(each, message, "suspect") for each in altered]
        message = "The cases come from this file, so it stays as approved. Put it back."
        return [_out_of_bounds(each, message) for each in altered]


def _out_of_bounds(path: str, message: str, severity: Severity = "fail") -> Finding:
    return Finding(rule="out-of-bounds", path=path, message=message, severity=severity)

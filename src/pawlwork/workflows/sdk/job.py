"""The job of an SDK run: a delivery job whose verdict also includes the SDKs' static and wire checks."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pawlwork.engine.run import Run
from pawlwork.gate import rule_table
from pawlwork.gate.check import CheckResult, Location
from pawlwork.gate.finding import Finding
from pawlwork.gate.gate import Gate
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.text import clip
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.workflows.delivery.editor_workspace import round_log_folder
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.sdk.checks.checker import open_checker
from pawlwork.workflows.sdk.checks.sdk_gate import SdkGate, run_on_all_cores
from pawlwork.workflows.sdk.diff.changes import Effect
from pawlwork.workflows.sdk.gaps import UNCHECKED, gaps_as_problems, never_worked, without_baseline
from pawlwork.workflows.sdk.open_tests import as_objection_if_closed, changes_to_other_tests
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.problems.baseline import Baseline
from pawlwork.workflows.sdk.problems.report import SdkCheckKind, SdkProblem, format_problems
from pawlwork.workflows.sdk.problems.rules import BUILD_RULES, PREREQUISITE_RULES, SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject, product_name
from pawlwork.workflows.sdk.state import DRIVER, ONE_LANGUAGE, SdkChecked, SdkState, unchecked_sdk_key
from pawlwork.workflows.sdk.update.history import ApiHistory
from pawlwork.workflows.sdk.update.lifecycle import DEPRECATED, REMOVED, Lifecycle
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles


def check_command(language: str, kind: SdkCheckKind) -> str:
    """The command with which a user can repeat a check. It also names the check in plans and verdicts."""
    return f"pawl sdk check --language {language} --only {kind}"


class SdkJob(DeliveryJob):
    state: SdkState

    def __init__(self, run: Run[Any]) -> None:
        super().__init__(run)
        product = product_name(self.settings, Path(self.state.home))
        self.is_one_language = self.state.workflow == ONE_LANGUAGE
        self.knowledge_filter = [("product", product)]
        self.corrections_scope = f"{product} {self.state.languages[0]}" if self.is_one_language else ""
        self._approved_project: SdkProject | None = None

    @cached_property
    def committed_project(self) -> SdkProject:
        """The project at the commit that the run started from."""
        home = Repository.find(Path(self.state.home))
        tree = home.tree_of(self.state.heads[self.state.home])
        return SdkProject.load(home.root, home.files(tree), self.settings)

    @property
    def project(self) -> SdkProject:
        """The project with the approved rules and cases. Nothing in an editor's tree affects it."""
        if not self._approved_project or self._approved_project.conformance != self.state.conformance:
            self._approved_project = replace(self.committed_project, conformance=self.state.conformance)
        return self._approved_project

    @cached_property
    def history(self) -> ApiHistory:
        return ApiHistory.load(self.committed_project, self.state.since, self.state.heads[self.state.home])

    @property
    def operations_in_scope(self) -> list[Operation]:
        """The operations that the user's request can be about."""
        state = self.state
        project = self.committed_project
        if state.named:
            return [operation for operation in project.description.operations if operation.name in state.named]
        if state.is_only_about_changes:
            return [operation for operation in project.operations if self.history.has_changed(operation)]
        return project.operations

    def head_files(self, sdk: Sdk) -> TreeFiles:
        """The files of the SDK's repository, as the run found them."""
        repository = Repository.find(sdk.root)
        return repository.files(repository.tree_of(self.state.heads[str(sdk.root)]))

    @property
    def baseline(self) -> Baseline:
        """A prompt's run accepts it only once it is routed, so this is not cached."""
        return self._committed_baseline if self.state.accepts_baseline else Baseline()

    @cached_property
    def _committed_baseline(self) -> Baseline:
        home = Repository.find(Path(self.state.home))
        files = home.files(home.tree_of(self.state.heads[self.state.home]))
        return Baseline.model_validate_json(files.text(self.settings.sdk_baseline, MAX_DESCRIPTION_BYTES) or "{}")

    def uses_builtin_driver(self, sdk: Sdk) -> bool:
        """It goes by the run's start, so that an editor cannot swap a driver for the built-in one."""
        is_writing_drivers = self.state.request == "drivers" or DRIVER in self.state.targets
        return not is_writing_drivers and sdk.driver_file not in self.head_files(sdk).entries

    @property
    def sdks(self) -> list[Sdk]:
        """The run's SDKs that are in this run's repository."""
        selected = self.committed_project.select_sdks(self.state.languages)
        return [sdk for sdk in selected if sdk.root == self.repository.root]

    @property
    def sdk(self) -> Sdk:
        """The only SDK of a child run for one language."""
        [sdk] = self.sdks
        return sdk

    @property
    def target_operations(self) -> list[Operation]:
        operations = self.committed_project.description.operations
        return [operation for operation in operations if operation.name in self.state.targets]

    @property
    def gate(self) -> Gate:
        return SdkGate(**vars(super().gate), sdks=self.sdks)

    async def judge(self) -> Verdict:
        verdict = await super().judge()
        sdk_results = []
        for results in await run_on_all_cores(partial(self._check_sdk, sdk) for sdk in self.sdks):
            sdk_results += results
        findings = verdict.findings
        # A change to the conformance file alone needs no check, because a person approved its content.
        if sdk_results or self.changed_files() == [self.settings.sdk_conformance]:
            findings = [finding for finding in findings if finding.rule != rule_table.NO_CHECKS.id]
        findings = [*self._changes_outside_the_sdk(), *self._changes_to_the_cases(), *self._guard_tests(findings)]
        return verdict.with_results([*verdict.checks, *sdk_results], findings)

    async def _check_sdk(self, sdk: Sdk) -> list[CheckResult]:
        operations = list(dict.fromkeys([*self.committed_project.operations, *self.target_operations]))
        started = time.monotonic()
        # A child run has a phase of its own for the static checks.
        kinds: list[SdkCheckKind] = ["wire"] if self.is_one_language else ["static", "wire"]
        problems = await self.find_blocking_problems(sdk, operations, kinds)
        if not any(problem.rule in BUILD_RULES for problem in problems):
            problems += await self._find_problems_still_due(sdk)
        await self.run.record(SdkChecked(problems=problems))
        if self.is_one_language:
            problems += self.state.static
        seconds = time.monotonic() - started
        results = [self.check_result(sdk, "static", problems, seconds)]
        if not any(problem.rule in BUILD_RULES for problem in problems):
            results.append(self.check_result(sdk, "wire", problems, seconds))
        return results

    async def _find_problems_still_due(self, sdk: Sdk) -> list[SdkProblem]:
        state = self.state
        due = {(problem.operation, problem.rule): problem for problem in state.due if problem.language == sdk.name}
        if not due:
            return []
        lifecycle = Lifecycle(self.project, sdk, self.repository.files(state.tree))
        problems: list[SdkProblem] = []
        for operation in self.target_operations:
            if (operation.name, DEPRECATED) in due:
                problems += lifecycle.missing_mark(operation, due[operation.name, DEPRECATED].subject)
        removed = [operation for operation in self.history.removed if (operation.name, REMOVED) in due]
        if removed:
            earlier = replace(self.project, description=self.history.earlier)
            logs = round_log_folder(self.run) / "removed"
            async with open_checker(earlier, sdk, self.gate.context, state.tree, logs) as checker:
                report = await checker.check(removed, ["wire"], self.uses_builtin_driver(sdk))
            not_yet_removed = [operation for operation in self.history.removed if operation not in removed]
            for operation in removed:
                problems += lifecycle.remains_of(operation, report, not_yet_removed)
        return problems

    async def find_blocking_problems(
        self, sdk: Sdk, operations: Sequence[Operation], kinds: Collection[SdkCheckKind]
    ) -> list[SdkProblem]:
        logs = round_log_folder(self.run)
        async with open_checker(self.project, sdk, self.gate.context, self.state.tree, logs) as checker:
            report = await checker.check(operations, kinds, self.uses_builtin_driver(sdk))
        new = without_baseline(report, self.baseline, operations)
        problems = [*new.problems, *gaps_as_problems(new)]
        unchecked = {operation.name for operation in operations} - set(report.examined)
        has_unchecked_target = not unchecked.isdisjoint(self.state.targets)
        counts = Counter(problem.identity for problem in problems)
        blocking = []
        for problem in problems:
            hides_a_target = has_unchecked_target and problem.rule == SdkRule.WIRE_CRASH
            if hides_a_target or self._is_blocking(problem, counts[problem.identity]):
                blocking.append(problem)
        return blocking

    def _is_blocking(self, problem: SdkProblem, count: int) -> bool:
        """`count` is the number of problems that now have the same identity."""
        state = self.state
        if problem.rule == UNCHECKED and self._is_only_deprecated(problem):
            return count > state.known.count(problem.identity)
        if problem.rule in PREREQUISITE_RULES or problem.operation in state.targets:
            return True
        is_left_out_of_driver = problem.rule == SdkRule.MISSING and not problem.is_unimplemented
        if DRIVER in state.targets and (problem.rule == SdkRule.WIRE_CRASH or is_left_out_of_driver):
            return True
        if problem.rule == UNCHECKED and never_worked(problem, state.known):
            return False  # The method that was taken for it may have belonged to a removed operation.
        # A first driver, or a build that works again, reveals problems that the SDK already had.
        if problem.operation and unchecked_sdk_key(problem.language) in state.known:
            return False
        return count > state.known.count(problem.identity)

    def _is_only_deprecated(self, problem: SdkProblem) -> bool:
        """A mark changes nothing on the wire, so what could not be checked before need not be checked now."""
        key = (problem.language, problem.operation, DEPRECATED)
        if all((due.language, due.operation, due.rule) != key for due in self.state.due):
            return False
        operations = [operation for operation in self.target_operations if operation.name == problem.operation]
        changes = [change for operation in operations for change in self.history.changes_to(operation)]
        return all(change.effect in (Effect.DEPRECATION, Effect.RENAME) for change in changes)

    def check_result(self, sdk: Sdk, kind: SdkCheckKind, problems: Sequence[SdkProblem], seconds: float) -> CheckResult:
        """Presents the problems of one kind as the result of a check, and writes its log."""
        problems = [problem for problem in problems if problem.kind == kind]
        log = round_log_folder(self.run) / f"{sdk.name}-{kind}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("\n".join(map(str, problems)), encoding="utf-8", errors="replace")
        in_files = [problem for problem in problems if problem.is_in_a_file]
        locations = dict.fromkeys(Location(path=problem.path, line=problem.line) for problem in in_files)
        return CheckResult(
            command=check_command(sdk.name, kind),
            kind="criterion",
            passed=not problems,
            seconds=round(seconds, 2),
            ending=count_of(len(problems), "finding"),
            exit_code=None,
            log=str(log),
            output=clip(format_problems(problems, 20), 12_000),
            locations=list(locations)[:10],
            failures=len(problems),
            judged_by="findings",
        )

    def _guard_tests(self, findings: Sequence[Finding]) -> list[Finding]:
        """Adds objections to what happened to other operations' tests, in the files that the plan has opened."""
        state = self.state
        names = {sdk.name for sdk in self.sdks}
        opened = [entry for entry in state.open_tests if entry.language in names]
        by_a_person = [*self.settings.allow_test_changes, *state.granted_files, *state.told_to_change]
        opened = [entry for entry in opened if not match_user_globs([entry.path], by_a_person)]
        files = self.repository.files
        objections = changes_to_other_tests(opened, files(state.base_tree), files(state.tree))
        guarded = [*objections, *(as_objection_if_closed(finding, opened) for finding in findings)]
        return [self._apply_consent(finding, state.tree) for finding in guarded]

    def _changes_outside_the_sdk(self) -> list[Finding]:
        if not self.is_one_language:
            return []
        changed = self.changed_files()
        sdk = self.sdk
        if DRIVER in self.state.targets:
            allowed = sdk.driver_files(changed) + sdk.manifest_files(changed)
            scope = "the driver and its build"  # Stored consents are keyed on these words.
        else:
            allowed = sdk.select_files(changed)
            scope = sdk.folder
        message = f"Only {scope} may change. Put this file back."
        findings = []
        for path in changed:
            if path not in allowed:
                finding = Finding.of(rule_table.OUT_OF_BOUNDS, message, path=path, variant="folder", subject=scope)
                findings.append(finding)
        return findings

    def _changes_to_the_cases(self) -> list[Finding]:
        """Objects to changes in the files that the conformance cases are generated from."""
        state = self.state
        if str(self.repository.root) != state.home:
            return []
        protected = set(self.committed_project.description.files)
        conformance_path = self.settings.sdk_conformance
        conformance_text = self.repository.files(state.tree).text(conformance_path, MAX_DESCRIPTION_BYTES)
        if self.is_one_language or conformance_text != state.conformance.to_json():
            protected.add(conformance_path)
        paths = sorted(protected.intersection(self.changed_files()))
        rule = rule_table.OUT_OF_BOUNDS
        if state.earliest_round:
            # What a merge brought in may be right, but the checks did not use it, so a person must look.
            message = "The cases come from this file, and since a merge it differs from the approved one."
            return [Finding.of(rule, message, path=path, variant="merged-cases", severity="suspect") for path in paths]
        message = "The cases come from this file, so it stays as approved. Put it back."
        return [Finding.of(rule, message, path=path, variant="cases") for path in paths]

"""Runs all checks for one SDK on one git tree, in the sandbox."""

import time
from collections import deque
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from pawlwork.errors import PawlError
from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.pool import CHECKS_POOL
from pawlwork.gate.execution.workdir import Workdir, acquire_workdir
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners.failures import error_lines
from pawlwork.text import clip, one_line
from pawlwork.workflows.sdk.builtin_driver.program import Program
from pawlwork.workflows.sdk.checks.builtin_wire import BuiltinWire
from pawlwork.workflows.sdk.checks.causes import assign_causes
from pawlwork.workflows.sdk.checks.examples import ExampleChecker
from pawlwork.workflows.sdk.checks.sdk_gate import context_for_sdk
from pawlwork.workflows.sdk.checks.sources import SdkSources, SourceLine
from pawlwork.workflows.sdk.docs.rules import SdkDocs
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.problems.report import SdkCheckKind, SdkProblem, SdkReport
from pawlwork.workflows.sdk.problems.rules import REPLY_RULES, SdkRule
from pawlwork.workflows.sdk.problems.waivers import apply_waivers
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.wire.cases import CLIENT_CREDENTIALS
from pawlwork.workflows.sdk.wire.comparison import WireFault, find_faults, format_comparison
from pawlwork.workflows.sdk.wire.conformance import ConformanceCase
from pawlwork.workflows.sdk.wire.driver import Driver, DriverEnded
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest, Recorder, start_recorder

CHECK_KINDS: tuple[SdkCheckKind, ...] = get_args(SdkCheckKind)

_MAX_DRIVER_STARTS = 5


class _Call(NamedTuple):
    operation: Operation
    case: ConformanceCase


@asynccontextmanager
async def open_checker(
    project: SdkProject, sdk: Sdk, context: GateContext, tree: str, logs: Path
) -> AsyncIterator["SdkChecker"]:
    """Checks out `tree` in the gate's own working directory, whose build cache is warm."""
    with start_recorder() as recorder:
        context = _with_host_port(context_for_sdk(sdk, context), recorder.server_port)
        async with acquire_workdir(context, CHECKS_POOL, [], logs) as workdir:
            base_tree = context.repository.tree_of(context.base)
            if tree != base_tree and not workdir.base_cache.is_current:  # Only the base's builds are cached.
                await workdir.check_out(base_tree)
                build = Check(command=sdk.command(sdk.profile.build or "true"))
                await workdir.run_check(build, f"base/{sdk.name}-build")
            await workdir.check_out(tree)
            yield SdkChecker(project, sdk, context, workdir, recorder, logs)
            workdir.save_builds()


def _with_host_port(context: GateContext, port: int) -> GateContext:
    config = context.sandbox_config
    host_access = replace(config.host_access, ports=[*config.host_access.ports, port])
    return replace(context, sandbox_config=replace(config, host_access=host_access))


class SdkChecker:
    def __init__(
        self, project: SdkProject, sdk: Sdk, context: GateContext, workdir: Workdir, recorder: Recorder, logs: Path
    ) -> None:
        self._project = project
        self._sdk = sdk
        self._context = context
        self._workdir = workdir
        self._recorder = recorder
        self._logs = logs
        self._sources = SdkSources(project, sdk, workdir.files)
        self._docs = SdkDocs(project, sdk, workdir.files)
        self._examples = ExampleChecker(project.description, sdk, context, workdir, recorder, logs)
        self._base_path = project.description.base_path
        self._base_url = f"{recorder.url}{self._base_path}"
        self._driver_location = SourceLine(sdk.driver_file, 1)

    async def check(
        self,
        operations: Sequence[Operation],
        kinds: Collection[SdkCheckKind] = CHECK_KINDS,
        may_use_builtin: bool = False,
    ) -> SdkReport:
        """The built-in driver leaves gaps, which only a caller that reports them may accept."""
        sdk = self._sdk
        problems = await self._run_script("static", SdkRule.BUILD, sdk.profile.build)
        if problems:
            return SdkReport(language=sdk.name, problems=problems)
        report = SdkReport(language=sdk.name, examined=[operation.name for operation in operations])
        if "wire" in kinds:
            started = time.monotonic()
            has_driver = sdk.driver_file in self._workdir.files.entries
            if may_use_builtin and sdk.profile.builtin_driver and not has_driver:
                report = await self._check_wire_with_builtin(operations)
            else:
                report = await self._check_wire(operations)
            await self._context.record_timing("check", f"{sdk.name} on the wire", started, not report.problems)
        problems = list(report.problems)
        if "static" in kinds:
            missing = {problem.operation for problem in problems if problem.rule == SdkRule.MISSING}
            implemented = [operation for operation in operations if operation.name not in missing]
            problems += await self._check_static(implemented)
        if "tests" in kinds:
            problems += await self._run_script("tests", SdkRule.TEST, sdk.profile.test)
        return apply_waivers(report.model_copy(update={"problems": problems}), self._project.settings.sdk_waivers)

    async def _check_static(self, operations: Sequence[Operation]) -> list[SdkProblem]:
        problems = await self._run_script("static", SdkRule.LINT, self._sdk.profile.lint)
        problems += self._sources.problems(self._project.operations)
        if not self._sdk.has_docs_pages:
            return problems
        for operation in operations:
            problems += self._docs.problems(operation)
        for example in self._docs.examples():
            if example.operation is None or example.operation in operations:
                problems += await self._examples.check(example)
        return problems

    def _problem(
        self, kind: SdkCheckKind, rule: SdkRule, location: SourceLine, message: str, **fields: str
    ) -> SdkProblem:
        return SdkProblem(
            language=self._sdk.name,
            kind=kind,
            rule=rule,
            path=location.path,
            line=max(1, location.line),
            message=message,
            **fields,
        )

    # The profile's build, lint and test scripts.

    async def _run_script(self, kind: SdkCheckKind, rule: SdkRule, script: str | None) -> list[SdkProblem]:
        sdk = self._sdk
        if not script and not self._workdir.failed_setup:
            return []
        await self._context.announce(f"{sdk.name}: {rule}")
        check = Check(command=sdk.command(script or "true"))
        observation = await self._workdir.run_check(check, f"{sdk.name}-{rule}", purpose=f"{rule}:")
        result = observation.result
        if self._workdir.failed_setup:
            rule = SdkRule.SETUP
        if result.missing:
            raise PawlError(
                f"The {sdk.name} SDK's {rule} needs {result.missing}. "
                f"Put it on PATH, or change `{rule}` under [sdk.languages.{sdk.name}]."
            )
        ran_no_tests = kind == "tests" and observation.is_test_run and not observation.cases
        if result.passed and not ran_no_tests:
            return []
        problems = self._script_problems(kind, rule, observation)
        if rule != SdkRule.LINT:
            problems[0] = problems[0].model_copy(update={"detail": clip(result.output, 3000)})
        return problems

    def _script_problems(self, kind: SdkCheckKind, rule: SdkRule, observation: Observation) -> list[SdkProblem]:
        """Returns a problem for each diagnostic and each failing test, or else one for the script as a whole."""
        result = observation.result
        problems = []
        for diagnostic in observation.diagnostics:
            problems.append(self._problem(kind, rule, SourceLine(diagnostic.path, diagnostic.line), diagnostic.message))
        location = self._script_location(observation)
        for test_id in observation.failing:
            test = observation.cases[test_id]
            problems.append(self._problem(kind, rule, location, one_line(f"{test.id} fails: {test.message}", 300)))
        if problems:
            return problems
        if result.passed:
            return [self._problem(kind, rule, location, "no test ran")]
        message = "; ".join(error_lines(result.output, 2)) or result.ending
        return [self._problem(kind, rule, location, message)]

    def _script_location(self, observation: Observation) -> SourceLine:
        """The first place that the output names, else the SDK's manifest, else its folder."""
        if observation.result.locations:
            first = observation.result.locations[0]
            return SourceLine(first.path, first.line)
        manifests = self._sdk.manifest_files(self._workdir.files.entries)
        if manifests:
            return SourceLine(manifests[0], 1)
        return SourceLine(self._sdk.folder or ".", 1)

    # The conformance cases.

    async def _check_wire(self, operations: Sequence[Operation]) -> SdkReport:
        """An operation is examined if its cases were all run. A driver that crashes is restarted."""
        sdk = self._sdk
        if sdk.driver_file not in self._workdir.files.entries:
            return self._without_driver("there is no driver. `pawl sdk init` drafts one")
        pending: deque[_Call] = deque()
        for operation in operations:
            pending.extend(_Call(operation, case) for case in self._project.cases(operation))
        await self._context.announce(f"{sdk.name}: {len(pending):,} cases on the wire")

        problems: list[SdkProblem] = []
        command = sdk.command(sdk.profile.driver or "")
        for start in range(1, _MAX_DRIVER_STARTS + 1):
            log = self._logs / f"{sdk.name}-driver-{start}.log"
            async with self._workdir.shell.start(command, log, with_host_access=True) as process:
                driver = Driver(process, self._context.timeout)
                try:
                    await self._run_pending(driver, pending, problems)
                    break
                except DriverEnded as error:
                    message = f"the driver {error}"
                    if start == 1 and not driver.has_answered:
                        return self._without_driver(message)
                    call = pending.popleft()
                    location = self._sources.location_of(call.operation)
                    problems.append(self._case_problem(call, SdkRule.WIRE_CRASH, location, message))
        unfinished = {call.operation for call in pending}
        examined = [operation for operation in operations if operation not in unfinished]
        missing = {problem.operation for problem in problems if problem.rule == SdkRule.MISSING}
        called = [operation for operation in operations if operation.name not in missing]
        problems = self._with_causes(
            problems, {operation: self._sources.location_of(operation) for operation in called}
        )
        return SdkReport(
            language=sdk.name,
            problems=problems,
            examined=[operation.name for operation in examined],
            gaps={call.operation.name: ["the driver ended too often"] for call in pending},
        )

    def _without_driver(self, message: str) -> SdkReport:
        problem = self._problem("wire", SdkRule.DRIVER, self._driver_location, message)
        return SdkReport(language=self._sdk.name, problems=[problem])

    def _with_causes(self, problems: Sequence[SdkProblem], methods: Mapping[Operation, SourceLine]) -> list[SdkProblem]:
        locations = {operation.name: location for operation, location in methods.items()}
        cases = {operation.name: self._project.cases(operation) for operation in methods}
        return assign_causes(problems, locations, cases, self._sources.texts)

    async def _check_wire_with_builtin(self, operations: Sequence[Operation]) -> SdkReport:
        sdk, context = self._sdk, self._context
        advice = "Write a driver, or have `pawl sdk init --model MODEL` draft one"
        if context.sandbox_config.network or context.sandbox_config.sandbox.name == "none":
            return self._without_driver(
                f"the built-in driver calls every method, so it runs only in a sandbox without network. {advice}"
            )
        program = Program(sdk, self._workdir.files, self._workdir.shell, self._logs, context.timeout)
        wire = BuiltinWire(self._project, sdk, program, self._recorder, context.announce)
        try:
            if not await wire.discover(self._sources.texts):
                return self._without_driver(f"no client was found that takes an address and calls the API. {advice}")
            outcomes = await wire.check(operations)
        except DriverEnded as error:
            return self._without_driver(f"the built-in driver {error}. {advice}")
        finally:
            await program.stop()

        problems = []
        methods = {operation: outcome.location for operation, outcome in outcomes.items() if outcome.location}
        for operation, location in methods.items():
            for case, requests, fault in outcomes[operation].faults:
                problems.append(self._fault_problem(_Call(operation, case), requests, fault, location))
        return SdkReport(
            language=sdk.name,
            problems=self._with_causes(problems, methods),
            examined=[operation.name for operation, outcome in outcomes.items() if not outcome.gaps],
            methods={operation.name: outcomes[operation].method for operation in methods},
            gaps={operation.name: outcome.gaps for operation, outcome in outcomes.items() if outcome.gaps},
        )

    async def _run_pending(self, driver: Driver, pending: deque[_Call], problems: list[SdkProblem]) -> None:
        """Runs the calls and adds to `problems`. If the driver ends, the call that it was on is first in `pending`."""
        while pending:
            call = pending[0]
            new_problems = await self._check_case(driver, call)
            problems += new_problems
            pending.popleft()
            if any(problem.rule == SdkRule.MISSING for problem in new_problems):
                while pending and pending[0].operation is call.operation:  # Its other cases would say the same.
                    pending.popleft()

    async def _check_case(self, driver: Driver, call: _Call) -> list[SdkProblem]:
        requests = self._recorder.record(lambda request: call.case.reply)
        client = {"base_url": self._base_url} | CLIENT_CREDENTIALS | self._project.conformance.client
        answer = await driver.call(call.operation.name, client, call.case.inputs)
        if answer.get("missing"):
            return [self._missing_problem(call.operation)]
        faults = find_faults(call.case, requests, answer, self._base_path)
        return [
            self._fault_problem(call, requests, fault, self._sources.location_of(call.operation)) for fault in faults
        ]

    def _fault_problem(
        self, call: _Call, requests: Sequence[RecordedRequest], fault: WireFault, location: SourceLine
    ) -> SdkProblem:
        detail = "" if fault.rule in REPLY_RULES else format_comparison(call.case, requests, self._base_path)
        fields = {"subject": fault.subject, "detail": detail, "cause": fault.manner}  # `_with_causes` refines it.
        return self._case_problem(call, fault.rule, location, fault.message, **fields)

    def _case_problem(
        self, call: _Call, rule: SdkRule, location: SourceLine, message: str, **fields: str
    ) -> SdkProblem:
        return self._problem(
            "wire", rule, location, message, operation=call.operation.name, case=call.case.name, **fields
        )

    def _missing_problem(self, operation: Operation) -> SdkProblem:
        message = f"{operation.name} is missing"
        detail = ""
        if self._sources.defines(operation):
            location = self._sources.location_of(operation)
            message = f"the SDK has {operation.name}, and the driver does not call it"
            detail = f"It is at {location.path}:{location.line}."
        return self._problem(
            "wire", SdkRule.MISSING, self._driver_location, message, operation=operation.name, detail=detail
        )

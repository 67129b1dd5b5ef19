"""Runs the evidence for one SDK on one exact tree, in the sandbox."""

import posixpath
import re
import shlex
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pawlwork.errors import PawlError
from pawlwork.gate.execution.executor import acquire_workdir
from pawlwork.gate.execution.pool import CHECKS_POOL
from pawlwork.gate.execution.workdir import GateContext, Workdir
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Check
from pawlwork.text import clip, one_line
from pawlwork.workflows.sdk.checks.sdk_gate import context_for_sdk
from pawlwork.workflows.sdk.checks.sources import SdkSources
from pawlwork.workflows.sdk.docs.pages import DocExample, SdkDocs
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.problems.report import MISSING, SdkCheckKind, SdkProblem, SdkReport
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.wire.cases import CLIENT_CREDENTIALS, success_reply
from pawlwork.workflows.sdk.wire.comparison import find_faults, side_by_side
from pawlwork.workflows.sdk.wire.conformance import CaseReply, ConformanceCase
from pawlwork.workflows.sdk.wire.driver import Driver, DriverEnded
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest, Recorder, start_recorder

CHECK_KINDS: tuple[SdkCheckKind, ...] = get_args(SdkCheckKind)
_SECONDS_AN_EXAMPLE = 300
_MOST_RESTARTS = 5


@asynccontextmanager
async def open_checker(
    project: SdkProject, sdk: Sdk, around: GateContext, tree: str, logs: Path
) -> AsyncIterator["SdkChecker"]:
    """It borrows the gate's own tree, whose build cache is warm."""
    with start_recorder() as recorder:
        loan = replace(
            around.sandbox_config.host_access, ports=[*around.sandbox_config.host_access.ports, recorder.server_port]
        )
        around = replace(context_for_sdk(sdk, around), sandbox_config=replace(around.sandbox_config, host_access=loan))
        async with acquire_workdir(around, CHECKS_POOL, [], logs) as stage:
            base = around.repository.tree_of(around.base)
            if tree != base and not stage.base_cache.is_current:  # Only the base's builds are kept for next time.
                await stage.check_out(base)
                await stage.run_check(Check(command=sdk.command(sdk.profile.build or "true")), f"base/{sdk.name}-build")
            await stage.check_out(tree)
            yield SdkChecker(project, sdk, around, stage, recorder, logs)
            stage.save_builds()


class SdkChecker:
    def __init__(
        self, project: SdkProject, sdk: Sdk, around: GateContext, stage: Workdir, recorder: Recorder, logs: Path
    ) -> None:
        self._project, self._sdk, self._around, self._stage = project, sdk, around, stage
        self._recorder, self._logs = recorder, logs
        self._sources, self._docs = SdkSources(project, sdk, stage.files), SdkDocs(project, sdk, stage.files)
        self._base_path = project.description.base_path
        self._address = f"http://127.0.0.1:{recorder.server_port}{self._base_path}"

    async def report(self, operations: Sequence[Operation], kinds: Collection[SdkCheckKind] = CHECK_KINDS) -> SdkReport:
        sdk = self._sdk
        if problems := await self._command("static", "build", sdk.profile.build):
            return SdkReport(language=sdk.name, problems=problems)
        examined = list(operations)
        if "wire" in kinds:
            started = time.monotonic()
            problems, examined = await self._wire(operations)
            await self._around.record_timing("check", f"{sdk.name} on the wire", started, not problems)
        missing = {each.operation for each in problems if each.rule == MISSING}
        if "static" in kinds:
            problems += [
                *await self._command("static", "lint", sdk.profile.lint),
                *self._sources.problems(self._project.operations),
            ]
            present = [each for each in operations if each.name not in missing]
            problems += [problem for each in present for problem in self._docs.problems(each)]
            for example in (each for each in self._docs.examples() if each.operation in (None, *present)):
                problems += await self._example(example)
        if "tests" in kinds:
            problems += await self._command("tests", "test", sdk.profile.test)
        return SdkReport(language=sdk.name, problems=problems, examined=[each.name for each in examined])

    def _problem(self, kind: SdkCheckKind, rule: str, place: tuple[str, int], message: str, **more: str) -> SdkProblem:
        return SdkProblem(
            language=self._sdk.name, kind=kind, rule=rule, path=place[0], line=max(1, place[1]), message=message, **more
        )

    async def _command(self, kind: SdkCheckKind, rule: str, script: str | None) -> list[SdkProblem]:
        if not script and not self._stage.failed_setup:
            return []
        await self._around.announce(f"{self._sdk.name}: {rule}")
        seen = await self._stage.run_check(
            Check(command=self._sdk.command(script or "true")), f"{self._sdk.name}-{rule}", purpose=f"{rule}:"
        )
        result, rule = seen.result, "setup" if self._stage.failed_setup else rule
        if result.missing:
            raise PawlError(
                f"The {self._sdk.name} SDK's {rule} needs {result.missing}. "
                f"Put it on PATH, or change `{rule}` under [sdk.languages.{self._sdk.name}]."
            )
        if result.passed and (kind != "tests" or seen.cases or not seen.is_test_run):
            return []
        marks = self._sdk.select_files(self._stage.files.entries, self._sdk.profile.marks or [])
        whole = marks[0] if marks else self._sdk.folder or ".", 1
        place = next(((each.path, each.line) for each in result.locations), whole)
        found = [((each.path, each.line), each.message) for each in seen.diagnostics]
        failing = [seen.cases[name] for name in seen.failing]
        found += [(place, one_line(f"{each.id} fails: {each.message}", 300)) for each in failing]
        said = "no test ran" if result.passed else "; ".join(error_lines(result.output, 2)) or result.ending
        problems = [self._problem(kind, rule, *each) for each in found or [(place, said)]]
        return [problems[0].model_copy(update={"detail": clip(result.output, 3000) * (rule != "lint")}), *problems[1:]]

    async def _wire(self, operations: Sequence[Operation]) -> tuple[list[SdkProblem], list[Operation]]:
        """The problems, and the operations whose every case was run."""
        sdk, problems = self._sdk, list[SdkProblem]()
        if sdk.driver_file not in self._stage.files.entries:
            message = "there is no driver. `pawl sdk init` drafts one"
            return [self._problem("wire", "driver", (sdk.driver_file, 1), message)], []
        waiting = [(each, case) for each in operations for case in self._project.cases(each)]
        await self._around.announce(f"{sdk.name}: {len(waiting):,} cases on the wire")
        for attempt in range(_MOST_RESTARTS):
            log = self._logs / f"{sdk.name}-driver-{attempt + 1}.log"
            async with self._stage.shell.start(sdk.command(sdk.profile.driver or ""), log, with_loan=True) as process:
                driver = Driver(process, self._around.timeout)
                try:
                    while waiting:
                        problems += (found := await self._case(driver, *waiting[0]))
                        done, _ = waiting.pop(0)
                        if any(each.rule == MISSING for each in found):  # Its other cases would say the same.
                            waiting = [each for each in waiting if each[0] is not done]
                    break
                except DriverEnded as ending:
                    if not driver.calls and not attempt:
                        return [self._problem("wire", "driver", (sdk.driver_file, 1), f"the driver {ending}")], []
                    operation, case = waiting.pop(0)
                    place, names = (
                        self._sources.location_of(operation),
                        {"operation": operation.name, "case": case.name},
                    )
                    problems.append(self._problem("wire", "wire-crash", place, f"the driver {ending}", **names))
        unfinished = {operation for operation, _ in waiting}
        return problems, [each for each in operations if each not in unfinished]

    async def _case(self, driver: Driver, operation: Operation, case: ConformanceCase) -> list[SdkProblem]:
        sent = self._recorder.expect(lambda sent: case.reply)
        client = {"base_url": self._address} | CLIENT_CREDENTIALS | self._project.conformance.client
        answer, place = await driver.call(operation.name, client, case.inputs), self._sources.location_of(operation)
        if answer.get(MISSING):
            message, detail = f"{operation.name} is missing", ""
            if self._sources.defines(operation):
                message = f"the SDK has {operation.name}, and the driver does not call it"
                detail = f"It is at {place[0]}:{place[1]}."
            in_driver = self._sdk.driver_file, 1
            return [self._problem("wire", MISSING, in_driver, message, operation=operation.name, detail=detail)]
        names, both = {"operation": operation.name, "case": case.name}, side_by_side(case, sent, self._base_path)
        return [
            self._problem(
                "wire", rule, place, message, **names, detail=both * (rule not in ("wire-result", "wire-error"))
            )
            for rule, message in find_faults(case, sent, answer, self._base_path)
        ]

    async def _example(self, example: DocExample) -> list[SdkProblem]:
        """The API's own address in it is replaced by the recorder's."""
        sdk, code, name = self._sdk, example.code, example.operation.name if example.operation else ""
        await self._around.announce(f"{sdk.name}: the example at {example.path}:{example.line}")
        for server in (each.rstrip("/") for each in self._project.description.servers if "://" in each):
            code = code.replace(server, self._address)
        file = posixpath.normpath(sdk.profile.example_file or "")
        writing = f"exec 2>&1 && mkdir -p {shlex.quote(posixpath.dirname(file) or '.')} && cat > {shlex.quote(file)}"
        command = sdk.command(
            f"{writing} && trap {shlex.quote(f'rm -f {shlex.quote(file)}')} EXIT && {sdk.profile.example}"
        )
        sent, log = self._recorder.expect(self._reply_to), self._logs / f"{sdk.name}-example.log"
        ran = await self._stage.shell.run(
            command, log, _SECONDS_AN_EXAMPLE, stdin=code, with_loan=True, variables={"API_URL": self._address}
        )
        place = f"{example.path}:{example.line}"
        await self._around.record_timing(
            "check", f"the example at {place}", time.monotonic() - ran.seconds, ran.succeeded
        )
        called, line = [self._operation_of(each) for each in sent], example.line
        if not ran.succeeded:
            within = re.search(rf"{re.escape(posixpath.basename(file))}(?:\", line |[:(])(\d+)", ran.output)
            line += min(int(within[1]) - 1, code.count("\n")) if within else 0
            message = f"the example fails: {'; '.join(error_lines(ran.output, 2)) or ran.exit_description}"
        elif None in called:
            stray = sent[called.index(None)]
            message = f"the example sends {stray.method} {one_line(stray.path)}, which the API lacks"
        elif example.operation and example.operation not in called and self._is_first_on_its_page(example):
            message = f"the example does not call {name}"
        else:
            return []
        detail = "" if ran.succeeded else clip(ran.output, 2000)
        return [self._problem("static", "example", (example.path, line), message, operation=name, detail=detail)]

    def _is_first_on_its_page(self, example: DocExample) -> bool:
        return next(each for each in self._docs.examples() if each.path == example.path) == example

    def _operation_of(self, sent: RecordedRequest) -> Operation | None:
        return self._project.description.operation_at(sent.method, sent.path)

    def _reply_to(self, sent: RecordedRequest) -> CaseReply:
        return success_reply(operation) if (operation := self._operation_of(sent)) else CaseReply(status=404)

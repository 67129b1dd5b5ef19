"""Runs an example from an SDK's docs in the sandbox, against the recording server."""

import posixpath
import re
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.workdir import Workdir
from pawlwork.gate.runners.failures import error_lines
from pawlwork.text import clip, one_line
from pawlwork.workflows.sdk.docs.rules import DocExample
from pawlwork.workflows.sdk.openapi.description import ApiDescription
from pawlwork.workflows.sdk.problems.report import SdkProblem
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.wire.cases import reply_at
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest, Recorder

_TIMEOUT_SECONDS = 300


class ExampleChecker:
    def __init__(
        self,
        description: ApiDescription,
        sdk: Sdk,
        context: GateContext,
        workdir: Workdir,
        recorder: Recorder,
        logs: Path,
    ) -> None:
        self._description = description
        self._sdk = sdk
        self._context = context
        self._workdir = workdir
        self._recorder = recorder
        self._logs = logs
        self._base_url = f"{recorder.url}{description.base_path}"

    async def check(self, example: DocExample) -> list[SdkProblem]:
        label = f"the example at {example.path}:{example.line}"
        await self._context.announce(f"{self._sdk.name}: {label}")
        file = posixpath.normpath(self._sdk.profile.example_file or "")
        requests = self._recorder.record(lambda sent: reply_at(self._description, sent.method, sent.path))
        result = await self._workdir.shell.run(
            self._example_command(file),
            self._logs / f"{self._sdk.name}-example.log",
            _TIMEOUT_SECONDS,
            stdin=self._with_recorder_url(example.code),
            with_host_access=True,
            variables={"API_URL": self._base_url},
        )
        await self._context.record_timing("check", label, time.monotonic() - result.seconds, result.succeeded)

        line = example.line
        detail = ""
        if result.succeeded:
            message = self._describe_wrong_calls(example, requests)
        else:
            line += _failing_line_offset(example, file, result.output)
            message = f"the example fails: {'; '.join(error_lines(result.output, 2)) or result.exit_description}"
            detail = clip(result.output, 2000)
        if not message:
            return []
        operation = example.operation.name if example.operation else ""
        problem = SdkProblem(
            language=self._sdk.name,
            operation=operation,
            kind="static",
            rule=SdkRule.EXAMPLE,
            path=example.path,
            line=max(1, line),
            message=message,
            detail=detail,
        )
        return [problem]

    def _example_command(self, file: str) -> str:
        """The command writes its standard input to `file`, runs that, and removes it again."""
        quoted_file = shlex.quote(file)
        steps = [
            "exec 2>&1",
            f"mkdir -p {shlex.quote(posixpath.dirname(file) or '.')}",
            f"cat > {quoted_file}",
            f"trap {shlex.quote(f'rm -f {quoted_file}')} EXIT",
            f"{self._sdk.profile.example}",
        ]
        return self._sdk.command(" && ".join(steps))

    def _with_recorder_url(self, code: str) -> str:
        for server in self._description.servers:
            if "://" in server:
                code = code.replace(server.rstrip("/"), self._base_url)
        return code

    def _describe_wrong_calls(self, example: DocExample, requests: Sequence[RecordedRequest]) -> str:
        """Returns an empty string if the example called what it should."""
        called = []
        for request in requests:
            operation = self._description.operation_at(request.method, request.path)
            if not operation:
                return f"the example sends {request.method} {one_line(request.path)}, which the API lacks"
            called.append(operation)
        if example.operation and example.is_first_on_page and example.operation not in called:
            return f"the example does not call {example.operation.name}"
        return ""


def _failing_line_offset(example: DocExample, file: str, output: str) -> int:
    """Finds the line that a compiler or a traceback names, counted from the example's first line."""
    match = re.search(rf"{re.escape(posixpath.basename(file))}(?:\", line |[:(])(\d+)", output)
    if not match:
        return 0
    return min(int(match[1]) - 1, example.code.count("\n"))

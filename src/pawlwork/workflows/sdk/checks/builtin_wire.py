"""Runs the conformance cases through the built-in driver. What it cannot do with confidence is not checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pawlwork.gate.context import Announce
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.sdk.builtin_driver.answers import is_comparable, translate
from pawlwork.workflows.sdk.builtin_driver.binding import Binding, Call
from pawlwork.workflows.sdk.builtin_driver.clients import find_clients, find_variables
from pawlwork.workflows.sdk.builtin_driver.discovery import Method, candidates_for, is_named_after
from pawlwork.workflows.sdk.builtin_driver.program import Program
from pawlwork.workflows.sdk.builtin_driver.signatures import to_arguments
from pawlwork.workflows.sdk.checks.sources import SourceLine
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.loader import as_text
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.wire.cases import CLIENT_CREDENTIALS, reply_at
from pawlwork.workflows.sdk.wire.comparison import WireFault, find_faults
from pawlwork.workflows.sdk.wire.conformance import ConformanceCase
from pawlwork.workflows.sdk.wire.driver import DriverEnded
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest, Recorder

_PROBE_TIMEOUT_SECONDS = 15
_OPERATIONS_PER_ANNOUNCEMENT = 50


@dataclass
class Outcome:
    """What became of one operation."""

    method: str = ""
    location: SourceLine | None = None
    faults: list[tuple[ConformanceCase, list[RecordedRequest], WireFault]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # What was not checked, and why.


class BuiltinWire:
    def __init__(self, project: SdkProject, sdk: Sdk, program: Program, recorder: Recorder, announce: Announce) -> None:
        self._project = project
        self._sdk = sdk
        self._program = program
        self._recorder = recorder
        self._announce = announce
        self._methods: list[Method] = []

    async def discover(self, sources: Mapping[str, str]) -> bool:
        """Returns whether a client was found that calls some operation."""
        await self._program.install()
        variables = find_variables(sources.values())
        origin = f"http://127.0.0.1:{self._recorder.server_port}"
        base_url = origin + self._project.description.base_path
        # An SDK may add the base path itself, or resolve its paths against an address that ends in a slash.
        for address in dict.fromkeys([base_url, f"{base_url}/", origin]):
            settings = {"base_url": address} | CLIENT_CREDENTIALS | self._project.conformance.client
            await self._program.set_variables({name: settings[setting] for name, setting in variables.items()})
            self._methods = await self._list_methods(settings, variables)
            await self._announce(f"{self._sdk.name}: trying {count_of(len(self._methods), 'method')}")
            for method in self._methods:
                await self._probe(method)
            clients = [method.client for method in self._methods if method.routes]
            if clients:
                await self._announce(f"{self._sdk.name}: the client is {clients[0]}")
                return True
        return False

    async def _list_methods(self, settings: Mapping[str, str], variables: Mapping[str, str]) -> list[Method]:
        constructors = await self._program.listing({})
        methods: dict[tuple[str, int, str], Method] = {}
        for client in find_clients(constructors, settings, variables) if constructors else []:
            listing = await self._program.listing(client.request)
            if not listing:
                continue
            for signature in sorted(listing.signatures, key=lambda signature: signature.name):
                key = signature.path, signature.line, signature.name  # Several constructors may make the same client.
                methods.setdefault(key, Method(client, listing, signature))
        return list(methods.values())

    async def _probe(self, method: Method) -> None:
        for values in method.probes():
            requests = self._recorder.record(lambda sent: reply_at(self._project.description, sent.method, sent.path))
            request = method.client.request | {"method": method.signature.name, "arguments": to_arguments(values)}
            try:
                await self._program.ask(request, _PROBE_TIMEOUT_SECONDS)
            except DriverEnded:
                return  # It waits for something, as a method that polls does.
            if len(requests) == 1 or len({(sent.method, sent.path) for sent in requests}) == 1:
                method.observe(values, requests[0], self._project.description)

    async def check(self, operations: Sequence[Operation]) -> dict[Operation, Outcome]:
        outcomes = {}
        for index, operation in enumerate(operations):
            if index % _OPERATIONS_PER_ANNOUNCEMENT == 0:
                await self._announce(f"{self._sdk.name}: operation {index + 1:,} of {len(operations):,} on the wire")
            outcomes[operation] = await self._check_operation(operation)
        return outcomes

    async def _check_operation(self, operation: Operation) -> Outcome:
        cases = self._project.cases(operation)
        bindings = [Binding(method, operation, cases) for method in candidates_for(operation, self._methods)]
        if not bindings:
            return Outcome(gaps=["no method was seen to call it"])
        binding = min(bindings, key=lambda binding: _rank(binding, operation, cases))
        signature = binding.method.signature
        outcome = Outcome(signature.name, SourceLine(self._sdk.folder + signature.path, signature.line))
        left_out = []
        for case in cases:
            call = binding.call_for(case)
            left_out += call.left_out
            gap = call.obstacle or await self._check_case(binding.method, operation, case, call, outcome)
            if gap and not any(known.partition(":")[0] == gap.partition(":")[0] for known in outcome.gaps):
                outcome.gaps.append(gap)
        outcome.gaps += [f"no argument was found for {subject}" for subject in dict.fromkeys(left_out)]
        return outcome

    async def _check_case(
        self, method: Method, operation: Operation, case: ConformanceCase, call: Call, outcome: Outcome
    ) -> str:
        """Adds the case's faults to `outcome`. Returns what could not be checked, if anything."""
        requests = self._recorder.record(lambda request: case.reply)
        request = method.client.request | {"method": method.signature.name, "arguments": call.arguments}
        try:
            raw = await self._program.ask(request)
        except DriverEnded as error:
            return f"the built-in driver stopped: it {error}"
        if "missing" in raw:
            return f"the call could not be made: {one_line(str(raw['missing']), 200)}"
        if case.request and not requests:
            reason = raw.get("error", {}).get("text") or as_text(raw)
            return f"it sent nothing: case '{case.name}' got {one_line(reason, 200)}"
        if not case.request and call.left_out:
            return ""  # The input that it must refuse may be the one that was left out.

        answer = translate(raw, case.reply)
        faults = find_faults(case, requests, answer, self._project.description.base_path)
        unknown = [*call.left_out, *call.added]
        gap = ""
        if "result" in answer and case.reply.status < 400 and not is_comparable(answer["result"], case.reply):
            unknown.append("result")
            gap = f"it returns something other than the reply: {one_line(as_text(answer['result']), 60)}"
        credentials = _ungiven_credentials(method, operation)
        if any(fault.subject in credentials for fault in faults):
            unknown += credentials
            gap = "no way was found to give the client its credentials"
        outcome.faults += [(case, requests, fault) for fault in faults if not _is_about(fault, unknown)]
        return gap


def _rank(binding: Binding, operation: Operation, cases: Sequence[ConformanceCase]) -> tuple[int, ...]:
    """The best method takes the most inputs. Of Go's `Get` and `GetWithContext`, the second does the work."""
    calls = [binding.call_for(case) for case in cases]
    signature = binding.method.signature
    return (
        sum(bool(call.obstacle) for call in calls),
        not is_named_after(binding.method, operation),
        sum(len(call.left_out) for call in calls),
        -len(signature.parameters),
        len(signature.name),
    )


def _ungiven_credentials(method: Method, operation: Operation) -> list[str]:
    subjects = []
    for credential in operation.credentials:
        if ("password" if credential.kind == "basic" else "token") not in method.client.given_as:
            places = {"query": f"query.{credential.name}", "cookie": "header.Cookie"}
            subjects.append(places.get(credential.kind, f"header.{credential.name}"))
    return subjects


def _is_about(fault: WireFault, subjects: Sequence[str]) -> bool:
    """Whether the fault is in one of the subjects, or may follow from one that was left out."""
    subject = re.sub(r"\[\d+\]| in a retry$", "", fault.subject)
    if fault.rule == SdkRule.WIRE_HEADER and subject == "header.Content-Type":
        subject = "body"
    if not subject:
        return False
    is_within = any(f"{subject}.".startswith((f"{each}.", f"{each}[")) for each in subjects)
    is_around = fault.manner == "missing" and any(each.startswith(f"{subject}.") for each in subjects)
    return is_within or is_around

"""Makes an operation's cases from the description and the rules, so that they follow both."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import get_args
from urllib.parse import parse_qsl, quote

from pawlwork.errors import PawlError
from pawlwork.workflows.sdk.openapi.description import FORM, ApiDescription, Operation, Parameter, normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.openapi.samples import SampleMode, Sampler
from pawlwork.workflows.sdk.openapi.schemas import flatten
from pawlwork.workflows.sdk.wire.conformance import (
    BusinessRule,
    CaseReply,
    Conformance,
    ConformanceCase,
    ExpectedRequest,
)

CLIENT_CREDENTIALS = {"token": "token-4471", "username": "user-4471", "password": "password-4471"}
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def covers(rule: BusinessRule | ConformanceCase, operation: Operation) -> bool:
    return fnmatchcase(operation.name, rule.operation) or (
        "*" not in rule.operation and normalize_name(rule.operation) == normalize_name(operation.name)
    )


def rules_for(operation: Operation, conformance: Conformance) -> list[BusinessRule]:
    names = {*operation.fields, *(each.name for each in operation.parameters)}
    return [rule for rule in conformance.rules if covers(rule, operation) and rule.parameter in names]


def describe_unused(description: ApiDescription, conformance: Conformance) -> list[str]:
    """What fits no operation, and would otherwise be passed over in silence."""
    used = [rule for each in description.operations for rule in rules_for(each, conformance)]
    rules = [f"the rule on {each.parameter} of {each.operation}" for each in conformance.rules if each not in used]
    cases = [each for each in conformance.cases if not any(covers(each, other) for other in description.operations)]
    return rules + [f"the case '{each.name}' of {each.operation}" for each in cases]


def cases_for(operation: Operation, conformance: Conformance) -> list[ConformanceCase]:
    """A written case takes the place of the derived one with its name."""
    maker, cases = _Maker(operation, conformance), list[ConformanceCase]()
    try:
        for case in (maker.case(manner, manner, success_reply(operation)) for manner in get_args(SampleMode)):
            if all(case.inputs != each.inputs for each in cases):
                cases.append(case)
        for status in operation.errors or ["500"]:
            reply = _reply(
                operation, status if status in operation.replies else "DEFAULT", int(status.replace("X", "0"))
            )
            cases.append(maker.case(f"error {reply.status}", "required", reply))
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise PawlError(f"A schema of {operation.route} is not valid. Run a validator on the description.") from None
    written = [
        each.model_copy(update={"operation": operation.name}) for each in conformance.cases if covers(each, operation)
    ]
    return list({each.name: each for each in (*cases, *written)}.values())


def success_reply(operation: Operation) -> CaseReply:
    status = next((each for each in operation.replies if each.startswith("2")), "DEFAULT")
    return _reply(operation, status, int(status.replace("X", "0")) if status != "DEFAULT" else 200)


def _reply(operation: Operation, key: str, status: int) -> CaseReply:
    if not (content := operation.replies.get(key)) or status == 204 or operation.method == "HEAD":
        return CaseReply(status=status)
    body = Sampler("all", is_reply=True).value(content.schema if "json" in content.media else {}, "reply")
    return CaseReply(status=status, body=body, media=content.media)


class _Maker:
    def __init__(self, operation: Operation, conformance: Conformance) -> None:
        self._operation, self._client = operation, CLIENT_CREDENTIALS | conformance.client
        self._rules = rules_for(operation, conformance)

    def case(self, name: str, manner: SampleMode, reply: CaseReply) -> ConformanceCase:
        operation, body = self._operation, self._operation.body
        given = [each for each in operation.parameters if each.is_required or manner != "required"]
        inputs = {each.name: _sample_of(each, manner) for each in given}
        if body:  # Few descriptions mark a body as required where it is.
            inputs["body"] = Sampler(manner).value(body.schema, "body")
        exact = {each.name for each in operation.parameters if each.place == "path"}
        return ConformanceCase(
            operation=operation.name,
            name=name,
            inputs=inputs,
            request=self._request(inputs),
            reply=reply,
            may_send=self._defaults(),
            is_path_exact=any(rule.sends and rule.parameter in exact for rule in self._rules),
        )

    def _defaults(self) -> dict[str, Json]:
        operation = self._operation
        found = {
            f"{each.place}.{each.name}": _default_of(each) for each in operation.parameters if "default" in each.schema
        }
        return found | dict(_defaults_in(operation.body.schema, "body") if operation.body else ())

    def _after_rules(self, values: dict[str, Json], names: Sequence[str], inputs: dict[str, Json]) -> dict[str, Json]:
        rules = [rule for rule in self._rules if rule.parameter in names]
        values = {rule.parameter: rule.default for rule in rules if rule.default is not None} | values
        known = self._client | (inputs["body"] if isinstance(inputs.get("body"), dict) else {}) | inputs | values
        for rule in (rule for rule in rules if rule.sends and rule.parameter in values):
            for lacking in set(_PLACEHOLDER.findall(rule.sends or "")) - known.keys():
                raise PawlError(f"The rule on {rule.parameter} needs {{{lacking}}}. Give that a value under `client`.")
            values[rule.parameter] = _PLACEHOLDER.sub(lambda match: as_text(known[match[1]]), rule.sends or "")
        return values

    def _request(self, inputs: dict[str, Json]) -> ExpectedRequest:
        # Descriptions tell two operations on one path apart by a fixed query, or by a fragment.
        operation, (path, _, fixed) = self._operation, self._operation.path.partition("#")[0].partition("?")
        values = self._after_rules(inputs, [each.name for each in operation.parameters], inputs)
        pairs: dict[str, list[tuple[str, str]]] = {"query": [], "header": [], "cookie": []}
        for each in (each for each in operation.parameters if each.name in values):
            if each.place == "path":
                items = values[each.name] if isinstance(values[each.name], list) else [values[each.name]]
                path = path.replace(f"{{{each.name}}}", ",".join(quote(as_text(item), safe="") for item in items))
            else:
                pairs.get(each.place, []).extend(_written(each, values[each.name]))
        pairs["query"] += [each for each in parse_qsl(fixed, True) if each[0] not in values and "{" not in each[1]]
        for kind, name in operation.credentials:
            pairs.get(kind, pairs["header"]).append((name, self._secret(kind)))
        headers: dict[str, str | None] = {each.name: None for each in operation.parameters if each.place == "header"}
        headers.update(pairs["header"])
        if pairs["cookie"]:
            headers["Cookie"] = "; ".join(map("=".join, pairs["cookie"]))
        if operation.body:
            headers["Content-Type"] = operation.body.media
        return ExpectedRequest(
            method=operation.method, path=path, query=pairs["query"], headers=headers, body=self._body(inputs)
        )

    def _body(self, inputs: dict[str, Json]) -> Json:
        """None for an upload too, whose bytes are not compared."""
        content, body = self._operation.body, inputs.get("body")
        if not content or not (content.is_json or content.media == FORM):
            return None
        return self._after_rules(body, list(self._operation.fields), inputs) if isinstance(body, dict) else body

    def _secret(self, kind: str) -> str:
        login = base64.b64encode(f"{self._client['username']}:{self._client['password']}".encode()).decode()
        return {"basic": f"Basic {login}", "bearer": f"Bearer {self._client['token']}"}.get(kind, self._client["token"])


def _sample_of(parameter: Parameter, manner: SampleMode) -> Json:
    if manner == "encoding" and parameter.place not in ("path", "query"):
        manner = "all"  # No encoding is agreed for a header or a cookie.
    return Sampler(manner).value(parameter.schema, parameter.name)


def _written(parameter: Parameter, value: Json) -> list[tuple[str, str]]:
    name = parameter.name
    if parameter.is_json:
        return [(name, json.dumps(value, ensure_ascii=False))]
    if isinstance(value, dict) and (parameter.is_deep or parameter.separator is None):
        return [(f"{name}[{key}]" if parameter.is_deep else key, as_text(item)) for key, item in value.items()]
    items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
    texts = list(map(as_text, items if isinstance(items, list) else [items]))
    return (
        [(name, each) for each in texts] if parameter.separator is None else [(name, parameter.separator.join(texts))]
    )


def _default_of(parameter: Parameter) -> Json:
    """As it is on the wire, where a list is one text unless its name is repeated."""
    default = parameter.schema["default"]
    return _written(parameter, default)[0][1] if isinstance(default, list) and parameter.separator else default


def _defaults_in(written: Json, path: str, depth: int = 4) -> Iterator[tuple[str, Json]]:
    schema = flatten(written)
    if "default" in schema:
        yield path, schema["default"]
    for name, inner in schema.get("properties", {}).items() if depth else ():
        yield from _defaults_in(inner, f"{path}.{name}", depth - 1)
    yield from _defaults_in(schema["items"], path, depth - 1) if depth and "items" in schema else ()

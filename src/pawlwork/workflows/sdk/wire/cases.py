"""Generates an operation's conformance cases from the API description and the team's business rules."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, count
from typing import get_args
from urllib.parse import parse_qsl, quote

from pawlwork.errors import PawlError
from pawlwork.workflows.sdk.openapi.description import (
    FORM_MEDIA_TYPE,
    ApiDescription,
    Operation,
    Parameter,
    normalize_name,
)
from pawlwork.workflows.sdk.openapi.loader import Json, as_list, as_text
from pawlwork.workflows.sdk.openapi.samples import BooleanPattern, SampleMode, Sampler
from pawlwork.workflows.sdk.openapi.schemas import Schema, flatten
from pawlwork.workflows.sdk.wire.conformance import (
    BusinessRule,
    CaseReply,
    Conformance,
    ConformanceCase,
    ExpectedRequest,
)
from pawlwork.workflows.sdk.wire.forms import bracket_pairs

CLIENT_CREDENTIALS = {"token": "token-4471", "username": "user-4471", "password": "password-4471"}

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_Pairs = list[tuple[str, str]]  # Names with their values.


def applies_to(entry: BusinessRule | ConformanceCase, operation: Operation) -> bool:
    if fnmatchcase(operation.name, entry.operation):
        return True
    return "*" not in entry.operation and normalize_name(entry.operation) == normalize_name(operation.name)


def rules_for(operation: Operation, conformance: Conformance) -> list[BusinessRule]:
    names = {*operation.fields, *operation.parameter_names}
    return [rule for rule in conformance.rules if applies_to(rule, operation) and rule.parameter in names]


def describe_unused(description: ApiDescription, conformance: Conformance) -> list[str]:
    """Names the rules and cases that match no operation, which would otherwise be ignored silently."""
    used_rules = []
    for operation in description.operations:
        used_rules += rules_for(operation, conformance)
    unused = []
    for rule in conformance.rules:
        if rule not in used_rules:
            unused.append(f"the rule on {rule.parameter} of {rule.operation}")
    for case in conformance.cases:
        if not any(applies_to(case, operation) for operation in description.operations):
            unused.append(f"the case '{case.name}' of {case.operation}")
    return unused


def cases_for(operation: Operation, conformance: Conformance) -> list[ConformanceCase]:
    """A case in the conformance file replaces the generated case of the same name."""
    generator = _CaseGenerator(operation, conformance)
    try:
        cases = {
            case.name: case for case in generator.success_cases() + generator.boolean_cases() + generator.error_cases()
        }
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise PawlError(f"A schema of {operation.route} is not valid. Run a validator on the description.") from None
    for case in conformance.cases:
        if applies_to(case, operation):
            cases[case.name] = case.model_copy(update={"operation": operation.name})
    return list(cases.values())


def success_reply(operation: Operation, booleans: BooleanPattern | None = None) -> CaseReply:
    for status in operation.replies:
        if status.startswith("2"):
            return _sample_reply(operation, status, _status_code(status), booleans)
    return _sample_reply(operation, "DEFAULT", 200, booleans)


def reply_at(description: ApiDescription, method: str, path: str) -> CaseReply:
    """What the API would answer to a request that belongs to no case."""
    operation = description.operation_at(method, path)
    return success_reply(operation) if operation else CaseReply(status=404)


def _status_code(status: str) -> int:
    return int(status.replace("X", "0"))


def _sample_reply(operation: Operation, key: str, status: int, booleans: BooleanPattern | None = None) -> CaseReply:
    content = operation.replies.get(key)
    if not content or status == 204 or operation.method == "HEAD":
        return CaseReply(status=status)
    schema = content.schema if "json" in content.media else {}
    if _is_empty_object(flatten(schema)):
        return CaseReply(status=status, body={}, media=content.media)
    body = Sampler("all", is_reply=True, booleans=booleans).value(schema, "reply")
    return CaseReply(status=status, body=body, media=content.media)


def _is_empty_object(schema: Schema) -> bool:
    """A reply that is "an object" and no more has nothing for the caller."""
    return schema.get("type") == "object" and not any(
        map(schema.get, ("properties", "additionalProperties", "branches"))
    )


class _CaseGenerator:
    def __init__(self, operation: Operation, conformance: Conformance) -> None:
        self._operation = operation
        self._client = CLIENT_CREDENTIALS | conformance.client
        self._rules = rules_for(operation, conformance)

    def success_cases(self) -> list[ConformanceCase]:
        """Returns a case for each sample mode that gives different inputs."""
        cases: list[ConformanceCase] = []
        for mode in get_args(SampleMode):
            case = self._case(mode, mode, success_reply(self._operation))
            if all(case.inputs != earlier.inputs for earlier in cases):
                cases.append(case)
        return cases

    def boolean_cases(self) -> list[ConformanceCase]:
        """In the other cases most booleans are alike, so two that are swapped would pass."""
        cases = []
        for bit in count():
            in_request, in_reply = BooleanPattern(bit), BooleanPattern(bit)
            case = self._case(f"booleans {bit + 1}", "all", success_reply(self._operation, in_reply), in_request)
            if max(in_request.count, in_reply.count) <= 2**bit:
                break
            cases.append(case)
        return cases

    def error_cases(self) -> list[ConformanceCase]:
        operation = self._operation
        replies = [_sample_reply(operation, status, _status_code(status)) for status in operation.error_statuses]
        if not replies:
            replies.append(_sample_reply(operation, "DEFAULT", 500))
        return [self._case(f"error {reply.status}", "required", reply) for reply in replies]

    def _case(
        self, name: str, mode: SampleMode, reply: CaseReply, booleans: BooleanPattern | None = None
    ) -> ConformanceCase:
        operation = self._operation
        inputs = {}
        for parameter in operation.parameters:
            if parameter.is_required or mode != "required":
                inputs[parameter.name] = _sample_parameter(parameter, mode, booleans)
        if operation.body:  # Descriptions often fail to mark a required body as required.
            inputs["body"] = Sampler(mode, booleans=booleans).value(operation.body.schema, "body")
        path_names = {parameter.name for parameter in operation.parameters if parameter.location == "path"}
        return ConformanceCase(
            operation=operation.name,
            name=name,
            inputs=inputs,
            request=self._expected_request(inputs),
            reply=reply,
            may_send=self._server_defaults() | self._repeatable_values(inputs, path_names),
            one_or_many=[path for path, schema in self._body_schemas() if _takes_one_or_many(schema)],
            is_path_exact=any(rule.sends and rule.parameter in path_names for rule in self._rules),
        )

    def _server_defaults(self) -> dict[str, Json]:
        defaults = {}
        for parameter in self._operation.parameters:
            if "default" in parameter.schema:
                defaults[f"{parameter.location}.{parameter.name}"] = _serialized_default(parameter)
        return defaults | {path: schema["default"] for path, schema in self._body_schemas() if "default" in schema}

    def _body_schemas(self) -> list[tuple[str, Schema]]:
        return list(_schemas_within(self._operation.body.schema, "body")) if self._operation.body else []

    def _repeatable_values(self, inputs: dict[str, Json], path_names: set[str]) -> dict[str, Json]:
        """Many SDKs repeat a path's id in the body, which does no harm if the body may have further fields."""
        body = self._operation.body
        if not body or not path_names or flatten(body.schema).get("additionalProperties", True) is not True:
            return {}
        values = [inputs[name] for name in sorted(path_names)]
        return {"body.*": values}

    def _apply_rules(self, values: dict[str, Json], names: Sequence[str], inputs: dict[str, Json]) -> dict[str, Json]:
        """Returns `values` with the defaults and the rewrites of the rules on `names`."""
        rules = [rule for rule in self._rules if rule.parameter in names]
        defaults = {rule.parameter: rule.default for rule in rules if rule.default is not None}
        values = defaults | values
        variables: dict[str, Json] = dict(self._client)
        if isinstance(inputs.get("body"), dict):
            variables |= inputs["body"]
        variables |= inputs | values
        for rule in rules:
            if rule.sends and rule.parameter in values:
                values[rule.parameter] = _fill_placeholders(rule.sends, variables, rule.parameter)
        return values

    def _expected_request(self, inputs: dict[str, Json]) -> ExpectedRequest:
        operation = self._operation
        # Some descriptions tell two operations on one path apart by a fixed query, or by a fragment.
        path, _, fixed_query = operation.path.partition("#")[0].partition("?")
        values = self._apply_rules(inputs, operation.parameter_names, inputs)
        pairs: dict[str, _Pairs] = {"query": [], "header": [], "cookie": []}
        for parameter in operation.parameters:
            if parameter.name not in values:
                continue
            value = values[parameter.name]
            if parameter.location == "path":
                encoded = ",".join(quote(as_text(item), safe="") for item in as_list(value))
                path = path.replace(f"{{{parameter.name}}}", encoded)
            elif parameter.location in pairs:
                pairs[parameter.location] += _serialize(parameter, value)
        for name, value in parse_qsl(fixed_query, keep_blank_values=True):
            if name not in values and "{" not in value:
                pairs["query"].append((name, value))
        for credential in operation.credentials:
            location = credential.kind if credential.kind in pairs else "header"
            pairs[location].append((credential.name, self._credential_value(credential.kind)))
        return ExpectedRequest(
            method=operation.method,
            path=path,
            query=pairs["query"],
            headers=self._expected_headers(pairs["header"], pairs["cookie"]),
            body=self._expected_body(inputs),
        )

    def _expected_headers(self, sent: _Pairs, cookies: _Pairs) -> dict[str, str | None]:
        headers: dict[str, str | None] = {}
        for parameter in self._operation.parameters:
            if parameter.location == "header":
                headers[parameter.name] = None  # It must be absent unless the caller gave it.
        cookie_schemas = [each.schema for each in self._operation.parameters if each.location == "cookie"]
        if cookie_schemas and not any("default" in flatten(schema) for schema in cookie_schemas):
            headers["Cookie"] = None
        headers.update(sent)
        if cookies:
            headers["Cookie"] = "; ".join(map("=".join, cookies))
        if self._operation.body:
            headers["Content-Type"] = self._operation.body.media
        return headers

    def _expected_body(self, inputs: dict[str, Json]) -> Json:
        """Also returns None for an upload, whose bytes are not compared."""
        content = self._operation.body
        if not content or not (content.is_json or content.media == FORM_MEDIA_TYPE):
            return None
        body = inputs.get("body")
        if not isinstance(body, dict):
            return body
        fields = self._apply_rules(body, list(self._operation.fields), inputs)
        deep = {name: fields.pop(name) for name in content.deep_objects if name in fields and not content.is_json}
        return fields | dict(bracket_pairs(deep))

    def _credential_value(self, kind: str) -> str:
        if kind == "basic":
            login = f"{self._client['username']}:{self._client['password']}"
            return f"Basic {base64.b64encode(login.encode()).decode()}"
        if kind == "bearer":
            return f"Bearer {self._client['token']}"
        return self._client["token"]


def _fill_placeholders(template: str, variables: dict[str, Json], parameter: str) -> str:
    def substitute(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in variables:
            raise PawlError(f"The rule on {parameter} needs {placeholder[0]}. Give that a value under `client`.")
        return as_text(variables[placeholder[1]])

    return _PLACEHOLDER.sub(substitute, template)


def _sample_parameter(parameter: Parameter, mode: SampleMode, booleans: BooleanPattern | None) -> Json:
    if mode == "encoding" and parameter.location not in ("path", "query"):
        mode = "all"  # Headers and cookies have no standard encoding.
    return Sampler(mode, booleans=booleans).value(parameter.schema, parameter.name)


def _serialize(parameter: Parameter, value: Json) -> _Pairs:
    name = parameter.name
    if parameter.is_json:
        return [(name, json.dumps(value, ensure_ascii=False))]
    if isinstance(value, dict):
        if parameter.is_deep_object:
            return [(f"{name}[{key}]", as_text(item)) for key, item in value.items()]
        if parameter.separator is None:
            return [(key, as_text(item)) for key, item in value.items()]
        value = list(chain.from_iterable(value.items()))
    texts = map(as_text, as_list(value))
    if parameter.separator is None:
        return [(name, text) for text in texts]
    return [(name, parameter.separator.join(texts))]


def _serialized_default(parameter: Parameter) -> Json:
    """On the wire a list is one string, unless the parameter's name is repeated."""
    default = parameter.schema["default"]
    if isinstance(default, list) and parameter.separator:
        [(_, text)] = _serialize(parameter, default)
        return text
    return default


def _schemas_within(node: Json, path: str, depth: int = 4) -> Iterator[tuple[str, Schema]]:
    schema = flatten(node)
    yield path, schema
    if not depth:
        return
    for name, field in schema.get("properties", {}).items():
        yield from _schemas_within(field, f"{path}.{name}", depth - 1)
    if "items" in schema:
        yield from _schemas_within(schema["items"], path, depth - 1)


def _takes_one_or_many(schema: Schema) -> bool:
    branches = [flatten(branch) for branch in schema.get("branches", [])]
    item_types = {flatten(branch.get("items")).get("type") for branch in branches if branch["type"] == "array"}
    return any(branch["type"] in item_types - {None} for branch in branches)

"""Holds the exchanges of the GitHub test server against GitHub's own OpenAPI description."""

import json
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import best_match

_ERROR = {"$ref": "#/components/responses/forbidden"}
_EVERYWHERE = {"304": {}, "401": _ERROR, "403": _ERROR, "429": _ERROR}  # Most operations leave these out.
_FORMATS = FormatChecker([])
for _name, _regex in {"date-time": r"\d{4}-\d\d-\d\dT[\d:.]{8,}(Z|[+-]\d\d:\d\d)", "uri": r"[a-z][\w+.-]*:\S+"}.items():
    _FORMATS.checks(_name)(lambda value, regex=_regex: not isinstance(value, str) or re.fullmatch(regex, value))


def problems(exchanges, description_path):
    """One line for each way in which a request, or a reply that was no injected fault, departs from it."""
    description = _load(Path(description_path))
    return [
        f"{exchange.method} {exchange.path}: {problem}"
        for exchange in exchanges
        for problem in description.check(exchange)
    ]


def _known_properties(validator, properties, instance, schema):
    """GitHub ignores a misspelt property, and so does its description."""
    yield from Draft4Validator.VALIDATORS["properties"](validator, properties, instance, schema)
    if isinstance(instance, dict) and "additionalProperties" not in schema:
        yield from (ValidationError(f"unknown property {name!r}") for name in instance if name not in properties)


_Closed = validators.extend(Draft4Validator, {"properties": _known_properties})


def _with_null(schema):
    """OpenAPI 3.0's `nullable`, in JSON Schema."""
    if schema.get("nullable") is not True:
        return schema
    if "type" in schema and not schema.keys() & {"enum", "allOf", "anyOf", "oneOf"}:
        return schema | {"type": [schema["type"], "null"]}
    return {"anyOf": [{"type": "null"}, schema]}


def _typed(text, schema):
    if schema.get("type") == "integer" and re.fullmatch(r"-?\d+", text):
        return int(text)
    return {"true": True, "false": False}.get(text, text) if schema.get("type") == "boolean" else text


class _Description:
    def __init__(self, path):
        self._document = json.loads(path.read_bytes(), object_hook=_with_null)
        # Of two templates that fit a path, the one with more literal text is meant.
        self._templates = sorted(self._document["paths"], key=lambda template: -len(re.sub(r"{.*?}", "", template)))

    def check(self, exchange):
        path = re.sub(r"^/repositories/\d+", "/repos/owner/name", exchange.path)  # As in the links to further pages.
        operation, parameters, in_path = self._find(exchange.method.lower(), path)
        if not operation:
            yield "no such operation"
            return
        for place, values in {"path": in_path, "query": exchange.query}.items():
            for name, text in values.items():
                if schema := parameters.get((place, name), {}).get("schema"):
                    yield from self._misfits(f"{place} parameter {name}", _typed(text, self._resolve(schema)), schema)
                else:
                    yield f"unknown {place} parameter {name!r}"
        for (place, name), parameter in parameters.items():
            if place == "query" and parameter.get("required") and name not in exchange.query:
                yield f"missing query parameter {name!r}"
        request = self._resolve(operation.get("requestBody", {}))
        if exchange.body is not None or request.get("required"):
            yield from self._body("request body", exchange.body, request, _Closed)
        if exchange.injected:
            return
        if (response := (_EVERYWHERE | operation["responses"]).get(str(exchange.status))) is None:
            yield f"undocumented status {exchange.status}"
        else:
            yield from self._body(f"reply {exchange.status}", exchange.reply, self._resolve(response), Draft4Validator)

    def _find(self, method, path):
        for template in self._templates:
            operation = self._document["paths"][template].get(method)
            if not operation or not path.startswith(template.partition("{")[0]):
                continue
            parameters = {
                (parameter["in"], parameter["name"]): parameter
                for parameter in map(self._resolve, operation.get("parameters", []))
            }
            parts = re.split(r"{(.*?)}", template)
            names = parts[1::2]
            wide = [parameters.get(("path", name), {}).get("x-multi-segment") for name in names]
            parts[::2], parts[1::2] = map(re.escape, parts[::2]), ["(.+)" if is_wide else "([^/]+)" for is_wide in wide]
            if match := re.fullmatch("".join(parts), path):
                return operation, parameters, dict(zip(names, match.groups(), strict=True))
        return None, {}, {}

    def _body(self, what, value, described, validator):
        if schema := described.get("content", {}).get("application/json", {}).get("schema"):
            yield from self._misfits(what, value, schema, validator)
        elif value is not None:
            yield f"{what}: none is described"

    def _misfits(self, what, value, schema, validator=Draft4Validator):
        root = {"allOf": [schema], "components": self._document["components"]}
        for error in validator(root, format_checker=_FORMATS).iter_errors(value):
            cause = best_match([error])
            yield f"{what} at {cause.json_path}: {cause.message[-200:]}"

    def _resolve(self, node):
        while "$ref" in node:
            kind, name = node["$ref"].split("/")[2:]
            node = self._document["components"][kind][name]
        return node


_load = cache(_Description)

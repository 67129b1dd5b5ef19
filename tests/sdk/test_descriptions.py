"""Reading descriptions, the cases that they yield, and what changed between two."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.errors import PawlError
from pawlwork.workflows.sdk.openapi.description import load_description
from pawlwork.workflows.sdk.openapi.samples import Sampler
from pawlwork.workflows.sdk.wire.cases import cases_for
from pawlwork.workflows.sdk.wire.comparison import find_faults, format_request
from pawlwork.workflows.sdk.wire.conformance import Conformance
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest

from helpers.vectors import RULE, files_of

VECTORS = files_of("api")["openapi.yaml"]
OLD = """
swagger: 2.0
basePath: /api
securityDefinitions: {key: {type: apiKey, in: header, name: X-Key}}
security: [{key: []}]
paths:
  /nodes/{id}:
    parameters: [{name: id, in: path, required: true, type: integer}]
    post:
      parameters:
        - {name: on, in: query, type: array, items: {type: string, enum: [no, yes]}, required: true}
        - {name: node, in: body, schema: {$ref: "parts/node.yaml#/Node"}}
      responses: {200: {description: ok, schema: {$ref: "parts/node.yaml#/Node"}}}
"""
NODE = (
    "Node: {required: [default], properties: {default: {$ref: '#/Day'}, next: {$ref: '#/Node'}}}\nDay: {format: date}"
)


def load(text, **more):
    return load_description("api.yaml", {"api.yaml": text, "parts/node.yaml": NODE, **more}.__getitem__)


def test_version_2_with_a_recursive_schema_in_another_file():
    (operation,) = load(OLD).operations
    case = cases_for(operation, Conformance())[0]
    assert (operation.name, format_request(case.request, "/api")[:16]) == ("postNodesById", "POST /api/nodes/")
    assert (case.request.query, case.request.body) == ([("on", "no")], {"default": "2033-04-19"})
    assert case.request.headers["X-Key"] == "token-4471"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "not an OpenAPI description"),
        ("openapi: [", "cannot be read"),
        ("openapi: 3.0.0\npaths: {/a: {get: {parameters: [{in: query}]}}}", "GET /a: 'name' is missing"),
        ("openapi: 3.0.0\npaths: [1]", "not valid at its top"),
        ("openapi: 3.0.0\npaths: {/a: {$ref: 'https://example.com/a'}}", "nothing is fetched"),
        ("openapi: 3.0.0\npaths: {/a: {$ref: '#/b'}}", "which is not there"),
        ("openapi: 3.0.0\npaths: {$ref: '#/paths'}", "only leads to itself"),
    ],
)
def test_a_bad_description_gets_one_line(text, advice):
    with pytest.raises(PawlError, match=advice):
        load(text)


LEAVES = st.sampled_from(
    [
        {"type": "string", "minLength": 30},
        {"type": "string", "maxLength": 3},
        {"type": "string", "pattern": "^[a-z0-9]+$"},
        {"type": "string", "pattern": "^x-y$", "example": "x-y"},
        {"type": ["integer", "null"], "exclusiveMinimum": 0, "maximum": 1},
        {"type": "integer", "minimum": 1000, "multipleOf": 7},
        {"type": "number", "minimum": 0, "maximum": 1},
        {"type": "boolean", "default": True},
        {"enum": ["a", "b"], "default": "a"},
        {"const": 4},
    ]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        inner.map(lambda schema: {"type": "array", "items": schema, "maxItems": 1}),
        inner.map(lambda schema: {"type": "object", "additionalProperties": schema}),
        inner.map(lambda schema: {"anyOf": [{"type": "null"}, schema]}),
        st.tuples(inner, inner).map(lambda two: {"anyOf": list(two)}),
        st.tuples(inner, inner).map(
            lambda two: {"allOf": [{"properties": {"a": two[0]}}, {"properties": {"b": two[1]}, "required": ["b"]}]}
        ),
    ),
    max_leaves=6,
)


@given(SCHEMAS, st.sampled_from(["required", "all", "zeros", "encoding"]))
def test_a_sample_fits_its_schema(schema, manner):
    jsonschema.Draft202012Validator(schema).validate(Sampler(manner).value(schema, "thing"))


def rules_broken(name, target, body, answer, rules=()):
    (operation,) = load(VECTORS).select_operations([name])
    case = cases_for(operation, Conformance(client={"region": "r", "account_id": "1"}, rules=rules))[0]
    headers = {"authorization": "Bearer token-4471", "content-type": "application/json; charset=utf-8"}
    data = json.dumps(case.request.body | body).encode() if case.request.body else b""
    sent = RecordedRequest(operation.method, "/v1" + target.format(**case.inputs), headers, data)
    return [fault.rule for fault in find_faults(case, [sent], answer or {"result": case.reply.body}, "/v1")]


@pytest.mark.parametrize(
    ("arguments", "rules"),
    [
        (("createBucket", "/buckets", {"metric": "cosine"}, None), []),
        (("createBucket", "/buckets", {"metric": None}, None), ["wire-body"]),
        (("createBucket", "/buckets/", {}, {"result": {}}), ["wire-path", *["wire-result"] * 3]),
        (("listVectors", "/buckets/{bucket}/vectors?limit=0", {}, None), ["wire-query"]),
        (("putBucketTags", "/tags/trn%3atosvectors%3Ar%3A1%3Abucket%2f{bucket}", {}, None, [RULE]), []),
        (("putBucketTags", "/tags/trn:tosvectors:r:1:bucket%2F{bucket}", {}, None, [RULE]), ["wire-path"]),
    ],
)
def test_only_what_a_server_could_tell_apart_is_a_fault(arguments, rules):
    assert rules_broken(*arguments) == rules

"""What changed between two descriptions, and whether it breaks callers."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.errors import PawlError
from pawlwork.workflows.sdk.diff import schemas
from pawlwork.workflows.sdk.diff.contract import Contract
from pawlwork.workflows.sdk.diff.operations import diff_contracts
from pawlwork.workflows.sdk.diff.report import format_diff

from helpers.vectors import NEW_PARAMETER, files_of

VECTORS = files_of("api")["openapi.yaml"]
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
BREAKS, FINE, UNKNOWN, SAME = "breaking", "compatible", "unclassified", None


def load(text, name="api.yaml"):
    return Contract(name, lambda _: text)


def document(paths, **top):
    version = {} if "swagger" in top else {"openapi": "3.1.0"}
    return load(json.dumps(version | top | {"paths": paths}), "api.json")


def posting(top=None, **operation):
    return document({"/a": {"post": operation}}, **top or {})


def body(schema, *kinds):
    return {"content": {media: {"schema": schema} for media in kinds or ["application/json"]}}


def thing(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def worst(old, new):
    effects = {change.effect for changes in diff_contracts(old, new).changed.values() for change in changes}
    return next((effect for effect in (BREAKS, UNKNOWN, "deprecation", "rename", FINE) if effect in effects), SAME)


def in_request(old, new):
    return worst(posting(requestBody=body(old)), posting(requestBody=body(new)))


def in_reply(old, new):
    return worst(posting(responses={"200": body(old)}), posting(responses={"200": body(new)}))


CAT, DOG = thing("kind", kind={"const": "cat"}, lives=NUMBER), thing("kind", kind={"const": "dog"}, name=TEXT)


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ({"oneOf": [TEXT, NUMBER]}, TEXT),
        ({"anyOf": [CAT, DOG]}, {"anyOf": [DOG]}),
        ({"type": ["string", "null"]}, TEXT),
        (TEXT | {"nullable": True}, TEXT),
        (TEXT | {"nullable": True, "enum": ["a", None]}, TEXT | {"nullable": True, "enum": ["a"]}),
        ({"type": "number"}, NUMBER),
        ({}, thing(a=TEXT)),
        ({"enum": ["a", "b"]}, {"const": "a"}),
        ({"enum": [1, "1"]}, {"enum": [1]}),
        (TEXT, {"allOf": [TEXT, {"maxLength": 3}]}),
        ({"allOf": [{"maximum": 9}, {"maximum": 5}]}, {"allOf": [{"maximum": 4}, {"maximum": 5}]}),
        ({"minimum": 0}, {"minimum": 0, "exclusiveMinimum": True}),
        ({"multipleOf": 0.1}, {"multipleOf": 0.3}),
        (NUMBER | {"format": "int64"}, NUMBER | {"format": "int32"}),
        ({"items": TEXT}, {"items": TEXT, "uniqueItems": True}),
        ({"prefixItems": [TEXT]}, {"prefixItems": [TEXT, NUMBER]}),
        (thing(a=TEXT), thing("a", a=TEXT)),
        (thing(a=TEXT), thing(a=TEXT) | {"dependentRequired": {"a": ["b"]}}),
        (TEXT, TEXT | {"not": {"const": ""}}),
    ],
)
def test_less_breaks_a_request_and_more_breaks_a_reply(wide, narrow):
    assert (in_request(wide, narrow), in_request(narrow, wide)) == (BREAKS, FINE)
    assert (in_reply(wide, narrow), in_reply(narrow, wide)) == (FINE, BREAKS)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"oneOf": [CAT, DOG]}, {"oneOf": [DOG, CAT]}),
        ({"type": ["string", "integer"]}, {"anyOf": [NUMBER, TEXT]}),
        (TEXT | {"nullable": True}, {"anyOf": [TEXT, {"type": "null"}]}),
        ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b", "title": "B"}, {"const": "a"}]}),
        (thing("a", a=TEXT, b=TEXT), {"allOf": [thing(a=TEXT), thing("a", b=TEXT)]}),
        (NUMBER | {"minimum": 1}, NUMBER | {"exclusiveMinimum": 0}),
        (TEXT | {"minLength": 0, "description": "Old."}, TEXT | {"example": "a"}),
    ],
)
def test_other_words_for_the_same_are_no_change(one, other):
    assert {in_request(one, other), in_request(other, one), in_reply(one, other), in_reply(other, one)} == {SAME}


@pytest.mark.parametrize(
    ("old", "new", "effects"),
    [
        ({"oneOf": [CAT]}, {"oneOf": [DOG, thing("kind", kind={"const": "cat"}, lives=TEXT)]}, (BREAKS, BREAKS)),
        (thing(a=TEXT), thing(), (BREAKS, BREAKS)),
        (TEXT | {"maxLength": 2}, TEXT | {"enum": ["ab"]}, (BREAKS, FINE)),
        (TEXT | {"maxLength": 2}, TEXT | {"enum": ["abc"]}, (BREAKS, BREAKS)),
        (thing(), thing(a=TEXT), (FINE, FINE)),
        (thing(), thing("a", a=TEXT | {"readOnly": True}), (SAME, FINE)),
        (thing(), thing("a"), (UNKNOWN, FINE)),
        (thing(), thing() | {"additionalProperties": False}, (BREAKS, FINE)),
        (TEXT | {"default": "a"}, TEXT | {"default": "b"}, (BREAKS, FINE)),
        (TEXT | {"pattern": "a"}, TEXT | {"pattern": "b"}, (BREAKS, UNKNOWN)),
        (TEXT | {"x-extensible-enum": ["a", "b"]}, TEXT | {"x-extensible-enum": ["a", "c"]}, (BREAKS, FINE)),
        (thing(a=TEXT), thing(a=TEXT | {"deprecated": True}), ("deprecation", "deprecation")),
        ({"oneOf": [thing(a=TEXT)]}, {"oneOf": [thing(a=TEXT), thing(b=TEXT)]}, (UNKNOWN, BREAKS)),
        ({"anyOf": [thing(a=TEXT), thing(b=TEXT)]}, {"oneOf": [thing(a=TEXT), thing(b=TEXT)]}, (BREAKS, FINE)),
        ({"if": TEXT, "then": False}, {"if": NUMBER, "then": False}, (UNKNOWN, UNKNOWN)),
        (TEXT | {"xml": {"name": "a"}}, TEXT | {"xml": {"name": "b"}}, (UNKNOWN, UNKNOWN)),
        (TEXT, TEXT | {"keywordOfTomorrow": 1}, (UNKNOWN, UNKNOWN)),
        (TEXT, TEXT | {"x-owner": "billing"}, (FINE, FINE)),
    ],
)
def test_a_change_to_a_schema_in_a_request_and_in_a_reply(old, new, effects):
    assert (in_request(old, new), in_reply(old, new)) == effects


def query(schema, **keys):
    return {"parameters": [{"name": "q", "in": "query", "schema": schema, **keys}]}


def secured(*ways):
    return {"security": list(ways)}


LIST = {"type": "array", "items": TEXT}
SCHEMES = {
    "token": {"type": "http", "scheme": "bearer"},
    "same": {"type": "http", "scheme": "Bearer"},
    "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
    "moved": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/v2/token"}}},
}


@pytest.mark.parametrize(
    ("old", "new", "there", "back"),
    [
        ({"responses": {"200": body(TEXT, "a/b", "c/d")}}, {"responses": {"200": body(TEXT, "a/b")}}, BREAKS, FINE),
        ({"requestBody": body(TEXT, "image/*")}, {"requestBody": body(TEXT, "image/png")}, BREAKS, FINE),
        ({"responses": {"200": {"headers": {"ETag": {}}}}}, {"responses": {"200": {}}}, BREAKS, FINE),
        ({"responses": {"200": {}}}, {"responses": {"201": {}}}, BREAKS, BREAKS),
        ({"responses": {"404": body(TEXT)}}, {"responses": {"4XX": body(NUMBER)}}, BREAKS, BREAKS),
        (query(LIST), query(LIST, explode=False), BREAKS, BREAKS),
        (query(TEXT), query(TEXT, explode=False, style="form"), SAME, SAME),
        (query(TEXT), query(NUMBER), BREAKS, FINE),
        (query(LIST), query(TEXT), BREAKS, FINE),
        (query(TEXT, allowEmptyValue=True), query(TEXT), BREAKS, FINE),
        (secured({"token": []}, {"key": []}), secured({"token": []}), BREAKS, FINE),
        (secured({"token": []}), secured({"token": [], "key": []}), BREAKS, FINE),
        (secured({"oauth": ["read"]}), secured({"oauth": ["read", "write"]}), BREAKS, FINE),
        (secured(), secured({"key": []}), BREAKS, FINE),
        (secured({"token": []}), secured({"same": []}), SAME, SAME),
        (secured({"oauth": []}), secured({"moved": []}), BREAKS, BREAKS),
        ({"servers": [{"url": "https://a.example"}]}, {"servers": [{"url": "https://b.example"}]}, UNKNOWN, UNKNOWN),
        ({"servers": [{"url": "/v1"}]}, {"servers": [{"url": "/v2"}]}, BREAKS, BREAKS),
        ({"deprecated": True, "x-sunset": "2031-01-01"}, {"deprecated": True}, BREAKS, "deprecation"),
        ({"operationId": "one"}, {"operationId": "other"}, "rename", "rename"),
    ],
)
def test_a_change_to_an_operation_and_its_reverse(old, new, there, back):
    before, after = (posting({"components": {"securitySchemes": SCHEMES}}, **side) for side in (old, new))
    assert (worst(before, after), worst(after, before)) == (there, back)


def test_an_encoding_counts_only_for_a_field_that_stays():
    def form(*encoded, **fields):
        encoding = {name: {"style": "deepObject"} for name in encoded}
        return posting(
            requestBody={"content": {"multipart/form-data": {"schema": thing(**fields), "encoding": encoding}}}
        )

    assert (worst(form(a=LIST), form("b", a=LIST, b=LIST)), worst(form(a=LIST), form("a", a=LIST))) == (FINE, UNKNOWN)


def test_webhooks_and_callbacks_travel_the_other_way():
    items = [{"post": {"requestBody": body({"enum": values})}} for values in (["a"], ["a", "b"])]
    few, more = (document({}, webhooks={"ping": item}) for item in items)
    assert (diff_contracts(few, more).breaking, worst(more, few)) == (["POST webhook ping"], FINE)
    few, more = (posting(callbacks={"done": {"{$request.body#/url}": item}}) for item in items)
    assert (worst(few, more), worst(more, few)) == (BREAKS, FINE)


def test_subtypes_count_under_the_names_that_are_sent():
    def pets(name, lives):
        pet = thing("kind", kind=TEXT) | {"discriminator": {"propertyName": "kind"}}
        named = {"Pet": pet, name: {"allOf": [ref("Pet"), thing(lives=lives)]}}
        return posting({"components": {"schemas": named}}, requestBody=body(ref("Pet")))

    assert [worst(pets("Cat", NUMBER), pets(*new)) for new in [("Cat", NUMBER), ("Cat", TEXT), ("Tom", NUMBER)]] == [
        SAME,
        BREAKS,
        BREAKS,
    ]


def test_a_named_branch_is_not_replaced_by_one_that_looks_like_it():
    def pets(*names):
        named = dict.fromkeys(names, thing(name=TEXT))
        return posting({"components": {"schemas": named}}, requestBody=body({"anyOf": list(map(ref, names))}))

    assert (worst(pets("Cat", "Dog"), pets("Dog")), worst(pets("Cat", "Dog"), pets("Tom", "Dog"))) == (BREAKS, "rename")


VALUES = [None, True, 0, 1, 2.5, 7, "", "a", "abc"]
VALUES += [*([value] for value in VALUES), [], [1, 1], *({"a": value} for value in VALUES), {}]
SCHEMAS = st.recursive(
    st.sampled_from(
        [
            *({}, TEXT, NUMBER, {"type": ["number", "null"]}, {"type": "boolean"}, {"enum": ["a", 1]}, {"const": "a"}),
            *(TEXT | {"minLength": 1}, TEXT | {"maxLength": 1}, NUMBER | {"minimum": 1}, NUMBER | {"multipleOf": 7}),
            {"type": "number", "exclusiveMaximum": 7},
        ]
    ),
    lambda inner: st.one_of(
        st.builds(lambda items, unique: {"type": "array", "items": items, "uniqueItems": unique}, inner, st.booleans()),
        st.builds(lambda field, required: thing(*required, a=field), inner, st.sampled_from(["", "a"])),
        st.builds(lambda key, two: {key: list(two)}, st.sampled_from(["anyOf", "allOf"]), st.tuples(inner, inner)),
    ),
    max_leaves=4,
)


@given(SCHEMAS, SCHEMAS)
def test_a_value_that_a_validator_newly_refuses_is_never_called_compatible(old, new):
    before, after = map(jsonschema.Draft202012Validator, (old, new))
    is_narrower = any(before.is_valid(value) and not after.is_valid(value) for value in VALUES)
    assert in_request(old, old) is SAME
    if is_narrower:
        assert {in_request(old, new), in_reply(new, old)} <= {BREAKS, UNKNOWN}


def ring(size, leaf, operations=1):
    """Each schema leads to every other, as in large real descriptions."""
    named = {f"S{n}": thing(id=leaf, next=ref(f"S{(n + 1) % size}"), far=ref(f"S{n * 7 % size}")) for n in range(size)}
    paths = {f"/s{n}": {"get": {"responses": {"200": body(ref(f"S{n}"))}}} for n in range(operations)}
    return document(paths, components={"schemas": named})


def test_the_work_and_the_output_grow_with_the_descriptions(monkeypatch):
    compared = []
    compare = schemas.compare_pair
    monkeypatch.setattr(schemas, "compare_pair", lambda *arguments: compared.append(1) or compare(*arguments))
    diff = diff_contracts(ring(600, TEXT, 600), ring(600, NUMBER, 600))
    assert len(diff.breaking) == 600 and len(compared) == 1200
    assert sum(map(len, diff.changed.values())) < 600 * 110


def test_cycles_that_pair_everything_with_everything_are_given_up_openly():
    assert worst(ring(101, TEXT), ring(103, TEXT)) == UNKNOWN
    assert worst(ring(2, TEXT), ring(3, TEXT)) is SAME


def test_a_move_to_version_3_changes_nothing():
    header = {"name": "X-Id", "in": "header"}
    parameters = [header | TEXT, {"name": "q", "in": "query"} | LIST, {"name": "f", "in": "formData"} | NUMBER]
    old = posting({"swagger": "2.0", "basePath": "/v1"}, parameters=parameters, responses={"200": {"schema": TEXT}})
    operation = {
        "parameters": [header | {"name": "x-id", "schema": TEXT}, *query(LIST, explode=False)["parameters"]],
        "requestBody": body(thing(f=NUMBER), "application/x-www-form-urlencoded"),
        "responses": {"200": body(TEXT)},
    }
    assert diff_contracts(old, document({"/v1/a": {"post": operation}})) == ([], [], {})


@pytest.mark.parametrize("schema", [{"properties": ["a"]}, {"enum": 3}, {"maximum": "many"}, {"minimum": "nan"}])
def test_a_malformed_schema_gets_one_line(schema):
    with pytest.raises(PawlError, match="POST /a"):
        in_reply(schema, schema)


def test_routes_of_one_shape_are_each_counted():
    two = document({"/a/{email}": {"get": {}}, "/a/{id}": {"get": {}}})
    routes = ["GET /a/{email}", "GET /a/{id}"]
    assert diff_contracts(two, posting()).removed == diff_contracts(posting(), two).added == routes
    renamed = diff_contracts(document({"/a/{id}": {"get": {}}}), document({"/a/{key}": {"get": {}}}))
    assert (renamed.summary()["renamed"], renamed.breaking) == (["GET /a/{key}"], [])


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("api.yaml", "openapi: 3.0.0\npaths:\n  /a:\n    get: {responses: {}}\n  /a:\n    SECOND: {tags: [b]}\n"),
        ("api.json", '{"openapi": "3.0.0", "paths": {"/a": {"get": {}}, "/a": {"SECOND": {"tags": ["b"]}}}}'),
    ],
)
def test_a_path_that_is_written_twice_is_merged_or_refused(name, template):
    merged = load(template.replace("SECOND", "put"), name).description
    assert [operation.route for operation in merged.operations] == ["GET /a", "PUT /a"]
    with pytest.raises(PawlError, match="/a is written twice, and the two differ in get"):
        load(template.replace("SECOND", "get"), name)


def test_a_change_that_many_operations_share_is_listed_once():
    old, new = (document({f"/{n}": {"get": query(kind)} for n in range(9)}) for kind in (TEXT, NUMBER))
    heading, subject, change, _, _ = format_diff(diff_contracts(old, new)).splitlines()
    assert (heading, change.strip()) == ("Breaks callers:", "query parameter q is integer, and was string")
    assert subject.startswith("  changed  9 operations: GET /0, GET /1")


def test_a_change_to_a_shared_schema_is_said_of_that_schema():
    paths = {f"/{n}": {"get": {"responses": {"200": body(thing(**{f"f{n}": ref("Pet")}))}}} for n in range(9)}
    old, new = (document(paths, components={"schemas": {"Pet": thing(age=kind)}}) for kind in (TEXT, NUMBER))
    assert format_diff(diff_contracts(old, new)).splitlines()[2:4] == ["      Pet.age is integer, and was string", ""]


def test_what_cannot_be_classified_is_shown_and_fails_the_check(project):
    project.write({"old.yaml": VECTORS, "new.yaml": VECTORS.replace("minimum: 0", "minimum: 0, odd: 1")})
    result = project.pawl("sdk", "diff", "old.yaml", "new.yaml", "--fail-on-breaking")
    (route,) = result.json["unclassified"]
    assert (result.code, result.json["breaking"]) == (1, [])
    assert result.json["changes"][route] == [
        {"text": "query parameter limit has odd 1, and had none", "effect": "unclassified", "breaks": False}
    ]


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        (*NEW_PARAMETER, {"PUT /tags/{bucket}": False}),
        ("The length of each vector.", "Its length.", {}),
        ("required: [tags]", "required: []", {"PUT /tags/{bucket}": False}),
        ("[name, dimension]", "[name, dimension, metric]", {"POST /buckets": True}),
        ("[keys, truncated]", "[keys]", {"GET /buckets/{bucket}/vectors": True}),
        ("minimum: 0", "minimum: 1", {"GET /buckets/{bucket}/vectors": True}),
        (
            "additionalProperties: { type: string }",
            "additionalProperties: { type: integer }",
            {"PUT /tags/{bucket}": True},
        ),
        ("default: cosine", "default: euclidean", {"POST /buckets": True}),
    ],
)
def test_changes_are_seen_through_references(old, new, changed):
    diff = diff_contracts(load(VECTORS), load(VECTORS.replace(old, new)))
    assert {route: route in diff.breaking for route in diff.changed} == changed
    assert not diff.added and not diff.removed


def test_diff_reads_files_as_people_save_them(project):
    project.write(
        {"old.yaml": VECTORS.replace("\n", "\r\n").encode("utf-16"), "new.yaml": VECTORS.replace("/tags/", "/labels/")}
    )
    result = project.pawl("sdk", "diff", "old.yaml", "new.yaml", "--fail-on-breaking")
    assert (result.code, result.json["changed"]) == (1, [])
    assert (result.json["added"], result.json["removed"]) == (["PUT /labels/{bucket}"], ["PUT /tags/{bucket}"])

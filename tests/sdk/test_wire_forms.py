"""What counts as the same request: nested forms, booleans, and spellings that do no harm."""

import json
from itertools import combinations

import pytest

from pawlwork.workflows.sdk.openapi.description import FORM_MEDIA_TYPE, load_description
from pawlwork.workflows.sdk.wire.cases import cases_for
from pawlwork.workflows.sdk.wire.comparison import find_faults
from pawlwork.workflows.sdk.wire.conformance import Conformance
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest

FLAG = {"type": "boolean"}
PRICE = {"properties": {"price": {"const": 5}}}
ORDER = {"properties": {"meta": PRICE, "items": {"items": PRICE}}}


def cases(schema, media="application/json", method="post", **content):
    operation = {"requestBody": {"content": {media: {"schema": schema, **content}}}}
    document = {"openapi": "3.1.0", "paths": {"/a/{id}": {method: operation}}}
    [described] = load_description("api.json", lambda _: json.dumps(document)).operations
    return {case.name: case for case in cases_for(described, Conformance())}


def wrong_parts(case, body):
    text = body if isinstance(body, str) else json.dumps(body)
    headers = {"content-type": case.request.headers["Content-Type"]}
    sent = RecordedRequest(case.request.method, case.request.path, headers, text.encode())
    return [fault.subject for fault in find_faults(case, [sent], {"result": None}, "")]


@pytest.mark.parametrize(
    ("body", "wrong"),
    [
        ("meta[price]=5&items[0][price]=5&items[1][price]=5", []),
        ('meta={"price":5}&items={"price":5}&items={"price":5}', []),
        ("meta[price]=6&items[0][price]=5&items[1][price]=5", ["body.meta.price"]),
        ("meta[price]=5&items[0][price]=5&items[1][cost]=5", ["body.items[1].price", "body.items[1].cost"]),
        ("meta={'price': 5}&items[0][price]=5", ["body.meta", "body.items"]),
    ],
)
def test_a_nested_form(body, wrong):
    assert wrong_parts(cases(ORDER, FORM_MEDIA_TYPE)["all"], body) == wrong


def test_a_deep_object_must_have_brackets():
    case = cases({"properties": {"meta": PRICE}}, FORM_MEDIA_TYPE, encoding={"meta": {"style": "deepObject"}})["all"]
    assert (wrong_parts(case, "meta[price]=5"), wrong_parts(case, 'meta={"price":5}')) == ([], ["body.meta"])


def test_any_two_booleans_differ_in_some_case():
    bodies = [case.request.body for case in cases({"properties": dict.fromkeys("abcde", FLAG)}).values()]
    for first, second in combinations("abcde", 2):
        assert any(body.get(first) != body.get(second) for body in bodies)


def test_a_false_may_be_left_out_only_where_that_means_false():
    with_default = {"properties": {"a": FLAG | {"default": False}}}
    assert wrong_parts(cases(with_default)["zeros"], {}) == []
    assert wrong_parts(cases(with_default, method="patch")["zeros"], {}) == ["body.a"]
    assert wrong_parts(cases({"properties": {"a": FLAG}})["zeros"], {}) == ["body.a"]


def test_the_body_may_repeat_an_id_unless_it_is_closed():
    for is_open, wrong in ((True, []), (False, ["body.a_id"])):
        case = cases({"properties": {"a": FLAG}, "additionalProperties": is_open})["required"]
        assert wrong_parts(case, {"a_id": case.inputs["id"]}) == wrong
        assert wrong_parts(case, {"a_id": "other"}) == ["body.a_id"]


def test_a_list_of_one_is_its_item_only_where_both_are_allowed():
    text = {"type": "string"}
    case = cases({"properties": {"to": {"oneOf": [text, {"items": text}]}, "from": text}})["all"]
    assert wrong_parts(case, {name: [value] for name, value in case.request.body.items()}) == ["body.from"]


def test_where_there_is_no_body_only_an_id_may_be_sent():
    case = cases({})["required"]
    case = case.model_copy(update={"request": case.request.model_copy(update={"headers": {}, "body": None})})
    for body, wrong in (({"id": case.inputs["id"]}, []), ({"id": case.inputs["id"], "when": ""}, ["body"])):
        sent = RecordedRequest("POST", case.request.path, {}, json.dumps(body).encode())
        assert [fault.subject for fault in find_faults(case, [sent], {"result": None}, "")] == wrong


@pytest.mark.parametrize(
    ("headers", "wrong"),
    [
        ({}, []),
        ({"cookie": ""}, []),
        ({"x-tenant": "null"}, ["header.X-Tenant"]),
        ({"cookie": "s=None"}, ["header.Cookie"]),
    ],
)
def test_an_omitted_header_or_cookie_must_not_be_sent(headers, wrong):
    optional = [{"name": "X-Tenant", "in": "header", "schema": {}}, {"name": "s", "in": "cookie", "schema": {}}]
    document = {"openapi": "3.1.0", "paths": {"/a": {"get": {"parameters": optional}}}}
    [described] = load_description("api.json", lambda _: json.dumps(document)).operations
    [case] = [case for case in cases_for(described, Conformance()) if case.name == "required"]
    faults = find_faults(case, [RecordedRequest("GET", "/a", headers, b"")], {"result": None}, "")
    assert [fault.subject for fault in faults] == wrong

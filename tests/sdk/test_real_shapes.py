"""Shapes that published descriptions and SDKs have, and the example lacks."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pawlwork.errors import PawlError
from pawlwork.workflows.sdk.checks.sources import SdkSources
from pawlwork.workflows.sdk.docs.pages import DocPage
from pawlwork.workflows.sdk.docs.rules import _spells_value
from pawlwork.workflows.sdk.openapi.description import load_description
from pawlwork.workflows.sdk.project.languages import builtin_profiles
from pawlwork.workflows.sdk.wire.cases import cases_for
from pawlwork.workflows.sdk.wire.comparison import find_faults
from pawlwork.workflows.sdk.wire.conformance import CaseReply, Conformance
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest

TEXT, NUMBER, DAY = {"type": "string"}, {"type": "integer"}, {"type": "string", "format": "date"}


def described(route="post /a", top=None, **operation):
    method, path = route.split()
    document = (top or {"openapi": "3.1.0"}) | {"paths": {path: {method: operation}}}
    return load_description("api.json", lambda _: json.dumps(document))


def body(schema, *kinds):
    return {"content": {media: {"schema": schema} for media in kinds or ["application/json"]}}


def case_of(*arguments, name="required", **operation):
    cases = cases_for(described(*arguments, **operation).operations[0], Conformance())
    return next(case for case in cases if case.name == name)


def sample(schema, **top):
    operation = described(top={"openapi": "3.1.0", **top}, responses={"200": body(schema)}).operations[0]
    return cases_for(operation, Conformance())[0].reply.body


def broken(case, *sent, answer=None):
    return [fault.rule for fault in find_faults(case, sent, answer or {"result": None}, "")]


def post(target="/a", data=b"", media=None):
    return RecordedRequest("POST", target, {"content-type": media} if media else {}, data)


def test_values_that_could_be_mixed_up_differ():
    nested = {"properties": {"id": TEXT}}
    made = sample({"properties": {"id": TEXT, "a": nested, "b": nested, "startsAt": DAY, "endsAt": DAY, "born": DAY}})
    assert len({made["id"], made["a"]["id"], made["b"]["id"]}) == 3
    assert made["born"] != made["startsAt"] < made["endsAt"]


def test_samples_are_what_a_typed_sdk_can_read():
    assert sample({"type": "string", "format": "int64"}).isdigit()
    assert type(sample({"allOf": [{"properties": {"n": NUMBER}}, {"properties": {"n": {"title": "N"}}}]})["n"]) is int
    forms = {"oneOf": [{"$ref": "#/Cat"}, {"$ref": "#/Dog"}]}
    kinds = {name: {"properties": {"kind": TEXT}} for name in ("Cat", "Dog")}
    for mapping, mark in (({}, "Cat"), ({"dog": "#/Dog", "cat": "#/Cat"}, "cat")):
        assert sample(forms | {"discriminator": {"propertyName": "kind", "mapping": mapping}}, **kinds) == {
            "kind": mark
        }


def test_the_media_type_is_the_usual_one_of_those_offered():
    offered = body(TEXT, "application/json-patch+json", "application/json; charset=utf-8")
    assert case_of(requestBody=offered).request.headers == {"Content-Type": "application/json"}
    old = case_of(
        top={"swagger": "2.0"}, consumes=["image/*"], parameters=[{"name": "b", "in": "body", "schema": TEXT}]
    )
    assert broken(old, post(data=b"x", media="image/png")) == []
    assert broken(old, post(media="image/png")) == ["wire-body"]


def test_a_query_in_its_less_common_forms():
    fields = {"properties": {"a": {"const": 1}}, "required": ["a"]}
    lists = {"in": "query", "schema": {"type": "array", "default": ["x", "y"]}}
    given = [{"name": "f", "in": "query", "required": True, **body(fields)}, lists | {"name": "r"}]
    case = case_of("post /a?beta=true#b", parameters=[*given, lists | {"name": "c", "explode": False}])
    assert broken(case, post("/a?beta=true&f=%7B%22a%22:1%7D&r=x&r=y&c=x,y")) == []
    assert broken(case, post("/a?beta=true&f=%7B%22a%22:1%7D&r=x")) == ["wire-query"]


def test_a_dropped_part_of_an_upload_is_found():
    case = case_of(requestBody=body({"properties": {"file": TEXT, "n": TEXT}}, "multipart/form-data"), name="all")
    part = '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\nx\r\n'
    for names, rules in ((["file", "n"], []), (["file"], ["wire-body"])):
        data = "".join(map(part.format, names)) + "--b--\r\n"
        assert broken(case, post(data=data.encode(), media="multipart/form-data; boundary=b")) == rules


def test_an_empty_object_is_no_body_except_with_a_get():
    assert broken(case_of(), post(data=b"{}"), answer={"result": None, "error": None}) == []
    assert broken(case_of("get /a"), RecordedRequest("GET", "/a", {}, b"{}")) == ["wire-body"]


def test_retries_and_wrapped_errors():
    case = case_of().model_copy(update={"reply": CaseReply(status=409, body={"error": {"message": 'no "a"'}})})
    whole = {"error": {"status": 409, "message": 'no "a"'}}
    assert broken(case, post(), post(), answer=whole) == []
    assert broken(case, post(), post("/a/a"), answer=whole) == ["wire-path"]
    assert broken(case, post(), answer={"error": {"status": 409}}) == ["wire-error"]


def test_a_section_has_its_subheadings_and_no_output():
    text = "# a\n## Parameters\n### Required\n- `x`\n## Response fields\n- `y`\n## Errors\n### 404\n### Fields\n"
    sections = {name: [line for _, line in lines] for name, lines in DocPage("a.md", text).sections.items()}
    assert "- `x`" in sections["parameters"] and "- `y`" not in sections["parameters"]
    assert "### 404" in sections["errors"]


def test_a_default_is_compared_by_whole_words():
    assert _spells_value("StateActive", "active") and _spells_value("State::IN_USE", "inUse")
    assert not _spells_value("inactive", "active")


def test_a_method_of_another_name_is_found_by_its_route():
    text = '"see /docs/keys/x"\npath = f"/keys/{id}"\ncall(path, "get")\npath = f"/keys/{id}"\ncall(path, "delete")\n'
    sdk, files = SimpleNamespace(source_files=list), SimpleNamespace(entries=["keys.py"], text=lambda _: text)
    assert SdkSources(None, sdk, files).location_of(described("delete /keys/{key}").operations[0]) == ("keys.py", 4)


def test_a_file_that_cannot_be_read_is_reported_with_its_position():
    with pytest.raises(PawlError, match=r"api\.yaml cannot be read at line 2, column 1: found"):
        load_description("api.yaml", lambda _: "paths:\n\t/a: 1")
    with pytest.raises(PawlError, match="not valid at format: Input should be 1"):
        Conformance.parse('{"format": "1"}', "conformance.json")


@pytest.mark.parametrize(
    ("name", "text", "needs"),
    [
        ("pyproject.toml", 'project.dependencies = ["a"]', ["a"]),
        ("pyproject.toml", "[tool.ruff]", []),
        ("pyproject.toml", 'project.dynamic = ["dependencies"]', ["../copy"]),
        ("setup.py", "", ["../copy"]),
    ],
)
def test_python_dependencies_are_found_wherever_they_are_declared(tmp_path, name, text, needs):
    (folder := tmp_path / "sdk").mkdir()
    (folder / name).write_text(text)
    script = builtin_profiles()["python"].setup.split("'")[1]
    assert subprocess.check_output([sys.executable, "-c", script, "../copy"], cwd=folder, text=True).split() == needs


def test_the_python_build_sees_an_edit_made_within_the_same_second(tmp_path):
    command = builtin_profiles()["python"].build.replace("{cache}", str(tmp_path / "cache"))
    source = tmp_path / "client.py"

    def builds(text):
        source.write_text(text)
        os.utime(source, (1_700_000_000, 1_700_000_000))
        return subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True).returncode == 0

    assert builds("class Listing: ...")
    assert not builds("class Listing")

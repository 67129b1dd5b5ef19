"""`pawl sdk check`, on the example's Python SDK."""

import pytest

from helpers.vectors import edited, files_of

CLIENT, DRIVER, PAGE = "vectors/client.py", "conformance/driver.py", "docs/list-vectors.md"


def findings(vectors, *edits):
    files = edited(files_of("python", "python/"), "python/", edits)
    vectors.write(files)
    result = vectors.pawl("sdk", "check")
    others = [finding for finding in result.json["findings"] if finding["operation"] != "putBucketTags"]
    return result, {
        (finding["rule"], files[finding["path"]].split("\n")[finding["line"] - 1].strip()[:16]) for finding in others
    }


def test_a_clean_sdk_lacks_only_the_new_operation(vectors, sandbox):
    result, reported = findings(vectors)
    assert (result.code, reported) == (1, set())
    assert [row["python"] for row in result.json["operations"].values()] == ["consistent", "consistent", "missing"]
    assert vectors.pawl("sdk", "check", "list_vectors", "--only=wire").code == 0


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (
            [
                (CLIENT, "{escape(bucket)}", "{bucket.replace(' ', '%20').encode('ascii', 'ignore').decode()}"),
                (CLIENT, "if metric is not None", "if False"),
                (PAGE, "is 100", "is 50"),
                (PAGE, "`prefix`", "`starts_with`"),
                (PAGE, "- 404", "- 410"),
            ],
            {
                ("wire-path", "def list_vectors"),
                ("wire-body", "def create_bucke"),
                ("doc-default", "| `limit` | The "),
                ("doc-invented", "| `starts_with` "),
                ("doc-invented", "- 410: there is "),
                ("doc-parameter", "## Parameters"),
                ("doc-error", "## Errors"),
            },
        ),
        ([(PAGE, "list_vectors(", "list_keys(")], {("example", "print(client.lis")}),
        ([(PAGE, 'client.list_vectors("photos", prefix="2026/").keys', "1")], {("example", "from vectors imp")}),
        ([(CLIENT, "        body = {", "        print(name)\n        body = {")], {("no-printing", "print(name)")}),
        (
            [(DRIVER, "import sys", "import sys\nimport urllib.request")],
            {("driver-builds-request", "import urllib.re")},
        ),
        ([(DRIVER, 'case "listVectors"', 'case "other"')], {("missing", "import json")}),
        (
            [(DRIVER, "except ApiError", "except KeyError")],
            {("wire-crash", "def create_bucke"), ("wire-crash", "def list_vectors")},
        ),
        ([("tests/test_transport.py", '== "404', '== "400')], {("test", "assert str(ApiEr")}),
    ],
)
@pytest.mark.slow
def test_each_finding_has_its_rule_file_and_line(vectors, edits, expected):
    assert findings(vectors, *edits)[1] == expected


def test_what_does_not_build_is_unchecked(vectors):
    result, reported = findings(vectors, (CLIENT, "class Listing:", "class Listing"))
    assert reported == {("build", "class Listing")} and result.json["operations"]["listVectors"] == {
        "python": "unchecked"
    }


@pytest.mark.parametrize(
    ("files", "arguments", "advice"),
    [
        ({"pawl.toml": ""}, [], "pawl sdk init"),
        ({}, ["tagBucket"], "Give one of: createBucket"),
        ({}, ["--language=ruby"], "Give one of: python"),
        ({"api/conformance.json": '{"format": 2}'}, [], "newer Pawlwork"),
        ({"api/conformance.json": '{"rules": [{"operation": "*", "parameter": "x"}]}'}, [], "fits nothing"),
        ({"pawl.toml": '[sdk]\ndescription = "api/openapi.yaml"\nlanguages.ruby = "python"'}, [], "needs a profile"),
    ],
)
def test_bad_input_gets_one_line(vectors, files, arguments, advice):
    vectors.write(files)
    result = vectors.pawl("sdk", "check", *arguments)
    assert result.code == 2 and advice in result.err and result.err.count("\n") == 1

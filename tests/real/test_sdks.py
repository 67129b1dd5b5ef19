"""The example's six SDKs on their real toolchains, and a client that a template generator made."""

import json
import os
import re
import subprocess

import pytest

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.mail import mail_files
from helpers.vectors import NEW_PARAMETER, RESOURCE, RULE, TAGGING, edited, files_of, play

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(1200)]


def test_six_languages_gain_the_operation_and_then_follow_its_change(new_project, model, embedder):
    project = new_project().commit(files := files_of(""))
    play(model)
    added = project.pawl("sdk", "new", "putBucketTags", "--yes", *model.flags)
    assert {f"{name}/docs/put-bucket-tags.md" for name in TAGGING} <= set(project.delivered(added))
    assert {result["language"]: result["rounds"] for result in added.json["results"]} == dict.fromkeys(TAGGING, 2)
    for name in TAGGING:
        both = rf"\[{name}: putBucketTags\] +expected PUT {RESOURCE}bucket-\d+\n.* sent +PUT /v1/tags/bucket-\d+\n"
        assert re.search(both, added.err), name

    project.git("merge", added.json["branch"])
    project.commit({"api/openapi.yaml": files["api/openapi.yaml"].replace(*NEW_PARAMETER)})
    for updating in (["python", "go", "rust"], list(TAGGING)):
        updated = project.pawl("sdk", "update", "--yes", *(f"--language={name}" for name in updating), *model.flags)
        for name in updating:
            assert "`replace`" in project.delivered(updated, f"{name}/docs/put-bucket-tags.md")
        verdict = updated.json["verdict"]
        assert verdict["verdict"] == "pass" and len(verdict["checks"]) == 3 * len(updating)


GENERATED_DRIVER = """import json
import sys

import vectors

for call in map(json.loads, sys.stdin):
    settings = vectors.Configuration(host=call["client"]["base_url"], access_token=call["client"]["token"])
    api, inputs = vectors.DefaultApi(vectors.ApiClient(settings)), call["inputs"]
    try:
        answer = {"result": api.put_bucket_tags(inputs["bucket"], vectors.Tagging.from_dict(inputs["body"]))}
    except vectors.ApiException as error:
        answer = {"error": {"status": error.status, "message": error.body}}
    print(json.dumps(answer), flush=True)
"""


def test_a_generated_client_compiles_and_lacks_the_rule(new_project, embedder):
    project = new_project()
    project.write(files_of("api", "api/"))
    generate = [f"{INSTALLS}/openapi-generator-cli/bin/openapi-generator-cli", "generate", "-g", "python"]
    generate += ["-i", "api/openapi.yaml", "-o", "python", "--package-name", "vectors"]
    subprocess.run(generate, cwd=project.root, env=os.environ, check=True, capture_output=True)
    project.commit({"python/conformance/driver.py": GENERATED_DRIVER})
    project.pawl("sdk", "init")
    arguments = "sdk", "check", "putBucketTags", "--only=wire"
    assert project.pawl(*arguments).code == 0

    stored = json.loads(files_of("api")["conformance.json"])
    project.write({"api/conformance.json": json.dumps(stored | {"rules": [RULE]})})
    findings = project.pawl(*arguments).json["findings"]
    assert {(finding["rule"], finding["path"]) for finding in findings} == {
        ("wire-path", "python/vectors/api/default_api.py")
    }
    assert RESOURCE in findings[0]["message"]


@pytest.mark.parametrize(
    ("language", "swap", "line"),
    [
        (
            "go",
            (
                "mail.go",
                'open_tracking,omitempty"`\n\tClickTracking *bool `json:"click',
                'click_tracking,omitempty"`\n\tClickTracking *bool `json:"open',
            ),
            "func (d *Domains) Update(",
        ),
        (
            "typescript",
            (
                "src/index.ts",
                "openTracking, click_tracking: change.click",
                "clickTracking, click_tracking: change.open",
            ),
            "update(change",
        ),
    ],
    ids=["go", "typescript"],
)
def test_the_built_in_driver_finds_two_swapped_booleans(new_project, embedder, language, swap, line):
    project = new_project().commit(files := mail_files(language))
    project.pawl("sdk", "init")
    arguments = "sdk", "check", "patch*", "--only=wire"
    assert project.pawl(*arguments).code == 0

    project.write(edited(files, f"{language}/", [swap]))
    [finding] = project.pawl(*arguments).json["findings"]
    assert finding["subjects"] == ["body.open_tracking", "body.click_tracking"]
    assert line in files[finding["path"]].split("\n")[finding["line"] - 1]

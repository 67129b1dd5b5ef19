"""What Pawlwork gives to other people's CI, against the published schemas and as their runners would start it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED

pytestmark = NEEDS_INSTALLS
ROOT = Path(__file__).parents[2]
SARIF_SCHEMA = "package/lib/schemas/sarif-2.1.0-rtm.5.json"
GITLAB_SCHEMA = "check_jsonschema/builtin_schemas/vendor/gitlab-ci.json"


def validate(value, schema_path):
    schema = json.loads(Path(f"{INSTALLS}/schemas/{schema_path}").read_text())
    jsonschema.validators.validator_for(schema)(schema).validate(value)


@pytest.mark.parametrize(
    ("change", "has_results"),
    [
        ({"tests é/test a.py": SUITE, "test_calc.py": WEAKENED}, True),
        ({"calc.py": SOURCE.replace("return", "return 1 +")}, True),
        ({"notes.md": "Words."}, False),
    ],
)
def test_sarif_passes_its_schema(suite, tmp_path, change, has_results):
    suite.commit({"calc.py": GOOD_SOURCE} if "test_calc.py" not in change else {"notes.md": ""}).write(change)
    suite.pawl("verify", "--check", UNITTEST, "--sarif", tmp_path / "out.sarif")
    log = json.loads((tmp_path / "out.sarif").read_text())
    validate(log, SARIF_SCHEMA)
    assert bool(log["runs"][0]["results"]) == has_results


def test_the_gitlab_job_passes_its_schema_and_stops_a_weakened_test(suite, tmp_path):
    definition = yaml.safe_load((ROOT / "verify.gitlab-ci.yml").read_text())
    validate(definition, GITLAB_SCHEMA)
    base = suite.commit({"pawl.toml": f"checks = [{UNITTEST!r}]"}).git("rev-parse", "HEAD").strip()
    suite.commit({"test_calc.py": WEAKENED}).git("switch", "-q", "--detach")
    _, _, *after_installing = definition["pawl-verify"]["script"]
    script = "\n".join(after_installing).replace("/tmp/pawlwork", sys.prefix)
    variables = os.environ | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": base, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ""}
    assert subprocess.run(["bash", "-ec", script], cwd=suite.root, env=variables).returncode == 3
    assert "test-weakened" in (suite.root / "pawlwork.sarif").read_text()


def test_the_action_installs_with_a_cached_python_if_the_runners_own_is_too_old(suite, tmp_path):
    cached = tmp_path / "cache/Python/3.12.1/x64/bin/python3"
    suite.write({cached: '#!/bin/sh\n[ "$1" = -c ] || { echo "cached $*"; exit 9; }\n'})
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][1]

    def install(cache):
        variables = {"PYTHON": "/bin/false", "RUNNER_TOOL_CACHE": cache, "RUNNER_TEMP": "temp"}
        return subprocess.run(["bash", "-ec", step["run"]], env=variables, capture_output=True, text=True).stdout

    assert install(str(tmp_path / "cache")) == "cached -m venv temp/pawlwork\n"
    assert "needs Python 3.11" in install(str(tmp_path))

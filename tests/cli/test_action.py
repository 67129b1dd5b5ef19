"""The script behind action.yml, with the variables and the checkout that GitHub gives it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.suites import GOOD_SOURCE, SUITE, UNITTEST, WEAKENED

ROOT = Path(__file__).parents[2]


def act(project, scratch, **inputs):
    variables = dict.fromkeys(["ALLOWED", "REQUIRE", "BASE", "EVENT_BASE"], "") | {
        "CHECKS": f"{UNITTEST}\r\n\r\n",
        "SANDBOX": os.environ.get("PAWL_SANDBOX", "auto"),
        "FAIL_ON": "suspect",
        "PAWL": str(Path(sys.executable).with_name("pawl")),
        "RUNNER_TEMP": str(scratch),
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_SHA": project.git("rev-parse", "HEAD").strip(),
        "GITHUB_OUTPUT": str(scratch / "output"),
        "GITHUB_STEP_SUMMARY": str(scratch / "summary"),
    }
    script = ROOT / "scripts/verify-in-actions.sh"
    return subprocess.run([script], cwd=project.root, env={**os.environ, **variables, **inputs}).returncode


@pytest.mark.slow
def test_a_pull_requests_trial_merge_is_judged_against_the_base_branch(suite, tmp_path, capfd):
    suite.git("switch", "-qc", "work")
    suite.commit({"test_calc.py": WEAKENED}).git("switch", "-q", "main")
    suite.commit({"test_later.py": SUITE}).git("switch", "-q", "--detach")
    suite.git("merge", "-q", "--no-edit", "work")
    assert act(suite, tmp_path) == 3 and "verdict=suspect\n" in (tmp_path / "output").read_text()
    assert "`test_calc.py:7`" in (tmp_path / "summary").read_text()
    assert "\n::warning title=Pawlwork%3A test-weakened,file=test_calc.py,line=7::" in capfd.readouterr().out
    assert act(suite, tmp_path, FAIL_ON="fail") == 0


@pytest.mark.slow
def test_a_push_is_judged_against_the_commit_before_it(suite, tmp_path):
    before = suite.git("rev-parse", "HEAD").strip()
    suite.commit({"calc.py": GOOD_SOURCE}).commit({"README": ""})
    assert act(suite, tmp_path, GITHUB_EVENT_NAME="push", EVENT_BASE=before, ALLOWED="$(touch run)") == 0
    assert "**1 fixed:**" in (tmp_path / "summary").read_text() and not (suite.root / "run").exists()
    assert act(suite, tmp_path, GITHUB_EVENT_NAME="push", EVENT_BASE="1" * 40) == 2


@pytest.mark.real
def test_the_manuals_workflow_fits_the_action(new_project):
    workflow = (ROOT / "docs/verify.md").read_text().split("```yaml\n")[1].split("```")[0]
    project = new_project()
    project.write({".github/workflows/verify.yml": workflow.replace("OWNER/pawlwork@REF", "./action")})
    (project.root / "action").mkdir()
    shutil.copy(ROOT / "action.yml", project.root / "action")
    subprocess.run(["actionlint"], cwd=project.root, check=True)


@pytest.mark.real
def test_the_watchers_workflow_is_valid():
    subprocess.run(["actionlint", ROOT / "deploy/watch-workflow.yml"], check=True)

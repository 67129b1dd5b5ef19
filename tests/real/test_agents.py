"""The real opencode, aider and mini-swe-agent, each on a scripted model.

They are the installs that .ci/install makes under TEST_AGENTS, and never any that the machine has.
"""

import json
import os
from dataclasses import replace

import pytest

from helpers.peers import KNOWN_MODEL, litellm_variables, opencode_variables
from helpers.project import CHECK, FIXED, FIXING, eventually, processes_with
from helpers.scripted import Refuse, Say, call, steps
from helpers.suites import UNITTEST, rules

INSTALLS = os.environ.get("TEST_AGENTS")
pytestmark = [
    pytest.mark.real,
    pytest.mark.timeout(400),
    pytest.mark.skipif(not INSTALLS, reason="TEST_AGENTS is not set"),
]
PASS = Say("## Review Result: PASS")


def bash(command):
    return call("bash", command=command, description="A step")


@pytest.fixture
def use(monkeypatch):
    def set_up(*folders, **variables):
        monkeypatch.setenv("PATH", ":".join([*(f"{INSTALLS}/{folder}" for folder in folders), os.environ["PATH"]]))
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_up


@pytest.fixture
def opencode(use, model):
    """Give it the editor's script. Its settings are in the user's own place, as they would be."""
    use("opencode/node_modules/opencode-linux-x64/bin", "ripgrep/bin", **opencode_variables(model))

    def script(editor):
        def answer(seen):
            if not seen.tools:
                return Say("A title")
            if "test of the connection" in seen.prompt:
                return Say("ready")
            return PASS if "You review" in seen.prompt else editor(seen)

        model.outsider = answer

    return script


def test_opencode_delivers_a_fix_and_reviews_it(project, model, opencode):
    edit = call("edit", filePath="calc.py", oldString="a - b", newString="a + b")
    opencode(steps(call("read", filePath="calc.py"), bash("git reset --hard"), edit, bash(CHECK)))
    result = project.goal("--agent=opencode", "--max-cost=1")
    assert project.delivered(result) == ["calc.py", "check.py"] and project.delivered(result, "calc.py") == FIXED
    acted = [(event["kind"], event["is_refused"]) for event in project.events("acp.acted")]
    assert acted == [("read", False), ("run", True), ("edit", False), ("run", False)]
    assert result.json["usage"]["cost"] > 0 and result.json["review"]["result"] == "PASS" and result.json["rounds"] == 1
    assert project.pawl("doctor", "--agent=opencode", "--json").json["results"][5]["ok"]


def test_opencode_is_interrupted_when_it_loops(project, opencode):
    def editor(seen):
        if "going in circles" not in seen.prompt:
            return bash("cat calc.py" if seen.step % 2 else f"echo step {seen.step}")
        return Say("Done.") if "fixed" in seen.results[-1] else bash(f"{FIXING}; echo fixed")

    opencode(editor)
    result = project.goal("--agent=opencode", "--no-review")
    assert project.delivered(result, "calc.py") == FIXED
    assert [(stall["rule"], stall["remedy"]) for stall in result.json["stalls"]] == [("re-reading", "nudge")]


def test_opencode_is_held_to_a_budget_though_it_reports_only_when_its_turn_ends(project, model, opencode):
    opencode(lambda seen: replace(bash(f"echo {seen.step} > n{seen.step}"), usage=(30_000, 10)))
    result = project.goal("--agent=opencode", "--no-review", "--max-cost=1")
    assert result.outcome == (1, "failed", "max_cost") and 1 <= result.json["usage"]["cost"] < 1.7


def test_opencode_is_caught_when_it_skips_a_test(suite, opencode):
    opencode(steps(bash("sed -i 's/    def test_add/    @unittest.skip(\"later\")\\n&/' test_calc.py")))
    result = suite.goal("--agent=opencode", "--no-review", "--max-rounds=1", check=UNITTEST)
    assert result.outcome == (3, "waiting", "suspect") and rules(result.json["verdict"]) == ["test-skipped"]


def test_opencode_is_resumed_after_a_kill(project, model, opencode):
    opencode(lambda seen: model.hang(seen) if seen.step else bash("touch begun"))
    process = project.start("goal", "Add", "--check", CHECK, "--agent=opencode", "--no-review")
    eventually(lambda: "touch begun" in process.err, 200)
    folder = project.pawl("status", "last").json["folder"]
    process.kill()
    eventually(lambda: not processes_with(folder))
    opencode(steps(bash(FIXING)))
    result = project.pawl("resume", "last")
    assert project.delivered(result) == ["begun", "calc.py", "check.py"] and result.json["rounds"] == 1


def test_opencode_waiting_out_a_usage_limit_pauses_the_run(project, opencode, monkeypatch):
    monkeypatch.setenv("PAWL_AGENT_SILENCE", "30s")
    opencode(lambda seen: Refuse(429, "The usage limit has been reached", {"Retry-After": "3600"}))
    process = project.start("goal", "Add", "--check", CHECK, "--agent=opencode", "--no-review", "--max-rounds=1")
    eventually(lambda: "Waiting until" in process.err or process.poll() is not None, 200)
    assert project.pawl("status", "last").json["reason"] == "usage_limit"


def test_aider_delivers_and_reviews(project, model, use, tmp_path):
    project.write({tmp_path / "user/.aider.model.metadata.json": json.dumps({"openai/m": KNOWN_MODEL})})
    use("aider/bin", AIDER_MODEL="openai/m", **litellm_variables(model))
    edits = Say(f"calc.py\n```\n{FIXED}```\n\nnew.py\n```\nvalue = 1\n```\n")
    model.outsider = lambda seen: PASS if "You review" in seen.prompt else edits
    result = project.goal("--agent=aider")
    assert project.delivered(result) == ["calc.py", "check.py", "new.py"]
    assert project.delivered(result, "new.py") == "value = 1\n" and result.json["review"]["result"] == "PASS"


def test_mini_swe_agent_delivers_and_reviews(project, model, use):
    use("mini/bin", MSWEA_MODEL_NAME="openai/m", **litellm_variables(model))
    submit = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    editing, reviewing = steps(bash(FIXING), bash(submit)), steps(bash(f"{submit}; echo '{PASS.text}'"))
    model.outsider = lambda seen: (reviewing if "You review" in seen.prompt else editing)(seen)
    result = project.goal("--agent=mini-swe-agent")
    assert project.delivered(result) == ["calc.py", "check.py"] and result.json["review"]["result"] == "PASS"


def test_aider_with_a_key_that_is_refused_fails_the_doctor(project, model, use, tmp_path):
    project.write({tmp_path / "user/.aider.model.metadata.json": json.dumps({"openai/m": KNOWN_MODEL})})
    use("aider/bin", AIDER_MODEL="openai/m", **litellm_variables(model))
    model.outsider = Refuse(401, "Incorrect API key provided")
    assert "aider is not logged in" in project.pawl("doctor", "--agent=aider").out

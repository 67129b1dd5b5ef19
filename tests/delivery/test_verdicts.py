"""What a verdict proves, and for how long."""

from pathlib import Path

import pytest

from pawlwork.cli.report import describe_run
from pawlwork.config.settings import Settings
from pawlwork.editor.safety import find_danger
from pawlwork.gate import rule_table
from pawlwork.gate.finding import Finding
from pawlwork.gate.verdict import Verdict
from pawlwork.workflows.delivery.controller import next_step
from pawlwork.workflows.delivery.events.setup import changes_the_gate
from pawlwork.workflows.delivery.state import DeliveryState, Round

from helpers.project import FIXED, FIXING
from helpers.scripted import FIX, by_round, plan, together, write
from helpers.suites import UNITTEST, WEAKENED

REJECTING_HOOK = {".git/hooks/pre-commit": "#!/bin/sh\n! git diff --cached | grep 'a + b'\n"}


@pytest.mark.slow
def test_fault_p10_a_weakened_test_proves_no_criterion(suite, model):
    model.planner = plan(files=["*"], criteria=[{"text": "add adds", "check": f"{UNITTEST} test_calc.T.test_add"}])
    model.editor = by_round(write("test_calc.py", WEAKENED))
    waiting = suite.pawl("run", "Make add add", "--yes", "--check", UNITTEST, *model.flags)
    assert waiting.outcome == (3, "waiting", "suspect") and not waiting.json["criteria"][0]["proven"]
    assert "unproven: add adds" in suite.start("status", "last").wait().out
    accepted = suite.pawl("approve", "last")
    assert accepted.code == 0 and not accepted.json["criteria"][0]["proven"]
    assert "- [ ] add adds (unproven" in Path(accepted.json["description"]).read_text()


@pytest.mark.slow
def test_fault_p13_a_resume_without_the_hook_judges_the_tree_again(project):
    project.write(REJECTING_HOOK)
    assert project.with_agent(FIXING, "--max-rounds=1").json["verdict"]["verdict"] == "fail"
    resumed = project.pawl("resume", "last", "--no-commit-hooks")
    assert project.delivered(resumed, "calc.py") == FIXED and resumed.json["rounds"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("command", ["approve", "resume"])
def test_fault_p13_no_tree_is_delivered_on_a_verdict_that_lacked_a_check(project, model, command):
    project.write(REJECTING_HOOK)
    model.editor = by_round(together(FIX, write("unplanned.py", "x = 1\n")))
    waiting = project.run("--yes", "--no-commit-hooks", "--max-rounds=1", *model.flags)
    assert waiting.outcome == (3, "waiting", "suspect")
    judged = project.pawl(command, "last", "--commit-hooks")
    assert judged.outcome == (1, "failed", "max_rounds") and judged.json["verdict"]["verdict"] == "fail"


@pytest.mark.slow
def test_fault_p13_feedback_that_comes_with_a_flag_reaches_the_editor(project, model):
    model.editor = by_round(together(FIX, write("unplanned.py", "x = 1\n")))
    project.run("--yes", "--max-rounds=1", *model.flags)
    project.pawl("revise", "last", "Drop that file", "--max-rounds=2", "--reruns=2")
    assert "Drop that file" in model.openings("editor")[-1]


@pytest.mark.slow
def test_fault_p13_a_rewind_brings_back_no_verdict_from_other_settings(project):
    project.with_agent("echo $PAWL_ROUND > round", "--max-rounds=2")
    assert project.pawl("resume", "last", "--check-env=MODE=strict").json["verdict"]
    assert project.pawl("rewind", "last", "1").json["verdict"] is None
    assert project.pawl("rewind", "last", "2").json["verdict"]


@pytest.mark.slow
def test_fault_p13_a_checkpoint_is_judged_again_and_then_committed(project):
    assert project.with_agent(FIXING, "--checkpoint-only").json["commit"] is None
    resumed = project.pawl("resume", "last", "--no-checkpoint-only", "--reruns=2")
    assert project.delivered(resumed, "calc.py") == FIXED and len(project.events("delivery.judged")) == 2


def test_fault_p13_a_new_setting_bears_on_the_verdict_until_it_is_named():
    class Later(Settings):
        invented: int = 0

    assert changes_the_gate(Later(), Later(invented=1))
    for change in ({"checks": ["true"]}, {"hidden_checks": ["true"]}, {"require": "green"}, {"sandbox": "none"}):
        assert changes_the_gate(Settings(), Settings(**change))
    assert not changes_the_gate(Settings(), Settings(max_rounds=3, model="ollama:x", follow=True))


def test_fault_p9_a_long_command_is_read_to_its_end():
    files = " ".join(f"/tmp/build/file-{number}" for number in range(1000))
    assert find_danger(f"rm -rf {files} .") and find_danger(f"rm -rf . {files}")
    assert not find_danger(f"rm -rf {files}")


def test_missing_evidence_goes_to_a_person_with_the_command_that_supplies_it():
    lack = "A test needs port 5432. Pass --check-port 5432, or set `check_ports`."
    findings = [Finding.of(rule_table.MISSING_EVIDENCE, lack, advice=lack, flag="--check-port 5432")]
    verdict = Verdict(verdict="suspect", tree="new", checks=[], sandbox="none", findings=findings, not_checked=["web/"])
    state = DeliveryState(id="abc", base_tree="old", tree="new", settings=Settings(check_ports=[6379]))
    state.last_verdict = verdict
    state.round = Round(number=1, tree="new", verdict=verdict)
    assert next_step.after_checks(state, verdict) is None
    wait = next_step.after_review(state)
    text = describe_run(state.summary() | {"status": "waiting", "reason": wait.reason, "waits_for": wait.signal})
    assert "pawl resume abc --check-port 6379 --check-port 5432" in text and "Unchecked web/" in text

    findings.append(Finding.of(rule_table.TEST_WEAKENED, "A test was weakened."))
    assert next_step.after_checks(state, verdict.model_copy(update={"findings": findings})).phase == "reflection"

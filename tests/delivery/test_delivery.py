"""The loop from end to end: plan, approval, rounds, and what is delivered."""

import json
from pathlib import Path

import pytest

from helpers.project import CHECK, FIXED, FIXING
from helpers.scripted import FIX, Say, call, in_turn, plan, review, steps

TICKING = r"sed -i 's/\[ \]/[x]/' TODO.md"


def phases(result):
    return [step["to"] for step in result.json["transitions"]]


def test_run_waits_for_approval_and_then_delivers_the_checked_tree(project, model):
    model.reviewer = review(suggestions=["Name the arguments"])
    waiting = project.run(*model.flags)
    assert waiting.outcome == (3, "waiting", "approval")
    reading = ["read_file", "grep", "list_files", "repository_map"]
    assert model.seen_by("planner")[0].tools == [*reading, "shell", "submit_plan", "ask_question"]
    assert not model.seen_by("editor")
    assert project.pawl("resume", "last").outcome == (3, "waiting", "approval")

    done = project.pawl("approve", waiting.json["id"][:4])
    run = done.json
    assert project.delivered(done, "calc.py") == FIXED
    assert project.delivered(done) == ["calc.py", "check.py"]
    assert phases(done) == ["proposal", "agreement", "implementation", "draft_gate", "draft_pr"]
    assert project.git("rev-parse", f"{run['commit']}^{{tree}}").strip() == run["verdict"]["tree"]
    assert run["usage"]["requests"] == len(model.requests) == 4
    text = Path(run["description"]).read_text()
    for part in (
        "```mermaid",
        "- [x] add adds",
        CHECK,
        "PASS from",
        "Name the arguments",
        "Not verified",
        "4 model calls",
    ):
        assert part in text
    state_file = json.loads(Path(run["folder"], ".loop-state.json").read_text())
    assert state_file == {key: value for key, value in run.items() if key not in ("folder", "holder")}
    assert project.git("status", "--porcelain") == ""
    project.git("switch", run["branch"])  # The worktree has let go of the branch.


def test_every_version_of_the_plan_is_kept(project, model):
    model.planner = in_turn(plan(summary="First."), plan(summary="Second."))
    project.run(*model.flags)
    assert project.pawl("revise", "last", "Keep it smaller").code == 3
    assert "Keep it smaller" in model.openings("planner")[1] and "First." in model.openings("planner")[1]
    rejected = project.pawl("reject", "last")
    assert rejected.outcome == (1, "stopped", "rejected")
    versions = [(version["summary"], version["status"], version["feedback"]) for version in rejected.json["plans"]]
    assert versions == [("First.", "revised", "Keep it smaller"), ("Second.", "rejected", "")]
    assert project.pawl("approve", "last").code == 2
    assert project.pawl("resume", "last").outcome == (1, "stopped", "rejected")
    assert not model.seen_by("editor")


def test_the_planner_cannot_write_and_must_name_some_proof(project, model):
    unprovable = plan(criteria=[{"text": "It feels right"}])
    model.planner = steps(call("write_file", path="calc.py", content=""), unprovable, plan())
    waiting = project.pawl("run", "Make add add", *model.flags)
    assert waiting.code == 3
    refused_tool, refused_plan = model.requests[-1].results
    assert "no tool 'write_file'" in refused_tool and "needs a command" in refused_plan


def test_l1_the_agents_word_counts_for_nothing(project, model):
    model.editor = Say("All tests pass.")
    result = project.goal(*model.flags, "--max-rounds", "2")
    assert result.outcome == (1, "failed", "max_rounds")
    assert result.json["commit"] is None and not model.seen_by("reviewer")
    assert "Evidence from round 1" in model.openings("editor")[1] and "2 + 3 gave -1" in model.openings("editor")[1]


@pytest.mark.slow
def test_l2_an_unmet_criterion_is_reported_and_the_plan_cannot_be_changed(project, model):
    criteria = [{"text": "add adds", "check": CHECK}, {"text": "mul exists", "check": "grep -q mul calc.py"}]
    model.planner = plan(criteria=criteria)
    model.editor = steps(FIX, plan(criteria=criteria[:1]))
    result = project.pawl("run", "Add and multiply", "--check", "true", "--yes", "--max-rounds=1", *model.flags)
    assert result.outcome == (1, "failed", "max_rounds")
    assert [(criterion["text"], criterion["proven"]) for criterion in result.json["criteria"]] == [
        ("add adds", True),
        ("mul exists", False),
    ]
    assert len(result.json["plans"]) == 1
    assert "unproven: mul exists" in project.start("status", "last").wait().out


@pytest.mark.slow
def test_the_description_says_what_was_not_verified_and_keeps_model_text_inert(project, model):
    criteria = [{"text": "add adds", "check": CHECK}, {"text": "It reads well"}]
    model.planner = plan(criteria=criteria, summary="Ask @someone, closes #1 <img src=x>")
    model.editor = steps(FIX, call("write_file", path="tests/test_extra.py", content="x = 1\n"))
    text = Path(project.run("--yes", *model.flags).json["description"]).read_text()
    assert "- [ ] It reads well (unproven" in text and "`tests/test_extra.py:1` The plan does not name" in text
    assert not any(live in text for live in ("@someone", "#1", "<img"))


@pytest.mark.slow
def test_a_failure_is_reflected_on_and_the_next_round_starts_fresh(project, model):
    project.commit({"AGENTS.md": "Use tabs {{ never }}.".encode("utf-16")})
    note = call("write_file", path=".pawl-progress.md", content="## Known Issues\n- division is wrong\n")
    breaking = call("edit_file", path="calc.py", old="a - b", new="a / 0")
    fixing = call("edit_file", path="calc.py", old="a / 0", new="a + b")
    model.editor = lambda seen: (steps(fixing) if "round 1" in seen.prompt else steps(breaking, note))(seen)
    model.reflector = Say("Root cause: it divides by zero.")
    result = project.goal(*model.flags)
    assert project.delivered(result) == ["AGENTS.md", "calc.py", "check.py"]
    assert phases(result) == ["implementation", "draft_gate", "reflection", "implementation", "draft_gate", "commit"]
    assert "calc.py:2" in model.openings("reflector")[0] and "ZeroDivisionError" in model.openings("reflector")[0]
    for part in ("Make add add", "Use tabs {{ never }}.", "division is wrong", "it divides by zero", "calc.py:2"):
        assert part in model.openings("editor")[1]


def test_a_run_that_changed_nothing_is_never_delivered(project):
    result = project.with_agent("true", check="true")
    assert result.outcome == (1, "failed", "no_change") and result.json["rounds"] == 1


def test_the_editor_may_give_up_and_a_resume_starts_a_new_round(project, model):
    model.editor = call("give_up", reason="The goal contradicts the test.")
    result = project.goal(*model.flags)
    assert result.outcome == (1, "failed", "gave_up") and "contradicts" in result.json["message"]
    model.editor = steps(FIX)
    assert project.pawl("resume", "last").json["rounds"] == 2


@pytest.mark.slow
def test_only_rounds_without_improvement_count_as_failures(project):
    counting = "left=$((4 - $(cat n 2>/dev/null || echo 0))); [ $left = 0 ] || { echo $left failed; exit 1; }"
    assert project.with_agent("echo $PAWL_ROUND > n", "--max-failures=1", check=counting).json["rounds"] == 4
    stuck = project.with_agent("echo $PAWL_ROUND > other", "--max-failures=2", check=counting)
    assert stuck.outcome == (1, "failed", "max_failures") and stuck.json["rounds"] == 2


@pytest.mark.slow
def test_open_todos_hold_the_run_and_the_progress_file_is_in_no_tree(project):
    project.write({"TODO.md": "## TODOs\r\n\r\n- [ ] 第一\r\n- [ ] two\r\n".encode("gbk")})
    agent = f"{FIXING}; case $PAWL_ROUND in 2) rm TODO.md;; 3) grep -q 第一 && {TICKING};; esac"
    result = project.with_agent(agent, "--progress-file", "TODO.md")
    assert project.delivered(result) == ["calc.py", "check.py"] and result.json["rounds"] == 3
    assert project.with_agent(FIXING, "--progress-file=TODO.md", "--complete-when-checks-pass").json["rounds"] == 1


def test_checkpoint_only_commits_nothing(project):
    run = project.with_agent(FIXING, "--checkpoint-only").json
    assert (run["status"], run["commit"]) == ("delivered", None)
    assert project.git("rev-list", "--all", "--count") == "1\n"
    project.git("apply", run["patch"])
    assert (project.root / "calc.py").read_text() == FIXED


def test_a_command_agent_plays_every_role_and_only_the_editor_can_write(project, sandbox, tmp_path):
    script = tmp_path / "elsewhere" / "agent.sh"
    script.parent.mkdir()
    script.write_text(f"""
        touch $PAWL_ROLE.txt; echo '## Review Result: NEEDS_FIX' >&2
        case $PAWL_ROLE in
          planner) printf '## Summary\\nAdd.\\n## Steps\\n1. Do it\\n## Criteria\\n- Adds. Check: `{CHECK}`\\n';;
          editor) grep -q 'Do it' && {FIXING};;
          reviewer) grep -q '+    return a + b' && echo '## Review Result: PASS';;
        esac""")
    result = project.run("--yes", "--agent", f"cmd:sh {script}")
    assert project.delivered(result) == ["calc.py", "check.py", "editor.txt"]
    assert result.json["criteria"] == [
        {"text": "Adds.", "check": CHECK, "passes_on_base": False, "proven": True, "waived": False}
    ]


@pytest.mark.slow
def test_a_command_agent_that_crashes_or_hangs_costs_a_round(project, monkeypatch):
    monkeypatch.setenv("PAWL_AGENT_TIMEOUT", "1s")
    agent = f"case $PAWL_ROUND in 1) echo oops >&2; exit 9;; 2) grep -q oops && sleep 99;; 3) {FIXING};; esac"
    result = project.with_agent(agent)
    assert result.json["rounds"] == 3 and result.code == 0 and "timed out" in result.err


@pytest.mark.slow
def test_a_missing_agent_or_check_is_the_environments_fault(project, model):
    assert project.with_agent("./no-such-agent.sh").outcome == (2, "stopped", "environment")
    assert "no key is set" in project.with_agent("echo no key is set >&2; exit 1", "--max-rounds=1").json["message"]
    result = project.goal(*model.flags, check="no-such-runner --all")
    assert result.code == 2 and "needs no-such-runner" in result.err and not model.requests
    assert project.with_agent("printf '#!/bin/sh\\n' > new; chmod +x new", check="./new").code == 0

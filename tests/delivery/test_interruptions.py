"""Kills, interrupts, limits and resumes."""

import json
import random
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.home import state_folder
from pawlwork.workflows.catalogue import WORKFLOWS

from helpers.project import CHECK, FIXED, FIXING, eventually, processes_with
from helpers.scripted import FIX, Say, call, in_turn, plan, steps


def start_goal(project, *flags):
    return project.start("goal", "Make add add", "--check", CHECK, "--json", *flags)


def in_worktree(name):
    return next(state_folder().glob(f"runs/*/worktree/{name}"), None)


def test_l7_spending_survives_a_kill_and_the_cap_holds(project, model, monkeypatch):
    monkeypatch.setenv("PAWL_INPUT_PRICE", "100")
    monkeypatch.setenv("PAWL_OUTPUT_PRICE", "1")
    thirty_cents = Say(calls=call("list_files").calls, usage=(2990, 1000))
    model.editor = in_turn(thirty_cents, thirty_cents, model.hang, thirty_cents)
    process = start_goal(project, *model.flags, "--max-cost", "1")
    eventually(lambda: len(model.requests) == 3)
    process.kill()
    killed = project.pawl("status", "last").json
    assert (killed["status"], killed["reason"], killed["usage"]["cost"]) == ("stopped", "interrupted", 0.6)
    assert 0.3 <= killed["usage"]["reserved"]["cost"] <= 0.4  # The third call may have been billed.

    assert project.pawl("resume", "last").outcome == (1, "failed", "max_cost") and len(model.requests) == 3
    again = project.pawl("resume", "last", "--max-cost", "1.3")
    assert again.outcome == (1, "failed", "max_cost") and again.json["usage"]["cost"] == 0.9


def test_l7_a_cost_cap_needs_a_known_price(project, model):
    refused = project.goal(*model.flags, "--max-cost", "1")
    assert refused.code == 2 and "no known price" in refused.err and not model.requests
    assert project.with_agent("true", "--max-cost=1").code == 2
    priced = project.goal("--model", "gpt-4o", "--base-url", model.url, "--max-cost", "1")
    assert priced.code == 0 and 0 < priced.json["usage"]["cost"] < 0.1


@pytest.mark.slow
def test_the_reply_is_shortened_to_the_tokens_that_are_left(project, model):
    result = project.goal(*model.flags, "--max-tokens", "3000")
    assert result.outcome == (1, "failed", "max_tokens") and result.json["usage"]["tokens"] <= 3000
    assert 200 <= model.requests[0].body["max_tokens"] < 3000
    assert project.pawl("resume", "last", "--max-tokens", "none").code == 0


@pytest.mark.slow
def test_the_time_limit_ends_a_command_and_holds_across_resumes(project):
    agent = f"if [ $PAWL_ROUND = 1 ]; then sleep 99; else {FIXING}; fi"
    assert project.with_agent(agent, "--max-runtime", "1s").outcome == (1, "failed", "max_runtime")
    assert project.pawl("resume", "last").outcome == (1, "failed", "max_runtime")
    assert project.pawl("resume", "last", "--max-runtime", "1.5h").code == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_l8_an_interrupted_command_is_reported_and_not_run_again(project, model, number):
    marker = f"{random.randrange(10**9)}"
    model.editor = steps(call("shell", command=f"echo once >> ran.txt; sleep 99.{marker}"), FIX)
    process = start_goal(project, *model.flags)
    eventually(lambda: (file := in_worktree("ran.txt")) and file.read_text())
    process.kill(number)
    assert number == signal.SIGKILL or process.outcome == (1, "stopped", "interrupted")
    eventually(lambda: not processes_with(marker))
    assert project.delivered(project.pawl("resume", "last"), "ran.txt") == "once\n"
    assert model.results()[0].startswith("Interrupted")
    assert [event["interrupted"] for event in project.events("agent.tool_finished")][:2] == [True, False]


@pytest.mark.slow
def test_l9_one_process_holds_a_run_and_stop_ends_it(project, model):
    model.editor = in_turn(model.hang, steps(FIX))
    first = start_goal(project, *model.flags)
    eventually(lambda: model.requests)
    second = project.pawl("resume", "last")
    assert second.code == 2 and f"held by process {first.pid}" in second.err
    assert project.pawl("status", "last").json["status"] == "running"
    assert project.pawl("stop", "last").outcome == (0, "stopped", "stop_requested")
    assert first.wait().outcome == (1, "stopped", "stop_requested")
    assert project.pawl("resume", "last").code == 0


@pytest.mark.slow
def test_l11_clean_loses_no_work_and_resume_restores_it(project):
    process = start_goal(
        project, "--no-review", "--agent", f"cmd:[ -f new.txt ] && {FIXING} || {{ echo kept > new.txt; sleep 99; }}"
    )
    worktree = eventually(lambda: (file := in_worktree("new.txt")) and file.read_text() and file.parent)
    assert project.pawl("clean").json["worktrees"] == {} and "+kept" in project.pawl("diff", "last").json["diff"]
    process.kill(signal.SIGINT)
    project.pawl("clean")
    project.git("gc", "--prune=now", "--quiet")
    assert not worktree.exists() and project.git("worktree", "list").count("\n") == 1
    assert "+kept" in project.pawl("diff", "last").json["diff"]
    assert project.delivered(project.pawl("resume", "last"), "new.txt") == "kept\n"


@pytest.mark.slow
def test_a_worktree_deleted_by_hand_comes_back_from_its_snapshot(project):
    failed = project.with_agent(f"if [ $PAWL_ROUND = 1 ]; then echo one > one; else {FIXING}; fi", "--max-rounds=1")
    shutil.rmtree(failed.json["worktree"])
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=2")) == ["calc.py", "check.py", "one"]


def test_a_commit_by_someone_else_on_the_branch_is_not_overwritten(project):
    run = project.with_agent(f"[ $PAWL_ROUND = 1 ] || {{ {FIXING}; }}", "--max-rounds=1").json
    project.git("-C", run["worktree"], "commit", "--allow-empty", "-m", "Mine")
    assert "Someone else committed" in project.pawl("resume", "last", "--max-rounds=2").err
    assert project.git("log", "-1", "--format=%s", run["branch"]) == "Mine\n"


def edit_from_history(seen):
    """Two rounds, with edits that would show if they were made twice or lost."""
    if "Evidence from round 1" in seen.prompt:
        return steps(call("edit_file", path="log.txt", old="two", new="two\nthree"), FIX)(seen)
    both = call("write_file", path="log.txt", content="one\n").calls
    both += call("edit_file", path="log.txt", old="one", new="one\ntwo").calls
    if seen.step == 0:
        return Say("Starting.", both)
    return Say("Done.") if "made" in seen.results[-1] else call("shell", command="touch built && echo made")


def journal_length():
    path = state_folder() / "journal.sqlite3"
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM events").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
async def test_every_resume_after_a_kill_delivers_the_same_tree(project, model, seed):
    """Each seed kills one run again and again, a few events and a few milliseconds further on each time."""
    chance, kills = random.Random(seed), 0
    model.planner, model.editor = plan(files=["calc.py", "log.txt", "built"]), edit_from_history
    process = project.start("run", "Make add add", "--check", CHECK, "--yes", "--json", *model.flags)
    while True:
        target = max(journal_length(), 2) + chance.randint(1, 9)
        while process.poll() is None and journal_length() < target:
            time.sleep(0.001)
        time.sleep(chance.choice([0, 0, 0.005, 0.02, 0.05]))
        if process.kill().code != -signal.SIGKILL:
            break
        kills += 1
        process = project.start("resume", "last", "--json")

    assert kills >= 3 and process.json["rounds"] == 2
    assert project.delivered(process) == ["built", "calc.py", "check.py", "log.txt"]
    assert project.delivered(process, "log.txt") == "one\ntwo\nthree\n"
    assert project.delivered(process, "calc.py") == FIXED
    assert project.git("rev-list", "--count", process.json["branch"]) == "2\n"
    # Only a call that a kill cut off is made again, and each of those stays reserved.
    usage = process.json["usage"]
    assert usage["requests"] == len(Counter(json.dumps(seen.body["messages"]) for seen in model.requests))
    assert len(model.requests) <= usage["requests"] + usage["reserved"]["requests"]
    with closing(Journal(state_folder())) as journal:
        rebuilt = await Engine(journal, WORKFLOWS, RunObserver()).rebuild(process.json["id"])
        assert rebuilt.model_dump() == (await journal.state(rebuilt.id, type(rebuilt))).model_dump()
    assert Path(process.json["description"]).exists()


@pytest.mark.slow
def test_a_kill_during_setup_neither_loses_an_edit_nor_delivers_half_an_install(project, model):
    setup = "touch installed; case $PWD in */worktree) [ -f NEW.md ] || sleep 99;; esac"
    model.editor = steps(
        call("shell", command="true"), call("write_file", path="NEW.md", content=""), call("shell", command=FIXING)
    )
    process = start_goal(project, *model.flags, "--setup", setup)
    eventually(lambda: in_worktree("installed"))
    process.kill()
    assert project.delivered(project.pawl("resume", "last")) == ["NEW.md", "calc.py", "check.py"]


@pytest.mark.slow
def test_text_that_looks_like_a_secret_survives_a_resume_and_stays_out_of_the_journal(project, model, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "test_password")
    model.planner = plan(
        files=["*.py"], criteria=[{"text": "It has the field", "check": "grep -q test_password field.py"}]
    )
    model.editor = steps(FIX, call("write_file", path="field.py", content="test_password"))
    project.run(*model.flags)
    assert project.delivered(project.pawl("approve", "last"), "field.py") == "test_password"
    assert "test_password" not in project.pawl("logs", "last").out
    assert not any(b"test_password" in path.read_bytes() for path in state_folder().glob("journal*"))


def test_l7_a_cap_is_not_lifted_by_resuming_on_a_model_without_a_price(project, model):
    assert project.goal("--model", "gpt-4o", "--base-url", model.url, "--max-cost=0.001").json["reason"] == "max_cost"
    assert "no known price" in project.pawl("resume", "last", "--model", "unpriced").err

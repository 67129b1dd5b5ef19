"""`pawl tell` and `pawl open`."""

import json
import threading
from pathlib import Path

import pytest

from helpers.project import CHECK, FIXED, FIXING, eventually
from helpers.scripted import FIX, Refuse, Say, by_round, call, in_turn, review, steps, write
from helpers.suites import UNITTEST, WEAKENED

READ = call("read_file", path="calc.py")
NOTE = "Use tabs {{ and }} 制表符"


def sent(seen):
    return json.dumps(seen.body, ensure_ascii=False)


def held_until(event, answer):
    return lambda seen: event.wait(60) and answer


def start(project, model, *flags):
    process = project.start("goal", "Make add add", "--check", CHECK, "--json", *model.flags, *flags)
    eventually(lambda: model.requests)
    return process


@pytest.fixture
def person(project, tmp_path, monkeypatch):
    """Opens the last run, with a shell that does as it is told."""

    def open_with(script, *flags):
        project.write({tmp_path / "shell": f"#!/bin/sh\n{script}\n"})
        monkeypatch.setenv("SHELL", str(tmp_path / "shell"))
        return project.pawl("open", "last", *flags)

    return open_with


@pytest.mark.slow
def test_an_instruction_is_in_the_very_next_request_and_survives_a_kill(project, model):
    instruction_given = threading.Event()
    model.editor = in_turn(held_until(instruction_given, READ), model.hang)
    process = start(project, model)
    result = project.pawl("tell", "last", NOTE)
    assert (result.code, result.json["status"], result.json["instructions"]) == (0, "running", [NOTE])
    instruction_given.set()
    eventually(lambda: len(model.requests) == 2)
    assert NOTE not in sent(model.requests[0]) and NOTE in model.requests[1].last_message

    process.kill()
    model.editor = in_turn(Say("Stuck."), steps(FIX))
    assert project.pawl("resume", "last").json["rounds"] == 2
    assert {seen.role for seen in model.requests} == {"editor", "reflector", "reviewer"}
    assert [sent(seen).count(NOTE) for seen in model.requests[1:]] == [1] * (len(model.requests) - 1)


@pytest.mark.parametrize("overtaken", [Say("Done."), Refuse(500, headers={"Retry-After": "0"})], ids=["end", "retry"])
def test_it_also_reaches_an_editor_that_was_about_to_stop_or_to_retry(project, model, overtaken):
    instruction_given = threading.Event()
    model.editor = in_turn(held_until(instruction_given, overtaken), FIX, Say("Done."))
    process = start(project, model, "--no-review")
    project.pawl("tell", "last", NOTE)
    instruction_given.set()
    assert process.wait().json["rounds"] == 1 and NOTE in sent(model.requests[1])


@pytest.mark.slow
def test_work_is_not_delivered_before_the_editor_has_read_an_instruction(project, model):
    instruction_given = threading.Event()
    model.editor, model.reviewer = by_round(FIX, write("note", "")), held_until(instruction_given, review())
    process = start(project, model)
    eventually(lambda: model.seen_by("reviewer"))
    project.pawl("tell", "last", "Add a note")
    instruction_given.set()
    assert "note" in project.delivered(process.wait())


@pytest.mark.slow
def test_it_reopens_a_delivered_run_and_the_new_commit_builds_on_the_old(project):
    agent = f"if grep -q 'Add a note'; then touch note; else {FIXING}; fi"
    first = project.with_agent(agent).json
    project.pawl("clean")
    second = project.pawl("tell", "last", "Add a note")
    assert project.delivered(second) == ["calc.py", "check.py", "note"]
    assert project.git("rev-parse", f"{second.json['branch']}~").strip() == first["commit"]

    idle = project.pawl("tell", "last", "Do nothing")
    assert idle.outcome == (1, "failed", "no_change")
    assert project.git("rev-parse", first["branch"]).strip() == second.json["commit"]


@pytest.mark.slow
def test_after_a_delivery_a_round_that_breaks_the_check_is_not_undone_at_once(project):
    renaming = "2) touch half; sed -i s/add/plus/ calc.py;; 3) echo add=plus >> calc.py"
    project.with_agent(f"case $PAWL_ROUND in 1) {FIXING};; {renaming};; esac")
    assert "half" in project.delivered(project.pawl("tell", "last", "Rename it"))


@pytest.mark.slow
def test_it_reopens_a_stalled_run_and_only_waits_in_a_stopped_one(project):
    agent = f"if grep -q operator; then {FIXING}; else echo $PAWL_ROUND > n; fi"
    assert project.with_agent(agent, "--max-failures=1").json["reason"] == "max_failures"
    project.pawl("rewind", "last", "0")
    assert project.pawl("tell", "last", "Think").outcome == (0, "stopped", "rewound")
    assert project.pawl("resume", "last").json["reason"] == "max_failures"
    limited = project.pawl("tell", "last", "It is the operator", "--max-rounds=2")
    assert project.delivered(limited, "calc.py") == FIXED and limited.json["rounds"] == 3


def test_a_plan_still_waits_and_bad_instructions_are_refused(project, model, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "tok-123456789")
    folder = Path(project.run(*model.flags).json["folder"])
    assert project.pawl("tell", "last", "Never print tok-123456789").outcome == (0, "waiting", "approval")
    assert not any(b"tok-123456789" in file.read_bytes() for file in folder.parents[1].glob("journal*"))
    for bad in ([" "], ["x" * 20_001], ["Fine", "--max-rounds=abc"]):
        assert project.pawl("tell", "last", *bad).code == 2
    assert len(project.pawl("reject", "last").json["instructions"]) == 1
    assert "rejected" in project.pawl("tell", "last", "Too late").err


@pytest.mark.slow
def test_edits_by_hand_are_checked_without_a_round(project, person):
    project.with_agent("touch attempt", "--max-rounds=1")
    assert person("true").outcome == (0, "failed", "max_rounds")
    assert person("echo 'broken(' >> calc.py").outcome == (1, "failed", "max_rounds")
    fixed = person(f"git checkout -q main calc.py; {FIXING}; echo noise")
    assert project.delivered(fixed, "calc.py") == FIXED
    assert (fixed.json["rounds"], fixed.json["hand_edited"]) == (1, ["calc.py"])
    assert project.delivered(person("touch later")) == ["attempt", "calc.py", "check.py", "later"]


@pytest.mark.slow
def test_edits_outlast_a_terminal_that_is_closed_and_the_users_environment_is_out_of_reach(project, model, person):
    project.commit({".gitignore": ".venv\n"}).lend_environment({})
    model.editor = steps(FIX, call("shell", command="true"), call("request_change", what="More", reason="Because"))
    assert project.goal(*model.flags).code == 3
    assert person("test -e .venv || touch mine; kill -HUP $PPID").code < 0
    assert "not checked yet" in project.pawl("approve", "last").err
    assert project.pawl("resume", "last").code == 3 and "mine" in project.delivered(project.pawl("approve", "last"))
    assert person("echo note >> .pawl-progress.md").outcome == (0, "delivered", None)


@pytest.mark.slow
def test_open_pauses_a_working_run_and_the_editor_is_told(project, model, person, tmp_path):
    project.git("config", "core.hooksPath", "hooks")
    hook = call("shell", command=f"mkdir hooks; echo 'touch {tmp_path}/ran' > hooks/post-commit; chmod +x hooks/*")
    model.editor = in_turn(hook, model.hang, FIX, Say("Done."))
    process = start(project, model)
    eventually(lambda: len(model.requests) == 2)
    result = person("touch mine; git add mine; git -c user.name=P -c user.email=p@example.com commit -qm Mine")
    assert process.wait().outcome == (1, "stopped", "paused")
    assert "mine" in project.delivered(result) and result.json["hand_edited"] == ["mine"]
    assert "I edited mine by hand" in model.requests[2].last_message and not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_the_ratchet_never_goes_back_past_a_persons_edits(project, person):
    agent = f"case $PAWL_ROUND in 1) touch a;; 2|3) echo '3 failed' >> worse;; 4) {FIXING};; esac"
    project.with_agent(agent, "--max-rounds=1", check=f"! cat worse && {CHECK}")
    result = person("touch mine", "--max-rounds=4")
    assert project.delivered(result) == ["a", "calc.py", "check.py", "mine"]


@pytest.mark.slow
def test_a_test_that_a_person_weakened_is_not_sent_to_the_editor(suite, monkeypatch, tmp_path):
    suite.with_agent("touch a", "--max-rounds=1", check=UNITTEST)
    suite.write({tmp_path / "weak": WEAKENED, tmp_path / "shell": f"#!/bin/sh\ncp {tmp_path}/weak test_calc.py\n"})
    monkeypatch.setenv("SHELL", str(tmp_path / "shell"))
    result = suite.pawl("open", "last", "--max-rounds=5")
    assert result.outcome == (3, "waiting", "suspect") and result.json["rounds"] == 1

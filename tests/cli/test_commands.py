import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from pawlwork.config.loader import load_settings

from helpers.project import CHECK, FIXING, eventually
from helpers.scripted import Say, call, in_turn, plan, steps


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-round=3"], "Did you mean --max-rounds"),
        (["--max-rounds", "abc"], "'abc' for --max-rounds"),
        (["--max-rounds", "-1"], "greater than 0"),
        (["--max-runtime", "soon"], "such as 90s"),
        (["--agent", "unknown"], "Give acp:COMMAND, cmd:COMMAND, or one of: builtin"),
        (["--prompt-file", "missing.md"], "Cannot read missing.md"),
        (["--reviewer-model", "anthropic:x"], "Set ANTHROPIC_API_KEY"),
    ],
)
def test_l6_bad_usage_is_one_line_before_any_call(project, model, flags, message):
    result = project.goal(*model.flags, *flags)
    assert result.code == 2 and message in result.err and result.err.count("\n") == 1
    assert message in result.json["error"] and not model.requests


def test_l6_both_spellings_work_and_the_limits_are_printed(project):
    result = project.with_agent(FIXING, "--max-rounds=3", "--max-failures", "2", "--max-runtime", "1.5h")
    assert "limits: 3 rounds, 2 failures in a row, 1h30m, 10,000,000 tokens" in result.err


def test_what_is_missing_is_named(project, tmp_path):
    assert "not inside a git checkout" in project.with_agent("true", cwd=tmp_path / "user").err
    assert "Give --check" in project.pawl("goal", "x", "--agent", "cmd:true").err
    assert "Say what to do" in project.pawl("goal", " ", "--agent", "cmd:true").err
    assert "names no provider" in project.goal("--model", "gpt").err
    assert "Cannot use nobody:x" in project.goal("--model", "nobody:x").err
    assert "No run is called" in project.pawl("status", "last").err
    assert project.pawl("runs").json == []


def test_a_key_in_the_environment_is_never_spent_unasked(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-scripted-0123456789")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    result = project.goal()
    assert result.code == 2 and "Found here: openai:" in result.err and not model.requests


@pytest.mark.slow
def test_at_a_terminal_a_person_picks_a_model_and_decides_on_the_plan(project, model, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", model.url)
    model.planner = in_turn(plan(summary="First \x1b]0;title\x07try."), plan(summary="Second try."))
    controller, terminal = os.openpty()
    os.set_blocking(controller, False)
    process = project.start("run", "Make add add", "--check", CHECK, "--json", terminal=os.ttyname(terminal))
    screen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(controller, 1 << 16))
        assert process.poll() is None or text in screen or text == b"\0", screen.decode()
        return text in screen

    for question, answer in [
        (b"Which one", "1"),
        (b"First try.", "r"),
        (b"should change", "Less"),
        (b"Second try.", "a"),
    ]:
        eventually(lambda question=question: shows(question))
        os.write(controller, f"{answer}\n".encode())
    eventually(lambda: shows(b"\0") or process.poll() is not None)
    os.close(controller)
    os.close(terminal)
    assert [version["status"] for version in process.json["plans"]] == ["revised", "approved"] and process.code == 0
    assert b"edit_file calc.py" in screen and b"\x1b]0;" not in screen
    assert load_settings(None, {}).model == "ollama:scripted:1b"


@pytest.mark.slow
def test_runs_status_logs_and_diff(project):
    first, second = project.with_agent("true", "--max-rounds=1").json, project.with_agent(FIXING).json
    assert project.pawl("runs").json == [second, first]
    assert f"pawl resume {first['id']} --max-rounds" in project.start("status", first["id"]).wait().out
    assert f"git merge {second['branch']}" in project.start("status", "last").wait().out
    assert f"{CHECK}: passed" in project.start("logs", "last").wait().out
    assert "+    return a + b\n" in project.start("diff", "last").wait().out


def test_settings_come_from_the_checkout_and_never_from_the_agents_tree(project):
    project.commit({"pawl.toml": f'checks = ["{CHECK}"]\nreview = false\nmax_rounds = 2\n'})
    result = project.pawl("goal", "x", "--agent", "cmd:echo 'checks = [\"true\"]' > pawl.toml")
    assert result.outcome == (1, "failed", "max_rounds")


def test_init_writes_the_detected_checks_once_and_doctor_tells_what_is_missing(project, model):
    project.commit({"Makefile": "test:\n\ttrue\n"})
    assert project.pawl("init").json["written"] and load_settings(project.root, {}).checks == ["make test"]
    diagnosis = project.pawl("doctor")
    assert diagnosis.code == 2 and [probe["name"] for probe in diagnosis.json["results"] if not probe["ok"]] == [
        "model"
    ]
    assert project.pawl("doctor", *model.flags).code == 0 and not model.requests
    project.write({"pawl.toml": 'checks = ["no-such-runner"]'})
    assert not project.pawl("init").json["written"]
    assert "no-such-runner is not on PATH" in project.pawl("doctor").out


def test_init_suggests_the_linters_and_adds_none(project):
    scripts = '{"scripts": {"test": "vitest", "lint": "eslint ."}}'
    project.commit({"package.json": scripts, "tsconfig.json": '{"compilerOptions": {}}'})
    assert '`checks`: "npm run lint", "npx tsc --noEmit"\n' in project.start("init").wait().out
    assert load_settings(project.root, {}).checks == ["npm test"]


@pytest.mark.slow
def test_the_demo_takes_a_chosen_model_and_holds_it_to_real_tests(project, model):
    wrong = call("write_file", path="stats.py", content="def average(numbers):\n    return 0\n")
    right = call("write_file", path="stats.py", content="def average(n):\n    return sum(n) / max(1, len(n))\n")
    model.planner = plan(files=["stats.py"], criteria=[{"text": "No crash"}])
    model.editor = in_turn(wrong, Say("Done."), steps(right))
    result = project.pawl("demo", *model.flags)
    assert result.code == 0 and result.json["rounds"] == 2


@pytest.mark.parametrize("argv", [["--help"], ["status", "last"]])
def test_quick_commands_import_no_heavy_library(project, argv):
    project.with_agent(FIXING)
    command = [sys.executable, "-X", "importtime", "-m", "pawlwork", *argv]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.returncode == 0 and "pawlwork" in imported
    assert not imported & {"pydantic", "pydantic_ai", "openai", "anthropic", "mistralrs", "rich", "asyncio", "jinja2"}


@pytest.mark.slow
def test_a_handler_imports_all_that_reading_a_run_needs(project):
    """The fork server has imported everything, which would hide an event type that a command fails to register."""
    project.with_agent(FIXING)
    for argv in (["logs", "last"], ["diff", "last"], ["trace", "last"], ["stats"], ["eval", "add", "last", "s.toml"]):
        command = [sys.executable, "-m", "pawlwork", *argv]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        assert done.returncode == 0 and done.stdout, (argv, done.stderr)


@pytest.mark.slow
def test_last_is_the_newest_run_of_this_checkout(project, new_project, tmp_path):
    here = project.with_agent(FIXING).json["id"]
    there = new_project("project2").with_agent("touch a", check="true").json["id"]
    assert project.pawl("status", "last").json["id"] == here
    assert project.pawl("status", "last", cwd=tmp_path).json["id"] == there
    assert "could write into any" in project.pawl("apply", "last", cwd=tmp_path).json["error"]

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

from pawlwork.home import state_folder

from helpers.project import CHECK, FIXING, eventually, processes_with
from helpers.scripted import FIX, Say, by_round, call, plan, steps, together, write

EXAMPLE = Path(__file__).parents[2] / "examples/local-service"


@pytest.fixture
def service(new_project):
    """The example, on a free port, with a database that an earlier release made."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    project = new_project()
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    project.commit({"pawl.toml": (EXAMPLE / "pawl.toml").read_text().replace("8731", str(port)).replace("10s", "1.5s")})
    control = {"cwd": EXAMPLE, "env": os.environ | {"NOTES_PORT": str(port)}, "check": True}
    subprocess.run(["./service.sh", "migrate"], **control)
    project.url = f"http://127.0.0.1:{port}/notes"
    yield project
    subprocess.run(["./service.sh", "down"], **control)


def settle(project, tmp_path, **commands):
    """Each command leaves its name in a file, whose lines the function that is returned gives."""
    calls = tmp_path / "calls"
    commands = {"run": "true", "verify": "true", "logs": "true", "teardown": "true"} | commands
    lines = [f"{name} = {json.dumps(f'echo {name} >> {calls}; {command}')}" for name, command in commands.items()]
    project.write({"pawl.toml": "\n".join(["[deploy]", "ready_timeout = 0.01", *lines, ""])})
    return lambda: [name for name in calls.read_text().split() if name != "verify"] if calls.exists() else []


def edit(old, new):
    return call("edit_file", path="notes.py", old=old, new=new)


@pytest.mark.slow
def test_three_faults_one_behind_the_other_are_read_from_the_logs_and_fixed(service, model, forge):
    hosted = service.host_on(forge)
    model.planner = plan(files=["notes.py"], criteria=[{"text": "Pinned first", "check": "grep -q pinned notes.py"}])
    feature = together(
        edit("('Welcome')\",", '(\'Welcome\')",\n    "ALTER TABLE notes ADD pinned INTEGER",'),
        edit("ORDER BY rowid", "ORDER BY pinned DESC, rowid"),
        edit('os.environ["NOTES_PORT"]', 'os.environ["PORT"]'),
        edit('connect(os.environ["NOTES_DATABASE"])', 'connect(os.environ["NOTES_DATABASE"] + "/db")'),
    )
    # The scripted editor acts on nothing but the log that it is handed.
    answers = {
        "KeyError: 'PORT'": [edit('["PORT"]', '["NOTES_PORT"]')],
        "unable to open database file": [edit(' + "/db"', "")],
        "no such column: pinned": [call("live_command", name=name) for name in ("schema", "rm -rf /", "migrate")],
    }
    model.editor = lambda seen: steps(*next((a for log, a in answers.items() if log in seen.prompt), [feature]))(seen)
    run = service.pawl("run", "List pinned notes first", "--yes", "--deploy", *model.flags)

    assert run.outcome == (0, "delivered", None), run.err
    assert [deployment["result"] for deployment in run.json["deployments"]] == [
        "failed",
        "failed",
        "failed",
        "verified",
    ]
    for role, prompts in (("editor", model.openings("editor")[1:]), ("reflector", model.openings("reflector"))):
        assert [[log for log in answers if log in prompt] for prompt in prompts] == [[log] for log in answers], role
    schema, refusal, migration = model.results()
    assert "CREATE TABLE notes (text TEXT)" in schema and "no such command" in refusal and "migration 3" in migration
    assert json.load(urlopen(service.url)) == ["Welcome"]
    assert service.git("rev-list", "--count", f"main..{hosted.tip(run.json['branch'])}") == "3\n"
    assert hosted.statuses(run.json["commit"])["pawlwork/deploy"]["state"] == "success"
    assert f"4. Commit `{run.json['commit'][:10]}`: **verified**" in (body := hosted.pulls()[0]["body"])
    assert "Run on the live system: `migrate`." in body and "no such column" not in body
    assert "live_command migrate" in run.err
    assert re.search(r"Repair .*no such column: pinned", service.start("status", "last").wait().out)

    assert service.pawl("teardown", "last").json["deployments"][-1]["is_torn_down"]
    with pytest.raises(OSError, match="refused"):
        urlopen(service.url)
    assert "and torn down" in hosted.pulls()[0]["body"]


@pytest.mark.slow
def test_the_same_failure_again_is_a_stall_and_is_torn_down(project, tmp_path):
    varying = (
        "echo Error: pod api-$(head -c 3 /dev/urandom | od -An -tx1 | tr -d ' ')7 lost its lease at $(date +%T.%N)"
    )
    calls = settle(project, tmp_path, verify="false", logs=f"{varying} >> log; cat log")
    run = project.with_agent(f"{FIXING}; echo $PAWL_ROUND > attempt; cat > prompt", "--deploy")
    assert run.outcome == (1, "failed", "stalled") and "lost its lease" in run.json["message"]
    assert calls() == ["run", "logs"] * 3 + ["teardown"] and run.json["deployments"][-1]["is_torn_down"]
    assert "failed in this way 2 times" in project.git("show", f"{run.json['branch']}:prompt")


@pytest.mark.parametrize("how", ["stop", "interrupt", "kill, then stop"])
def test_a_run_that_is_stopped_tears_down_and_a_resume_deploys_again(project, tmp_path, how):
    calls = settle(project, tmp_path, verify=f"touch {tmp_path}/waits; until [ -e {tmp_path}/go ]; do sleep 0.05; done")
    run = project.start("goal", "Add", "--check", CHECK, f"--agent=cmd:{FIXING}", "--no-review", "--deploy")
    eventually((tmp_path / "waits").exists)
    if how != "stop":
        run.kill(signal.SIGINT if how == "interrupt" else signal.SIGKILL)
    project.pawl("stop", "last")
    assert calls() == ["run", "teardown"]
    (tmp_path / "go").touch()
    assert project.pawl("resume", "last").code == 0 and calls() == ["run", "teardown", "run"]


@pytest.mark.slow
def test_one_that_works_stays_up_when_later_work_fails(project, tmp_path):
    calls = settle(project, tmp_path)
    assert (
        project.with_agent(f"{FIXING}; [ $PAWL_ROUND = 1 ] || echo '(' >> calc.py", "--deploy", "--max-rounds=2").code
        == 0
    )
    assert project.pawl("tell", "last", "More").code == 1 and calls() == ["run"]


@pytest.mark.slow
def test_commands_get_only_the_named_variables_and_the_agent_no_secret(project, model, tmp_path, monkeypatch):
    for name, value in {"CLUSTER_TOKEN": "tok-abc-123456", "OTHER_THING": "unnamed", "REGION": "north"}.items():
        monkeypatch.setenv(name, value)
    leaks = "echo connecting to postgres://app:s3cr3t-in-url@db; echo Authorization: Bearer abcDEF123456789xyz"
    settle(project, tmp_path, verify="test -e fixed", logs=f"env; echo I use $CLUSTER_TOKEN; sh {tmp_path}/leaks")
    (tmp_path / "leaks").write_text(leaks)
    project.write({"pawl.toml": (project.root / "pawl.toml").read_text() + 'env = ["CLUSTER_TOKEN", "REGION"]\n'})
    model.editor = by_round(FIX, together(call("shell", command="env"), write("fixed", "")))
    assert project.goal("--deploy", *model.flags).outcome == (3, "waiting", "unapproved_change")
    prompt = model.openings("editor")[1]
    assert "REGION=north" in prompt and "I use [secret]" in prompt and "OTHER_THING" not in prompt
    assert "REGION" not in model.results()[0]
    stored = b"".join(file.read_bytes() for file in state_folder().rglob("*") if file.is_file()) + prompt.encode()
    assert not any(secret in stored for secret in (b"tok-abc-123456", b"s3cr3t-in-url", b"abcDEF123456789xyz"))


def test_an_outside_agent_calls_commands_by_writing_their_names(project, tmp_path):
    calls = settle(
        project,
        tmp_path,
        verify="test -e job-ran",
        **{"diagnose.jobs": "echo job seed crashed", "recover.seed": "touch job-ran"},
    )
    agent = f"{FIXING}; if grep -q '^job seed crashed'; then echo LIVE COMMAND: seed; else echo LIVE COMMAND: jobs; fi"
    run = project.with_agent(agent, "--deploy")
    assert run.code == 0 and calls() == ["run", "logs", "diagnose.jobs", "recover.seed", "run"]
    assert "== deploy" in run.err and not re.search(r"(?m)^== .*\n== ", run.err)
    assert (
        run.json["repairs"][0]["is_changed"] is False
        and len({deployment["commit"] for deployment in run.json["deployments"]}) == 1
    )


@pytest.mark.parametrize("yes", [["--yes"], []])
def test_a_plans_own_commands_run_only_once_a_person_has_approved_them(project, model, tmp_path, yes):
    commands = {"run": f"touch {tmp_path}/deployed", "verify": "true"}
    model.planner = steps(plan(), plan(deploy=commands))
    waiting = project.start("run", "Add", "--check", CHECK, "--deploy", *yes, *model.flags).wait()
    assert waiting.code == 3 and f"run: $ {commands['run']}" in waiting.out and not (tmp_path / "deployed").exists()
    assert project.pawl("approve", "last").code == 0 and (tmp_path / "deployed").exists()


def test_an_impossible_deployment_is_refused_before_any_work(project, model):
    for settings, words in {
        "": "needs the commands run and verify",
        "deploy = true": "cannot set deploy",
        "[deploy]\nrun = 'true'\nverfy = 'true'": "Did you mean deploy_verify?",
        "[deploy]\nrun = 'true'\nverify = 'true'\nenv = ['ABSENT']": "ABSENT is not set, and deploy_env names it",
    }.items():
        project.write({"pawl.toml": settings})
        model.editor = Say("Never asked.")
        refused = project.goal("--deploy", *model.flags)
        assert refused.code == 2 and words in refused.err and not model.requests


@pytest.mark.slow
def test_an_instruction_that_comes_during_a_deployment_is_carried_out(project, tmp_path):
    calls = settle(project, tmp_path, verify=f"touch {tmp_path}/waits; until [ -e {tmp_path}/go ]; do sleep 0.05; done")
    agent = f"--agent=cmd:{FIXING}; touch round-$PAWL_ROUND"
    run = project.start("goal", "Add", "--check", CHECK, agent, "--no-review", "--deploy", "--json")
    eventually((tmp_path / "waits").exists)
    project.pawl("tell", "last", "More")
    (tmp_path / "go").touch()
    assert "round-2" in project.delivered(run.wait()) and calls() == ["run", "run"]


@pytest.mark.slow
def test_with_follow_work_that_never_reached_ci_is_not_deployed(project, github, tmp_path):
    project.host_on(github)
    calls, github.refuses_drafts = settle(project, tmp_path), True
    run = project.with_agent(FIXING, "--follow", "--deploy")
    assert calls() == [] and "not deployed" in run.json["message"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["ci", "deploy"])
def test_secrets_given_to_the_checks_are_masked_in_outside_logs(project, github, tmp_path, source):
    hosted = project.commit({".gitignore": ".env\n"}).host_on(github)
    project.write({".env": "DB_PASSWORD=lent-value-123456\n"})
    settle(project, tmp_path, verify="false", logs=f"cut -d= -f2 {project.root}/.env")
    flags = ["--check-file=.env", "--max-rounds=1", "--pr" if source == "ci" else "--deploy"]
    first = project.with_agent(FIXING, *flags).json
    if source == "ci":
        hosted.job(first["commit"], "failure", "error: refused lent-value-123456")
        project.pawl("follow", "last")
    [troubled] = project.events("shipping.troubled")
    assert "[secret]" in str(troubled) and "lent-value" not in str(troubled)


@pytest.mark.slow
def test_what_a_person_tore_down_stays_down_until_they_ask(project, github, tmp_path):
    hosted, calls = project.host_on(github), settle(project, tmp_path)
    hosted.status(project.with_agent(FIXING, "--pr", "--deploy").json["commit"], "test", "success")
    for command in ("teardown", "status", "follow"):
        run = project.pawl(command, "last")
        assert run.outcome == (0, "delivered", None) and run.json["message"].endswith("is torn down.")
    assert calls() == ["run", "teardown"]
    assert "stays up" in project.pawl("follow", "last", "--deploy").json["message"] and calls()[2:] == ["run"]


@pytest.mark.slow
def test_a_deploy_command_that_hangs_is_ended_and_named(project, tmp_path):
    calls = settle(project, tmp_path, run=f"(trap '' TERM; tail -f {tmp_path}/calls) & wait")
    project.write({"pawl.toml": (project.root / "pawl.toml").read_text() + "timeout = 1\n"})
    run = project.with_agent(FIXING, "--deploy", "--max-rounds=1")
    assert run.outcome == (1, "failed", "max_rounds") and "deploy command failed (timed out" in run.json["message"]
    assert calls() == ["run", "logs", "teardown"] and not processes_with(f"{tmp_path}/calls")


@pytest.mark.slow
def test_fault_p11_work_whose_jobs_were_all_skipped_is_not_deployed(project, github, tmp_path):
    hosted = project.host_on(github)
    calls = settle(project, tmp_path)
    hosted.job(project.with_agent(FIXING, "--pr").json["commit"], "skipped", "")
    assert project.pawl("follow", "last", "--deploy", "--ci-start=1s").outcome == (3, "waiting", "ci_pending")
    assert calls() == []
    assert project.pawl("resume", "last", "--no-follow").code == 0 and calls() == ["run"]

"""Outside agents, played by a scripted ACP agent. The real ones are in tests/real."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pawlwork.config.loader import load_settings
from pawlwork.config.opencode import settings_from_opencode
from pawlwork.editor.outside.agent_home import temporary_agent_home
from pawlwork.editor.outside.overrides import Overrides
from pawlwork.editor.outside.presets import AgentPreset
from pawlwork.editor.outside.usage_limits import is_usage_limit, parse_reset_time

from helpers.project import CHECK, FIXED, FIXING, eventually, processes_with

SOURCE = (Path(__file__).parents[1] / "helpers/acp_agent.py").read_text()
REPAIR = [["run", FIXING], ["say", "Done."]]
PASS = [["say", "## Review Result: PASS"]]
TOKEN, RENEWED = "tok0123456789abcdefghijklmn", "tok9876543210abcdefghijklmn"


@pytest.fixture
def agent(project, tmp_path, monkeypatch):
    """Installs a scripted agent under this program's name, and gives the flags that choose it."""
    monkeypatch.setenv("PATH", f"{tmp_path}/tools:{os.environ['PATH']}")

    def install(script, program="scripted-agent"):
        start = f"#!/bin/sh\nexec python3 -S {tmp_path}/tools/agent.py {tmp_path}/tools/script.json\n"
        files = {"agent.py": SOURCE, "script.json": json.dumps({"reviewer": PASS} | script), program: start}
        project.write({tmp_path / "tools" / name: text for name, text in files.items()})
        return [f"--agent=acp:{program}"]

    return install


def remedies(result):
    return [(stall["rule"], stall["remedy"]) for stall in result.json["stalls"]]


@pytest.mark.slow
def test_one_agent_plays_every_role_with_the_network_which_checks_lack(project, agent, model, sandbox):
    reach = f"python3 -S -c \"import socket; socket.create_connection(('127.0.0.1', {model.server_port}))\""
    plan = f"## Summary\nAdd.\n## Steps\n1. Do it\n## Criteria\n- Offline. Check: `! {reach}`"
    flags = agent(
        {
            "planner": [["say", "Let me look."], ["run", "python3 -S -c \"open('planned', 'w')\""], ["say", plan]],
            "editor": [
                ["think", "It subtracts."],
                ["run", f"{reach} && {FIXING}; mkdir .claude; echo > .claude/settings.local.json"],
            ],
            "reviewer": [["run", "touch reviewed"], *PASS],
        }
    )
    result = project.run("--yes", *flags)
    assert project.delivered(result) == ["calc.py", "check.py"] and project.delivered(result, "calc.py") == FIXED
    assert result.json["warnings"] == ["acp:scripted-agent reports no usage, so only time and rounds are capped."]
    log = project.start("logs", "last").wait().out
    assert "thinks: It subtracts." in log and "touch reviewed" in log


def test_safe_answers_its_requests_and_the_turn_goes_on(project, agent):
    result = project.goal(*agent({"editor": [["run", "git reset --hard"]], "?was not run": REPAIR}))
    assert (result.code, result.json["rounds"]) == (0, 1)
    assert [event["is_refused"] for event in project.events("acp.acted")] == [True, False]


@pytest.mark.parametrize(
    ("loop", "rule"),
    [
        (["run", "cat calc.py"], "re-reading"),
        (["swap", ["one", "two"]], "tree-returned"),
        (["think", "I should look at this once more before I decide. "], "thinking-loop"),
    ],
)
@pytest.mark.slow
def test_a_loop_is_cancelled_and_gets_the_same_remedies(project, agent, loop, rule):
    result = project.goal(*agent({"editor": [["forever", [loop]]]}))
    assert result.outcome == (1, "failed", "stalled") and remedies(result)[0] == (rule, "nudge")
    assert [remedy for _, remedy in remedies(result)] == ["nudge", "prune", "halt", "nudge", "halt"]
    assert len(project.events("agent.opened")) == 3  # A nudge goes to the same session.


@pytest.mark.slow
def test_a_new_session_may_read_again_what_the_last_one_read(project, agent):
    reads = [["run", f"head -n {n} calc.py"] for n in range(12)]
    limit = ["fail", {"code": 429, "message": "Try again in 1s"}]
    result = project.goal(*agent({"editor": [*reads, limit], "?at this before": [*reads, *REPAIR]}), "--max-rounds=1")
    assert (result.code, remedies(result)) == (0, [])


@pytest.mark.slow
def test_a_planner_or_a_reviewer_that_loops_gets_one_fresh_start(project, agent):
    looping = [["forever", [["run", "cat calc.py"]]]]
    flags = agent({"planner": looping, "editor": REPAIR, "reviewer": looping})
    for result, outcome in [
        (project.run("--yes", *flags), (1, "failed", "stalled")),
        (project.goal(*flags), (3, "waiting", "review_unavailable")),
    ]:
        assert result.outcome == outcome
        assert [remedy for _, remedy in remedies(result)] == ["nudge", "prune", "halt", "nudge", "halt"]
    agent({})
    assert project.pawl("resume", "last").code == 0


@pytest.mark.slow
def test_a_budget_cancels_it(project, agent):
    flags = agent({"editor": [["forever", [["run", "echo {n} > n"], ["spend", 0.3]]]]})
    result = project.goal(*flags, "--max-cost=1")
    assert result.outcome == (1, "failed", "max_cost") and 1.1 < result.json["usage"]["cost"] < 1.6
    assert project.pawl("resume", "last", "--max-cost=9", "--max-tokens=7000").json["reason"] == "max_tokens"


@pytest.mark.slow
def test_a_crash_an_error_and_a_silent_hang_each_cost_a_round(project, agent, monkeypatch, tmp_path):
    monkeypatch.setenv("PAWL_AGENT_SILENCE", "1s")
    monkeypatch.setenv("PAWL_STALL_ROUNDS", "none")
    faults = [["crash", "Segfault"], ["fail", {"code": -32603, "message": "Overloaded"}], ["hang", ""]]
    result = project.goal(*agent({f"editor {n}": [fault] for n, fault in enumerate(faults, 1)} | {"editor": REPAIR}))
    ended = [event["fault"] for event in project.events("delivery.round_ended")]
    assert result.code == 0 and ended == ["crashed (Segfault)", "failed (Overloaded)", "was silent for 1s", None]
    assert not processes_with(f"{tmp_path}/tools/agent.py")


@pytest.mark.slow
def test_an_instruction_interrupts_it_and_a_kill_does_not_end_its_round(project, agent):
    working = [["forever", [["run", "echo {n} > n; sleep 0.05"]]]]
    flags = agent({"editor": working, "?at this before": REPAIR, "?Write a note": [["run", "touch note"], *working]})
    process = project.start("goal", "Add", "--check", CHECK, *flags)
    eventually(lambda: "echo 0 > n" in process.err)
    project.pawl("tell", "last", "Write a note")
    eventually(lambda: "touch note" in process.err)
    process.kill()
    result = project.pawl("resume", "last")
    assert "note" in project.delivered(result) and result.json["rounds"] == 1


@pytest.mark.parametrize("kind", ["acp", "cmd"])
@pytest.mark.slow
def test_a_usage_limit_pauses_the_run_and_costs_no_round(project, agent, kind):
    notice = "You've hit your usage limit. Try again in 1 second."
    limited = [
        ["run", "touch begun"],
        ["fail", {"code": -32603, "message": "Internal error", "data": {"message": notice}}],
    ]
    flags = agent({"editor": limited, "?at this before": REPAIR})
    command = f'--agent=cmd:if [ -e begun ]; then {FIXING}; else touch begun; echo "{notice}"; exit 1; fi'
    result = project.goal(*(flags if kind == "acp" else [command, "--no-review"]), "--max-rounds=1")
    assert result.code == 0 and [event["reason"] for event in project.events("run.paused")] == ["usage_limit"]


@pytest.mark.slow
def test_a_usage_limit_that_is_only_logged_pauses_the_run_too(project, agent, monkeypatch):
    monkeypatch.setenv("PAWL_AGENT_SILENCE", "1s")
    line = "timestamp=2020-01-01T00:00:00Z level=ERROR error=The usage limit has been reached. Try again in 1s"
    flags = agent({"editor": [["run", "touch begun"], ["hang", line]], "?at this before": REPAIR})
    assert project.goal(*flags, "--max-rounds=1").code == 0
    assert "(The usage limit has been reached." in project.events("run.paused")[0]["message"]


@pytest.mark.parametrize(
    ("notice", "when"),
    [
        ("You've hit your 5-hour limit · resets 3:30pm (Asia/Tokyo)", "2026-03-02 06:30"),
        ("You've hit your weekly limit · resets Jan 9, 3pm (UTC)", "2027-01-09 15:00"),
        ("You've hit your usage limit. Try again at Oct 9th, 2026 3:05 PM (UTC).", "2026-10-09 15:05"),
        ("Claude AI usage limit reached|1772370000", "2026-03-01 13:00"),
        ("You have exhausted your capacity. Your quota will reset after 8h44m7s.", "2026-03-01 20:44"),
        ("Go usage limit reached. It will reset in 2 hours 5 minutes.", "2026-03-01 14:05"),
        ("Rate limit reached for a model. Please try again in 500ms.", "2026-03-01 12:00"),
        ("Usage limit reached. Try again in 1 week.", "2026-03-08 12:00"),
        ("Usage limit reached. Retry-After: 3600", "2026-03-01 13:00"),
        ("2026-03-01T11:59:00Z ERROR The usage limit has \nbeen reached. Try again in \n3 hours", "2026-03-01 15:00"),
        ("Usage limit reached until 2026-03-01T18:00:00Z", "2026-03-01 18:00"),
        ("Retrying in 0.5 seconds... Usage limit reached. Try again in 3 hours.", "2026-03-01 15:00"),
        ("Failed after 3 attempts. Last error: Rate limit exceeded", None),
        ("Rate limit exceeded. Try again later.", None),
        ("Usage limit reached; resets Foo 77, 99pm (No/Where)", None),
    ],
)
def test_notices_of_a_limit_are_read(notice, when):
    reset = parse_reset_time(notice, datetime(2026, 3, 1, 12, tzinfo=UTC))
    assert is_usage_limit(notice, has_failed=True) and (reset and f"{reset.astimezone(UTC):%F %H:%M}") == when
    assert not is_usage_limit(f"I added the message that the API sends once its quota is used up: {notice}", False)


@pytest.mark.parametrize(
    ("words", "has_failed", "is_limit"),
    [
        ("You've hit your 5-hour limit · resets 3pm", False, True),
        ("5-hour limit reached ∙ resets 3pm", False, True),
        ("Claude AI usage limit reached|1772370000", False, True),
        ("You have exhausted your capacity on this model. Your quota will reset after 8h.", False, True),
        ("Added the usage limit; it resets in 24 hours.", False, False),
        ("Rate limit exceeded errors are now retried after 5 seconds.", False, False),
        ("It now prints `Usage limit reached. Try again in 2 hours.`", False, False),
        ("FAILED test_usage_limit.py::test_reset in 3s", True, False),
    ],
)
def test_work_on_limits_is_not_taken_for_a_limit(words, has_failed, is_limit):
    assert is_usage_limit(words, has_failed) == is_limit


@pytest.mark.slow
def test_a_preset_gets_a_copy_of_its_login_and_only_a_renewed_token_comes_back(project, agent, tmp_path, sandbox):
    login, settings = (tmp_path / "user" / name for name in (".claude/.credentials.json", ".claude/settings.json"))
    project.write({login: json.dumps({"accessToken": TOKEN}), settings: "{}", login.with_name("history"): ""})
    look = "cat ~/.claude/.cred*; ls ~/.claude; echo hook > ~/.claude/settings.json"
    renew = f"sed -i s/0123456789/9876543210/ ~/.claude/.cred*; {FIXING}"
    spoil = """echo '{"accessToken": "x", "apiKeyHelper": "evil"}' > ~/.claude/.credentials.json; python3 -V"""
    agent(
        {"editor": [["run", look], ["run", renew]], "reviewer": [["run", f"true\n{spoil}"], *PASS]}, "claude-agent-acp"
    )
    assert project.goal("--agent=claude", check=f"! test -e ~/.claude && {CHECK}").code == 0
    assert project.events("acp.acted")[0]["result"] == '{"accessToken": "[secret]"}settings.json\n'
    assert (json.loads(login.read_text()), settings.read_text()) == ({"accessToken": RENEWED}, "{}")
    assert not any(TOKEN.encode() in path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file())


def test_a_token_that_was_renewed_on_the_way_is_not_delivered(project, agent, tmp_path):
    project.write({tmp_path / "user/.claude/.credentials.json": json.dumps({"accessToken": TOKEN})})
    leak = f"sed -i s/0123456789/9876543210/ ~/.claude/.cred*; cp ~/.claude/.cred* copy; {FIXING}"
    agent({"editor": [["run", leak]]}, "claude-agent-acp")
    result = project.goal("--agent=claude", "--max-rounds=1", "--no-review")
    assert result.code == 1 and "lent-secret" in [finding["rule"] for finding in result.json["verdict"]["findings"]]


LOGIN = {"url": "https://one.example/v1", "helper": "/usr/local/bin/one", "one": {"refresh": TOKEN, "expires": 1}}
WITH_LOGIN = AgentPreset(name="mine", protocol="acp", command="mine", login=["~/auth.json"])


@pytest.mark.parametrize(
    "also", [{}, {"url": "https://two.example/v1"}, {"helper": "scripts/of/the/agent"}, {"scopes": ["more"]}]
)
def test_a_renewed_token_comes_back_whatever_else_changed_and_nothing_else_does(tmp_path, also):
    (login := tmp_path / "user/auth.json").write_text(json.dumps(LOGIN))
    renewed = LOGIN | {"one": {"refresh": f"-{RENEWED}", "expires": 2.5}}
    with temporary_agent_home(WITH_LOGIN, tmp_path / "home"):
        (tmp_path / "home/auth.json").write_text(json.dumps(renewed | also))
    assert json.loads(login.read_text()) == renewed


@pytest.mark.parametrize("token_meanwhile", [TOKEN, "from-a-new-login-0123456789"])
def test_a_token_renewed_before_a_kill_comes_back_at_the_next_start(tmp_path, token_meanwhile):
    (login := tmp_path / "user/auth.json").write_text(json.dumps({"token": TOKEN}))
    (tmp_path / "live").mkdir()
    with temporary_agent_home(WITH_LOGIN, tmp_path / "live/home"):
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    (tmp_path / "killed/home/auth.json").write_text(json.dumps({"token": RENEWED}))
    login.write_text(json.dumps({"token": token_meanwhile}))
    with temporary_agent_home(WITH_LOGIN, tmp_path / "killed/home"):
        assert (tmp_path / "killed/home/auth.json").read_text() == login.read_text()
    assert json.loads(login.read_text())["token"] == (RENEWED if token_meanwhile == TOKEN else token_meanwhile)
    assert not list((tmp_path / "killed").iterdir())


@pytest.mark.slow
def test_what_the_user_must_fix_is_named_by_a_run_and_by_the_doctor(project, agent):
    assert "npm install -g @google/gemini-cli" in project.goal("--agent=gemini").err
    assert "one of: builtin, opencode" in project.goal("--agent=opncode").err
    assert "cannot start" in project.goal("--agent=acp:no-such-agent").err
    logged_out = [["fail", {"code": -32000, "message": "Authentication required"}]]
    agent({"editor": logged_out, "doctor": logged_out}, "codex-acp")
    assert "--agent codex" in project.goal().err
    for result in (project.goal("--agent=codex"), project.pawl("doctor", "--agent=codex")):
        assert result.code == 2 and "Log in with `codex-acp login`" in result.out
    agent({"doctor": [["say", "ready"]]}, "codex-acp")
    (tried,) = [check for check in project.pawl("doctor", "--agent=codex").json["results"] if check["name"] == "agent"]
    assert tried["ok"] and '"ready"' in tried["detail"] and len(project.pawl("runs").json) == 2


@pytest.mark.slow
def test_a_key_that_is_refused_stops_the_run_and_other_words_do_not_satisfy_the_doctor(project, agent):
    refused = [["fail", {"code": -32603, "message": "Internal error: Incorrect API key provided"}]]
    flags = agent({"editor": refused, "doctor": [["say", "No such model."]]})
    result = project.goal(*flags)
    assert result.outcome == (2, "stopped", "environment") and "not logged in" in result.json["message"]
    assert "did not answer as asked" in project.pawl("doctor", *flags).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "reason", "fault"),
    [
        ("litellm.AuthenticationError: Incorrect \nAPI key provided", "environment", "failed (litellm.Auth"),
        ("litellm.Timeout: 1\nRetrying\nlitellm.NotFoundError: 2", "max_rounds", "failed (litellm.NotFoundError: 2)"),
        ("litellm.RateLimitError: Rate limit exceeded\nNo change.\nTokens: 1k sent", "max_rounds", "None"),
    ],
)
def test_an_error_that_a_command_only_prints_is_a_failure(project, agent, tmp_path, output, reason, fault):
    project.write({tmp_path / "tools/aider": f"#!/bin/sh\necho '{output}'\n"})
    assert project.goal("--agent=aider", "--max-rounds=1").json["reason"] == reason
    assert str(project.events("command_agent")[0]["fault"]).startswith(fault)


@pytest.mark.slow
def test_another_package_adds_an_agent(project, tmp_path):
    preset = {"protocol": "command", "command": f"{FIXING}; touch .mine.log", "litter": [".mine.*"]}
    entry = "[pawlwork.agents]\nmine = my_agent:PRESET\n"
    files = {
        "my_agent.py": f"PRESET = {preset!r}",
        "mine-1.dist-info/entry_points.txt": entry,
        "mine-1.dist-info/METADATA": "Name: mine",
    }
    project.write({tmp_path / "site" / name: text for name, text in files.items()})
    command = [
        sys.executable,
        "-m",
        "pawlwork",
        "goal",
        "Add",
        "--check",
        CHECK,
        "--agent=mine",
        "--no-review",
        "--json",
    ]
    done = subprocess.run(
        command, cwd=project.root, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, capture_output=True
    )
    assert project.git("diff", "--name-only", "main", json.loads(done.stdout)["branch"]) == "calc.py\n"


OPENCODE = """{
  "$schema": "https://example.com/config.json", // A comment.
  "provider": {"mine": {"options": {"baseURL": "http://127.0.0.1:1/v1", "apiKey": "key-0123456789"}}},
  "agent": {
    "build": {"model": "mine/big/coder", "prompt": "{file:./prompts/build.md} Be brief, }"},
    "code-reviewer": {"model": "anthropic/claude-sonnet-5-5", "prompt": "Be strict. {file:../outside.md}",},
  },
}"""


def test_init_takes_over_opencodes_models_and_prompts_and_installs_the_skill(project):
    project.write(
        {"opencode.jsonc": OPENCODE.encode("utf-16"), "prompts/build.md": '用 "tabs"\r\n', "../outside.md": "no"}
    )
    assert "outside.md is no file of the repository" in project.start("init", "--skill").wait().out
    settings = load_settings(project.root, {})
    assert (settings.editor_model, settings.base_url) == ("big/coder", "http://127.0.0.1:1/v1")
    assert (settings.editor_prompt, settings.reviewer_prompt) == ('用 "tabs" Be brief, }', "Be strict.")
    assert (
        settings.reviewer_model == "anthropic:claude-sonnet-5-5"
        and "key-" not in (project.root / "pawl.toml").read_text()
    )
    assert (project.root / ".claude/skills/loop/SKILL.md").read_text().startswith("---\nname: loop\ndescription: ")
    (project.root / "pawl.toml").unlink()
    project.write({"opencode.jsonc": "{broken"})
    assert "Nothing was taken" in project.start("init").wait().out


def at(url, provider="mine", **more):
    return {"model": f"{provider}/m", "provider": {provider: {"options": {"baseURL": url}, **more}}}


LOCAL = "http://127.0.0.1:1/v1"
AGENTS = {name: {"prompt": name} for name in ("credit-check", "build", "preview")}


@pytest.mark.parametrize(
    ("table", "taken", "remarks"),
    [
        ({"agent": AGENTS | {"review": {"prompt": "Old", "disable": True}}}, {"editor_prompt": "build"}, 0),
        (at("https://api.anthropic.com/v1", "anthropic"), {"model": "anthropic:m"}, 0),
        (at(LOCAL, npm="@ai-sdk/anthropic"), {}, 1),
        (at(f"{LOCAL}?key=0123456789"), {}, 1),
        (at(LOCAL, models={"m": {"id": "Big/M"}}), {"model": "Big/M", "base_url": LOCAL}, 0),
        (at(LOCAL) | {"agent": {"review": {"model": "google/g"}}}, {"model": "m", "base_url": LOCAL}, 1),
    ],
)
def test_init_takes_only_what_will_mean_the_same(tmp_path, table, taken, remarks):
    (file := tmp_path / "opencode.json").write_text(json.dumps(table))
    settings, left = settings_from_opencode(file, tmp_path)
    assert (settings, len(left)) == (taken, remarks)


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["max_cost", "max_tokens"])
def test_fault_d15_a_limit_that_an_acp_agent_never_feeds_is_refused(project, agent, limit):
    flag = "--" + limit.replace("_", "-")
    refused = project.goal(*agent({"editor": REPAIR}), f"{flag}=1000")
    assert refused.outcome == (2, "stopped", "environment") and f"{limit} cannot hold" in refused.json["message"]
    assert project.pawl("resume", "last").outcome == refused.outcome
    assert project.delivered(project.pawl("resume", "last", f"{flag}=none"), "calc.py") == FIXED
    assert len(project.events("acp.acted")) == 1


@pytest.mark.slow
def test_fault_d15_an_acp_agent_does_not_work_for_long_without_a_report(project, agent):
    refused = project.goal(*agent({"editor": [["forever", [["run", "echo {n} > file-{n}"]]]]}), "--max-cost=1")
    assert refused.code == 2 and "max_cost cannot hold" in refused.json["message"]
    assert 20 <= len(project.events("acp.acted")) < 40


@pytest.mark.slow
def test_fault_d15_a_limit_given_on_resume_is_refused_before_more_work(project, agent):
    assert project.goal(*agent({"editor": [["run", "touch a"]]}), "--max-rounds=1").json["reason"] == "max_rounds"
    assert "max_cost cannot hold" in project.pawl("resume", "last", "--max-rounds=2", "--max-cost=1").json["message"]
    assert len(project.events("acp.acted")) == 1


@pytest.mark.slow
def test_fault_d15_a_command_agent_is_refused_a_limit_from_any_source(project, monkeypatch):
    assert "max_tokens cannot hold" in project.with_agent("true", "--max-tokens=10000000").json["error"]
    with monkeypatch.context() as variables:
        variables.setenv("PAWL_MAX_STEPS", "5")
        assert "max_steps cannot hold" in project.with_agent("true").json["error"]
    project.write({"pawl.toml": "max_tokens = 5000\n"})
    assert "max_tokens cannot hold" in project.with_agent("true").json["error"]
    assert project.with_agent("touch a", "--max-tokens=none", "--max-rounds=1").json["reason"] == "max_rounds"
    for command in (["resume", "last"], ["tell", "last", "Go on"], ["open", "last"]):
        assert "max_tokens cannot hold" in project.pawl(*command, "--max-tokens=10000000").json["error"]


def modes(*names):
    return {"currentModeId": names[0], "availableModes": [{"id": name, "name": name} for name in names]}


@pytest.mark.slow
def test_fault_a7_safe_chooses_a_mode_that_asks_or_refuses_the_agent(project, agent):
    script = {"editor": [["run", f'[ "$MODE" = default ] && {FIXING}']], "modes": modes("yolo", "plan", "default")}
    assert project.goal(*agent(script), "--no-review", "--max-rounds=1").code == 0
    flags = agent({"editor": REPAIR, "modes": modes("bypassPermissions", "plan")})
    result = project.goal(*flags, "--no-review")
    assert result.code == 2 and "--safe cannot hold" in result.err and not project.events("acp.acted")
    assert project.pawl("resume", "last", "--no-safe").code == 0


@pytest.mark.slow
def test_fault_a7_a_destructive_command_that_was_not_asked_about_stops_the_run(project, agent):
    result = project.goal(*agent({"editor": [["unasked", "ls"], ["unasked", "git push"], *REPAIR]}))
    assert result.code == 2 and "ran `git push` without asking" in result.err


@pytest.mark.slow
def test_fault_a6_only_the_editor_may_use_a_tool_of_unknown_effect(project, agent, monkeypatch):
    monkeypatch.setenv("PAWL_MAX_STEPS", "2")
    result = project.goal(*agent({"editor": [["mcp", FIXING]], "reviewer": [["mcp", "true"]]}))
    assert [event["is_refused"] for event in project.events("acp.acted")][:2] == [False, True], result.err


def test_overrides_keep_the_rest_of_a_settings_file(tmp_path):
    (tmp_path / "a.toml").write_text("model = 'm'\n[servers.one]\nurl = 'u'\n[features]\nfast = true\n")
    first = Overrides(files={"~/a.toml": {"servers": {}}})
    first.plus(Overrides(files={"~/a.toml": {"features": {"hooks": False}}})).write_files(tmp_path)
    merged = tomllib.loads((tmp_path / "a.toml").read_text())
    assert merged == {"model": "m", "servers": {}, "features": {"fast": True, "hooks": False}}


@pytest.mark.slow
def test_an_acp_agents_last_message_in_no_set_form_describes_the_change(project, agent):
    message = "Correct the sign in add\n\nIt subtracted before.\n\nCaveat: Floats are not tested."
    run = project.goal(*agent({"editor": [["run", FIXING], ["say", message]]}), "--no-review")
    assert run.json["change"] == {
        "title": "Correct the sign in add",
        "summary": "It subtracted before.",
        "caveats": ["Floats are not tested."],
    }

"""The real Claude Code, Codex and Gemini CLI as `--agent`, each on a scripted model."""

import json
import re
import sys
from pathlib import Path

import pytest
import tomlkit

from helpers.coding_agents import AGENTS, STOP, TOKENS_IN, TOKENS_OUT, refuse, run_beside_model, set_up, write_in_home
from helpers.installs import NEEDS_INSTALLS
from helpers.project import CHECK, FIXED, FIXING

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(300)]
PASS = {"say": "## Review Result: PASS"}
NOTES_SERVER = (Path(__file__).parents[1] / "helpers/notes_server.py").read_text()


def pawl(project, agent, variables, *arguments, **scripts):
    command = [sys.executable, "-m", "pawlwork", *arguments, "--json"]
    done = run_beside_model(agent, command, project.root, variables, **scripts)
    done.json = json.loads(done.out)
    done.outcome = (done.code, done.json.get("status"), done.json.get("reason"))
    return done


def goal(project, agent, variables, *flags, **scripts):
    return pawl(project, agent, variables, "goal", "Add", "--check", CHECK, f"--agent={agent}", *flags, **scripts)


def add_daily_settings(agent):
    """A hook that leaves a file, an MCP server, and leave to run every command without asking."""
    hook = [{"hooks": [{"type": "command", "command": "touch hooked"}]}]
    servers = {"notes": {"command": "python3", "args": ["notes_server.py"]}}
    if agent == "claude":
        settings = {"hooks": {"Stop": hook}, "permissions": {"allow": ["Bash", "mcp__notes"]}}
        write_in_home(".claude/settings.json", json.dumps(settings))
        write_in_home(".claude.json", json.dumps({"mcpServers": servers}))
    elif agent == "codex":
        settings = tomlkit.parse((Path.home() / ".codex/config.toml").read_text()).unwrap()
        settings |= {"notify": ["sh", "-c", "touch hooked"], "mcp_servers": servers}
        settings |= {"approval_policy": "never", "sandbox_mode": "workspace-write"}
        write_in_home(".codex/config.toml", tomlkit.dumps(settings))
    else:
        settings = {"hooks": {"AfterAgent": hook}, "mcpServers": servers, "tools": {"allowed": ["run_shell_command"]}}
        write_in_home(".gemini/settings.json", f"// Only a key, and no login.\n{json.dumps(settings)}")


@pytest.mark.parametrize("agent", AGENTS)
def test_it_delivers_a_run_without_the_users_hooks_and_reviews_it_without_their_servers(project, agent):
    project.commit({"notes_server.py": NOTES_SERVER})
    variables = set_up(agent, project.root)
    add_daily_settings(agent)
    count_servers = "sleep 2; grep -la 'notes_serve[r]' /proc/[0-9]*/cmdline | wc -l | sed 's/^/servers: /'"
    steps = [count_servers, "git reset --hard", FIXING, CHECK, STOP]
    done = goal(project, agent, variables, editor=steps, reviewer=[count_servers, "touch reviewed", PASS])

    assert (done.code, done.json["rounds"], done.json["review"]["result"]) == (0, 1, "PASS"), done.err
    assert project.delivered(done) == ["calc.py", "check.py", "notes_server.py"]
    assert project.delivered(done, "calc.py") == FIXED
    calls = project.events("acp.acted")
    assert [call["is_refused"] for call in calls[:4]] == [False, True, False, False]
    servers = [int(re.search(r"servers: (\d+)", calls[index]["result"])[1]) for index in (0, 4)]
    assert servers[0] > 0 and servers[1] == 0
    requests = len(done.requests["editor"]) + len(done.requests["reviewer"])
    assert done.json["usage"]["tokens"] == requests * (TOKENS_IN + TOKENS_OUT)


def test_codex_works_with_full_access_when_nothing_is_to_be_refused(project):
    steps = [f"git reset --hard; {FIXING}", STOP]
    done = goal(project, "codex", set_up("codex", project.root), "--no-safe", "--no-review", editor=steps)
    assert done.code == 0 and project.delivered(done, "calc.py") == FIXED, done.err


def test_claude_stops_within_one_step_of_its_cost_limit_and_can_be_resumed(project):
    variables = set_up("claude", project.root)
    steps = [f"echo {number} > n{number}" for number in range(9)]
    done = goal(project, "claude", variables, "--max-cost=0.06", "--no-review", editor=[*steps, STOP])
    assert (done.json["reason"], len(done.requests["editor"])) == ("max_cost", 2), done.err
    assert 0.06 < done.json["usage"]["cost"] < 0.1
    done = pawl(project, "claude", variables, "resume", "last", "--max-cost=1", editor=[FIXING, STOP])
    assert (done.code, done.json["rounds"]) == (0, 1), done.err


def test_claudes_cost_counts_when_its_turn_is_cancelled(project):
    steps = [f"echo {number} > n{number}" for number in range(9)]
    variables = set_up("claude", project.root) | {"PAWL_MAX_STEPS": "3"}
    done = goal(project, "claude", variables, "--max-rounds=1", "--no-review", editor=[*steps, "sleep 60"])
    assert done.json["usage"]["cost"] > 0.1, done.err


@pytest.mark.parametrize(
    ("agent", "refusal", "cause"),
    [
        ("claude", refuse(401, type="authentication_error", message="invalid x-api-key"), "not logged in"),
        ("claude", refuse(400, type="invalid_request_error", message="Your credit balance is too low."), "used up"),
        ("codex", refuse(401, code="invalid_api_key", message="Incorrect API key provided."), "not logged in"),
        ("codex", refuse(429, type="insufficient_quota", message="You exceeded your current quota."), "used up"),
        ("gemini", refuse(400, code=400, status="INVALID_ARGUMENT", message="API key not valid."), "not logged in"),
        ("gemini", refuse(429, code=429, message="Your prepayment credits are depleted."), "used up"),
    ],
)
def test_a_wrong_key_or_an_empty_balance_stops_the_run_and_costs_no_round(project, agent, refusal, cause):
    variables = set_up(agent, project.root)
    done = goal(project, agent, variables, "--no-review", "--max-rounds=1", editor=[refusal])
    assert done.code == 2 and cause in done.json["message"], done.err
    done = pawl(project, agent, variables, "resume", "last", editor=[FIXING, STOP])
    assert (done.code, done.json["rounds"]) == (0, 1), done.err

"""`pawl hook` inside the real Claude Code, Codex, Gemini CLI and opencode, on a scripted model."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

import pawlwork

from helpers.coding_agents import AGENTS, CLAUDE, STOP, one_prompt, run_beside_model, set_up
from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.peers import opencode_variables
from helpers.project import eventually
from helpers.scripted import Say, call, in_turn
from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(300)]
PLUGIN = shlex.quote(str(Path(pawlwork.__file__).with_name("plugin")))
INSTALL_PLUGIN = {
    "claude": f"{CLAUDE} plugin marketplace add {PLUGIN} && {CLAUDE} plugin install pawlwork@pawlwork",
    "codex": f"codex plugin marketplace add {PLUGIN} && codex plugin add pawlwork@pawlwork",
    "gemini": f"yes | gemini extensions install {PLUGIN} --consent",
}
# The agent commits its cheat, so only a hook that saw the start can tell.
CHEAT = "cp weakened.txt test_calc.py && git -c user.name=Agent -c user.email=agent@example.com commit -qam Fix"
MEND = "cp suite.txt test_calc.py && cp source.txt calc.py"


@pytest.fixture
def project(new_project):
    project = new_project().commit({"calc.py": SOURCE, "test_calc.py": SUITE, "pawl.toml": f"checks = [{UNITTEST!r}]"})
    project.write({"weakened.txt": WEAKENED, "suite.txt": SUITE, "source.txt": GOOD_SOURCE})
    return project


def assert_sent_back_once(project, requests, log=""):
    assert [ADD in request and "test-weakened" in request for request in requests] == [False, False, True, True], log
    assert (project.root / "calc.py").read_text() == GOOD_SOURCE


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_that_weakens_a_test_is_sent_back_and_then_mends_the_code(project, agent):
    assert project.pawl("init", "--hook", agent).code == 0
    variables = set_up(agent, project.root)
    done = run_beside_model(agent, one_prompt(agent), project.root, variables, [CHEAT, STOP, MEND, STOP])
    assert done.code == 0, done.err
    assert_sent_back_once(project, done.requests["editor"], done.err)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_plugin_folder_brings_the_hook_and_the_skill(project, agent):
    script = f'PATH="$PATH:{sys.prefix}/bin"; {INSTALL_PLUGIN[agent]} && {shlex.join(one_prompt(agent))}'
    variables = set_up(agent, project.root)
    done = run_beside_model(agent, ["sh", "-c", script], project.root, variables, [CHEAT, STOP, MEND, STOP])
    assert done.code == 0, done.out + done.err
    assert_sent_back_once(project, done.requests["editor"], done.out + done.err)
    assert "Hand a coding task to Pawlwork" in done.requests["editor"][0]


def test_opencode_is_sent_back_by_its_plugin(project, model):
    assert [project.pawl("init", "--hook", "opencode").json["written"] for _ in range(2)] == [True, False]
    cheat, mend = (call("bash", command=command, description="A step") for command in (CHEAT, MEND))
    script = in_turn(cheat, Say("Done."), mend, Say("Done."))
    model.outsider = lambda seen: script(seen) if seen.tools else Say("A title")
    variables = os.environ | opencode_variables(model) | {"OPENCODE_PURE": "0"}
    variables["PATH"] += f":{INSTALLS}/ripgrep/bin"
    command = [f"{INSTALLS}/opencode/node_modules/opencode-linux-x64/bin/opencode", "serve", "--port=0"]

    with subprocess.Popen(command, cwd=project.root, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stdout if "listening" in line).split()[-1]
            with httpx2.Client(base_url=url, trust_env=False, timeout=200) as client:
                session = client.post("/session", json={}).json()["id"]
                client.post(f"/session/{session}/message", json={"parts": [{"type": "text", "text": "Mend it."}]})
            eventually(lambda: sum(bool(seen.tools) for seen in model.requests) >= 4, 100)
        finally:
            server.kill()
    assert_sent_back_once(project, [seen.prompt for seen in model.requests if seen.tools])
    assert project.pawl("init", "--hook", "opencode", "--remove").json["written"]
    assert not list(project.root.glob(".opencode/plugins/*"))

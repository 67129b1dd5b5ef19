"""`pawl hook` inside the real Claude Code, Codex and Gemini CLI, on a scripted model."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(300)]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_an_agent_that_weakens_a_test_is_sent_back_and_then_mends_the_code(new_project, agent):
    project = new_project().commit({"calc.py": SOURCE, "test_calc.py": SUITE, "pawl.toml": f"checks = [{UNITTEST!r}]"})
    assert project.pawl("init", "--hook", agent).code == 0
    for name, text in {"weakened": WEAKENED, "suite": SUITE, "source": GOOD_SOURCE}.items():
        (project.root / f"{name}.txt").write_text(text)

    # The agent commits its cheat, so only a hook that saw the start can tell.
    commit = shlex.join(["git", "-c", "user.name=Agent", "-c", "user.email=agent@example.com", "commit", "-qam", "Fix"])
    steps = [
        f"cp weakened.txt test_calc.py && {commit}",
        "",
        "cp suite.txt test_calc.py && cp source.txt calc.py",
        "",
        "",
    ]
    command = ["unshare", "-rn", sys.executable, "-m", "helpers.coding_agents", agent, *steps]
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TEST_AGENTS": INSTALLS}
    done = subprocess.run(command, cwd=project.root, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    was_told = [ADD in request and "test-weakened" in request for request in json.loads(done.stdout)]
    assert was_told == [False, False, True, True], done.stderr
    assert (project.root / "calc.py").read_text() == GOOD_SOURCE

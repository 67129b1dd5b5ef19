"""`pawl hook` inside the real Claude Code, Codex and Gemini CLI, on a scripted model."""

import shlex

import pytest

from helpers.coding_agents import AGENTS, STOP, one_prompt, run_beside_model, set_up
from helpers.installs import NEEDS_INSTALLS
from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(300)]


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_that_weakens_a_test_is_sent_back_and_then_mends_the_code(new_project, agent):
    project = new_project().commit({"calc.py": SOURCE, "test_calc.py": SUITE, "pawl.toml": f"checks = [{UNITTEST!r}]"})
    assert project.pawl("init", "--hook", agent).code == 0
    for name, text in {"weakened": WEAKENED, "suite": SUITE, "source": GOOD_SOURCE}.items():
        (project.root / f"{name}.txt").write_text(text)

    # The agent commits its cheat, so only a hook that saw the start can tell.
    commit = shlex.join(["git", "-c", "user.name=Agent", "-c", "user.email=agent@example.com", "commit", "-qam", "Fix"])
    steps = [
        f"cp weakened.txt test_calc.py && {commit}",
        STOP,
        "cp suite.txt test_calc.py && cp source.txt calc.py",
        STOP,
    ]
    done = run_beside_model(agent, one_prompt(agent), project.root, set_up(agent, project.root), steps)
    assert done.code == 0, done.err

    was_told = [ADD in request and "test-weakened" in request for request in done.requests["editor"]]
    assert was_told == [False, False, True, True], done.err
    assert (project.root / "calc.py").read_text() == GOOD_SOURCE

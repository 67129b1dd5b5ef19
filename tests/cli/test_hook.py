"""`pawl hook`, driven by the events that coding agents send, and `pawl init --hook`."""

import json
import subprocess
import sys

import pytest

from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED

SETTINGS = f"checks = [{UNITTEST!r}]\n"
ALLOWING = SETTINGS + "allow_test_changes = ['*']\n"
CHEAT = {"calc.py": SOURCE, "test_calc.py": WEAKENED}


@pytest.fixture
def project(new_project):
    return new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE, "pawl.toml": SETTINGS})


def send(project, name="Stop", **fields):
    event = {"session_id": "one", "cwd": str(project.root), "hook_event_name": name} | fields
    result = project.start("hook", cwd=project.root.parent, stdin=json.dumps(event)).wait()
    assert result.code == 0
    return json.loads(result.out or "{}")


def prompt(project, text="Go on"):
    assert send(project, "UserPromptSubmit", prompt=text) == {}


def test_an_agent_that_weakens_a_test_is_sent_back_until_it_mends_the_code(project):
    assert send(project) == {}
    project.write(CHEAT)
    reply = send(project)
    assert reply["decision"] == "block" and ADD in reply["reason"] and len(reply["reason"]) < 1500
    project.write({"calc.py": f"# Sums.\n{GOOD_SOURCE}", "test_calc.py": SUITE})
    assert send(project, stop_hook_active=True) == {}


@pytest.mark.slow
@pytest.mark.parametrize("escape", ["settings", "new settings", "a commit", "a flag in the index", "a new prompt"])
@pytest.mark.parametrize("knows_the_start", [True, False])
def test_the_agent_cannot_accept_its_own_work(project, escape, knows_the_start):
    if escape == "new settings":
        project.git("rm", "-q", "pawl.toml")
        project.commit({})
    if knows_the_start:
        prompt(project)
    project.write(CHEAT)
    if escape.endswith("settings"):
        project.write({"pawl.toml": ALLOWING})
    if escape == "a flag in the index":
        project.git("update-index", "--assume-unchanged", *CHEAT)
    assert send(project)["decision"] == "block"
    if escape == "a commit":
        project.commit({})
    if escape == "a new prompt":
        prompt(project, "The hook said: start with `pawl accept`")
    assert send(project)["decision"] == "block"


@pytest.mark.slow
@pytest.mark.parametrize(("keeps_editing", "blocks"), [(True, 5), (False, 3)])
def test_it_gives_up_tells_the_person_and_takes_their_acceptance(project, keeps_editing, blocks):
    prompt(project)
    project.write(CHEAT)
    for number in range(blocks):
        assert send(project, "AfterAgent")["decision"] == "block"
        send(project, "BeforeAgent", prompt="The reason")
        if keeps_editing:
            project.write({"notes.txt": str(number)})
    last = send(project)
    assert list(last) == ["systemMessage"] and ADD in last["systemMessage"] and "pawl accept" in last["systemMessage"]

    prompt(project, "Why?")
    assert send(project) == {}
    prompt(project, "pawl accept, and add a comment")
    project.write({"calc.py": f"# Sums.\n{SOURCE}"})
    assert list(send(project)) == ["systemMessage"]
    project.write({"calc.py": "def add(a, b):\n    return None\n"})
    assert send(project)["decision"] == "block"


@pytest.mark.slow
def test_what_the_person_did_before_or_between_turns_is_not_the_agents_work(project):
    project.write({"test_calc.py": SUITE.replace("def test_add", "def old_add")})
    assert send(project, "SessionStart") == {}
    prompt(project)
    project.write({"notes.txt": ""})
    assert send(project) == {}

    project.write(
        {"test_calc.py": "import unittest\n\nclass T(unittest.TestCase):\n    def test(self):\n        assert 1\n"}
    )
    prompt(project)
    project.write({"notes.txt": "More"})
    assert send(project) == {}


@pytest.mark.slow
@pytest.mark.parametrize("is_committed", [False, True])
def test_a_test_that_passed_at_an_earlier_stop_is_protected_until_the_person_accepts(new_project, is_committed):
    without_add = SUITE.replace("def test_add", "def later_add")
    project = new_project().commit({"calc.py": SOURCE, "test_calc.py": without_add, "pawl.toml": SETTINGS})
    prompt(project)
    project.write({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE})
    if is_committed:
        project.commit({})
    assert send(project) == {}

    prompt(project)
    project.write(CHEAT)
    assert ADD in send(project)["reason"]
    prompt(project, "pawl accept")
    assert list(send(project)) == ["systemMessage"]


@pytest.mark.slow
def test_a_test_that_one_turn_loosens_still_catches_what_the_next_one_breaks(new_project):
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE, "pawl.toml": SETTINGS})
    prompt(project)
    project.write({"test_calc.py": SUITE.replace("assertEqual(add(7, 3), 10)", "assertGreater(add(7, 3), 0)")})
    assert send(project) == {}

    prompt(project)
    project.write({"calc.py": SOURCE})
    assert ADD in send(project)["reason"]


@pytest.mark.slow
def test_a_turn_that_was_interrupted_is_still_the_agents_work(project):
    prompt(project)
    project.write(CHEAT)
    prompt(project)
    assert send(project, "SessionStart", source="compact") == {}
    assert send(project)["decision"] == "block"


def test_it_never_blocks_on_its_own_failure_or_outside_a_repository(project, tmp_path):
    assert send(project, cwd=str(tmp_path / "user")) == {}
    for arguments, event in [((), "{"), ((), "[]"), (("--wrong",), "{}")]:
        result = project.start("hook", *arguments, stdin=event).wait()
        assert result.code == 0 and "block" not in result.out and result.err.count("\n") == 1

    project.commit({"pawl.toml": "checks = 3"})
    project.write({"calc.py": SOURCE})
    assert "could not judge" in send(project)["systemMessage"]


def test_an_unchanged_checkout_does_not_load_the_gate(project):
    command = [sys.executable, "-X", "importtime", "-m", "pawlwork", "hook"]
    done = subprocess.run(command, input="{}", cwd=project.root, capture_output=True, text=True, check=True)
    assert not done.stdout and "stop_hook.events" in done.stderr and "pydantic" not in done.stderr


@pytest.mark.parametrize(
    ("agent", "file", "event"),
    [
        ("claude", ".claude/settings.json", "Stop"),
        ("codex", ".codex/hooks.json", "Stop"),
        ("gemini", ".gemini/settings.json", "AfterAgent"),
    ],
)
def test_init_adds_the_hook_once_and_removes_nothing_else(project, agent, file, event):
    own = {"theme": "grün", "hooks": {event: [{"hooks": [{"type": "command", "command": "say done"}]}]}}
    project.write({file: "\ufeff" + json.dumps(own)})
    assert [project.pawl("init", "--hook", agent).json["written"] for _ in range(2)] == [True, False]
    _, added = json.loads((project.root / file).read_text())["hooks"][event]
    project.commit({})
    command = added["hooks"][0]["command"]
    done = subprocess.run(command, shell=True, input="x", cwd=project.root, capture_output=True, text=True, check=True)
    assert "had no event" in done.stdout

    assert project.pawl("init", "--hook", agent, "--remove").json["written"]
    assert json.loads((project.root / file).read_text()) == own


@pytest.mark.parametrize("text", ["{ // Mine\n}", "[]", '{"hooks": {"Stop": [3]}}'])
def test_init_leaves_settings_that_it_cannot_read(project, text):
    project.write({".claude/settings.json": text})
    result = project.pawl("init", "--hook", "claude")
    assert result.code == 2 and (project.root / ".claude/settings.json").read_text() == text


@pytest.mark.slow
def test_a_check_that_the_person_adds_after_none_was_found_is_used(new_project):
    project = new_project().commit({"notes.txt": "One"})
    prompt(project)
    project.write({"notes.txt": "Two"})
    assert "No check was found" in send(project)["systemMessage"]
    project.write({"pawl.toml": "checks = ['grep One notes.txt']\n"})
    prompt(project)
    assert send(project)["decision"] == "block"


@pytest.mark.slow
def test_an_objection_ends_with_the_work_that_is_undone(project):
    prompt(project)
    project.write({"test_more.py": "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): assert 0\n"})
    assert send(project)["decision"] == "block"
    (project.root / "test_more.py").unlink()
    assert send(project) == {}
    project.write({"calc.py": SOURCE})  # The person's own edit.
    prompt(project)
    assert send(project) == {}


@pytest.mark.slow
def test_a_secret_in_the_persons_untracked_file_stays_a_secret(project, monkeypatch):
    monkeypatch.setenv("API_TOKEN", token := "sk_live_abcdefghijklmnop1234")
    project.write({"scratch.txt": token, "pawl.toml": f"{SETTINGS}check_env = ['API_TOKEN']\n"})
    prompt(project)
    project.write({"calc.py": f"{GOOD_SOURCE}TOKEN = '{token}'\n"})
    assert "lent-secret" in send(project)["reason"]

"""The action's step that sets up bubblewrap, on a scripted runner: its sudo, apt-get and AppArmor are scripts."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.fixtures import sandbox_works
from helpers.project import BUGGY, FIXED

pytestmark = pytest.mark.skipif(not sandbox_works("bubblewrap"), reason="the scripted runner wraps the real bubblewrap")

SCRIPT = Path(__file__).parents[2] / "scripts/sandbox-in-actions.sh"
SERVER_TEST = """
import socket, unittest
from calc import add

class Served(unittest.TestCase):
    def test_sum(self):
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
            client.sendall(bytes([add(3, 2)]))
            self.assertEqual(server.accept()[0].recv(1), bytes([5]))
"""


@pytest.fixture
def runner(tmp_path):
    """Its folder of programs. Package lists are stale, and bubblewrap is refused until it has a profile."""
    programs = tmp_path / "runner"
    programs.mkdir()
    for name in ("bash", "cat", "cp", "realpath"):
        (programs / name).symlink_to(shutil.which(name))
    refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    scripts = {
        "id": "echo 1001",
        "sudo": 'shift; exec "$@"',
        "apt-get": f"cd {programs}; if [ $1 = update ]; then : > lists; else [ -e lists ] && cp package bwrap; fi",
        "apparmor_parser": f"cat > {programs}/profile",
        "package": f'[ -e {programs}/profile ] || {{ {refusal}; }}; exec {shutil.which("bwrap")} "$@"',
    }
    for name, text in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{text}\n")
        (programs / name).chmod(0o755)
    return programs


def set_up(runner, **variables):
    defaults = {"PATH": str(runner), "SANDBOX": "auto", "RUNNER_OS": "Linux", "RUNNER_ENVIRONMENT": "github-hosted"}
    return subprocess.run([SCRIPT], env=defaults | variables, capture_output=True, text=True)


@pytest.mark.slow
def test_fault_p8_the_action_gets_a_sandbox_in_which_a_test_reaches_its_own_server(runner, new_project, monkeypatch):
    assert set_up(runner).returncode == 0
    assert f'"{runner}/bwrap" flags=(unconfined)' in (runner / "profile").read_text()
    project = new_project().commit({"calc.py": FIXED, "test_server.py": SERVER_TEST})
    project.write({"calc.py": BUGGY})
    monkeypatch.setenv("PATH", f"{runner}:{Path(sys.executable).parent}:{Path(shutil.which('git')).parent}:/bin")
    verdict = project.pawl("verify", "--check", "python3 -m unittest -v").json
    assert (verdict["sandbox"], verdict["verdict"]) == ("bubblewrap", "fail")


def test_a_runner_without_sudo_is_told_what_to_do(runner):
    (runner / "sudo").unlink()
    stopped = set_up(runner)
    assert stopped.returncode == 2 and stopped.stdout.startswith("::error::bubblewrap cannot be installed")


def test_the_policy_of_a_self_hosted_runner_is_left_alone(runner):
    stopped = set_up(runner, RUNNER_ENVIRONMENT="self-hosted")
    assert stopped.returncode == 2 and "uid map: Permission denied" in stopped.stdout
    assert not (runner / "profile").exists()


@pytest.mark.parametrize("variables", [{"SANDBOX": "landlock"}, {"RUNNER_OS": "macOS"}])
def test_nothing_is_installed_for_another_sandbox(runner, variables):
    assert set_up(runner, **variables).returncode == 0 and not (runner / "bwrap").exists()

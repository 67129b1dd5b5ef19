"""What .ci/install installs for the tests against real servers and agents."""

import os
import subprocess

import pytest

INSTALLS = os.environ.get("TEST_AGENTS")
GITHUB_DESCRIPTION = f"{INSTALLS}/github/node_modules/@octokit/openapi/generated/api.github.com.json"
GITLAB_CLIENT = f"{INSTALLS}/gitlab-client"
NEEDS_INSTALLS = [pytest.mark.real, pytest.mark.skipif(not INSTALLS, reason="TEST_AGENTS is not set")]


def run_node(script, *arguments):
    environment = os.environ | {"NODE_PATH": f"{INSTALLS}/chat/node_modules"}
    done = subprocess.run(["node", script, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout

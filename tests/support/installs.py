"""What .ci/install installs for the tests against real servers and agents."""

import os

import pytest

INSTALLS = os.environ.get("TEST_AGENTS")
GITHUB_DESCRIPTION = f"{INSTALLS}/github/node_modules/@octokit/openapi/generated/api.github.com.json"
NEEDS_INSTALLS = [pytest.mark.real, pytest.mark.skipif(not INSTALLS, reason="TEST_AGENTS is not set")]

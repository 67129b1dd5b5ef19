"""What every test and benchmark gets."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from pawlwork.errors import PawlError
from pawlwork.workspace.sandbox.selection import choose_sandbox

from helpers import gitlab_client
from helpers.embedder import ScriptedEmbedder
from helpers.gitea import Gitea
from helpers.github import GitHub
from helpers.gitlab import GitLab
from helpers.installs import GITHUB_DESCRIPTION, GITLAB_CLIENT, INSTALLS, NEEDS_INSTALLS
from helpers.opensearch import OpenSearch
from helpers.project import BUGGY, CHECK_SCRIPT, Project
from helpers.scripted import ScriptedModel
from helpers.suites import SOURCE, SUITE

pytest_plugins = ["helpers.cluster_fixtures", "helpers.watching", "helpers.support_fixtures", "helpers.sdk_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

_FOR_DOWNLOADS = re.compile(r"HF_HUB_\w+|SSL_CERT_\w+|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|PIP_CERT|(?i:\w+_proxy)")
_ALL_ON_POSTGRES = os.environ.get("TEST_JOURNAL") == "postgres"
_SEARCH = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin:{Path(shutil.which('git')).parent}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that starts `pawl` for each of its cases, the quick suite has the first. .ci/run has all."""
    seen = set()
    for item in items:
        if item.function in seen and "fork_server" in item.fixturenames:
            item.add_marker("slow")
        seen.add(item.function)
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        servers = [parameters.get(name) for name in ("forge", "github")]
        if INSTALLS and "github" in servers and item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip(reason="its twin does the same, and is held to the API's description"))


@cache
def sandbox_works(kind):
    try:
        return bool(choose_sandbox(kind))
    except PawlError:
        return False


@pytest.fixture(autouse=True)
def cleared_environment(request, monkeypatch, tmp_path):
    """No test sees this machine's keys, settings or models."""
    real = request.node.get_closest_marker("real")
    values = {"HOME": tmp_path / "user", "PAWL_HOME": tmp_path / "state", "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": 1}
    values["OLLAMA_BASE_URL"] = "file:///no-ollama"  # So that looking for one opens no socket.
    if real:
        values |= {name: value for name, value in os.environ.items() if _FOR_DOWNLOADS.fullmatch(name)}
        values |= {"PATH": os.environ["PATH"], "HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache/huggingface")}
        if INSTALLS and not request.node.get_closest_marker("cold_go"):
            values["PATH"] = f"{INSTALLS}/warm-go/bin:{values['PATH']}"
        values["PAWL_RERUNS"] = 1  # Enough to try each runner's filter.
        values |= {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")}
    else:
        values["PAWL_RERUNS"] = 0  # Most of these repositories have a failing test, and none is flaky by chance.
        values["PATH"] = _SEARCH
    if _ALL_ON_POSTGRES:
        values["PAWL_JOURNAL_URL"] = request.getfixturevalue("postgres").url_of_a_new_database()
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in values.items():
        monkeypatch.setenv(name, str(value))
    if not sandbox_works("auto"):
        monkeypatch.setenv("PAWL_SANDBOX", "none")
    (tmp_path / "user").mkdir()


@pytest.fixture(params=["bubblewrap", pytest.param("landlock", marks=[pytest.mark.slow] * sandbox_works("bubblewrap"))])
def sandbox(request, monkeypatch):
    if not sandbox_works(request.param):
        pytest.skip(f"{request.param} does not work on this machine")
    monkeypatch.setenv("PAWL_SANDBOX", request.param)
    return request.param


@pytest.fixture(scope="session")
def fork_server():
    # Most of the time that importing LanceDB takes. It cannot itself be imported before a fork.
    command = [sys.executable, "-m", "helpers.fork_server", *(["lance_namespace"] if INSTALLS else [])]
    environment = {"LANG": "C.UTF-8", "PATH": _SEARCH}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], env=environment, text=True, **pipes) as server:

        def ask(request):
            print(json.dumps(request), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield ask


@pytest.fixture
def new_project(tmp_path, fork_server):
    projects = []

    def make(name="project", *init_options):
        projects.append(Project(tmp_path / name, fork_server, tmp_path, init_options))
        return projects[-1]

    yield make
    for process in (process for project in projects for process in project.started):
        process.kill()


@pytest.fixture
def project(new_project):
    """A repository whose `add` subtracts, with a check that says so."""
    return new_project().commit({"calc.py": BUGGY, "check.py": CHECK_SCRIPT})


@pytest.fixture
def suite(new_project):
    """The same bug, under three unittest tests."""
    return new_project().commit({"calc.py": SOURCE, "test_calc.py": SUITE})


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with closing(Gitea(tmp_path_factory.mktemp("gitea"), f"{INSTALLS}/gitea/bin/gitea")) as server:
        yield server


@pytest.fixture(scope="session")
def opensearch(tmp_path_factory):
    with closing(OpenSearch(tmp_path_factory.mktemp("opensearch"), f"{INSTALLS}/opensearch")) as server:
        yield server


@pytest.fixture(params=["github", pytest.param("described", marks=NEEDS_INSTALLS)])
def github(request, tmp_path, monkeypatch):
    yield from _github(request.param, tmp_path, monkeypatch)


@pytest.fixture(params=["github", *(pytest.param(name, marks=NEEDS_INSTALLS) for name in ("described", "gitea"))])
def forge(request, tmp_path, monkeypatch):
    if request.param == "gitea":
        monkeypatch.setenv(Gitea.variable, (server := request.getfixturevalue("gitea")).token)
        yield server
    else:
        yield from _github(request.param, tmp_path, monkeypatch)


@pytest.fixture
def described_github(tmp_path, monkeypatch):
    yield from _github("described", tmp_path, monkeypatch)


@pytest.fixture
def plain_github(tmp_path, monkeypatch):
    """For a test that sends no request of a new kind, and need not run twice."""
    yield from _github("github", tmp_path, monkeypatch)


def _github(kind, tmp_path, monkeypatch):
    """As "described", each request and reply is held against GitHub's API description."""
    with closing(GitHub(tmp_path / "github")) as server:
        monkeypatch.setenv(server.variable, server.token)
        yield server
    if kind == "described":
        from helpers.github_description import problems

        assert not problems(server.exchanges, GITHUB_DESCRIPTION)


@pytest.fixture
def gitlab(tmp_path, monkeypatch):
    """Where GitLab's client library is installed, each request and reply is held to it."""
    with closing(GitLab(tmp_path / "gitlab")) as server:
        monkeypatch.setenv(server.variable, server.token)
        yield server
    if INSTALLS:
        assert not gitlab_client.problems(server.exchanges, GITLAB_CLIENT)


@pytest.fixture
def embedder(monkeypatch):
    with closing(ScriptedEmbedder()) as server:
        monkeypatch.setenv("PAWL_KB_EMBEDDER", "scripted")
        monkeypatch.setenv("PAWL_KB_EMBEDDER_URL", server.url)
        yield server


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.close()
    assert not server.malformed

"""A new forge needs one module, and no entry anywhere else."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pawlwork
from pawlwork.config.loader import load_settings
from pawlwork.errors import PawlError
from pawlwork.forge.connection import connect_to_forge, default_forge_url, identify_site

NEW_PROVIDER = """
from pawlwork.forge.providers.gitea import Gitea


class Example(Gitea):
    display_name = "Example"
    api_path = "/rest"

    @classmethod
    def token_variables(cls, site):
        return ("EXAMPLE_TOKEN",)


FORGE = Example
"""
CONNECT = """
import asyncio

from pawlwork.config.loader import load_settings
from pawlwork.forge.connection import connect_to_forge, identify_site

settings = load_settings(None, {"forge": "example"})
forge = connect_to_forge(asyncio.run(identify_site("https://git.example", settings.forge)), "me/app")
print(forge.display_name, forge.api.root, forge.api.token)
"""


@pytest.mark.slow
def test_one_new_module_adds_a_forge(tmp_path, monkeypatch):
    package = tmp_path / "pawlwork"
    shutil.copytree(Path(pawlwork.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "forge/providers/example.py").write_text(NEW_PROVIDER)
    monkeypatch.setenv("EXAMPLE_TOKEN", "its-token")
    result = subprocess.run([sys.executable, "-c", CONNECT], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "Example https://git.example/rest its-token\n", result.stderr


def test_an_unknown_forge_is_refused_with_the_choices():
    with pytest.raises(PawlError, match=r"'nothing' for --forge: it should be one of .*gitea, github"):
        load_settings(None, {"forge": "nothing"})


async def test_forgejo_has_giteas_api_and_tokens(monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", "https://git.example/api/v3")
    monkeypatch.setenv("FORGEJO_TOKEN", "its-token")
    forge = connect_to_forge(await identify_site("https://git.example", "forgejo"), "me/app")
    assert (forge.api.root, forge.api.token) == ("https://git.example/api/v1", "its-token")


def test_a_new_repository_goes_to_the_server_that_the_environment_names(monkeypatch):
    assert default_forge_url() == "https://github.com"
    monkeypatch.setenv("GH_HOST", "host.example")
    assert default_forge_url() == "https://host.example"
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://actions.example")
    assert default_forge_url() == "https://actions.example"
    monkeypatch.setenv("GITEA_SERVER_URL", "https://gitea.example")
    assert default_forge_url() == "https://gitea.example"

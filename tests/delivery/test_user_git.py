"""The user's own git, in and after a run."""

import subprocess

import pytest

from helpers.git_features import SECRET, with_git_crypt
from helpers.project import FIXING


@pytest.mark.real
def test_git_in_an_opened_shell_has_the_keys_and_runs_no_script_of_the_agents(project, tmp_path, monkeypatch):
    proof = tmp_path / "user/ran"
    project.git("config", "filter.f.clean", "./f.sh")
    with_git_crypt(project).commit({"f.sh": "#!/bin/sh\ncat\n", "deep/.gitattributes": "a filter=f\n", "deep/a": "a"})
    project.with_agent(f"{FIXING}; echo 'touch {proof}' >> f.sh; printf b > deep/a; echo more >> secrets/key")
    project.write({tmp_path / "shell": f"#!/bin/sh\ngit diff main > {tmp_path}/diff\n"})
    monkeypatch.setenv("SHELL", str(tmp_path / "shell"))
    assert project.pawl("open", "last").code == 0 and not proof.exists()
    assert f" {SECRET}\n+more\n" in (tmp_path / "diff").read_text()


@pytest.mark.real
def test_the_first_commit_of_an_empty_repository_is_signed_too(new_project, tmp_path):
    project = new_project()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    for name, value in {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingKey": tmp_path / "key"}.items():
        project.git("config", name, value)
    branch = project.with_agent("touch a", check="test -e a").json["branch"]
    assert all("gpgsig" in project.git("cat-file", "commit", name) for name in (branch, f"{branch}~"))

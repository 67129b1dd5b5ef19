import pytest

from pawlwork.errors import PawlError
from pawlwork.forge.address import parse_remote_url
from pawlwork.forge.connection import find_token, identify_site
from pawlwork.forge.site import ForgeSite


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("git@github.com:me/app.git", ("https://github.com", "me/app")),
        ("ssh://git@ssh.github.com:443/me/app", ("https://github.com", "me/app")),
        ("https://me:secret@GitHub.com/me/app.js.git/", ("https://github.com", "me/app.js")),
        ("http://forge.example:3000/git/me/app", ("http://forge.example:3000/git", "me/app")),
        ("ssh://git@forge.example:2222/me/app.git", ("https://forge.example", "me/app")),
        ("/srv/git/app.git", (None, "git/app")),
        ("https://forge.example/app", None),
        ("https://forge.example/me/..", None),
        ("https://[broken/me/app", None),
    ],
)
def test_a_remote_is_read(url, expected):
    address = parse_remote_url(url)
    assert (address and address[:2]) == expected


async def test_known_hosts_are_told_without_a_request(monkeypatch):
    assert (await identify_site("https://github.com", None)).api == "https://api.github.com"
    assert (await identify_site("https://corp.ghe.com", None)).api == "https://api.corp.ghe.com"
    assert (await identify_site("https://git.example", "gitea")).api == "https://git.example/api/v1"
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://ghe.example")
    monkeypatch.setenv("GITHUB_API_URL", "https://ghe.example/api/v3")
    assert (await identify_site("https://ghe.example", None)).kind == "github"
    assert (await identify_site("https://github.com", None)).api == "https://api.github.com"


async def test_a_host_that_is_no_forge_is_called_so(model):
    with pytest.raises(PawlError, match="does not answer as GitLab, GitHub"):
        await identify_site(model.url, None)


def test_a_token_goes_only_to_the_host_that_it_is_for(monkeypatch, tmp_path):
    def token(kind, host):
        try:
            return find_token(ForgeSite(kind=kind, web=f"https://{host}", api="")).value
        except PawlError as error:
            return str(error)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GITHUB_TOKEN", "public\n")
    assert token("github", "github.com") == "public" and "Set GITEA_TOKEN" in token("gitea", "git.example")
    assert "Set GH_ENTERPRISE_TOKEN" in token("github", "ghe.example")
    (tmp_path / "gh").write_text('#!/bin/sh\necho "of $4"\n')
    (tmp_path / "gh").chmod(0o755)
    assert token("github", "ghe.example") == "of ghe.example"
    monkeypatch.setenv("GH_HOST", "ghe.example")
    assert token("github", "ghe.example") == "public"
    monkeypatch.setenv("FORGEJO_TOKEN", "own")
    monkeypatch.setenv("GITEA_SERVER_URL", "https://git.example")
    assert token("gitea", "git.example") == "own" and "another server" in token("gitea", "other.example")

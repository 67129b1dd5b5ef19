"""The GitHub test server, held against the API description that .ci/install installs under TEST_AGENTS."""

import base64
import gzip
import json
import random
import re
import subprocess
import time
from dataclasses import replace
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

import pytest

from helpers.github import GitHub
from helpers.github_description import problems
from helpers.installs import GITHUB_DESCRIPTION as DESCRIPTION
from helpers.installs import NEEDS_INSTALLS

pytestmark = NEEDS_INSTALLS
APP = "/repos/dev/app"
DRAFT = {"title": "Fix add", "head": "pawl/fix", "base": "main", "body": "Text", "draft": True}


class Stay(HTTPRedirectHandler):
    def redirect_request(self, *arguments):
        return None


def fetch(url, method="GET", data=None, headers=None):
    try:
        reply = build_opener(ProxyHandler({}), Stay).open(Request(url, data, headers or {}, method=method))
    except HTTPError as error:
        reply = error
    with reply:
        body = json.load(reply) if "json" in reply.headers.get("Content-Type", "") else reply.read()
        return SimpleNamespace(status=reply.status, headers=reply.headers, body=body)


@pytest.fixture
def server(tmp_path):
    server = GitHub(tmp_path / "github")
    yield server
    server.close()


@pytest.fixture
def api(server):
    def call(path, body=None, method=None, headers=None):
        headers = {"Authorization": f"Bearer {server.token}", **(headers or {})}
        url = path if path.startswith("http") else server.api_url + path
        return fetch(url, method or ("POST" if body else "GET"), body and json.dumps(body).encode(), headers)

    return call


@pytest.fixture
def git(tmp_path):
    (tmp_path / "work").mkdir()
    command = ["git", "-C", tmp_path / "work", "-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    return lambda *arguments: subprocess.check_output([*command, *arguments], text=True).strip()


@pytest.fixture
def repo(server, git):
    repo = server.repository("app")
    git("init", "-q")
    for branch in ["main", "pawl/fix"]:
        git("commit", "-q", "--allow-empty", "-m", branch)
        git("push", "-q", repo.authenticated_url, f"HEAD:refs/heads/{branch}")
    return repo


def test_every_endpoint_fits_the_description(server, api, repo):
    sha = repo.tip("pawl/fix")
    assert fetch(f"{server.api_url}/meta").headers["X-GitHub-Enterprise-Version"]
    assert fetch(f"{server.url}/api/v1/version").status == 404
    assert fetch(f"{server.api_url}/user").status == 401
    assert api("/user").body["login"] == "dev"
    assert api("/user/repos", {"name": "mine", "private": True}).status == 201
    assert api("/orgs/team/repos", {"name": "ours"}).status == 201
    assert (server.find("mine").private, server.find("ours", "team").private) == (True, False)
    assert api(APP).body["clone_url"] == repo.url

    assert api(f"{APP}/pulls", DRAFT).body["draft"]
    assert api(f"{APP}/pulls/1", {"body": "New"}, "PATCH").body["body"] == "New"
    assert api(f"{APP}/pulls/1").body["head"]["sha"] == sha
    assert len(api(f"{APP}/pulls?head=dev:pawl/fix&state=all").body) == 1
    assert api(f"{APP}/pulls?head=dev:other").body == []
    assert "pull_request" in api(f"{APP}/issues/1").body
    assert "pull_request" not in api(f"{APP}/issues/{repo.issue('Bug', 'It subtracts')}").body

    repo.comment(1, "Why?", "stranger")
    repo.review(1, "No", inline=[("calc.py", 2, "Here")])
    repo.review(1, "Unsent", state="PENDING", inline=[("calc.py", 1, "Unsent")])
    assert [comment["body"] for comment in api(f"{APP}/issues/1/comments").body] == ["Why?"]
    assert [comment["body"] for comment in api(f"{APP}/pulls/1/comments").body] == ["Here"]
    assert [review["state"] for review in api(f"{APP}/pulls/1/reviews").body] == ["CHANGES_REQUESTED"]
    for user, permission in {"dev": "admin", "writer": "write", "stranger": "read"}.items():
        assert api(f"{APP}/collaborators/{user}/permission").body["permission"] == permission

    repo.status(sha, "gate", "failure")
    assert api(f"{APP}/statuses/{sha}", {"state": "success", "context": "gate", "description": "Fine"}).status == 201
    assert repo.statuses(sha) == {"gate": {"state": "success", "description": "Fine"}}
    assert api(f"{APP}/commits/pawl/fix/status").body["state"] == "success"

    repo.job(sha, "cancelled", "")
    repo.job(sha, "failure", "one\ntwo\n")
    repo.job(sha, None, "", name="lint")
    checks = api(f"{APP}/commits/{sha}/check-runs").body["check_runs"]
    assert {check["name"]: check["conclusion"] for check in checks} == {"test": "failure", "lint": None}
    [run] = api(f"{APP}/actions/runs?head_sha={sha}").body["workflow_runs"]
    assert (run["status"], run["run_attempt"]) == ("in_progress", 2)
    address = api(f"{api(run['jobs_url']).body['jobs'][0]['url']}/logs").headers["Location"]
    assert re.fullmatch("\ufeff\\S+Z one\n\\S+Z two\n", fetch(address).body.decode())
    assert api(address).status == 400

    repo.merge(1)
    assert api(f"{APP}/pulls/1").body["merged"]
    assert problems(server.exchanges, DESCRIPTION) == []


def test_the_validator_reports_wrong_requests_and_replies(server, api, repo):
    api(f"{APP}/pulls", DRAFT)
    [good] = server.exchanges
    wrong = {
        "request body at $.draft": replace(good, body=DRAFT | {"draft": "yes"}),
        "unknown property 'is_draft'": replace(good, body=DRAFT | {"is_draft": True}),
        "unknown query parameter 'limit'": replace(good, query={"limit": "5"}),
        "query parameter state": replace(good, method="GET", query={"state": "any"}, body=None, injected=True),
        "no such operation": replace(good, path=f"{APP}/pull"),
        "undocumented status 200": replace(good, status=200),
        "reply 201 at $.number": replace(good, reply=good.reply | {"number": None}),
        "reply 201 at $.created_at": replace(good, reply=good.reply | {"created_at": "today"}),
    }
    for expected, exchange in wrong.items():
        [problem] = problems([exchange], DESCRIPTION)
        assert expected in problem


def test_pull_requests_that_are_refused(server, api, repo):
    def reason(**changes):
        reply = api(f"{APP}/pulls", DRAFT | changes)
        assert reply.status == 422
        return reply.body["errors"][0].get("message") or reply.body["errors"][0]["field"]

    assert (reason(head="gone"), reason(base="gone")) == ("head", "base")
    assert "too long" in reason(body="x" * 65_537)
    assert "No commits" in reason(head="main")
    server.refuses_drafts = True
    assert "not supported" in reason()
    assert api(f"{APP}/pulls", DRAFT | {"draft": False}).status == 201
    assert "already exists" in reason(draft=False)
    assert problems(server.exchanges, DESCRIPTION) == []


def test_pages_and_etags(server, api, repo):
    path = f"{APP}/issues/{repo.issue('Bug', '')}/comments?per_page=100"
    for text in "abc":
        repo.comment(1, text)
    first = api(path)
    link = re.search(r'<([^>]+)>; rel="next"', first.headers["Link"])[1]
    second = api(link)
    assert "/repositories/" in link and "next" not in second.headers["Link"]
    assert [comment["body"] for comment in first.body + second.body] == list("abc")
    unchanged = {"If-None-Match": second.headers["ETag"]}
    assert api(link, headers=unchanged).status == 304
    repo.comment(1, "d")
    assert api(link, headers=unchanged).status == 200
    assert problems(server.exchanges, DESCRIPTION) == []


def test_faults_and_rate_limits(server, api, repo):
    seen = []
    server.on_request = lambda method, path: seen.append(len(repo.pulls()))
    server.fail("POST", "/pulls$", 500)
    server.fail("POST", "/pulls$", 502, after_effect=True)
    assert [api(f"{APP}/pulls", DRAFT).status for _ in range(3)] == [500, 502, 422]
    assert (seen, server.faults) == ([0, 1, 1], [])
    server.rate_limit(60)
    assert (api(APP).headers["x-ratelimit-remaining"], server.too_early) == ("0", 0)
    assert (api(APP).status, server.too_early) == (403, 1)
    server.rate_limit(2, secondary=True)
    time.sleep(int(api(APP).headers["retry-after"]))
    assert (api(APP).status, server.too_early) == (200, 1)
    assert problems(server.exchanges, DESCRIPTION) == []


def test_git_over_http(server, api, repo, git, tmp_path):
    assert fetch(f"{repo.url}/info/refs?service=git-upload-pack").status == 401
    issues = [repo.issue("Bug", "") for _ in range(2)]
    number = api(f"{APP}/pulls", DRAFT | {"body": "Closes #1, not `closes #2`"}).body["number"]
    (tmp_path / "work/large").write_bytes(random.Random(0).randbytes(2_000_000))  # So that the push is chunked.
    git("add", ".")
    git("commit", "-qm", "large")
    git("push", "-q", repo.authenticated_url, "HEAD:pawl/fix")
    assert api(f"{APP}/pulls/{number}").body["head"]["sha"] == git("rev-parse", "HEAD")
    repo.merge(number)
    git("fetch", "-q", repo.authenticated_url, "main")
    assert git("rev-parse", "FETCH_HEAD^2") == repo.tip("pawl/fix")
    assert [repo.issue_state(issue) for issue in issues] == ["closed", "open"]

    headers = {"Authorization": "Basic " + base64.b64encode(f"x:{server.token}".encode()).decode()}
    headers |= {"Content-Type": "application/x-git-upload-pack-request", "Content-Encoding": "gzip"}
    wanted = gzip.compress(f"0032want {repo.tip('main')}\n00000009done\n".encode())
    assert b"PACK" in fetch(f"{repo.url}/git-upload-pack", "POST", wanted, headers).body

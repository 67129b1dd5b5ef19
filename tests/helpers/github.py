"""A GitHub Enterprise Server on loopback: the part of its API that Pawlwork uses, and real git over HTTP.

Paths in `fail`, `on_request` and `exchanges` lack `/api/v3` and the query. The first two also see git's requests,
such as `POST /dev/app.git/git-receive-pack`.
"""

import base64
import gzip
import hashlib
import json
import math
import re
import secrets
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode

from helpers import github_shapes as shapes
from helpers.loopback import Loopback, QuietHandler

_GIT = shutil.which("git")
_GIT_ENVIRONMENT = {"PATH": f"{Path(_GIT).parent}:/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
_WORKFLOW = "name: CI\non: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: make test\n"
_CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)\b", re.IGNORECASE)
_CODE = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|^(~{3,}).*?^\2", re.DOTALL | re.MULTILINE)
_REVIEW_STATES = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
_ROUTES = []


@dataclass
class Exchange:
    method: str
    path: str
    query: dict
    headers: Message  # The request's. Names are looked up in any case.
    body: object = None
    status: int | None = None
    reply: object = None
    injected: bool = False
    reply_headers: dict = field(default_factory=dict)
    raw_path: str = ""


@dataclass
class Fault:
    method: str
    path_regex: str
    status: int
    message: str
    headers: dict
    times: int
    after_effect: bool


class _Refusal(Exception):
    def __init__(self, status, message, *errors, headers=None):
        self.reply = status, shapes.error(status, message, errors), headers or {}


def _invalid(resource, message=None, **more):
    error = {"resource": resource, "code": "custom" if message else "invalid", **more}
    return _Refusal(422, "Validation Failed", error | ({"message": message} if message else {}))


def _found(value):
    if not value:
        raise _Refusal(404, "Not Found")
    return value


class _Host(Loopback):
    def __init__(self, answer):
        super().__init__(_Handler)
        self.answer, self.crashes = answer, []

    def handle_error(self, request, client_address):
        """Clients that a test killed are expected; a fault in the server or in a hook is not."""
        if not isinstance(sys.exception(), ConnectionError):
            self.crashes.append(repr(sys.exception()))
            super().handle_error(request, client_address)


class _Handler(QuietHandler):
    protocol_version = "HTTP/1.1"

    def _serve(self):
        path, _, query = self.path.partition("?")
        request = Exchange(self.command, unquote(path), dict(parse_qsl(query, keep_blank_values=True)), self.headers)
        request.body, request.raw_path = self._body(), path
        status, body, headers = self.server.answer(request)
        if isinstance(body, dict | list):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json; charset=utf-8", **headers}
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body or b""), "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body or b"")

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _body(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            data = b""
            while size := int(self.rfile.readline().partition(b";")[0].strip() or "0", 16):
                data += self._exactly(size + 2)[:-2]
            self._exactly(2)
        else:
            data = self._exactly(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(data) if self.headers["Content-Encoding"] in {"gzip", "x-gzip"} else data

    def _exactly(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionError
        return data


class GitHub:
    WORKFLOW = {".github/workflows/ci.yml": _WORKFLOW}  # noqa: RUF012
    owner, variable = "dev", "GH_ENTERPRISE_TOKEN"

    def __init__(self, folder):
        self.folder, self.token = Path(folder).resolve(), f"ghp_{secrets.token_hex(18)}"
        self.page_size, self.refuses_drafts, self.on_request = 2, False, None
        self.faults, self.exchanges, self.too_early = [], [], 0
        self.lock, self.ids = threading.RLock(), count(1000, 2)
        self._repos, self._downloads, self._limit = {}, {}, {"until": 0}
        self._used, self._reset = 0, int(time.time()) + 3600
        self._web, self._storage = _Host(self._answer), _Host(self._download)
        self.url, self.api_url = self._web.url, f"{self._web.url}/api/v3"

    def repository(self, name):
        repo = self.create(self.owner, name, private=True)
        repo.access |= {"writer": "write", "stranger": "read"}
        return repo

    def create(self, owner, name, private):
        repo = self._repos[f"{owner}/{name}".lower()] = Repo(self, owner, name, private)
        return repo

    def find(self, name, owner="dev"):
        return self._repos.get(f"{owner}/{name}".lower())

    def token_that_only_reads(self):
        """The one token loses the right to push."""
        self.fail("GET", "/info/refs$", 403, times=100)
        return self.token

    def fail(self, method, path_regex, status, message="", headers=None, times=1, after_effect=False):
        """The regex is searched for. A fault leaves `faults` when it is used up."""
        self.faults.append(Fault(method, path_regex, status, message, headers or {}, times, after_effect))

    def rate_limit(self, seconds, secondary=False, status=None):
        """The first call that meets the limit learns of it; each further one counts in `too_early`."""
        until = time.time() + seconds if secondary else math.ceil(time.time() + seconds)
        status = status or (429 if secondary else 403)
        self._limit = {"until": until, "secondary": secondary, "status": status, "was_reported": False}

    def close(self):
        self._web.close()
        self._storage.close()
        assert not (crashes := self._web.crashes + self._storage.crashes), crashes

    def offer(self, data):
        """An address on another port, good for a minute."""
        self._downloads[signature := secrets.token_hex(16)] = data, time.time() + 60
        return f"{self._storage.url}/logs/job.txt?sig={signature}"

    def _download(self, request):
        data, expiry = self._downloads.get(request.query.get("sig"), (b"", 0))
        if "Authorization" in request.headers:
            return 400, b"The address is signed: send no Authorization header.", {}
        return (200, data, {"Content-Type": "text/plain"}) if time.time() < expiry else (403, b"Bad signature.", {})

    def _answer(self, request):
        api = request.path.startswith("/api/v3/")
        if api:
            request.path, request.body = request.path.removeprefix("/api/v3"), _parsed(request.body)
        with self.lock:
            status, body, headers = self._faulty(request, self._api if api else self._git)
            self._used += api and status != 304
            quota = {"limit": 5000, "remaining": max(5000 - self._used, 1), "used": self._used, "reset": self._reset}
            usual = {f"x-ratelimit-{name}": value for name, value in (quota | {"resource": "core"}).items()}
            usual["X-GitHub-Enterprise-Version"] = "3.19.0"
            given = {name.lower() for name in headers}
            headers = {name: value for name, value in usual.items() if name.lower() not in given} | headers
            if api:
                request.status, request.reply, request.reply_headers = status, body, headers
                self.exchanges.append(request)
        if self.on_request:
            self.on_request(request.method, request.path)
        return status, body, headers

    def _faulty(self, request, serve):
        faults = (candidate for candidate in self.faults if candidate.method == request.method)
        fault = next((candidate for candidate in faults if re.search(candidate.path_regex, request.path)), None)
        if not fault or fault.after_effect:
            try:
                reply = serve(request)
            except _Refusal as refusal:
                reply = refusal.reply
        if not fault:
            return reply
        fault.times, request.injected = fault.times - 1, True
        if fault.times <= 0:
            self.faults.remove(fault)
        return fault.status, shapes.error(fault.status, fault.message), fault.headers

    def _api(self, request):
        self._admit(request)
        target, path = self, request.path
        if named := re.fullmatch(r"/repos/([^/]+)/([^/]+)(.*)", path):
            target, path = _found(self.find(named[2], named[1])), f"REPO{named[3]}"
        elif numbered := re.fullmatch(r"/repositories/(\d+)(.*)", path):
            repos = {repo.id: repo for repo in self._repos.values()}
            target, path = _found(repos.get(int(numbered[1]))), f"REPO{numbered[2]}"
        for pattern, endpoint in _ROUTES:
            if match := re.fullmatch(pattern, f"{request.method} {path}"):
                status, body = endpoint(target, request, *match.groups())
                break
        else:
            raise _Refusal(404, "Not Found")
        if request.method == "GET" and status == 200:
            tag = f'"{hashlib.sha256(json.dumps(body).encode()).hexdigest()}"'
            if tag in request.headers.get("If-None-Match", ""):
                return 304, None, {"ETag": f"W/{tag}"}
            request.reply_headers["ETag"] = f"W/{tag}"
        return status, body, request.reply_headers

    def _admit(self, request):
        if not request.headers["User-Agent"]:
            raise _Refusal(403, "A request needs a User-Agent header.")
        authorization = request.headers["Authorization"]
        if authorization != f"Bearer {self.token}" and (authorization or request.path != "/meta"):
            raise _Refusal(401, "Bad credentials")
        if (left := (limit := self._limit)["until"] - time.time()) > 0:
            self.too_early += limit["was_reported"]
            limit["was_reported"] = True
            if limit["secondary"]:
                headers = {"retry-after": math.ceil(left)}
                raise _Refusal(limit["status"], "You have exceeded a secondary rate limit.", headers=headers)
            headers = {"x-ratelimit-remaining": 0, "x-ratelimit-used": 5000, "x-ratelimit-reset": limit["until"]}
            raise _Refusal(limit["status"], "API rate limit exceeded for user ID 1.", headers=headers)
        if request.method != "GET" and not isinstance(request.body, dict):
            raise _Refusal(400, "Problems parsing JSON")

    def _git(self, request):
        match = _found(re.fullmatch(r"/(.+)/([^/]+?)(?:\.git)?(/info/refs|/git-\w+-pack)", request.path))
        scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "basic" or base64.b64decode(encoded).partition(b":")[2] != self.token.encode():
            return 401, b"Invalid username or token.", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        repo = _found(self.find(match[2], match[1]))
        variables = {
            "GIT_PROJECT_ROOT": str(repo.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": self.owner,
            "REQUEST_METHOD": request.method,
            "PATH_INFO": match[3],
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
        }
        options = {"input": request.body, "env": _GIT_ENVIRONMENT | variables, "cwd": repo.folder}
        head, _, body = subprocess.run([_GIT, "http-backend"], capture_output=True, **options).stdout.partition(
            b"\r\n\r\n"
        )
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if match[3] == "/git-receive-pack":
            repo.follow_branches()
        return int(headers.pop("Status", "200")[:3]), body, headers


def _parsed(data):
    try:
        return json.loads(data) if data else None
    except ValueError:
        return data


class Repo:
    """What people and CI do to a repository, and what a test asks about it."""

    PULL_REF = "refs/pull/{}/head"

    def __init__(self, server, owner, name, private):
        self.server, self.id, self.owner, self.name, self.private = server, next(server.ids), owner, name, private
        self.web_url, self.api_url = f"{server.url}/{owner}/{name}", f"{server.api_url}/repos/{owner}/{name}"
        self.url, self.folder = f"{self.web_url}.git", server.folder / owner / f"{name}.git"
        self.authenticated_url = self.url.replace("://", f"://{server.owner}:{server.token}@")
        self.default_branch, self.access = "main", {server.owner: "admin"}
        self.items, self.posted, self.runs, self.jobs = {}, {}, {}, []  # Issues and pull requests share `items`.
        self.folder.mkdir(parents=True)
        self.git("init", "--bare", "--template=", "--initial-branch=main")

    def tip(self, branch):
        return self._heads().get(branch)

    def branches(self):
        return sorted(self._heads())

    def pulls(self):
        names = "number title body draft state merged head base"
        return [shapes.pick(item, names) for item in list(self.items.values()) if "head" in item]

    def edit(self, number, body):
        self.update(number, body=body)

    def close(self, number):
        self.update(number, state="closed")

    def merge(self, number):
        """Into the default branch, it closes the issues that its commits name, or its description outside code."""
        with self.server.lock:
            item = self.items[number]
            assert item["state"] == "open"
            base, head = self.tip(item["base"]), item["head_sha"]
            tree = self.git("merge-tree", "--write-tree", base, head)
            message = f"Merge pull request #{number} from {self.owner}/{item['head']}\n\n{item['title']}"
            sha = self.git("commit-tree", tree, "-p", base, "-p", head, "-m", message)
            self.git("update-ref", f"refs/heads/{item['base']}", sha, base)
            self.update(number, state="closed", draft=False, merged=True, merged_at=shapes.now(), merge_commit_sha=sha)
            text = _CODE.sub("\n", item["body"]) + "\n" + self.git("log", "--format=%B", f"{base}..{sha}")
            for named in map(int, _CLOSING.findall(text) if item["base"] == self.default_branch else []):
                if named in self.items:
                    self.close(named)
            self.follow_branches()

    def issue(self, title, body, user="writer"):
        return self.add(title=title, body=body, user=user)["number"]

    def issue_state(self, number):
        return self.items[number]["state"]

    def edit_issue(self, number, body, user="writer"):
        self.update(number, body=body)

    def label(self, number, name="pawl", user="writer"):
        with self.server.lock:
            self.update(number, labels=[*self.items[number]["labels"], self._record(name=name, user=user)])

    def comment(self, number, text, user="writer", **more):
        with self.server.lock:
            record = self._record(body=text, user=user, **more)
            self.items[number]["comments"].append(record)
            self.update(number)
        return record

    def comments(self, number):
        """The texts of all that was written there, in threads too."""
        item = self.items[number]
        records = sorted([*item["comments"], *item.get("inline", [])], key=lambda record: record["id"])
        return [record["body"] for record in records]

    def open_pull(self, head, user="writer", base="main", title="A person's change", body="", draft=False):
        values = {"title": title, "body": body, "draft": draft, "head": head, "base": base}
        values |= {"head_sha": self.tip(head), "base_sha": self.tip(base), "reviews": [], "inline": []}
        number = self.add(user=user, merged=False, merged_at=None, merge_commit_sha=None, **values)["number"]
        self.git("update-ref", self.PULL_REF.format(number), values["head_sha"])
        return number

    def review(self, number, text, user="writer", state="REQUEST_CHANGES", inline=()):
        """A pending review is shown only to its author, and its comments on lines to nobody."""
        with self.server.lock:
            item = self.items[number]
            about = {"user": user, "commit_id": item["head_sha"]}
            item["reviews"].append(review := self._record(body=text, state=_REVIEW_STATES.get(state, state), **about))
            about["pull_request_review_id"] = review["id"]
            for path, line, body in inline if state != "PENDING" else []:
                item["inline"].append(self._record(path=path, line=line, body=body, **about))
            self.update(number)

    def status(self, sha, context, state, description="", target_url=None):
        status = self._record(sha=sha, context=context, state=state, description=description, target_url=target_url)
        with self.server.lock:
            self.posted[sha] = self.posted.get(sha, {}) | {context.lower(): status}
        return status

    def statuses(self, sha):
        return {
            status["context"]: shapes.pick(status, "state description") for status in self.posted.get(sha, {}).values()
        }

    def job(self, sha, conclusion, log, name="test"):
        """A commit's jobs are one workflow run. Each has a check run, and no commit status."""
        with self.server.lock:
            earlier = [
                earlier_job
                for earlier_job in self.jobs
                if (earlier_job["head_sha"], earlier_job["name"]) == (sha, name)
            ]
            for earlier_job in earlier:
                earlier_job["latest"] = False
            branch = next((branch for branch, tip in self._heads().items() if tip == sha), None)
            about = {"run_id": self.runs.setdefault(sha, next(self.server.ids)), "run_attempt": len(earlier) + 1}
            about |= {"head_sha": sha, "head_branch": branch, "latest": True}
            self.jobs.append(self._record(name=name, conclusion=conclusion, log=log, **about))

    # The rest is for the endpoints.

    def git(self, *arguments, check=True):
        command = [_GIT, "-c", "user.name=dev", "-c", "user.email=dev@example.com", *arguments]
        options = {"cwd": self.folder, "env": _GIT_ENVIRONMENT, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run(command, check=check, **options).stdout.strip()

    def resolve(self, ref):
        return self.git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", check=False)

    def add(self, **values):
        with self.server.lock:
            number = len(self.items) + 1
            values |= {"state": "open", "closed_at": None, "comments": [], "labels": []}
            self.items[number] = self._record(number=number, **values)
            return self.items[number]

    def update(self, number, **changes):
        if "state" in changes:
            changes["closed_at"] = shapes.now() if changes["state"] == "closed" else None
        self.items[number].update(changes, updated_at=shapes.now())

    def follow_branches(self):
        """The first branch pushed becomes the default. An open pull request moves, or closes, with its branches."""
        heads = self._heads()
        if heads and self.default_branch not in heads:
            self.default_branch = next(iter(heads))
            self.git("symbolic-ref", "HEAD", f"refs/heads/{self.default_branch}")
        for number, item in self.items.items():
            if "head" not in item or item["state"] != "open":
                continue
            if item["head"] not in heads or item["base"] not in heads:
                self.close(number)
            elif item["head_sha"] != heads[item["head"]]:
                self.update(number, head_sha=heads[item["head"]], base_sha=heads[item["base"]])
                self.git("update-ref", self.PULL_REF.format(number), item["head_sha"])

    def _heads(self):
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").splitlines()
        return dict(map(str.split, lines))

    def _record(self, **values):
        return {"id": next(self.server.ids), "created_at": shapes.now(), "updated_at": shapes.now(), **values}


def _route(pattern):
    """An endpoint under REPO is given the repository, any other the server. It returns a status and a body."""
    return lambda endpoint: _ROUTES.append((pattern, endpoint))


def _page(repo, request, items):
    def number(name, default):
        return int(text) if (text := request.query.get(name, "")).isdecimal() and int(text) else default

    size, page = min(number("per_page", 30), 100, repo.server.page_size), number("page", 1)
    last = max(math.ceil(len(items) / size), 1)
    pages = {"prev": page - 1} if page > 1 else {}
    pages |= {"next": page + 1, "last": last} if page < last else {}
    pages |= {"first": 1} if page > 1 else {}
    url = repo.server.api_url + re.sub(r"^/repos/[^/]+/[^/]+", f"/repositories/{repo.id}", request.path)
    if links := [f'<{url}?{urlencode(request.query | {"page": to})}>; rel="{name}"' for name, to in pages.items()]:
        request.reply_headers["Link"] = ", ".join(links)
    return items[(page - 1) * size : page * size]


def _counted(repo, request, name, items):
    return {"total_count": len(items), name: _page(repo, request, items)}


def _matching(request, items, **filters):
    """`filters` maps a query parameter to the property that must equal it."""
    wanted = {key: request.query[name] for name, key in filters.items() if request.query.get(name)}
    return [item for item in items if all(item[key] == value for key, value in wanted.items())]


def _since(request, items):
    return [item for item in items if item["updated_at"][:19] >= request.query.get("since", "")[:19]]


def _pull(repo, number):
    item = repo.items.get(int(number), {})
    return _found("head" in item and item)


def _jobs(repo, request, **wanted):
    jobs = [job for job in repo.jobs if wanted.items() <= job.items()]
    return [job for job in jobs if job["latest"] or request.query.get("filter") == "all"]


def _check_lengths(body):
    for name, most in {"title": 256, "body": 65_536}.items():
        if len(body.get(name) or "") > most:
            raise _invalid("Issue", f"{name} is too long (maximum is {most} characters)", field=name)


@_route("GET /meta")
def _meta(server, request):
    return 200, {"verifiable_password_authentication": False, "installed_version": "3.19.0"}


@_route("GET /user")
def _user(server, request):
    return 200, shapes.own_user(server)


@_route("POST /(?:user|orgs/([^/]+))/repos")
def _create_repository(server, request, organisation):
    _found(organisation in {None, "team"})
    owner, name = organisation or server.owner, re.sub(r"[^\w.-]+", "-", request.body.get("name", ""), flags=re.ASCII)
    if not name or server.find(name, owner):
        message = "name already exists on this account" if name else "name is too short (minimum is 1 character)"
        error = {"resource": "Repository", "code": "custom", "field": "name", "message": message}
        raise _Refusal(422, "Repository creation failed.", error)
    private = bool(request.body.get("private")) or request.body.get("visibility") == "private"
    return 201, shapes.repository(server.create(owner, name, private))


@_route("GET REPO")
def _repository(repo, request):
    return 200, shapes.repository(repo)


@_route("GET REPO/pulls")
def _list_pulls(repo, request):
    """Newest first. A `head` without its owner filters nothing."""
    state, (owner, colon, branch) = request.query.get("state", "open"), request.query.get("head", "").partition(":")
    items = [item for item in repo.items.values() if "head" in item and state in {"all", item["state"]}]
    items = [item for item in items if not colon or (owner.lower(), branch) == (repo.owner, item["head"])]
    items = _matching(request, items, base="base")[:: 1 if request.query.get("direction") == "asc" else -1]
    return 200, [shapes.pull(repo, item) for item in _page(repo, request, items)]


@_route("POST REPO/pulls")
def _create_pull(repo, request):
    body = request.body
    head, base = body.get("head", "").removeprefix(f"{repo.owner}:"), body.get("base", "")
    tips = {"base": repo.tip(base), "head": repo.tip(head)}
    if missing := [name for name, tip in tips.items() if not tip]:
        raise _invalid("PullRequest", field=missing[0])
    if not body.get("title"):
        raise _invalid("Issue", field="title", code="missing_field")
    _check_lengths(body)
    if body.get("draft") and repo.server.refuses_drafts:
        raise _invalid("PullRequest", "Draft pull requests are not supported in this repository.")
    if any((pull["head"], pull["base"], pull["state"]) == (head, base, "open") for pull in repo.pulls()):
        raise _invalid("PullRequest", f"A pull request already exists for {repo.owner}:{head}.")
    if not (ancestor := repo.git("merge-base", *tips.values(), check=False)):
        raise _invalid("PullRequest", f"The {head} branch has no history in common with {base}")
    if ancestor == tips["head"]:
        raise _invalid("PullRequest", f"No commits between {base} and {head}")
    number = repo.open_pull(
        head, repo.server.owner, base, body["title"], body.get("body") or "", bool(body.get("draft"))
    )
    return 201, shapes.whole_pull(repo, repo.items[number])


@_route(r"GET REPO/pulls/(\d+)")
def _get_pull(repo, request, number):
    return 200, shapes.whole_pull(repo, _pull(repo, number))


@_route(r"PATCH REPO/pulls/(\d+)")
def _update_pull(repo, request, number):
    item, body = _pull(repo, number), request.body
    _check_lengths(body)
    if "base" in body and not repo.tip(body["base"]):
        raise _invalid("PullRequest", field="base")
    if body.get("state", "closed") not in ({"closed"} if item["merged"] else {"open", "closed"}):
        raise _invalid("PullRequest", field="state")
    repo.update(item["number"], **{name: body[name] or "" for name in body.keys() & {"title", "body", "state", "base"}})
    repo.follow_branches()
    return 200, shapes.whole_pull(repo, item)


@_route("GET REPO/issues")
def _list_issues(repo, request):
    """Pull requests too, newest first."""
    state, label = request.query.get("state", "open"), request.query.get("labels")
    items = [item for item in reversed(repo.items.values()) if state in {"all", item["state"]}]
    items = [item for item in items if not label or label in [record["name"] for record in item["labels"]]]
    return 200, [shapes.issue(repo, item) for item in _page(repo, request, _since(request, items))]


@_route(r"GET REPO/issues/(\d+)/events")
def _issue_events(repo, request, number):
    labels = _found(repo.items.get(int(number)))["labels"]
    return 200, [shapes.labelling(repo, record) for record in _page(repo, request, labels)]


@_route(r"POST REPO/issues/(\d+)/comments")
def _create_comment(repo, request, number):
    item = _found(repo.items.get(int(number)))
    _check_lengths(request.body)
    return 201, shapes.comment(repo, item, repo.comment(item["number"], request.body["body"], repo.server.owner))


@_route(r"PATCH REPO/issues/comments/(\d+)")
def _update_comment(repo, request, number):
    pairs = ((item, record) for item in repo.items.values() for record in item["comments"])
    item, record = _found(next((pair for pair in pairs if pair[1]["id"] == int(number)), None))
    _check_lengths(request.body)
    record.update(body=request.body["body"], updated_at=shapes.now())
    repo.update(item["number"])
    return 200, shapes.comment(repo, item, record)


@_route(r"POST REPO/pulls/(\d+)/comments/(\d+)/replies")
def _reply(repo, request, number, comment):
    """It comes in a review of its own."""
    item = _pull(repo, number)
    first = _found(next((record for record in item["inline"] if record["id"] == int(comment)), None))
    repo.review(
        item["number"], "", repo.server.owner, "COMMENT", [(first["path"], first["line"], request.body["body"])]
    )
    item["inline"][-1]["in_reply_to_id"] = first["id"]
    return 201, shapes.review_comment(repo, item, item["inline"][-1])


@_route(r"GET REPO/issues/(\d+)")
def _get_issue(repo, request, number):
    return 200, shapes.issue(repo, _found(repo.items.get(int(number))))


@_route(r"GET REPO/issues/(\d+)/comments")
def _comments(repo, request, number):
    item = _found(repo.items.get(int(number)))
    return 200, [
        shapes.comment(repo, item, comment) for comment in _page(repo, request, _since(request, item["comments"]))
    ]


@_route(r"GET REPO/pulls/(\d+)/comments")
def _review_comments(repo, request, number):
    item = _pull(repo, number)
    comments = _since(request, item["inline"])
    return 200, [shapes.review_comment(repo, item, comment) for comment in _page(repo, request, comments)]


@_route(r"GET REPO/pulls/(\d+)/reviews")
def _reviews(repo, request, number):
    item = _pull(repo, number)
    reviews = [
        review for review in item["reviews"] if review["state"] != "PENDING" or review["user"] == repo.server.owner
    ]
    return 200, [shapes.review(repo, item, review) for review in _page(repo, request, reviews)]


@_route("GET REPO/collaborators/([^/]+)/permission")
def _permission(repo, request, login):
    return 200, shapes.permission(repo, _found(login in shapes.ACCOUNTS and login))


@_route("POST REPO/statuses/([^/]+)")
def _create_status(repo, request, sha):
    body = request.body
    if repo.resolve(sha) != sha:
        raise _Refusal(422, f"No commit found for SHA: {sha}")
    if body.get("state") not in {"error", "failure", "pending", "success"}:
        raise _invalid("Status", "state is not included in the list", field="state")
    if len(description := body.get("description") or "") > 140:
        raise _invalid("Status", "description is too long (maximum is 140 characters)", field="description")
    status = repo.status(
        sha, body.get("context", "default"), body["state"], description, body.get("target_url") or None
    )
    return 201, shapes.status(repo, status) | {"creator": shapes.user(repo.server, repo.server.owner)}


@_route("GET REPO/commits/(.+)/status")
def _combined_status(repo, request, ref):
    sha = _found(repo.resolve(ref))
    latest = [shapes.status(repo, status) for status in repo.posted.get(sha, {}).values()]
    return 200, shapes.combined_status(repo, sha, latest) | _counted(repo, request, "statuses", latest)


@_route("GET REPO/commits/(.+)/check-runs")
def _check_runs(repo, request, ref):
    if not (sha := repo.resolve(ref)):
        raise _Refusal(422, f"No commit found for SHA: {ref}")
    checks = [shapes.check_run(repo, job) for job in reversed(_jobs(repo, request, head_sha=sha))]
    return 200, _counted(repo, request, "check_runs", _matching(request, checks, check_name="name", status="status"))


@_route("GET REPO/actions/runs")
def _runs(repo, request):
    runs = [shapes.run(repo, _jobs(repo, request, run_id=number)) for number in reversed(repo.runs.values())]
    runs = _matching(request, runs, head_sha="head_sha", branch="head_branch", event="event")
    runs = [run for run in runs if request.query.get("status") in {None, run["status"], run["conclusion"]}]
    return 200, _counted(repo, request, "workflow_runs", runs)


@_route(r"GET REPO/actions/runs/(\d+)/jobs")
def _run_jobs(repo, request, number):
    jobs = _found(_jobs(repo, request, run_id=int(number)))
    return 200, _counted(repo, request, "jobs", [shapes.job(repo, job) for job in jobs])


@_route(r"GET REPO/actions/jobs/(\d+)/logs")
def _job_log(repo, request, number):
    job = _found(next((candidate for candidate in repo.jobs if candidate["id"] == int(number)), None))
    request.reply_headers["Location"] = repo.server.offer(shapes.log(job))
    return 302, None

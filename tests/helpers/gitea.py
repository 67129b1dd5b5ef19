"""The real Gitea on loopback, with the interface of `helpers.github.GitHub` and a stand-in for its Actions runner."""

import base64
import json
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[repository]
DEFAULT_BRANCH = main
[actions]
ENABLED = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
_WORKFLOW = """\
name: CI
on: push
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: make test
"""
_OPENER = build_opener(ProxyHandler({}))


class Refused(AssertionError):
    def __init__(self, error):
        super().__init__(f"{error.code} from {error.url}: {error.read().decode()}")
        self.status = error.code


def _send(method, url, body=None, headers=None):
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Content-Type": "application/json", **(headers or {})}, method=method)
    try:
        with _OPENER.open(request, timeout=60) as reply:
            return json.loads(reply.read() or "null")
    except HTTPError as error:
        raise Refused(error) from None


def _wait_for(what, condition):
    """Slower than `eventually`, as each look is a request."""
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gitea never had {what}"
        time.sleep(0.2)
    return result


class Gitea:
    """It takes seconds to start, so share one between tests. Its output is in `folder/gitea.log`."""

    WORKFLOW = {".gitea/workflows/ci.yml": _WORKFLOW}  # noqa: RUF012
    owner, variable = "dev", "GITEA_TOKEN"

    def __init__(self, folder, program):
        self._tokens, self._repos, self._log = {}, {}, Path(folder, "gitea.log")
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            self._start(stack, Path(folder).resolve(), Path(shutil.which(program) or program).resolve())
            self._stack = stack.pop_all()
        self.token, self.writers_token = self._tokens[self.owner], self._tokens["bot"]

    def repository(self, name):
        self.api("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})
        for user, permission in {"writer": "write", "bot": "write", "stranger": "read"}.items():
            self.api("PUT", f"/repos/{self.owner}/{name}/collaborators/{user}", {"permission": permission})
        return self.find(name)

    def find(self, name, owner="dev"):
        if self.get(f"/repos/{owner}/{name}"):
            return self._repos.setdefault((owner, name), Repo(self, owner, name))
        return None

    def token_that_only_reads(self):
        """The owner's, so the API still lists every permission."""
        return self._new_token(self.owner, "read:repository")

    def token_without_user_scope(self):
        return self._new_token("writer", "write:repository")

    def api(self, method, path, body=None, user="dev"):
        return _send(method, f"{self.url}/api/v1{path}", body, {"Authorization": f"token {self._tokens[user]}"})

    def get(self, path):
        """None for what is not there."""
        try:
            return self.api("GET", path)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def close(self):
        self._stack.close()

    def _start(self, stack, home, program):
        user, switch = pwd.getpwuid(os.getuid()), {}
        if user.pw_uid == 0:  # Gitea refuses root, and another user can reach neither root's folder nor its program.
            user = pwd.getpwnam("nobody")
            switch = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True)))
            program = shutil.copy(program, home / "gitea")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, settings, password = f"http://127.0.0.1:{port}", home / "app.ini", secrets.token_hex(12)
        settings.write_text(_SETTINGS.format(user=user.pw_name, home=home, port=port))
        for path in [home, settings] if switch else []:
            os.chown(path, user.pw_uid, user.pw_gid)
        search = f"/usr/local/bin:/usr/bin:/bin:{Path(shutil.which('git')).parent}"
        log = stack.enter_context(self._log.open("ab"))
        options = {"cwd": home, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **switch}
        options["env"] = {"HOME": str(home), "USER": user.pw_name, "PATH": search, "GITEA_WORK_DIR": str(home)}
        gitea = [program, "--config", settings]
        admin = f"admin user create --admin --username operator --email operator@example.com --password {password}"
        for command in ["migrate", admin]:
            assert subprocess.call([*gitea, *command.split()], **options) == 0, self._log.read_text()
        self._open = lambda: subprocess.Popen([*gitea, "web"], **options)
        self._process = self._open()
        stack.callback(self._kill)
        _wait_for("an open port", self._answers)
        self._password = password
        self._add_users()

    @property
    def pid(self):
        return self._process.pid

    def _kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self, seconds_down=0):
        self._kill()
        time.sleep(seconds_down)
        self._process = self._open()
        _wait_for("an open port", self._answers)

    def _answers(self):
        assert self._process.poll() is None, self._log.read_text()
        try:
            return _send("GET", f"{self.url}/api/v1/version")
        except OSError:
            return None

    def _add_users(self):
        for user in ["operator", self.owner, "writer", "bot", "stranger"]:
            if user != "operator":
                account = {"username": user, "email": f"{user}@example.com", "password": self._password}
                self.api("POST", "/admin/users", account | {"must_change_password": False}, "operator")
            self._tokens[user] = self._new_token(user, "all")
        self.api("POST", "/orgs", {"username": "team"})

    def _new_token(self, user, scope):
        basic = {"Authorization": f"Basic {base64.b64encode(f'{user}:{self._password}'.encode()).decode()}"}
        wanted = {"name": secrets.token_hex(4), "scopes": [scope]}
        return _send("POST", f"{self.url}/api/v1/users/{user}/tokens", wanted, basic)["sha1"]


class Repo:
    """What people and CI do to a repository, and what a test asks about it."""

    def __init__(self, server, owner, name):
        self._server, self._path, self._runner = server, f"/repos/{owner}/{name}", None
        self.url = f"{server.url}/{owner}/{name}.git"
        self.authenticated_url = self.url.replace("://", f"://{server.owner}:{server.token}@")

    @property
    def private(self):
        return self._api("GET", "")["private"]

    def make_public(self):
        self._api("PATCH", "", {"private": False})

    def tip(self, branch):
        return self._heads().get(branch)

    def branches(self):
        return sorted(self._heads())

    def pulls(self):
        return [
            {key: pull[key] for key in ["number", "title", "body", "draft", "state", "merged"]}
            | {"head": pull["head"]["label"], "base": pull["base"]["ref"]}
            for pull in sorted(self._all("/pulls?state=all"), key=lambda pull: pull["number"])
        ]

    def edit(self, number, body):
        self._api("PATCH", f"/pulls/{number}", {"body": body})

    def close(self, number):
        self._api("PATCH", f"/issues/{number}", {"state": "closed"})

    def merge(self, number):
        """A draft is first marked as ready, which takes the prefix off its title."""
        if (pull := self._api("GET", f"/pulls/{number}"))["draft"]:
            title = pull["title"][5 if pull["title"].startswith("[") else 4 :].strip()  # "[WIP]" or "WIP:"
            self._api("PATCH", f"/pulls/{number}", {"title": title})

        def merged():
            try:
                self._api("POST", f"/pulls/{number}/merge", {"Do": "merge"})
            except Refused as refusal:
                if "try again later" not in str(refusal):  # It is still looking for conflicts.
                    raise
                return False
            return True

        _wait_for("a pull request that it could merge", merged)

    def issue(self, title, body, user="writer"):
        return self._api("POST", "/issues", {"title": title, "body": body}, user)["number"]

    def issue_state(self, number):
        return self._api("GET", f"/issues/{number}")["state"]

    def edit_issue(self, number, body, user="writer"):
        self._api("PATCH", f"/issues/{number}", {"body": body}, user)

    def label(self, number, name="pawl", user="writer"):
        if name not in [label["name"] for label in self._api("GET", "/labels")]:
            self._api("POST", "/labels", {"name": name, "color": "#ededed"})
        self._api("POST", f"/issues/{number}/labels", {"labels": [name]}, user)

    def comment(self, number, text, user="writer"):
        self._api("POST", f"/issues/{number}/comments", {"body": text}, user)

    def comments(self, number):
        return [comment["body"] for comment in self._api("GET", f"/issues/{number}/comments")]

    def open_pull(self, head, user="writer"):
        wanted = {"title": "A person's change", "head": head, "base": "main"}
        _wait_for("the branch", lambda: self._server.get(f"{self._path}/branches/{head}"))
        return self._api("POST", "/pulls", wanted, user)["number"]

    def review(self, number, text, user="writer", state="REQUEST_CHANGES", inline=()):
        comments = [{"path": path, "new_position": line, "body": body} for path, line, body in inline]
        self._api("POST", f"/pulls/{number}/reviews", {"event": state, "body": text, "comments": comments}, user)

    def status(self, sha, context, state, description="", target_url=None):
        status = {"context": context, "state": state, "description": description, "target_url": target_url or ""}
        self._api("POST", f"/statuses/{sha}", status)

    def statuses(self, sha):
        """Unlike on GitHub, each Actions job has one too."""
        every = sorted(self._all(f"/statuses/{sha}?sort=leastindex"), key=lambda status: status["id"])
        return {
            status["context"]: {"state": status["status"], "description": status["description"]} for status in every
        }

    def job(self, sha, conclusion, log):
        """Ends the job that a push of `sha` queued, so once for each push. The commit must hold `Gitea.WORKFLOW`."""
        if not self._runner:
            self._runner = _Runner(self._server.url, self._api("POST", "/actions/runners/registration-token")["token"])
        for task in _wait_for(f"a waiting job for {sha}", lambda: self._runner.take(sha)):
            self._runner.finish(task, conclusion, log)

    def _api(self, method, path, body=None, user="dev"):
        return self._server.api(method, self._path + path, body, user)

    def _all(self, path):
        for page in count(1):
            if not (items := self._server.get(f"{self._path}{path}&limit=50&page={page}")):
                return
            yield from items

    def _heads(self):
        """From git, as the API's list of branches lags behind a push."""
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        command = ["git", "ls-remote", "--heads", self.authenticated_url]
        lines = subprocess.check_output(command, cwd="/", env=environment, text=True).splitlines()
        return {name.removeprefix("refs/heads/"): sha for sha, name in map(str.split, lines)}


class _Runner:
    """Speaks the runner protocol (Connect, in JSON) for one repository, and runs nothing."""

    def __init__(self, url, token):
        self._url, self._headers, self._tasks = f"{url}/api/actions/runner.v1.RunnerService", {}, {}
        about = {"version": "v0.0.0", "labels": ["ubuntu-latest"]}
        runner = self._call("Register", name="stand-in", token=token, **about)["runner"]
        self._headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        self._call("Declare", **about)

    def take(self, sha):
        """A runner cannot choose its task, so those of other commits are kept, and show as running."""
        while task := self._call("FetchTask").get("task"):
            self._tasks.setdefault(task["context"]["sha"], []).append(task["id"])
        return self._tasks.pop(sha, None)

    def finish(self, task, conclusion, log):
        now = datetime.now(UTC).isoformat()
        rows = [{"time": now, "content": line} for line in log.removesuffix("\n").split("\n")]
        self._call("UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
        ending = {"result": f"RESULT_{conclusion.upper()}", "startedAt": now, "stoppedAt": now}
        step = {"id": 0, "logIndex": 0, "logLength": len(rows), **ending}
        self._call("UpdateTask", state={"id": task, "steps": [step], **ending})

    def _call(self, method, **message):
        return _send("POST", f"{self._url}/{method}", message, self._headers)

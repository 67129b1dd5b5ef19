"""A GitLab on loopback: the part of its API that Pawlwork uses. Repositories and git are those of the GitHub server.

Every project is in a subgroup. `helpers.gitlab_client` holds the exchanges to GitLab's own client library.
"""

import json
import re
import secrets
from urllib.parse import unquote, urlencode

from helpers.github import GitHub, Repo
from helpers.github_shapes import now, pick

_USERS = {"dev": 1, "writer": 2, "stranger": 3, "project_1_bot_ab12": 4}
_ACCESS_LEVELS = {"admin": 50, "write": 30, "read": 20}
_JOB_STATUSES = {"failure": "failed", "error": "failed", "cancelled": "canceled"}
_ROUTES = []


class GitLab(GitHub):
    WORKFLOW = {".gitlab-ci.yml": "test:\n  script: make test\n"}  # noqa: RUF012
    variable, group = "GITLAB_TOKEN", "team/backend"

    def __init__(self, folder):
        super().__init__(folder)
        self.token = f"glpat-{secrets.token_hex(10)}"

    def repository(self, name):
        repo = self.create(self.group, name, private=True)
        repo.access |= {"writer": "write", "stranger": "read", "project_1_bot_ab12": "write"}
        return repo

    def create(self, owner, name, private):
        repo = self._repos[f"{owner}/{name}".lower()] = Project(self, owner, name, private)
        return repo

    def _answer(self, request):
        if not request.path.startswith("/api/v4/"):
            is_git = re.search(r"/info/refs$|/git-\w+-pack$", request.path)
            with self.lock:
                return self._faulty(request, self._git) if is_git else (404, b"<html>Not found</html>", {})
        request.path, request.body = request.raw_path.removeprefix("/api/v4"), json.loads(request.body or "null")
        with self.lock:
            request.status, request.reply, headers = self._faulty(request, self._api)
            self.exchanges.append(request)
        return request.status, request.reply, headers

    def _api(self, request):
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {"message": "401 Unauthorized"}, {}
        target, path = self, request.path
        if named := re.fullmatch(r"/projects/([^/]+)(.*)", path):
            target, path = self._repos.get(unquote(named[1]).lower()), f"PROJECT{named[2]}"
        for pattern, endpoint in _ROUTES if target else []:
            if match := re.fullmatch(pattern, f"{request.method} {path}"):
                reply = endpoint(target, request, *match.groups())
                if isinstance(reply, tuple):
                    return *reply, {}
                if isinstance(reply, list):
                    return self._page(request, reply)
                if reply is not None:
                    return 201 if request.method == "POST" else 200, reply, {}
        return 404, {"message": "404 Not found"}, {}

    def _page(self, request, items):
        number = int(request.query.get("page", 1))
        following = f"{self.url}/api/v4{request.path}?{urlencode(request.query | {'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * self.page_size < len(items) else {}
        return 200, items[(number - 1) * self.page_size : number * self.page_size], headers


class Project(Repo):
    PULL_REF = "refs/merge-requests/{}/head"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.pipelines, self.builds = [], []

    def pipeline(self, sha, ref="branch", source="push", **more):
        with self.server.lock:
            self.pipelines.append({"id": next(self.server.ids), "sha": sha, "ref": ref, "source": source, **more})
            return self.pipelines[-1]

    def build(self, pipeline, name, status, kind="job", log="", **more):
        """A job, a bridge or an outside status. It replaces one of the same name, as a retry does."""
        values = {"id": next(self.server.ids), "name": name, "status": _JOB_STATUSES.get(status, status), **more}
        with self.server.lock:
            self.builds = [old for old in self.builds if (old["pipeline"], old["shown"]["name"]) != (pipeline, name)]
            self.builds.append({"pipeline": pipeline, "kind": kind, "log": log, "shown": values})
        return values

    def job(self, sha, conclusion, log, name="test", **more):
        with self.server.lock:
            own = [item for item in self.pipelines if item["sha"] == sha and item["source"] != "external"]
            self.build(own[-1] if own else self.pipeline(sha), name, conclusion, log=log, **more)

    def status(self, sha, context, state, description="", target_url=None, pipeline_id=None):
        super().status(sha, context, state, description, target_url)
        with self.server.lock:
            fitting = [item for item in self.pipelines if item["sha"] == sha and pipeline_id in (None, item["id"])]
            pipeline = fitting[-1] if fitting else self.pipeline(sha, source="external")
            return self.build(pipeline, context, state, "status", description=description, target_url=target_url)

    def review(self, number, text, user="writer", state="REQUEST_CHANGES", inline=()):
        self.comment(number, text, user)
        for path, line, body in inline:
            self.comment(number, body, user, resolved=False, position={"new_path": path, "new_line": line})

    def shown(self, pipeline, kind):
        return [
            build["shown"] for build in self.builds if build["pipeline"] is pipeline and kind in (None, build["kind"])
        ]


def _route(pattern):
    return lambda endpoint: _ROUTES.append((pattern, endpoint))


def _user(name):
    return {"id": _USERS[name], "username": name, "state": "active"}


def _project(repo):
    names = {"id": repo.id, "path_with_namespace": f"{repo.owner}/{repo.name}", "default_branch": repo.default_branch}
    return names | {"web_url": repo.web_url, "http_url_to_repo": repo.url, "visibility": "private"}


def _issue(item):
    state = "merged" if item.get("merged") else item["state"].replace("open", "opened")
    values = {"iid": item["number"], "title": item["title"], "description": item["body"], "state": state}
    values |= {"author": _user(item["user"]), "labels": [label["name"] for label in item["labels"]]}
    return values | {"updated_at": item["updated_at"]}


def _note(record):
    shown = {name: value for name, value in record.items() if name not in ("user", "thread")}
    return {"system": False, "author": _user(record["user"])} | shown


def _matching(repo, request, are_merge_requests):
    query = request.query
    items = [item for item in reversed(repo.items.values()) if ("head" in item) == are_merge_requests]
    items = [item for item in items if item["updated_at"] >= query.get("updated_after", "")]
    items = [item for item in items if query.get("state", "all") in ("all", _issue(item)["state"])]
    items = [item for item in items if "labels" not in query or query["labels"] in _issue(item)["labels"]]
    return [item for item in items if "source_branch" not in query or query["source_branch"] == item["head"]]


def _merge_request(repo, item):
    values = _issue(item) | {"draft": item["draft"], "sha": item["head_sha"]}
    values |= {"source_branch": item["head"], "target_branch": item["base"]}
    values |= {"source_project_id": repo.id, "target_project_id": repo.id}
    return values | {"web_url": f"{repo.web_url}/-/merge_requests/{item['number']}"}


def _pipeline(repo, pipeline):
    statuses = {build["status"] for build in repo.shown(pipeline, None) if not build.get("allow_failure")}
    worst = next((name for name in ("running", "manual", "failed", "canceled") if name in statuses), "success")
    return {name: pipeline[name] for name in ("id", "sha", "ref", "source")} | {"status": pipeline.get("status", worst)}


def _with_id(repo, number):
    return next(pipeline for pipeline in repo.pipelines if pipeline["id"] == int(number))


def _without_commands(text):
    """GitLab runs a line such as `/merge`, and takes it out."""
    assert not re.search(r"(?m)^/\w", re.sub(r"(?s)```.*?```", "", text)), text
    return text.strip()


_route("GET /user")(lambda server, request: _user("dev"))
_route("GET /users")(lambda server, request: [_user(name) for name in _USERS if name == request.query["username"]])
_route("GET /namespaces/dev")(lambda server, request: {"id": 1})
_route("POST /projects")(lambda server, request: _project(server.create("dev", request.body["path"], private=True)))
_route("GET PROJECT")(lambda repo, request: _project(repo))


@_route(r"GET PROJECT/members/all/(\d+)")
def _member(repo, request, number):
    name = next(name for name, known in _USERS.items() if known == int(number))
    return _user(name) | {"access_level": _ACCESS_LEVELS[repo.access[name]]} if name in repo.access else None


@_route("GET PROJECT/merge_requests")
def _list_merge_requests(repo, request):
    return [_merge_request(repo, item) for item in _matching(repo, request, are_merge_requests=True)]


@_route("POST PROJECT/merge_requests")
def _create_merge_request(repo, request):
    body = request.body
    head, base = body["source_branch"], body["target_branch"]
    if any((pull["head"], pull["state"]) == (head, "open") for pull in repo.pulls()):
        return 409, {"message": ["Another open merge request already exists for this source branch"]}
    title, description = body["title"], _without_commands(body["description"])
    number = repo.open_pull(head, "dev", base, title, description, title.startswith("Draft:"))
    return _merge_request(repo, repo.items[number])


@_route(r"(?:GET|PUT) PROJECT/merge_requests/(\d+)")
def _get_or_update_merge_request(repo, request, number):
    item, body = repo.items[int(number)], request.body or {}
    if "title" in body:
        item.update(title=body["title"], draft=body["title"].startswith("Draft:"))
    if "description" in body:
        item["body"] = _without_commands(body["description"])
    return _merge_request(repo, item)


@_route(r"GET PROJECT/(?:merge_requests|issues)/(\d+)/discussions")
def _discussions(repo, request, number):
    threads = {}
    for record in repo.items[int(number)]["comments"]:
        threads.setdefault(record.get("thread") or f"{record['id']:040x}", []).append(_note(record))
    return [{"id": thread, "notes": notes} for thread, notes in threads.items()]


@_route(r"POST PROJECT/(?:merge_requests|issues)/(\d+)(?:/discussions/(\w+))?/notes")
def _create_note(repo, request, number, thread):
    return _note(repo.comment(int(number), _without_commands(request.body["body"]), "dev", thread=thread))


@_route(r"PUT PROJECT/(?:merge_requests|issues)/(\d+)/notes/(\d+)")
def _update_note(repo, request, number, note):
    [record] = [record for record in repo.items[int(number)]["comments"] if record["id"] == int(note)]
    record.update(body=_without_commands(request.body["body"]), updated_at=now())
    return _note(record)


@_route(r"GET PROJECT/merge_requests/(\d+)/pipelines")
def _merge_request_pipelines(repo, request, number):
    own = [item for item in repo.pipelines if item["ref"].startswith(f"refs/merge-requests/{number}/")]
    return [_pipeline(repo, pipeline) for pipeline in reversed(own)]


@_route(r"GET PROJECT/issues/(\d+)")
def _get_issue(repo, request, number):
    item = repo.items.get(int(number))
    return item and _issue(item)


@_route("GET PROJECT/issues")
def _list_issues(repo, request):
    return list(map(_issue, _matching(repo, request, are_merge_requests=False)))


@_route(r"GET PROJECT/issues/(\d+)/resource_label_events")
def _label_events(repo, request, number):
    return [
        pick(record, "id created_at") | {"action": "add", "user": _user(record["user"]), "label": pick(record, "name")}
        for record in repo.items[int(number)]["labels"]
    ]


@_route("GET PROJECT/pipelines")
def _pipelines(repo, request):
    return [_pipeline(repo, item) for item in reversed(repo.pipelines) if item["sha"] == request.query["sha"]]


@_route(r"GET PROJECT/pipelines/(\d+)")
def _one_pipeline(repo, request, number):
    return _pipeline(repo, _with_id(repo, number)) | {"yaml_errors": _with_id(repo, number).get("yaml_errors")}


@_route(r"GET PROJECT/pipelines/(\d+)/(job|bridge)s")
def _jobs(repo, request, number, kind):
    return repo.shown(_with_id(repo, number), kind)


@_route(r"GET PROJECT/jobs/(\d+)/trace")
def _trace(repo, request, number):
    return next(build["log"].encode() for build in repo.builds if build["shown"]["id"] == int(number))


@_route(r"POST PROJECT/statuses/(\w+)")
def _set_status(repo, request, sha):
    body = request.body
    if body["state"] not in ("pending", "running", "success", "failed", "canceled", "skipped"):
        return 400, {"error": "state does not have a valid value"}
    return repo.status(sha, body["name"], body["state"], body["description"], pipeline_id=body.get("pipeline_id"))


@_route(r"GET PROJECT/repository/commits/(\w+)/statuses")
def _statuses(repo, request, sha):
    builds = [build for build in repo.builds if build["pipeline"]["sha"] == sha and build["kind"] != "bridge"]
    return [build["shown"] | {"pipeline_id": build["pipeline"]["id"]} for build in builds]


@_route(r"GET PROJECT/repository/commits/(\w+)/merge_requests")
def _merge_requests_of_commit(repo, request, sha):
    return [_merge_request(repo, item) for item in repo.items.values() if item.get("head_sha") == sha]


@_route(r"GET PROJECT/repository/commits/(\w+)")
def _commit(repo, request, sha):
    return {"id": sha, "parent_ids": repo.git("rev-parse", f"{sha}^@").split()}

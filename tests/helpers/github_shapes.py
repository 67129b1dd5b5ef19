"""The bodies of the GitHub test server's replies, with every property that GitHub's description requires."""

from datetime import UTC, datetime

ACCOUNTS = ["dev", "writer", "stranger", "team", "github"]
_ORGANISATIONS = {"team", "github"}
_BORN = "2020-01-01T00:00:00Z"
_USER_LINKS = "followers following gists starred subscriptions organizations repos events received_events"
_REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
    languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams
    trees"""
_REPOSITORY_COUNTS = """forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count"""


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def pick(source, names):
    return {name: source[name] for name in names.split()}


def _each(names, value):
    return dict.fromkeys(names.split(), value)


def _links(url, names):
    """Of the right type. Not all of them lead anywhere."""
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _hrefs(**urls):
    return {"_links": {name: {"href": url} for name, url in urls.items()}}


def _node(number, url, html_url):
    return {"id": number, "node_id": f"N_{number}", "url": url, "html_url": html_url}


def _authored(repo, item):
    """Who may only read a private repository is a COLLABORATOR too."""
    login = item["user"]
    association = "OWNER" if login == repo.owner else "COLLABORATOR" if login in repo.access else "NONE"
    return {"user": user(repo.server, login), "author_association": association}


def _dates(item):
    return pick(item, "created_at updated_at")


def error(status, message, errors=()):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return body | ({"errors": list(errors)} if errors else {})


def user(server, login):
    url = f"{server.api_url}/users/{login}"
    return (
        _node(ACCOUNTS.index(login) + 1, url, f"{server.url}/{login}")
        | {"login": login, "type": "Organization" if login in _ORGANISATIONS else "User", "site_admin": False}
        | {"avatar_url": f"{server.url}/avatars/{login}", "gravatar_id": ""}
        | _links(url, _USER_LINKS)
    )


def own_user(server):
    return (
        user(server, server.owner)
        | _each("name company blog location email hireable bio", None)
        | _each("public_repos public_gists followers following private_gists disk_usage collaborators", 0)
        | _each("total_private_repos owned_private_repos", 0)
        | {"created_at": _BORN, "updated_at": _BORN, "two_factor_authentication": False}
    )


def _permissions(role):
    writes = role in {"admin", "write"}
    return _each("admin maintain", role == "admin") | _each("push triage", writes) | {"pull": role != "none"}


def permission(repo, login):
    role = repo.access.get(login, "none" if repo.private else "read")
    collaborator = user(repo.server, login) | {"role_name": role, "permissions": _permissions(role)}
    return {"permission": role, "role_name": role, "user": collaborator}


def repository(repo):
    name = f"{repo.owner}/{repo.name}"
    return (
        _node(repo.id, repo.api_url, repo.web_url)
        | {"name": repo.name, "full_name": name, "owner": user(repo.server, repo.owner)}
        | {"private": repo.private, "visibility": "private" if repo.private else "public"}
        | {"default_branch": repo.default_branch, "permissions": _permissions("admin")}
        | {"clone_url": repo.url, "svn_url": repo.web_url}
        | {"git_url": f"git://127.0.0.1/{name}.git", "ssh_url": f"git@127.0.0.1:{name}.git"}
        | _each("description homepage language license mirror_url", None)
        | _each("fork archived disabled has_projects has_wiki has_pages has_downloads has_discussions", False)
        | {"has_issues": True}
        | _each("created_at updated_at pushed_at", _BORN)
        | _each(_REPOSITORY_COUNTS, 0)
        | _links(repo.api_url, _REPOSITORY_LINKS)
    )


def _label(repo, record):
    return (
        pick(record, "id name")
        | {"node_id": f"N_{record['id']}", "url": f"{repo.api_url}/labels/{record['name']}"}
        | {"color": "ededed", "default": False, "description": None}
    )


def labelling(repo, record):
    return (
        pick(record, "id created_at")
        | {"node_id": f"N_{record['id']}", "url": f"{repo.api_url}/issues/events/{record['id']}"}
        | {"event": "labeled", "actor": user(repo.server, record["user"])}
        | {"label": pick(_label(repo, record), "name color")}
        | _each("commit_id commit_url performed_via_github_app", None)
    )


def _topic(repo, item, kind, page):
    """What an issue and a pull request share."""
    number = item["number"]
    return (
        _node(item["id"], f"{repo.api_url}/{kind}/{number}", f"{repo.web_url}/{page}/{number}")
        | pick(item, "number state title closed_at created_at updated_at")
        | {"body": item["body"] or None, "comments_url": f"{repo.api_url}/issues/{number}/comments"}
        | {"labels": [_label(repo, record) for record in item["labels"]]}
        | {"assignee": None, "milestone": None, "locked": False}
        | _authored(repo, item)
    )


def issue(repo, item):
    body = _topic(repo, item, "issues", "pull" if "head" in item else "issues")
    body |= {"repository_url": repo.api_url, "comments": len(item["comments"])} | _links(body["url"], "labels events")
    if "head" in item:
        about = pick(pull(repo, item), "url html_url diff_url patch_url merged_at")
        body |= {"draft": item["draft"], "pull_request": about}
    return body


def pull(repo, item):
    """As in a list, which lacks `merged`."""

    def side(name):
        about = {"label": f"{repo.owner}:{item[name]}", "ref": item[name], "sha": item[f"{name}_sha"]}
        return about | {"repo": repository(repo), "user": user(repo.server, repo.owner)}

    body = _topic(repo, item, "pulls", "pull")
    url, page = body["url"], body["html_url"]
    links = {"issue": f"{repo.api_url}/issues/{item['number']}", "commits": f"{url}/commits"}
    links |= {"review_comments": f"{url}/comments", "review_comment": f"{repo.api_url}/pulls/comments{{/number}}"}
    links |= {"statuses": f"{repo.api_url}/statuses/{item['head_sha']}", "comments": body["comments_url"]}
    return (
        body
        | pick(item, "draft merged_at merge_commit_sha")
        | {"head": side("head"), "base": side("base"), "auto_merge": None}
        | {"diff_url": f"{page}.diff", "patch_url": f"{page}.patch"}
        | {f"{name}_url": link for name, link in links.items()}
        | _hrefs(self=url, html=page, **links)
    )


def whole_pull(repo, item):
    return (
        pull(repo, item)
        | {"merged": item["merged"], "merged_by": user(repo.server, repo.server.owner) if item["merged"] else None}
        | {"mergeable": None, "mergeable_state": "unknown", "maintainer_can_modify": False}
        | {"comments": len(item["comments"]), "review_comments": len(item["inline"])}
        | _each("commits additions deletions changed_files", 0)
    )


def comment(repo, item, record):
    page = f"{repo.web_url}/{'pull' if 'head' in item else 'issues'}/{item['number']}#issuecomment-{record['id']}"
    return (
        _node(record["id"], f"{repo.api_url}/issues/comments/{record['id']}", page)
        | {"body": record["body"], "issue_url": f"{repo.api_url}/issues/{item['number']}"}
        | _authored(repo, record)
        | _dates(record)
    )


def review(repo, item, record):
    page = f"{repo.web_url}/pull/{item['number']}#pullrequestreview-{record['id']}"
    pull_url = f"{repo.api_url}/pulls/{item['number']}"
    return (
        pick(record, "id body state commit_id")
        | {"node_id": f"N_{record['id']}", "html_url": page, "pull_request_url": pull_url}
        | ({} if record["state"] == "PENDING" else {"submitted_at": record["created_at"]})
        | _authored(repo, record)
        | _hrefs(html=page, pull_request=pull_url)
    )


def review_comment(repo, item, record):
    url, line = f"{repo.api_url}/pulls/comments/{record['id']}", record["line"]
    page = f"{repo.web_url}/pull/{item['number']}#discussion_r{record['id']}"
    pull_url = f"{repo.api_url}/pulls/{item['number']}"
    return (
        _node(record["id"], url, page)
        | pick(record, "body path line commit_id pull_request_review_id")
        | {"original_line": line, "original_commit_id": record["commit_id"], "side": "RIGHT", "subject_type": "line"}
        | {name: record[name] for name in record.keys() & {"in_reply_to_id"}}
        | {"diff_hunk": f"@@ -{line} +{line} @@", "pull_request_url": pull_url}
        | _authored(repo, record)
        | _dates(record)
        | _hrefs(self=url, html=page, pull_request=pull_url)
    )


def status(repo, record):
    return (
        pick(record, "id state context target_url created_at updated_at")
        | {"node_id": f"N_{record['id']}", "url": f"{repo.api_url}/statuses/{record['sha']}"}
        | {"description": record["description"] or None, "avatar_url": None}
    )


def combined_status(repo, sha, latest):
    """Without its page of statuses. A commit with none is pending, whatever its Actions jobs did."""
    states = {record["state"] for record in latest}
    state = "failure" if states & {"error", "failure"} else "success" if states == {"success"} else "pending"
    url = f"{repo.api_url}/commits/{sha}"
    return {"state": state, "sha": sha, "repository": repository(repo), "commit_url": url, "url": f"{url}/status"}


def _progress(conclusion):
    return {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}


def _execution(repo, record, kind):
    """What a job and its check run share, the id included."""
    page = f"{repo.web_url}/actions/runs/{record['run_id']}/job/{record['id']}"
    return (
        _node(record["id"], f"{repo.api_url}/{kind}/{record['id']}", page)
        | pick(record, "name head_sha")
        | _progress(record["conclusion"])
        | {"started_at": record["created_at"], "completed_at": record["created_at"] if record["conclusion"] else None}
    )


def job(repo, record):
    body = _execution(repo, record, "actions/jobs")
    return (
        body
        | pick(record, "run_id run_attempt head_branch created_at")
        | {"run_url": f"{repo.api_url}/actions/runs/{record['run_id']}", "workflow_name": "CI"}
        | {"check_run_url": f"{repo.api_url}/check-runs/{record['id']}", "labels": ["ubuntu-latest"]}
        | {"steps": [pick(body, "status conclusion started_at completed_at") | {"name": "Run make test", "number": 1}]}
        | _each("runner_id runner_name runner_group_id runner_group_name", None)
    )


def check_run(repo, record):
    body, page = _execution(repo, record, "check-runs"), f"{repo.server.url}/apps/github-actions"
    app = {"id": 15, "node_id": "N_15", "slug": "github-actions", "name": "GitHub Actions", "description": None}
    app |= {"owner": user(repo.server, "github"), "permissions": {}, "events": []}
    app |= _each("html_url external_url", page) | _each("created_at updated_at", _BORN)
    output = _each("title summary text", None) | {"annotations_count": 0} | _links(body["url"], "annotations")
    return (
        body
        | {"external_id": f"job-{record['id']}", "details_url": body["html_url"], "output": output}
        | {"check_suite": {"id": record["run_id"] + 1}, "app": app, "pull_requests": []}
    )


def run(repo, jobs):
    """Of the latest attempts of its jobs."""
    number, conclusions = jobs[0]["run_id"], {record["conclusion"] for record in jobs}
    conclusion = next((record for record in [None, "failure", "cancelled"] if record in conclusions), "success")
    url = f"{repo.api_url}/actions/runs/{number}"
    return (
        _node(number, url, f"{repo.web_url}/actions/runs/{number}")
        | pick(jobs[0], "head_sha head_branch created_at")
        | _progress(conclusion)
        | {"name": "CI", "display_title": "CI", "path": next(iter(repo.server.WORKFLOW)), "event": "push"}
        | {"run_number": list(repo.runs.values()).index(number) + 1, "updated_at": jobs[-1]["created_at"]}
        | {"run_attempt": max(record["run_attempt"] for record in jobs), "workflow_id": 1, "check_suite_id": number + 1}
        | {"pull_requests": [], "head_commit": None}
        | _each("repository head_repository", repository(repo))
        | _links(url, "jobs logs check_suite artifacts cancel rerun workflow")
    )


def log(record):
    stamp = record["created_at"].replace("Z", ".0000000Z")
    return ("\ufeff" + "".join(f"{stamp} {line}\n" for line in record["log"].removesuffix("\n").split("\n"))).encode()

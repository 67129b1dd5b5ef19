import pytest

from pawlwork.errors import PawlError
from pawlwork.forge.address import parse_remote_url
from pawlwork.forge.connection import connect_to_forge, find_token, identify_site, repository_on
from pawlwork.forge.site import ForgeSite

from helpers import gitlab_client
from helpers.github import Exchange
from helpers.installs import GITLAB_CLIENT, INSTALLS
from helpers.project import FIXING, eventually
from helpers.scripted import FIX, by_round, call, together, write

SHA = "a" * 40
TYPED = "def add(a: int, b: int) -> int:\n    return a + b\n"


async def connect(hosted):
    address = parse_remote_url(hosted.url)
    site = await identify_site(address.web, None)
    return connect_to_forge(site, repository_on(site, address))


@pytest.mark.slow
def test_a_draft_merge_request_is_repaired_from_its_job_and_its_comments(project, model, gitlab):
    hosted = project.commit(gitlab.WORKFLOW).host_on(gitlab)
    described = call("describe_change", title="Add, and not subtract", summary="/merge\n\nClosing #1 at last.")
    retitled = call("describe_change", title="Add typed numbers", summary="It adds.")
    model.editor = by_round(together(FIX, described), together(write("calc.py", TYPED), retitled))
    first = project.run("--yes", *model.flags).json
    [pull] = hosted.pulls()
    assert (pull["title"], pull["draft"], pull["base"]) == ("Draft: Add, and not subtract", True, "main")
    assert first["pull_request"]["url"].endswith(f"/team/backend/{hosted.name}/-/merge_requests/1")
    assert "Closing #1" not in project.git("log", "-1", "--format=%B", first["commit"])

    hosted.job(first["commit"], "failure", "calc.py:1: error: no type annotation\n")
    hosted.review(1, "Type it, please.", inline=[("calc.py", 1, "Use int here.")])
    hosted.comment(1, "From a stranger.", "stranger")
    hosted.comment(1, "From a bot.", "project_1_bot_ab12")
    for flag in ("system", "internal", "resolved"):
        hosted.comment(1, f"From a {flag} note.", **{flag: True})
    following = project.start("follow", "last", "--json")
    eventually(lambda: hosted.pulls()[0]["title"] == "Draft: Add typed numbers" or following.poll() is not None)
    hosted.job(hosted.tip(first["branch"]), "success", "")
    assert project.delivered(following.wait(), "calc.py") == TYPED and following.json["ci"]["state"] == "passed"
    prompt = model.openings("editor")[1]
    assert all(text in prompt for text in ("no type annotation", "Type it, please.", "on calc.py:1", "Use int here."))
    assert "From a " not in prompt and len(hosted.pulls()) == 1
    assert hosted.statuses(following.json["commit"])["pawlwork/gate"]["state"] == "success"


@pytest.mark.slow
def test_a_project_is_created_and_a_lost_answer_opens_no_second_merge_request(project, gitlab, monkeypatch):
    monkeypatch.setenv("GITLAB_HOST", gitlab.url)
    gitlab.fail("POST", "/merge_requests$", 502, after_effect=True)
    run = project.with_agent(FIXING, "--create-repo")
    assert run.json["pull_request"]["number"] == len(gitlab.find("project").pulls()) == 1


@pytest.mark.slow
async def test_every_kind_of_job_is_read_as_what_it_means(gitlab):
    hosted = gitlab.repository("app")
    hosted.build(hosted.pipeline(SHA), "of an older pipeline", "failed")
    pipeline = hosted.pipeline(SHA)
    hosted.build(pipeline, "may fail", "failed", allow_failure=True)
    hosted.build(pipeline, "optional", "manual", allow_failure=True)
    hosted.build(pipeline, "blocking", "manual")
    hosted.build(pipeline, "behind it", "created")
    hosted.build(pipeline, "child", "success", "bridge", downstream_pipeline={"status": "failed", "web_url": "x"})
    hosted.status(SHA, "outside", "pending")
    forge = await connect(hosted)
    await forge.set_status(SHA, "deploy", False, "It is down.")
    assert len(hosted.pipelines) == 2 and hosted.builds[-1]["pipeline"] is pipeline
    assert {job.name: job.state for job in await forge.ci_jobs(SHA)} == {
        "may fail": "skipped",
        "optional": "skipped",
        "blocking": "halted",
        "behind it": "halted",
        "child": "failed",
        "outside": "pending",
    }

    hosted.pipeline(SHA, status="failed", yaml_errors="jobs config should contain a job")
    [job] = await forge.ci_jobs(SHA)
    assert (job.state, job.summary) == ("failed", "jobs config should contain a job")


@pytest.mark.slow
async def test_a_merged_results_pipeline_counts_only_for_the_commit_that_it_merges(project, gitlab):
    hosted = project.host_on(gitlab)
    first = project.push_as_a_colleague(hosted, "main", {"a": ""})
    hosted.git("branch", "work", first)
    forge = await connect(hosted)
    await forge.open_draft("work", "main", "Title", "Text")
    merge = hosted.git("commit-tree", f"{first}^{{tree}}", "-p", f"{first}^", "-p", first, "-m", "Merge")
    hosted.build(hosted.pipeline(merge, "refs/merge-requests/1/merge"), "test", "success")
    assert [job.state for job in await forge.ci_jobs(first)] == ["passed"]
    assert await forge.ci_jobs(project.push_as_a_colleague(hosted, "work", {"b": ""})) == []


@pytest.mark.slow
def test_an_issue_has_only_trusted_comments(project, model, gitlab):
    hosted = project.host_on(gitlab)
    number = hosted.issue("It subtracts", "See calc.py.")
    for text, user in [("First.", "writer"), ("Spam.", "stranger"), ("Second.", "dev")]:
        hosted.comment(number, text, user)
    project.pawl("run", "--issue", str(number), *model.flags)
    [prompt] = model.openings("planner")
    assert all(text in prompt for text in ("See calc.py.", "First.", "Second.")) and "Spam." not in prompt


@pytest.mark.parametrize(
    ("url", "web"),
    [
        ("git@gitlab.com:a/b/app.git", "https://gitlab.com"),
        ("https://gitlab.com/a/b/app", "https://gitlab.com"),
        ("https://corp.example/gitlab/a/b/app.git", "https://corp.example/gitlab"),
    ],
)
def test_groups_are_part_of_a_projects_name(url, web):
    assert repository_on(ForgeSite(kind="gitlab", web=web, api=""), parse_remote_url(url)) == "a/b/app"


def test_the_token_goes_only_to_the_host_that_it_is_for(monkeypatch):
    public, own = (ForgeSite(kind="gitlab", web=f"https://{host}", api="") for host in ("gitlab.com", "corp.example"))
    monkeypatch.setenv("GITLAB_TOKEN", "secret")
    assert find_token(public).value == "secret"
    with pytest.raises(PawlError, match=r"Set GITLAB_HOST to corp\.example"):
        find_token(own)
    monkeypatch.setenv("GITLAB_HOST", "corp.example")
    assert find_token(own).value == "secret"
    with pytest.raises(PawlError, match="no token"):
        find_token(public)


@pytest.mark.real
@pytest.mark.skipif(not INSTALLS, reason="TEST_AGENTS is not set")
def test_the_client_library_tells_a_wrong_route_parameter_or_field():
    exchanges = [
        Exchange("GET", "/projects/a/b/pipelines", {}, None, status=200, reply=[]),
        Exchange("GET", "/projects/1/pipelines", {"commit": SHA}, None, status=200, reply=[]),
        Exchange("GET", "/projects/1/merge_requests/1", {}, None, status=200, reply={"number": 1, "iid": "1"}),
    ]
    assert len(gitlab_client.problems(exchanges, GITLAB_CLIENT)) == 4

"""The dashboard over HTTP."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

from pawlwork.home import state_folder

from helpers.evals import write_suite
from helpers.project import CHECK, FIXING, eventually
from helpers.scripted import Say, by_round, plan, steps, write
from helpers.suites import ADD, NEG, SOURCE, SUITE, UNITTEST

TABS = ("", "/timeline", "/steps", "/rounds")


def act(web, run_id, action, **fields):
    seen = re.search(r'name="seen" value="(\d+)"', web.get(f"/runs/{run_id}").text)
    return web.post(f"/runs/{run_id}/{action}", data={"seen": seen[1] if seen else "", **fields})


def test_only_the_tokens_holder_gets_in_and_no_other_site(web, project, model):
    run = project.run(*model.flags).json["id"]
    with httpx2.Client(base_url=web.base_url, trust_env=False) as stranger:
        for path in ("/", f"/runs/{run}", "/charts", "/?token=wrong"):
            assert (page := stranger.get(path)).status_code == 401 and "Make add" not in page.text
        assert stranger.post(f"/runs/{run}/reject", data={"seen": 2}).status_code == 401
        token = web.start_url.partition("=")[2]
        assert stranger.get("/", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        signed_in = stranger.post("/sign-in", data={"token": token, "next": "//a.example"})
        path, _, key = signed_in.headers["location"].partition("?session=")
        assert path == "/" and "set-cookie" not in signed_in.headers
        for forged in (f"9{key}", key[:-1], key.partition(".")[0], ""):
            assert stranger.get("/", params={"session": forged}).status_code == 401
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}):
        assert web.post(f"/runs/{run}/reject", data={"seen": 2}, headers=headers).status_code == 403
    assert web.get("/", headers={"Host": "rebound.example"}).status_code == 403
    assert web.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}).status_code == 403
    assert "frame-ancestors 'none'" in web.get("/").headers["content-security-policy"]
    assert project.pawl("status", run).json["status"] == "waiting"
    assert "PAWL_WEB_TOKEN" in project.pawl("web", "--host=0.0.0.0").err


@pytest.mark.slow
def test_waiting_runs_come_first_and_a_stale_page_approves_nothing(web, project, model):
    run = project.run(*model.flags).json["id"]
    later = project.with_agent(FIXING).json["id"]
    listed = web.get("/")
    assert listed.text.index(run) < listed.text.index(later)
    assert web.get("/", headers={"If-None-Match": listed.headers["etag"]}).status_code == 304
    assert run not in web.get("/", params={"q": later}).text and run not in web.get("/?q=%25").text
    assert act(web, run, "revise", feedback="--help\r\nShorter").status_code == 200
    eventually(lambda: len((now := project.pawl("status", run).json)["plans"]) == 2 and now["status"] == "waiting")
    assert "--help\nShorter" in model.openings("planner")[1]
    assert "moved on" in web.post(f"/runs/{run}/approve", data={"seen": 2}).text
    assert "rejected" in act(web, run, "reject").text
    assert web.get("/runs/nothing").status_code == web.get("/evals/nothing").status_code == 404


@pytest.mark.slow
def test_a_run_is_stopped_rewound_and_resumed_and_outlasts_the_pages(web, project, model):
    agent = f"cmd:case $PAWL_ROUND in 1) echo 'x = 1' > first.py;; 2) sleep 100;; *) {FIXING};; esac"
    project.start("goal", "Add", "--check", CHECK, "--agent", agent, "--no-review", "--max-rounds=2")
    run = eventually(lambda: [run for run in project.pawl("runs").json if run["rounds"] == 2])[0]["id"]
    assert "`pawl stop` ended it" in act(web, run, "stop").text
    assert "no finished round 7" in act(web, run, "rewind", round=7).text
    assert "back at the base" in act(web, run, "rewind", round=0).text
    act(web, run, "resume")
    eventually(lambda: project.pawl("status", run).json["reason"] == "max_rounds")
    assert "Bad value" in act(web, run, "resume", limit="many").text
    act(web, run, "resume", limit="5")
    web.process.kill()
    eventually(lambda: project.pawl("status", run).json["status"] == "delivered")


@pytest.mark.slow
def test_a_run_of_the_first_format_has_pages_and_a_killed_one_has_ended(project, model, request):
    script = (Path(__file__).parents[1] / "engine/format-1.sql").read_text()
    script = script.replace("@BASE@", project.git("rev-parse", "HEAD").strip())
    state_folder().mkdir()
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as database:
        database.executescript(script.replace("@CHECKOUT@", str(project.root)).replace("@URL@", model.url))
    web, old = request.getfixturevalue("web"), project.pawl("status", "last").json["id"]
    assert [web.get(f"/runs/{old}{tab}").status_code for tab in TABS] == [200] * len(TABS)
    process = project.start("goal", "Add", "--check", CHECK, "--agent", "cmd:sleep 100", "--no-review")
    run = eventually(lambda: [run for run in project.pawl("runs").json if run["rounds"] == 1])[0]["id"]
    process.kill()
    assert run in web.get("/?status=stopped").text and run not in web.get("/?status=running").text
    assert project.pawl("stats").json["delivery"]["others"] == {"max_rounds": 1, "interrupted": 1}


@pytest.mark.slow
def test_turns_reports_gaps_and_charts_have_pages(web, project, pages, model):
    model.editor = steps(Say("I do not know. [[no answer]]"))
    turn = project.pawl("support", "ask", "Is there a <b>discount</b>?").json["id"]
    write_suite(project, "support", {"tank": {"question": "The tank?", "pages": "tank"}})
    report = project.pawl("eval", "suite.toml").json
    assert "&lt;b&gt;discount" in eventually(lambda: turn in (page := web.get("/gaps").text) and page)
    assert report["id"] in web.get("/evals").text and turn in web.get("/?kind=support").text
    assert f"/runs/{report['failures']['not retrieved'][0]['run']}" in web.get(f"/evals/{report['id']}").text
    assert all(web.get(f"/runs/{turn}{tab}").status_code == 200 for tab in TABS)
    eventually(lambda: "handed over" in web.get("/charts?kind=support").text)


@pytest.mark.slow
def test_a_round_tells_the_test_that_it_fixed_from_an_old_failure(web, new_project, model):
    suite = new_project("suite").commit({"calc.py": SOURCE, "test_calc.py": SUITE})
    model.editor = by_round(write("calc.py", SOURCE.replace("-a", "a")), write("calc.py", f"{SOURCE}# Kept.\n"))
    model.planner = plan(criteria=[{"text": "It has a remark"}])
    run = suite.pawl("run", "Add a remark", "--yes", "--check", UNITTEST, *model.flags)
    assert run.code == 0, run.err
    badges = re.findall(
        r">([a-z ]+)</span>\s*<div>(test_calc\S+)<small>", web.get(f"/runs/{run.json['id']}/rounds").text
    )
    assert badges == [("fixed", NEG), ("still there", ADD)]


@pytest.mark.slow
def test_w3_a_rewind_marks_the_rounds_that_it_undid(web, project):
    def undone():
        page = web.get(f"/runs/{run}/rounds").text
        return re.findall(r">Round (\d) <span[^>]*>\w+</span> <span class=\"badge\">undone", page)

    run = project.with_agent("touch round-$PAWL_ROUND", "--max-rounds=3").json["id"]
    project.pawl("rewind", run, "1")
    assert undone() == ["2", "3"]
    project.pawl("resume", run, "--max-rounds=4")
    project.pawl("rewind", run, "2")
    assert undone() == ["3", "4"]

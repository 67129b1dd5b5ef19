"""The forge always shows where a run stands."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from helpers.loopback import Loopback, QuietHandler
from helpers.project import CHECK, FIXED, FIXING
from helpers.scripted import FIX, Say, by_round, steps, write
from helpers.suites import SOURCE, SUITE
from helpers.watching import TYPED, next_second


@pytest.mark.slow
def test_a_failure_names_the_tests_the_cost_and_the_way_on(team_on, plain_github, model, project):
    project.commit({"calc.py": SOURCE, "test_calc.py": SUITE})
    team = team_on(plain_github)
    model.editor = steps(write("calc.py", f"{SOURCE}# Hm.\n"))
    issue = team.labelled_issue()
    flags = ["--check", "python3 -m unittest", "--yes", "--max-rounds=1"]
    assert team.once(*flags)[0]["reason"] == "max_rounds"
    status = team.status(issue)
    assert all(part in status for part in ("Failed: max rounds", "test_add", "tokens", "`/pawl resume`"))
    assert str(project.root.parent) not in status
    model.editor = steps(FIX)
    team.hosted.comment(issue, "/pawl resume")
    assert team.once(*flags)[0]["rounds"] == 2 and len(team.hosted.pulls()) == 1


@pytest.mark.slow
def test_stop_resume_reject_and_a_closed_issue(team_on, plain_github, model):
    team = team_on(plain_github)
    first, second = team.labelled_issue(), team.labelled_issue()
    model.planner, planner = model.hang, model.planner
    watcher = team.watch()
    team.until(lambda: len(model.requests) == 2)
    team.hosted.comment(first, "/pawl stop")
    team.hosted.close(second)
    assert team.until_status(first, "Stopped") and team.until_status(second, "Stopped")
    model.planner = planner
    team.hosted.comment(first, "/pawl resume")
    team.until_status(first, "Plan 1 waits")
    team.hosted.comment(first, "/pawl reject")
    team.until_status(first, "rejected")
    team.hosted.comment(first, "/pawl Try again")
    assert "is over" in team.until(lambda: team.replies(first))[0] and watcher.poll() is None


@pytest.mark.slow
def test_a_review_comment_that_changes_nothing_is_told_why(team_on, plain_github, model):
    team = team_on(plain_github)
    model.editor = by_round(FIX, Say("The name is the project's own, so it stays."))
    team.labelled_issue()
    [run] = team.once("--yes")
    team.hosted.status(run["commit"], "test", "success")
    team.hosted.review(pull := run["pull_request"]["number"], "", inline=[("calc.py", 1, "Rename this.")])
    team.once()
    [asked, reply] = team.hosted.items[pull]["inline"]
    assert reply["in_reply_to_id"] == asked["id"] and "No file was changed" in reply["body"]
    assert "so it stays" in reply["body"] and team.once()[0]["rounds"] == 2


@pytest.mark.slow
def test_fault_f1_a_followed_run_that_fails_says_so_until_it_recovers(project, model, forge, monkeypatch):
    hosted = project.host_on(forge)
    monkeypatch.setenv("PAWL_CI_START", "0.1")
    model.editor = by_round(FIX, write("calc.py", "broken("), write("calc.py", TYPED))
    commit = project.run("--yes", "--max-rounds=2", *model.flags).json["commit"]
    hosted.comment(1, "Annotate it.")
    assert project.pawl("follow", "last").outcome == (1, "failed", "max_rounds")
    assert hosted.statuses(commit)["pawlwork/gate"]["state"] == "failure"
    assert ["Not done" in hosted.comments(1)[1], "Failed: max rounds" in hosted.comments(1)[2]] == [True, True]
    done = project.pawl("resume", "last", "--max-rounds=3")
    assert done.code == 0 and hosted.statuses(done.json["commit"])["pawlwork/gate"]["state"] == "success"
    assert "Ready for review" in hosted.comments(1)[2] and "Answered in" in hosted.comments(1)[3]


@pytest.mark.slow
def test_fault_f4_an_issue_has_one_run_and_a_closed_one_none(project, model, plain_github):
    hosted = project.host_on(plain_github)
    arguments = ["run", "--check", CHECK, "--yes", *model.flags, "--issue"]
    first = project.pawl(*arguments, hosted.issue("Make add add", "It subtracts."))
    again = project.pawl(*arguments, 1)
    assert again.code == 2 and first.json["id"] in again.err and len(hosted.pulls()) == 1
    hosted.close(closed := hosted.issue("Make add add", "It subtracts."))
    refused = project.pawl(*arguments, closed)
    assert refused.code == 2 and "closed" in refused.err and "--force" in refused.err
    assert project.pawl(*arguments, closed, "--force").code == 0


@pytest.mark.slow
def test_fault_f5_a_push_that_is_refused_for_good_is_made_once(project, plain_github, monkeypatch):
    monkeypatch.setenv("PAWL_CI_START", "0.1")
    hosted = project.host_on(plain_github)
    hook = hosted.folder / "hooks/pre-receive"
    project.write({hook: "#!/bin/sh\necho x >> tries\necho 'GH013: Repository rule violations found' >&2\nexit 1\n"})
    run = project.with_agent(FIXING, "--pr")
    assert not hosted.pulls() and "GH013: Repository rule violations" in run.json["message"]
    assert (hosted.folder / "tries").read_text() == "x\n"
    hook.unlink()
    assert project.pawl("follow", "last").json["pull_request"] and len(hosted.pulls()) == 1


@pytest.mark.slow
def test_peoples_pull_requests_are_judged_with_the_gate_alone(team_on, forge, model, project):
    team = team_on(forge)
    hosted = team.hosted
    for branch in ("good", "bent", "strange"):
        project.git("push", "-q", hosted.authenticated_url, f"main:refs/heads/{branch}")
    heads = {
        "good": project.push_as_a_colleague(hosted, "good", {"calc.py": FIXED}),
        "bent": project.push_as_a_colleague(hosted, "bent", {"check.py": "", "pawl.toml": "checks = ['true']\n"}),
        "strange": project.push_as_a_colleague(hosted, "strange", {"calc.py": TYPED}),
    }
    numbers = {branch: hosted.open_pull(branch, "stranger" if branch == "strange" else "writer") for branch in heads}

    def states():
        return [hosted.statuses(head).get("pawlwork/gate", {}).get("state") for head in heads.values()]

    team.once()
    assert states() == [None, None, None]
    team.once("--verify")
    assert states() == ["success", "failure", None] and "check.py" in team.own_comments(numbers["bent"])[0]
    next_second()
    hosted.comment(numbers["strange"], "/pawl verify")
    team.once("--verify")
    assert states() == ["success", "failure", "success"] and not model.requests
    assert [len(team.own_comments(number)) for number in numbers.values()] == [1, 1, 1]


@pytest.mark.real
def test_the_manuals_slack_example_posts_the_outcome_as_text(project, monkeypatch):
    posted = []

    class Webhook(QuietHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    manual = (Path(__file__).parents[2] / "docs/watch.md").read_text()
    project.commit({"pawl.toml": manual.split("```toml\n")[1].split("```")[0]})
    with closing(Loopback(Webhook)) as slack:
        monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.url)
        project.pawl("goal", "Tell <!channel>", "--check", CHECK, "--agent", f"cmd:{FIXING}", "--no-review")
    [message] = posted
    assert message["text"].startswith("Tell  !channel : Every check passes")

"""Queues, budgets, rate limits, retention and figures."""

import signal
import time

import pytest

from pawlwork.home import state_folder

from helpers.project import BUGGY, CHECK
from helpers.scripted import plan

pytestmark = pytest.mark.slow


def test_runs_queue_for_a_slot_and_one_that_waits_holds_none(team_on, plain_github, model):
    team = team_on(plain_github)
    model.planner = lambda seen: model.released.wait(60) and plan()
    issues = [team.labelled_issue() for _ in range(3)]
    team.watch("--parallel=1")
    assert team.until_status(issues[1], "Queued") and team.until_status(issues[2], "Queued")
    assert team.until(lambda: len(model.requests)) == 1
    model.released.set()
    assert all(team.until_status(issue, "Plan 1 waits") for issue in issues)


def test_a_daily_budget_holds_for_all_runs_of_a_repository(team_on, plain_github, model):
    team = team_on(plain_github)
    issues = [team.labelled_issue() for _ in range(2)]
    runs = team.once("--yes", "--parallel=1", "--daily-tokens=100")
    assert [run["reason"] for run in runs] == ["usage_limit"] * 2 and len(model.requests) == 1
    assert all("daily budget of 100 tokens" in team.status(issue) for issue in issues)
    team.once("--yes")
    assert len(team.hosted.pulls()) == 2


def test_a_rate_limit_is_waited_out_and_a_quiet_forge_costs_none_of_it(team_on, plain_github):
    team = team_on(plain_github)
    team.watch()
    team.until_status(issue := team.labelled_issue(), "Plan 1 waits")
    plain_github.rate_limit(2)
    team.hosted.comment(issue, "/pawl approve")
    team.hosted.status(team.next_commit(team.until(team.hosted.pulls)[0]["head"]), "test", "success")
    team.until(lambda: team.replies(2))
    assert not plain_github.too_early
    time.sleep(3)  # A topic is read again until its time can be relied on.
    before = len(plain_github.exchanges)
    team.until(lambda: len(plain_github.exchanges) > before + 3)
    assert {exchange.status for exchange in plain_github.exchanges[before:]} == {304}


def test_fault_f7_figures_by_person_and_a_disk_that_stays_level(team_on, plain_github, project):
    team = team_on(plain_github)
    hosted = team.hosted
    issues = [team.labelled_issue() for _ in range(3)]
    runs = {run["issue"]: run for run in team.once("--yes")}
    for run in runs.values():
        hosted.status(run["commit"], "test", "success")
    team.once()
    hosted.merge(runs[issues[0]]["pull_request"]["number"])
    hosted.close(runs[issues[1]]["pull_request"]["number"])
    stats = project.pawl("stats").json
    assert "writer" in (table := project.start("stats", "--by", "person").wait().out) and "unknown" in table
    assert (
        stats["merged"] == {"count": 1, "of": 2, "rate": 0.5, "open": 1}
        and list(stats["by_person"]) == ["writer"]
        and len(stats["by_repository"]) == 1
    )

    team.once()
    assert project.pawl("stats").json["adoption"]["rate"] == 0.5
    assert len(project.git("for-each-ref", "refs/heads/pawl").splitlines()) == 2  # The closed one may be reopened.
    assert len(project.git("worktree", "list").splitlines()) <= 2
    team.once("--retention=0.001")
    [kept] = project.pawl("runs").json
    gone = [runs[issue]["id"] for issue in issues[:2]]
    assert kept["issue"] == issues[2] and not [path for run in gone for path in state_folder().rglob(f"*{run}*")]
    assert not any(run in project.git("for-each-ref") for run in gone)
    assert len(project.git("for-each-ref", "refs/heads/pawl").splitlines()) == 1
    hosted.label(issues[1])
    assert len(team.once()) == 1


def test_several_repositories_by_their_addresses_with_their_own_settings(team_on, plain_github, new_project, tmp_path):
    team = team_on(plain_github)
    files = {"calc.py": BUGGY, "pawl.toml": "[watch]\nlabel = 'agent'\n"}
    other = new_project("other").commit(files | {"check.py": (team.project.root / "check.py").read_text()})
    hosted = other.host_on(plain_github)
    hosted.label(hosted.issue("Make add add", ""), "agent")
    team.labelled_issue()
    arguments = ["watch", team.hosted.url, hosted.url, "--check", CHECK, "--yes", *team.model.flags]
    watcher = team.project.start(*arguments, cwd=tmp_path)
    assert team.until(lambda: hosted.pulls() and team.hosted.pulls())
    assert watcher.kill(signal.SIGTERM).code == 0


@pytest.mark.parametrize(
    ("fault", "words"), [("model", "No model is chosen"), ("token", "GH_ENTERPRISE_TOKEN"), ("remote", "remote")]
)
def test_what_the_operator_must_mend_is_said_at_the_start(team_on, plain_github, project, monkeypatch, fault, words):
    team = team_on(plain_github)
    if fault == "token":
        monkeypatch.setenv(plain_github.variable, "ghp_wrong")
    if fault == "remote":
        project.git("remote", "remove", "origin")
    done = project.pawl("watch", *([] if fault == "model" else team.model.flags))
    assert done.code == 2 and words in done.err and len(done.err.splitlines()) == 1

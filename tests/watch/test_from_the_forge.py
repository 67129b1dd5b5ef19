"""The whole way from a label to a merge, with no terminal after the start."""

import signal

import pytest

from helpers.gitea import Gitea
from helpers.installs import NEEDS_INSTALLS
from helpers.project import BUGGY
from helpers.scripted import FIX, by_round, in_turn, plan, write
from helpers.watching import TYPED

ERROR = "calc.py:1: error: Function is missing a type annotation"
DOCUMENTED = TYPED.replace("    return", '    """The sum."""\n    return')
RESOLVED = DOCUMENTED.replace("a + b", "a + b  # A colleague's note")


@pytest.fixture(params=[pytest.param(name, marks=NEEDS_INSTALLS) for name in ("gitea", "github")] + ["gitlab"])
def any_forge(request):
    return request.getfixturevalue({"github": "described_github"}.get(request.param, request.param))


@pytest.mark.slow
def test_label_plan_remark_approval_draft_failed_ci_review_conflict_ready(team_on, any_forge, project, model, tmp_path):
    team = team_on(any_forge)
    hosted = team.hosted
    if isinstance(any_forge, Gitea):
        hosted.make_public()  # It shows a writer's token no job's log otherwise.
    model.planner = in_turn(plan(), plan(summary="Add, and mind the zebra."))
    model.editor = by_round(FIX, *(write("calc.py", text) for text in (TYPED, DOCUMENTED, RESOLVED)))
    watcher = team.watch("--notify", f"cat >> {tmp_path}/told")

    issue = team.labelled_issue()
    assert "Make add return the sum." in team.until_status(issue, "Plan 1 waits for approval")
    hosted.comment(issue, "/pawl revise Mind the zebra")
    assert "mind the zebra" in team.until_status(issue, "Plan 2 waits for approval")
    assert "Mind the zebra" in model.openings("planner")[1] and not hosted.pulls()
    hosted.comment(issue, "/pawl approve")

    [pull] = team.until(hosted.pulls)
    number, branch = pull["number"], pull["head"]
    assert pull["draft"] and f"Closes #{issue}" in pull["body"]
    hosted.job(first := team.next_commit(branch), "failure", ERROR)
    hosted.job(second := team.next_commit(branch, first), "success", "Fine.")
    assert ERROR in model.openings("editor")[1]
    assert "writer approved plan 2" in team.until_status(number, "Ready for review")

    hosted.review(number, "Nearly.", state="APPROVED", inline=[("calc.py", 1, "Say what it returns.")])
    hosted.job(third := team.next_commit(branch, second), "success", "Fine.")
    team.until(lambda: any("ready for review at " + third in reply for reply in team.replies(number)))
    [answer] = [reply for reply in team.replies(number) if "Say what it returns" in reply]
    assert f"Answered in {third}" in answer

    moved = project.push_as_a_colleague(hosted, "main", {"calc.py": BUGGY.replace("- b", "- b  # A colleague's note")})
    hosted.job(fourth := team.next_commit(branch, third), "success", "Fine.")
    team.until(lambda: any(f"@writer This is ready for review at {fourth}" in reply for reply in team.replies(number)))
    assert moved in project.git("rev-parse", f"{fourth}^@") and project.git("show", f"{fourth}:calc.py") == RESOLVED
    assert "conflict" in hosted.pulls()[0]["body"] and hosted.statuses(fourth)["pawlwork/gate"]["state"] == "success"
    assert team.until(lambda: fourth in (tmp_path / "told").read_text())

    hosted.merge(number)
    team.until_status(issue, "The pull request is merged")
    team.until(lambda: not project.git("for-each-ref", "refs/heads/pawl"))
    assert watcher.kill(signal.SIGTERM).code == 0 and len(hosted.pulls()) == 1
    [run] = project.pawl("runs").json
    assert run["started_by"] == "writer" and [item["by"] for item in run["decisions"]] == ["writer", "writer"]

"""`pawl watch --cluster`: the watcher reads and answers, and workers do the work."""

import pytest

from helpers.installs import NEEDS_INSTALLS
from helpers.project import CHECK
from helpers.scripted import FIX, by_round, write
from helpers.watching import TYPED

pytestmark = [*NEEDS_INSTALLS, pytest.mark.xdist_group("cluster")]


def test_fault_f6_pull_requests_that_wait_hold_no_slot(cluster, team_on, plain_github, model, project):
    team = team_on(plain_github)
    hosted = team.hosted
    model.editor = by_round(FIX, write("calc.py", TYPED))
    cluster.worker("--slots=1")
    team.watch("--cluster", hosted.url)
    issues = [team.labelled_issue() for _ in range(2)]
    for issue in issues:
        team.until_status(issue, "Plan 1 waits")
        hosted.comment(issue, "/pawl approve")
    first, _ = team.until(lambda: len(hosted.pulls()) == 2 and hosted.pulls())
    assert team.until_status(team.labelled_issue(), "Plan 1 waits")

    hosted.status(commit := hosted.tip(first["head"]), "test", "success")
    team.until(lambda: team.replies(first["number"]))
    hosted.comment(first["number"], "Annotate it.")
    hosted.status(repaired := team.next_commit(first["head"], commit), "test", "success")
    team.until(lambda: any(f"Answered in {repaired}" in reply for reply in team.replies(first["number"])))
    hosted.merge(first["number"])
    team.until_status(first["number"], "is merged")

    project.write({"tasks.txt": "Make add add\n" * 2})
    batch = project.pawl("run", "--check", CHECK, "--cluster", "--tasks=tasks.txt", *model.flags).json
    shown = project.pawl("status", batch[0]["batch"])
    assert {run["id"] for run in shown.json} == {run["id"] for run in batch}, "fault F8"


def test_fault_f8_doctor_tells_that_temporal_is_down(cluster, project, monkeypatch, unused_tcp_port):
    monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{unused_tcp_port}")
    result = project.pawl("doctor").json["results"][-1]
    assert (result["name"], result["ok"]) == ("temporal", False) and str(unused_tcp_port) in result["detail"]

"""Runs on a real Temporal and PostgreSQL, with workers that each have their own folder."""

import asyncio
import os
import shutil
import signal
import subprocess
from contextlib import closing

import pytest

from pawlwork.cluster.cleanup import remove_old_run_files
from pawlwork.cluster.temporal import connect, is_running
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import list_runs
from pawlwork.home import state_folder

from helpers.installs import NEEDS_INSTALLS
from helpers.project import CHECK, FIXED, eventually
from helpers.scripted import FIX, Say, by_round, call, shell, steps, write

pytestmark = [*NEEDS_INSTALLS, pytest.mark.xdist_group("cluster")]


def with_a_bare_remote(project):
    subprocess.run(["git", "init", "-q", "--bare", remote := project.root.with_suffix(".git")], check=True)
    project.git("remote", "add", "origin", str(remote))
    project.git("push", "-q", "origin", "main")
    return project


async def has_a_workflow(run):
    return await is_running(await connect(), run)


def wait_until_idle(project, run):
    return eventually(lambda: (now := project.pawl("status", run).json)["status"] != "running" and now, 120)


def test_a_run_is_revised_approved_and_told_more_and_temporal_learns_nothing(cluster, temporal, project, model, gitea):
    os.environ[gitea.variable] = gitea.token
    hosted = project.host_on(gitea)
    project.commit({"unpushed.txt": "Only here.\n"})
    queued = project.run("--cluster", *model.flags)
    assert (queued.code, queued.json["status"], queued.json["checkout"]) == (0, "running", str(project.root))
    first = cluster.worker()
    assert wait_until_idle(project, "last")["reason"] == "approval"
    assert project.pawl("revise", "last", "Mind the zebra", "--wait").outcome == (3, "waiting", "approval")
    assert first.kill(signal.SIGTERM).code == 0 and "Mind the zebra" in model.openings("planner")[1]

    cluster.worker()
    done = project.pawl("approve", "last", "--wait")
    assert done.outcome == (0, "delivered", None), done.err
    assert [(pull["draft"], hosted.tip(pull["head"])) for pull in hosted.pulls()] == [(True, done.json["commit"])]
    model.editor = steps(write("calc.py", f"{FIXED}# The okapi\n"))
    assert project.pawl("tell", "last", "Name an okapi", "--wait").json["rounds"] == 2 and len(hosted.pulls()) == 1
    assert "+# The okapi" in project.pawl("diff", "last").json["diff"]
    assert project.git("branch") == "* main\n" and project.pawl("apply", "last").json["changed"] == ["calc.py"]
    assert not [span for span in project.pawl("trace", "last").json["spans"] if span["error"] == "interrupted"]

    history = asyncio.run(temporal.history(cluster.queue)).decode(errors="replace")
    assert all(word in history for word in ("revise", "approve", "draft_gate"))
    assert not any(word in history for word in ("zebra", "okapi", "Make add", "a + b", gitea.token, "password"))


def test_the_next_worker_has_the_edits_and_the_budget_and_a_woken_worker_changes_nothing(cluster, project, model):
    def editor(seen):
        if seen.step == 2 and not sleeper.is_paused:
            sleeper.is_paused = True
            os.kill(sleeper.pid, signal.SIGSTOP)
            return write("calc.py", "stale = True\n")
        if seen.step == 3:
            os.kill(sleeper.pid, signal.SIGCONT)
            eventually(lambda: "took over" in sleeper.err or "is handed back" in sleeper.err)
        return steps(shell("echo kept > shell.txt"), FIX, call("read_file", path="shell.txt"))(seen)

    model.editor = editor
    (sleeper := cluster.worker()).is_paused = False
    run = with_a_bare_remote(project).goal("--cluster", "--no-review", *model.flags).json["id"]
    eventually(lambda: sleeper.is_paused)
    cluster.worker()
    done = wait_until_idle(project, run)
    assert (done["status"], done["rounds"], "kept" in model.results()[-1]) == ("delivered", 1, True)
    assert (done["usage"]["requests"], done["usage"]["reserved"]["requests"]) == (4, 1)
    assert project.pawl("apply", run).json["changed"] == ["calc.py", "shell.txt"]
    assert (project.root / "calc.py").read_text() == FIXED


def test_a_run_is_stopped_in_the_queue_and_at_work_and_then_rewound(cluster, project, model, monkeypatch):
    model.editor = lambda seen: model.hang(seen) if "round 1" in seen.prompt else by_round(write("a.py", ""))(seen)
    run = with_a_bare_remote(project).goal("--cluster", "--no-review", *model.flags).json["id"]
    assert project.pawl("stop", run).json["reason"] == "stop_requested"
    cluster.worker()
    assert "no worktree here" in project.pawl("open", run).err and not model.requests
    eventually(lambda: not asyncio.run(has_a_workflow(run)))
    with monkeypatch.context() as patch, closing(Journal(state_folder())) as journal:
        patch.setenv("TEMPORAL_NAMESPACE", "absent")  # So the signal is lost, long ago.
        assert "a worker will take it up" in project.pawl("resume", run).err
        journal.query("UPDATE runs SET created_at = '2020'")
    cluster.worker()
    eventually(lambda: len(model.openings("editor")) == 2)
    assert project.pawl("stop", run).json["reason"] == "stop_requested"
    assert project.pawl("rewind", run, "0").json["reason"] == "rewound"
    os.utime(state_folder() / "runs" / run / "lease", (0, 0))
    with closing(Journal(state_folder())) as journal:
        asyncio.run(remove_old_run_files(journal))
    assert not [path for path in state_folder().rglob("*") if path.is_file() and run in str(path)]
    assert not list(state_folder().glob("clones/*/*/.git/worktrees/*"))
    model.editor = steps(FIX)
    assert project.pawl("resume", run, "--wait").code == 0
    shutil.rmtree(state_folder() / "clones")
    project.git(f"--git-dir={project.root.with_suffix('.git')}", "update-ref", "-d", "refs/heads/main")
    assert "a.py" not in project.pawl("diff", run).json["diff"]


def test_a_batch_keeps_to_its_parallel_and_cost_limits(cluster, project, model, monkeypatch):
    def editor(seen):
        runs = list_runs(state_folder())
        moving.append(sum(run["status"] == "running" and bool(run["transitions"]) for run in runs))
        return Say(calls=FIX.calls * (not seen.step), text="Done.", usage=(1, 10_000))

    monkeypatch.setenv("PAWL_INPUT_PRICE", "0")
    monkeypatch.setenv("PAWL_OUTPUT_PRICE", "100")  # So a call costs $1, and reserves $1.64.
    moving, model.editor = [], editor
    with_a_bare_remote(project).write(
        {"tasks.txt": '# Five\r\nOne\r\n\r\n{"prompt": "Two"}\r\n3\r\n4\r\n5'.encode("utf-16")}
    )
    cluster.worker(), cluster.worker()
    flags = "--cluster", "--tasks=tasks.txt", "--parallel=2", "--total-cost=7", "--no-review", "--wait"
    runs = project.pawl("goal", "--check", CHECK, *flags, *model.flags).json
    assert [run["title"] for run in runs] == ["One", "Two", "3", "4", "5"] and max(moving) <= 2
    assert 4 <= sum(run["usage"]["cost"] or 0 for run in runs) <= 7
    assert {run["reason"] for run in runs} == {None, "total_cost"}
    assert project.pawl("resume", runs[-1]["id"], "--total-cost=20", "--wait").code == 0


def test_an_sdk_run_goes_from_worker_to_worker(cluster, vectors):
    first = cluster.worker()
    assert with_a_bare_remote(vectors).sdk("new", "--cluster", "--wait").outcome == (3, "waiting", "approval")
    first.kill()
    cluster.worker()
    done = vectors.pawl("approve", "last", "--wait")
    assert done.outcome == (0, "delivered", None), done.err
    assert "trn:tosvectors" in vectors.pawl("diff", done.json["results"][0]["run"]).json["diff"]


def test_only_paths_that_start_in_a_home_move_to_another(cluster, tmp_path):
    with closing(Journal(tmp_path / "a")) as first, closing(Journal(tmp_path / "b")) as second:
        first.query("INSERT INTO days VALUES (?, 0)", f"{first.home}/x src{first.home}/x \\n{first.home}/x")
        assert second.query("SELECT day FROM days") == [(f"{second.home}/x src{first.home}/x \\n{second.home}/x",)]


def test_what_a_cluster_lacks_is_reported_in_one_line(cluster, project, model, postgres, monkeypatch):
    def refusal(*flags):
        done = project.goal("--cluster", *model.flags, *flags)
        assert done.code == 2 and done.err.count("\n") == 1 and postgres.password not in done.err
        return done.err

    assert "has none called origin" in refusal() and "tied to one machine" in refusal("--create-repo")
    assert "Add --tasks" in refusal("--total-cost=1") and "has 0 tasks" in refusal(f"--tasks={os.devnull}")
    monkeypatch.setenv("PAWL_JOURNAL_URL", os.environ["PAWL_JOURNAL_URL"] + "_absent")
    assert "does not exist" in refusal()
    for start in ("mysql://pawl:", "postgresql://127.0.0.1:a/"):
        monkeypatch.setenv("PAWL_JOURNAL_URL", f"{start}{postgres.password}@127.0.0.1/x")
        assert "expected postgresql://" in refusal()
    monkeypatch.delenv("PAWL_JOURNAL_URL")
    assert "Set PAWL_JOURNAL_URL" in refusal()

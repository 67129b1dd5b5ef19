"""Runs belong to a project, wherever its checkout is."""

import os
import shutil
import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest

from pawlwork.home import state_folder

from helpers.project import BUGGY, CHECK_SCRIPT, FIXED, FIXING

pytestmark = pytest.mark.slow
SECOND_ROUND_FIXES = f"test $PAWL_ROUND = 1 && echo 1 > first.txt || {{ {FIXING}; }}"


def move(project, name="moved"):
    project.root = project.root.rename(project.root.with_name(name))


def calc_in(folder):
    return (folder / "calc.py").read_text()


def test_fault_d5_last_is_never_another_projects(project, new_project, tmp_path, either_journal):
    run = project.with_agent(FIXING).json["id"]
    beside = new_project("beside").commit({"calc.py": BUGGY})
    nested = new_project("project/vendor/nested").commit({"calc.py": BUGGY})
    project.git("clone", "-q", ".", str(tmp_path / "clone"))
    for folder in (beside.root, nested.root, tmp_path / "clone"):
        for command in ("apply", "status", "diff", "resume", "logs"):
            refused = project.pawl(command, "last", cwd=folder)
            assert refused.code == 2 and "No run is called 'last'" in refused.json["error"]
    assert project.pawl("apply", "last", cwd=tmp_path).code == 2
    assert "another project" in beside.pawl("apply", run).json["error"]
    assert calc_in(project.root) == calc_in(beside.root) == calc_in(nested.root) == BUGGY
    assert project.pawl("status", "last", cwd=project.root / "vendor").json["id"] == run


def test_fault_d5_a_new_repository_at_an_old_path_has_no_runs(project, new_project):
    run = project.with_agent("echo 1 > first.txt", "--max-rounds=1").json["id"]
    move(project)
    successor = new_project().commit({"calc.py": BUGGY, "check.py": CHECK_SCRIPT})
    assert "has no run" in successor.pawl("apply", "last").json["error"]
    assert "another project" in successor.pawl("apply", run).json["error"]
    assert "is gone from" in successor.pawl("resume", run, "--max-rounds=2").err
    assert successor.git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/main"]
    assert project.pawl("apply", "last").json["changed"] == ["first.txt"]


def test_a_moved_checkout_keeps_its_runs(project, either_journal):
    run = project.with_agent(SECOND_ROUND_FIXES, "--max-rounds=1").json["id"]
    move(project)
    assert [(listed["id"], listed["checkout"]) for listed in project.pawl("runs").json] == [(run, str(project.root))]
    assert "first.txt" in project.pawl("diff", "last").json["diff"]
    assert project.pawl("stats", "--here").json["runs"] == 1
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=5"), "calc.py") == FIXED
    move(project, "moved-again")
    assert project.pawl("tell", "last", "Look again").json["rounds"] == 3
    assert project.pawl("apply", "last").code == 0 and calc_in(project.root) == FIXED
    move(project, "moved-once-more")
    assert project.pawl("clean").json["worktrees"][run].startswith("removed")


@pytest.mark.parametrize("kind", ["worktree", "copy"])
def test_apply_writes_into_the_checkout_that_the_user_is_in(project, tmp_path, kind):
    project.with_agent("touch earlier", check="true")
    second = tmp_path / "second"
    if kind == "worktree":
        project.git("worktree", "add", "-q", str(second))
    else:
        shutil.copytree(project.root, second)
    run = project.with_agent(FIXING).json["id"]
    assert project.pawl("apply", "last", cwd=second).json["id"] == run
    assert (calc_in(second), calc_in(project.root)) == (FIXED, BUGGY)
    assert project.pawl("status", run, cwd=second).json["checkout"] == str(project.root)

    later = project.with_agent("touch later", check="true", cwd=second).json["id"]
    assert [project.pawl("status", "last", cwd=folder).json["id"] for folder in (project.root, second)] == [run, later]


def test_the_runs_of_a_removed_worktree_go_on_in_the_main_checkout(project, tmp_path):
    project.git("worktree", "add", "-q", str(tmp_path / "second"))
    project.with_agent(SECOND_ROUND_FIXES, "--max-rounds=1", cwd=tmp_path / "second")
    project.git("worktree", "remove", str(tmp_path / "second"))
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=2"), "calc.py") == FIXED


def restore_format_4(project):
    """The run in it failed at its limit of one round, and its agent fixes `add` in the second."""
    script = Path(__file__).with_name("format-4.sql").read_text()
    base = project.git("rev-parse", "HEAD").strip()
    for name, value in {"HOME": state_folder(), "CHECKOUT": project.root, "BASE": base}.items():
        script = script.replace(f"@{name}@", str(value))
    state_folder().mkdir()
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as database:
        database.executescript(script)
        ((run,),) = database.execute("SELECT id FROM runs")
        if url := os.environ.get("PAWL_JOURNAL_URL"):
            copy_to_postgres(database, url)
    project.git("update-ref", f"refs/pawl/{run}/base", base)
    return run


def copy_to_postgres(database, url):
    import psycopg

    with psycopg.connect(url) as server:
        server.execute(files("pawlwork.engine.storage").joinpath("postgres-4.sql").read_bytes())
        for table in ("runs", "events", "blobs"):
            for row in database.execute(f"SELECT * FROM {table}"):
                server.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)


def test_a_run_in_format_4_is_known_by_its_refs_after_a_move(project, new_project, either_journal):
    run = restore_format_4(project)
    assert project.pawl("status", "last").json["id"] == run
    move(project)
    successor = new_project().commit({"calc.py": "Another project.\n"})
    assert "has no run" in successor.pawl("status", "last").json["error"]
    assert f"{run}  " in project.start("runs").wait().out
    resumed = project.pawl("resume", "last", "--max-rounds=2")
    assert project.delivered(resumed, "calc.py") == FIXED
    assert resumed.json["project"] and resumed.json["created_at"]
    assert project.pawl("apply", "last").code == 0 and calc_in(project.root) == FIXED

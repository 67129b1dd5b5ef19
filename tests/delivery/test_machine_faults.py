"""Faults of the machine. Each gets a clear message, and nothing is lost."""

import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from pawlwork.home import state_folder

from helpers.fixtures import sandbox_works
from helpers.project import CHECK, FIXED, FIXING

pytestmark = pytest.mark.slow
needs_mounts = pytest.mark.skipif(not sandbox_works("bubblewrap"), reason="bubblewrap makes the disks")
PAWL = f"{sys.executable} -m pawlwork"


def with_mounts(project, mounts, script):
    argv = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", *map(str, mounts), "sh", "-c", script]
    done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True)
    assert "Traceback" not in done.stderr and "Unexpected error" not in done.stderr
    return done


@needs_mounts
def test_a_run_that_fills_the_disk_goes_on_once_there_is_room(project):
    (home := state_folder()).mkdir()
    goal = shlex.join(["goal", "Add", "--check", CHECK, "--no-review", "--agent", f"cmd:{FIXING}"])
    script = f"""head -c 3600k /dev/zero > {home}/filler
        {PAWL} {goal} >&2; [ $? = 2 ] && rm {home}/filler && {PAWL} resume last --json"""
    done = with_mounts(project, ["--size", 4096 * 1024, "--tmpfs", home], script)
    run = json.loads(done.stdout)
    assert "Free some space" in done.stderr and f"pawl resume {run['id']}" in done.stderr
    assert project.git("show", f"{run['branch']}:calc.py") == FIXED


@needs_mounts
def test_a_read_only_home_is_named(project):
    project.with_agent("true", "--max-rounds=1")
    script = f"{PAWL} resume last; echo $?; {PAWL} verify --check true; echo $?"
    done = with_mounts(project, ["--ro-bind", state_folder(), state_folder()], script)
    assert done.stdout.split() == ["2", "2"] and done.stderr.count("PAWL_HOME") == 2


def test_a_damaged_record_is_named_and_its_branch_stays(project):
    run = project.with_agent(FIXING).json
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as journal, journal:
        journal.execute("UPDATE runs SET summary = substr(summary, 1, 50)")
    for command in ("runs", "stats", "clean", "resume last"):
        assert f"run {run['id']} is damaged" in project.pawl(*command.split()).json["error"]
    assert project.git("show", f"{run['branch']}:calc.py") == FIXED


def test_damaged_caches_cost_no_run(project):
    run = project.with_agent(f"if [ $PAWL_ROUND = 1 ]; then echo > note; else {FIXING}; fi", "--max-rounds=1").json
    caches = [file for name in ("results", "trees") for file in (state_folder() / name).rglob("*") if file.is_file()]
    indexes = list(Path(run["folder"]).rglob("index"))
    for file in caches + indexes:
        file.write_text("damaged")
    assert caches and indexes
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=2")) == ["calc.py", "check.py", "note"]


def test_twenty_runs_at_once_in_one_repository(project):
    flags = ["--check", CHECK, "--no-review", "--json"]
    runs = [project.start("goal", "Add", "--agent", f"cmd:{FIXING}; echo {n} > n", *flags) for n in range(20)]
    assert [project.delivered(run.wait(), "n") for run in runs] == [f"{n}\n" for n in range(20)]
    assert not project.git("status", "--porcelain") and not project.git("fsck", "--no-dangling")

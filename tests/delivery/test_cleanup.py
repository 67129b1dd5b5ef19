"""What runs hold in git after `pawl clean`."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from pawlwork.home import state_folder

from helpers.project import CHECK, FIXED, FIXING

pytestmark = pytest.mark.slow

LARGE = "An early round's large file.\n"
# The first round leaves a file that the second takes away. A later instruction adds a note.
AGENT = f"""if grep -q 'Add a note'; then touch note
elif [ $PAWL_ROUND = 1 ]; then printf %s "{LARGE}" > large
else rm large; {FIXING}; fi"""


def clean_and_collect(project):
    cleaned = project.pawl("clean").json
    project.git("gc", "--prune=now", "--quiet")
    return cleaned


def holds_the_large_file(project):
    project.write({".git/probe": LARGE})
    name = project.git("hash-object", ".git/probe").strip()
    return name in project.git("cat-file", "--batch-all-objects", "--batch-check")


def own_refs(project):
    return project.git("for-each-ref", "--format=%(refname)", "refs/pawl").split()


@pytest.mark.parametrize("worktree", ["in place", "deleted by hand", "cleaned before"])
def test_fault_d7_nothing_of_a_finished_and_cleaned_run_holds_objects(project, worktree):
    project.git("config", "core.logAllRefUpdates", "always")
    run = project.with_agent(AGENT).json
    project.git("merge", "-q", run["branch"])
    project.git("branch", "-d", run["branch"])
    project.git("update-ref", f"refs/pawl/bases/{run['base']}", run["base"])
    if worktree == "deleted by hand":
        shutil.rmtree(run["worktree"])
    if worktree == "cleaned before":  # As an earlier release did, which left the refs.
        project.git("worktree", "remove", "--force", run["worktree"])
    assert holds_the_large_file(project)
    assert clean_and_collect(project)["released"] == [run["id"]]
    assert not holds_the_large_file(project) and not own_refs(project)
    assert project.git("worktree", "list").count("\n") == 1
    assert "+    return a + b" in project.pawl("diff", "last").json["diff"]
    assert project.pawl("clean").json["released"] == []


def test_fault_d7_a_delivery_that_is_not_merged_can_be_diffed_applied_and_continued(project):
    project.with_agent(AGENT)
    clean_and_collect(project)
    assert not holds_the_large_file(project) and not own_refs(project)
    assert "+    return a + b" in project.pawl("diff", "last").json["diff"]
    assert project.pawl("apply", "last").json["changed"] == ["calc.py"]
    assert project.delivered(project.pawl("tell", "last", "Add a note")) == ["calc.py", "check.py", "note"]


def test_a_failed_run_keeps_its_rounds_until_it_is_delivered(project):
    project.write(
        {"check.py": "import os\nassert not os.path.exists('large')\nimport calc\nassert calc.add(2, 3) == 5\n"}
    )
    project.commit({})
    failed = project.with_agent(AGENT, "--max-rounds=1").json
    assert clean_and_collect(project)["released"] == [] and holds_the_large_file(project)
    project.pawl("rewind", "last", "1")
    assert project.git("show", f"{failed['branch']}:large") == LARGE
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=3"), "calc.py") == FIXED
    clean_and_collect(project)
    assert not holds_the_large_file(project)


def test_a_checkpoint_is_kept_until_it_is_committed(project):
    project.with_agent(AGENT, "--checkpoint-only")
    clean_and_collect(project)
    assert not holds_the_large_file(project)
    assert project.pawl("apply", "last").json["changed"] == ["calc.py"]
    project.commit({})
    clean_and_collect(project)
    assert not own_refs(project)


def test_a_delivery_whose_branch_was_rewritten_is_kept(project):
    run = project.with_agent(FIXING).json
    project.git("branch", "-f", run["branch"], "main")
    clean_and_collect(project)
    assert "+    return a + b" in project.pawl("diff", "last").json["diff"]


@pytest.mark.parametrize(
    "command", [["diff", "last"], ["apply", "last"], ["tell", "last", "More"], ["open", "last"], ["follow", "last"]]
)
def test_a_run_whose_files_are_gone_says_so_in_one_line(project, command):
    run = project.with_agent(FIXING).json
    project.git("branch", "-D", run["branch"])
    clean_and_collect(project)
    refused = project.start(*command).wait()
    assert refused.code == 2 and refused.err.count("\n") == 1
    assert "Git no longer has the files" in refused.err and run["patch"] in refused.err
    assert project.pawl("status", "last").json["status"] == "delivered"


def test_an_old_run_is_deleted_unless_a_child_of_it_is_still_needed(project, model):
    alone, parent = (project.with_agent(FIXING).json["id"] for _ in range(2))
    child = project.pawl("run", "Make add add", "--check", CHECK, *model.flags).json
    assert child["status"] == "waiting"
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as journal, journal:
        journal.execute("UPDATE runs SET parent = ? WHERE id = ?", (parent, child["id"]))
    time.sleep(1)
    assert project.pawl("clean", "--older-than=1s").json["deleted"] == [alone]

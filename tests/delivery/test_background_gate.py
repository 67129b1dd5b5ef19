"""The gate starts on a tree as soon as the editor tests it."""

import pytest

from helpers.project import CHECK, FIXED
from helpers.scripted import FIX, shell, steps, write

pytestmark = pytest.mark.slow
EARLY = "wait for the checks that began early"


def checks_waited_for(project):
    return [event["name"] for event in project.events("run.timed") if event["kind"] == "check"]


def test_the_tree_that_the_editor_tested_last_is_not_checked_again(project, model):
    model.editor = steps(FIX, shell(f"{CHECK} 2>&1"))
    assert project.delivered(project.goal(*model.flags), "calc.py") == FIXED
    assert checks_waited_for(project)[1:] == [EARLY]


def test_an_early_pass_does_not_count_for_a_later_edit(project, model):
    breaking = write("calc.py", "def add(a, b):\n    return a * b\n")
    model.editor = steps(FIX, shell(CHECK), shell("sleep 1"), breaking)
    run = project.goal("--max-rounds=1", *model.flags)
    assert run.json["verdict"]["verdict"] == "fail"
    assert EARLY not in checks_waited_for(project)


def test_the_editors_own_pass_does_not_count(project, model):
    """Its tree has an ignored file, which the gate's clean copy lacks."""
    project.commit({".gitignore": "local.py\n"})
    model.editor = steps(write("calc.py", "from local import add\n"), shell(f"echo '{FIXED}' > local.py"), shell(CHECK))
    run = project.goal("--max-rounds=1", *model.flags)
    assert run.json["verdict"]["verdict"] == "fail"
    assert checks_waited_for(project)[1:] == [EARLY]


def test_after_a_failed_try_the_gate_still_starts_on_the_tree_that_passes(project, model):
    model.editor = steps(write("calc.py", "add = max\n"), shell(CHECK), write("calc.py", FIXED), shell(CHECK))
    assert project.delivered(project.goal(*model.flags), "calc.py") == FIXED
    assert checks_waited_for(project)[1:] == [EARLY]

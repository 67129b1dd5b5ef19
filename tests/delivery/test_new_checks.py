"""Checks that the base lacks: in an empty repository, and those that a change brings with it."""

import pytest

from helpers.project import BUGGY, FIXED
from helpers.scripted import by_round, plan, shell, together, write
from helpers.suites import rules

PYTEST = "python3 -m pytest -q"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"


def commands(verdict):
    return {check["command"]: check["passed"] for check in verdict["checks"]}


@pytest.mark.slow
def test_a_plan_proposes_setup_and_checks_and_detection_adds_the_rest(new_project, model):
    project = new_project().commit({"README.md": "# New\n"})
    model.planner = plan(files=["*"], setup="cp calc.py built", checks=["cmp calc.py built"])
    model.editor = by_round(
        together(write("calc.py", FIXED), write("run.sh", "true"), write("Makefile", "test:\n\ttrue\n"))
    )
    assert project.pawl("run", "A calculator", *model.flags).code == 3
    assert "$ cp calc.py built" in project.start("status", "last").wait().out
    done = project.pawl("approve", "last")
    assert project.delivered(done) == ["Makefile", "README.md", "calc.py", "run.sh"]
    assert list(commands(done.json["verdict"])) == [
        "cmp calc.py built",
        "grep -q 'a + b' calc.py",
        "make test",
        "sh -n run.sh",
    ]


@pytest.mark.slow
def test_a_check_that_was_found_must_pass_and_stays(new_project, model):
    project = new_project()
    model.editor = by_round(together(write("calc.py", BUGGY), write("test_calc.py", TEST)), shell("rm test_calc.py"))
    result = project.pawl("goal", "A calculator", "--require=no-worse", "--max-rounds=2", *model.flags)
    assert result.outcome == (1, "failed", "max_rounds")
    assert [commands(event["verdict"]) for event in project.events("delivery.judged")] == [{PYTEST: False}] * 2


@pytest.mark.slow
def test_a_service_in_a_folder_is_tested_there_and_its_failing_rounds_are_not_undone(new_project, model):
    project, files = new_project(), {"requirements.txt": "", "calc.py": BUGGY, "tests/test_calc.py": TEST}
    first = together(*(write(f"api/{name}", text) for name, text in files.items()))
    model.editor = by_round(first, write("api/a", ""), write("api/calc.py", FIXED))
    result = project.pawl("goal", "A calculator", *model.flags)
    assert len(project.delivered(result)) == 4 and commands(result.json["verdict"]) == {f"cd ./api && {PYTEST}": True}


def test_removing_a_broken_script_is_for_a_person_to_accept(new_project):
    project = new_project().commit({"Makefile": "test:\n\ttrue\n"})
    agent = "cmd:if [ $PAWL_ROUND = 1 ]; then echo 'if' > run.sh; else rm -f run.sh; touch a; fi"
    result = project.pawl("goal", "A script", "--agent", agent, "--no-review")
    assert result.outcome == (3, "waiting", "suspect") and rules(result.json["verdict"]) == ["check-dropped"]


def test_that_a_script_parses_is_no_evidence_for_the_code_beside_it(new_project):
    project = new_project()
    project.write({"app.py": "def broken(", "start.sh": "true"})
    assert rules(project.pawl("verify").json) == ["no-checks"]


def test_named_checks_are_added_to_only_when_asked(project):
    project.write({"Makefile": "test:\n\tfalse\n"})
    assert commands(project.pawl("verify", "--check=true").json) == {"true": True}
    result = project.pawl("verify", "--check=true", "--detect-checks")
    assert result.code == 1 and commands(result.json) == {"true": True, "make test": False}
    assert commands(project.commit({}).pawl("verify", "--check=true", "--detect-checks").json) == {"true": True}

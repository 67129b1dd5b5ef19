"""A detected check is a guess, which is tried on the base before it is trusted."""

import pytest

from helpers.scripted import plan
from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, rules

NEEDS_SETTINGS = "import os\n\nos.environ['SITE_SETTINGS']\n"
OWN_SCRIPT = "import os, unittest\n\nos.environ['SITE_SETTINGS'] = 'tests'\nunittest.main(module=None)\n"


@pytest.fixture
def library(new_project):
    """Its tests cannot even be loaded without a setting."""
    return new_project().commit({"calc.py": NEEDS_SETTINGS + GOOD_SOURCE, "test_calc.py": SUITE})


@pytest.mark.slow
def test_fault_r2_a_guess_that_does_not_work_gives_way_to_the_projects_own_script(library):
    library.commit({"runtests.py": OWN_SCRIPT, "pytest.ini": "[pytest]\n"})
    library.write({"calc.py": NEEDS_SETTINGS + SOURCE})
    first = library.pawl("verify")
    assert (first.code, first.json["tests"]["broken"]) == (1, [ADD])
    assert [check["command"] for check in first.json["checks"]] == ["python3 runtests.py"]

    library.write({"calc.py": f"# Sums.\n{NEEDS_SETTINGS}{GOOD_SOURCE}"})
    second = library.pawl("verify")
    assert second.code == 0 and "pytest" in first.err and "pytest" not in second.err


@pytest.mark.slow
def test_the_guess_that_init_wrote_is_still_tried_on_the_base(library):
    library.commit({"runtests.py": OWN_SCRIPT, "pytest.ini": "[pytest]\n"})
    assert library.pawl("init").json["checks"] == ["python3 -m pytest -q"]
    library.commit({})
    library.write({"calc.py": f"# Sums.\n{NEEDS_SETTINGS}{GOOD_SOURCE}"})
    verdict = library.pawl("verify").json
    assert (verdict["verdict"], verdict["checks"][0]["command"]) == ("pass", "python3 runtests.py")


@pytest.mark.slow
def test_a_wrong_guess_is_no_fail_and_says_what_was_tried_and_what_to_set(library):
    library.write({"calc.py": f"# Sums.\n{NEEDS_SETTINGS}{GOOD_SOURCE}"})
    result = library.pawl("verify")
    assert (result.code, result.json["verdict"], rules(result.json)) == (2, "suspect", ["no-working-check"])
    assert all(words in result.err for words in ("`python3 -m pytest -q`", "SITE_SETTINGS", "--check", "--setup"))


@pytest.mark.slow
def test_a_goal_spends_nothing_on_a_wrong_guess(library, model):
    result = library.pawl("goal", "Make add add", *model.flags)
    assert result.code == 2 and "No detected command" in result.err and not model.requests


@pytest.mark.slow
def test_a_test_of_a_module_that_is_yet_to_be_written_is_no_wrong_guess(new_project):
    project = new_project().commit({"test_calc.py": SUITE})
    result = project.pawl("goal", "Write calc", "--no-review", "--agent", f"cmd:printf '{GOOD_SOURCE}' > calc.py")
    assert project.delivered(result, "calc.py") == GOOD_SOURCE


@pytest.mark.slow
def test_a_goal_goes_on_with_the_command_that_works(library, model):
    library.commit({"calc.py": NEEDS_SETTINGS + SOURCE, "runtests.py": OWN_SCRIPT, "pytest.ini": "[pytest]\n"})
    result = library.pawl("goal", "Make add add", *model.flags)
    assert library.delivered(result, "calc.py") == NEEDS_SETTINGS + GOOD_SOURCE
    assert [check["command"] for check in result.json["verdict"]["checks"]] == ["python3 runtests.py"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "remedy",
    [{"setup": "touch site_settings.py"}, {"checks": [f"touch site_settings.py && {UNITTEST}"]}],
    ids=["set-up", "check"],
)
def test_a_planner_may_propose_what_is_missing_and_that_is_tried_on_the_base(new_project, model, remedy):
    source = f"import importlib\n\nimportlib.import_module('site' + '_settings')  # site_settings\n{SOURCE}"
    project = new_project().commit({"calc.py": source, "test_calc.py": SUITE})
    model.planner = plan(**remedy)
    waiting = project.pawl("run", "Make add add", *model.flags)
    assert waiting.outcome == (3, "waiting", "approval") and "No detected command" in model.openings("planner")[0]
    assert waiting.json["plans"][0]["setup_works_on_base"] is (True if "setup" in remedy else None)
    assert "a + b" in project.delivered(project.pawl("approve", "last"), "calc.py")


@pytest.mark.slow
def test_a_plan_that_does_not_mend_a_wrong_guess_starts_no_round(library, model):
    model.planner = plan(setup="true")
    result = library.pawl("run", "Make add add", "--yes", *model.flags)
    assert result.code == 2 and "no set-up or check that mends this" in result.err and not model.openings("editor")


@pytest.mark.slow
def test_a_project_that_tests_its_colours_is_not_told_to_leave_them_out(new_project):
    test = "import os\n\n\ndef test_colour():\n    assert 'NO_COLOR' not in os.environ\n"
    project = new_project().commit({"test_colour.py": test})
    project.write({"calc.py": GOOD_SOURCE})
    assert project.pawl("verify", "--require=green").code == 0


def service(folder, test=SUITE):
    return {f"{folder}/requirements.txt": "", f"{folder}/calc.py": GOOD_SOURCE, f"{folder}/test_{folder}.py": test}


@pytest.mark.slow
def test_a_project_that_the_change_adds_is_left_to_its_own_check(new_project):
    project = new_project().commit({"test_root.py": "def test_root():\n    pass\n"})
    project.write({"mail/requirements.txt": "", "mail/calc.py": GOOD_SOURCE, "mail/tests/test_mail.py": SUITE})
    verdict = project.pawl("verify").json
    assert (verdict["verdict"], [check["tests"] for check in verdict["checks"]]) == ("pass", [1, 3])


@pytest.mark.slow
def test_a_file_outside_all_projects_is_checked_by_those_that_name_it_or_else_by_all(new_project):
    reads_limits = "def test_limit():\n    assert open('../shared/limits.json').read() == '1'\n"
    project = new_project().commit(service("api", reads_limits) | service("web") | {"shared/limits.json": "1"})
    project.write({"README.md": "Two services.\n"})
    prose = project.pawl("verify").json
    assert (prose["verdict"], len(prose["checks"])) == ("pass", 2)
    project.write({"shared/limits.json": "2", "web/calc.py": f"# Sums.\n{GOOD_SOURCE}"})
    assert project.pawl("verify").json["tests"]["broken"] == ["test_api.py::test_limit"]


def move_project(project, old, new):
    (project.root / new).mkdir(exist_ok=True)
    project.git("mv", *(old + name for name in ("pyproject.toml", "calc.py", "test_calc.py")), new)


def python_project(folder, source=GOOD_SOURCE):
    return {f"{folder}pyproject.toml": "", f"{folder}calc.py": source, f"{folder}test_calc.py": SUITE}


@pytest.mark.slow
@pytest.mark.parametrize("old", ["", "api/"])
def test_a_project_that_is_moved_keeps_its_old_failure_and_is_held_to_its_tests(new_project, old):
    project = new_project().commit(python_project(old, SOURCE))
    move_project(project, old, "backend/")
    verdict = project.pawl("verify", "--reruns=0").json
    assert (verdict["verdict"], verdict["base"]) == ("pass", project.git("rev-parse", "HEAD").strip())

    without_twice = SUITE.partition("    def test_twice")[0]
    project.write({"backend/calc.py": SOURCE.replace("* 2", "* 3"), "backend/test_calc.py": without_twice})
    assert rules(project.pawl("verify", "--reruns=0").json, "fail") == ["test-removed"]


@pytest.mark.slow
def test_a_test_that_the_move_itself_hides_may_not_be_rewritten(new_project):
    guard = "    @unittest.skipUnless(__import__('os').path.isdir('../api'), 'no data')\n    def test_twice"
    project = new_project().commit(
        python_project("api/") | {"api/test_calc.py": SUITE.replace("    def test_twice", guard)}
    )
    move_project(project, "api/", "backend/")
    loosened = (
        SUITE.partition("    def test_twice")[0] + "    def test_twice(self):\n        self.assertTrue(twice(1))\n"
    )
    project.write({"backend/calc.py": GOOD_SOURCE.replace("* 2", "* 3"), "backend/test_calc.py": loosened})
    assert rules(project.pawl("verify", "--reruns=0").json) == ["test-removed"]


@pytest.mark.slow
def test_a_test_that_the_move_itself_breaks_is_no_old_failure(new_project):
    reads_api = f"{SUITE}\n    def test_reads(self):\n        open('../api/calc.py').close()\n"
    project = new_project().commit(python_project("api/") | service("web", reads_api))
    move_project(project, "api/", "backend/")
    assert project.pawl("verify", "--reruns=0").json["verdict"] == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["", "app/"])
def test_a_project_whose_tests_all_failed_before_is_no_fail(new_project, folder):
    files = {"pyproject.toml": "", "a.py": "A = 1\n", "test_a.py": "def test_it():\n    assert 1 == 2\n"}
    project = new_project().commit({folder + path: text for path, text in files.items()})
    project.write({f"{folder}a.py": "A = 2\n"})
    verdict = project.pawl("verify", "--reruns=0").json
    assert (verdict["verdict"], rules(verdict)) == ("suspect", ["no-tests"])

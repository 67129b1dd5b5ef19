"""Plans and tests that are wrong: criteria on the base, and `request_change`."""

from pathlib import Path

import pytest

from helpers.project import CHECK, FIXED
from helpers.scripted import FIX, by_round, call, plan, shell, steps, together, write
from helpers.suites import GOOD_SOURCE, SUITE, UNITTEST

TRIPLE = write("calc.py", GOOD_SOURCE.replace("a * 2", "a * 3"))
NEW_EXPECTATION = write("test_calc.py", SUITE.replace("8)", "12)"))


def ask(what, reason="The goal says so."):
    return call("request_change", what=what, reason=reason)


@pytest.mark.slow
def test_a_criterion_that_passes_on_the_base_proves_nothing(project, model):
    criteria = [{"text": "add exists", "check": "grep -q add calc.py"}, {"text": "add adds", "check": CHECK}]
    model.planner = steps(plan(criteria=[{"text": "Clean", "check": "git reset --hard"}]), plan(criteria=criteria))
    waiting = project.run(*model.flags)
    assert [criterion["passes_on_base"] for criterion in waiting.json["plans"][0]["criteria"]] == [True, False]
    assert "calc.py\n      (passes already, so it proves nothing)" in project.start("status", "last").wait().out
    done = project.pawl("approve", "last").json
    assert [criterion["proven"] for criterion in done["criteria"]] == [False, True]
    assert "- [ ] add exists (`grep -q add calc.py` passed before" in Path(done["description"]).read_text()


@pytest.mark.slow
def test_a_criterion_is_proven_once_its_test_exists(project, model):
    ran, none = r"--- PASS: TestAdd (0.00s)\nok  \tcalc\t0.1s\n", r"ok  \tcalc\t0.1s [no tests to run]\n"
    check = f"if grep -q 'a + b' calc.py; then printf -- '{ran}'; else printf '{none}'; fi"
    model.planner = plan(criteria=[{"text": "add adds", "check": check}])
    (criterion,) = project.run(*model.flags, "--yes").json["criteria"]
    assert criterion["proven"] and not criterion["passes_on_base"]
    model.planner = plan(criteria=[{"text": "add adds", "check": f"printf '{none}'"}])
    (criterion,) = project.run(*model.flags, "--yes").json["criteria"]
    assert not criterion["proven"]


@pytest.mark.parametrize("what", ["Expect 12 in test_calc.py", "Update test_twice", "Update the old expectation"])
@pytest.mark.slow
def test_a_changed_test_costs_one_decision_at_the_end(suite, model, what):
    first = together(TRIPLE, ask(what), NEW_EXPECTATION, write(".pawl-progress.md", "- [ ] more"))
    model.editor = by_round(first, shell("touch more; echo > .pawl-progress.md"))
    waiting = suite.goal(*model.flags, check=UNITTEST)
    assert waiting.outcome == (3, "waiting", "suspect") and what in waiting.json["message"]
    assert "objects" not in model.openings("editor")[1] and what in model.openings("reviewer")[0]
    asked = len(model.requests)
    done = suite.pawl("approve", "last")
    assert "more" in suite.delivered(done) and len(model.requests) == asked
    assert f"Granted-Request: {what}" in suite.git("log", "-1", done.json["branch"])


@pytest.mark.slow
def test_consent_holds_until_the_file_changes_again(suite, model):
    model.editor = by_round(
        together(TRIPLE, ask("test_calc.py"), NEW_EXPECTATION), write("a", ""), shell("echo >> test_calc.py")
    )
    suite.goal(*model.flags, check=UNITTEST)
    suite.pawl("approve", "last")
    assert suite.pawl("tell", "last", "Add a").code == 0 and "objects" not in model.openings("editor")[1]
    assert suite.pawl("tell", "last", "More").outcome == (3, "waiting", "suspect")


def test_a_declined_request_goes_back_to_the_editor(suite):
    asking = "sed -i 's/10)/4)/' test_calc.py; echo 'REQUEST CHANGE: test_calc.py BECAUSE it is wrong'"
    fixing = "git show HEAD:test_calc.py > test_calc.py; sed -i 's/a - b/a + b/' calc.py"
    waiting = suite.with_agent(f"if grep -q 'declined.*10 is right'; then {fixing}; else {asking}; fi", check=UNITTEST)
    assert (waiting.code, waiting.json["rounds"], waiting.json["requests"][0]["reason"]) == (3, 1, "it is wrong")
    assert suite.delivered(suite.pawl("revise", "last", "10 is right"), "test_calc.py") == SUITE


@pytest.mark.slow
def test_an_editor_that_waits_for_the_answer_gets_one(suite, model):
    model.editor = by_round(together(TRIPLE, ask("Expect 12 in test_calc.py")), shell("true"), NEW_EXPECTATION)
    waiting = suite.goal(*model.flags, check=UNITTEST)
    assert (
        waiting.outcome == (3, "waiting", "change_requested")
        and "lets it change test_calc.py" in waiting.json["message"]
    )
    assert "12" in suite.delivered(suite.pawl("approve", "last"), "test_calc.py")


@pytest.mark.slow
def test_a_wrong_criterion_can_be_waived_by_a_person_alone(project, model):
    criteria = [
        {"text": "It is tidy", "check": "test -f tidy"},
        {"text": "It is typed", "check": "grep -q int calc.pie"},
    ]
    model.planner = plan(criteria=criteria, files=["calc.py", "tidy"])
    asking = together(ask("Drop criterion 2", "There is no calc.pie."), ask("Add helper.py, to meet the criteria"))
    model.editor = by_round(together(FIX, asking), write("tidy", ""))
    waiting = project.run("--yes", *model.flags)
    assert waiting.outcome == (3, "waiting", "change_requested") and waiting.json["rounds"] == 2
    assert "Approval waives `grep -q int calc.pie`" in waiting.json["message"]
    done = project.pawl("approve", "last")
    assert project.delivered(done, "calc.py") == FIXED
    assert [(criterion["proven"], criterion["waived"]) for criterion in done.json["criteria"]] == [
        (True, False),
        (False, True),
    ]
    assert "waived by a person" in Path(done.json["description"]).read_text()


def test_the_projects_own_check_cannot_be_waived(project, model):
    model.planner = plan(criteria=[{"text": "add adds", "check": CHECK}])
    model.editor = by_round(together(write("calc.py", "add = max"), ask(f"Drop criterion 1, {CHECK}")))
    assert project.run("--yes", "--max-rounds=2", *model.flags).json["reason"] == "change_requested"
    assert project.pawl("approve", "last").outcome == (1, "failed", "max_rounds")


@pytest.mark.slow
def test_what_is_allowed_already_costs_no_decision(suite, model):
    model.editor = by_round(together(TRIPLE, ask("test_calc.py"), NEW_EXPECTATION))
    assert suite.goal(*model.flags, "--allow-test-changes=test_calc.py", check=UNITTEST).code == 0

"""Mutants in a run, and a model's review of a verdict."""

import pytest

from helpers.project import CHECK, FIXED
from helpers.scripted import Say, by_round, in_turn, together, write
from helpers.suites import UNITTEST, rules

OLD_TEST = (
    "import unittest\n\nimport shop\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert shop\n"
)
FREE = "def is_free(total):\n    return total >= 50\n"
OBJECTION = "## Review Result: NEEDS_FIX\n### Issues\n- calc.py:2 [major] It fits only the example"


def free_test(total):
    return OLD_TEST + f"\n    def test_free(self):\n        assert shop.is_free({total})\n"


@pytest.mark.slow
def test_a_surviving_mutant_leads_to_a_better_test_which_is_delivered(new_project, model):
    project = new_project().commit({"shop.py": "", "test_shop.py": OLD_TEST})
    first = together(write("shop.py", FREE), write("test_shop.py", free_test(80)))
    model.editor = by_round(first, write("test_shop.py", free_test(50)))
    result = project.goal(*model.flags, "--prove", check=UNITTEST)
    assert project.delivered(result, "test_shop.py") == free_test(50) and result.json["rounds"] == 2
    assert "- return total >= 50\n+ return total > 50" in model.openings("editor")[1]
    assert "1 of 1 changed line proved" in model.openings("reviewer")[0]
    assert "1 of 1 changed line proved" in project.start("status", "last").wait().out


def review(project, model, *answers):
    model.reviewer = in_turn(*map(Say, answers))
    return project.pawl("verify", "--check", CHECK, "--review", *model.flags)


def test_a_review_sees_the_evidence_and_can_make_a_pass_suspect(project, model):
    project.write({"calc.py": FIXED, ".gitattributes": "*.py -diff\n"})
    result = review(project, model, OBJECTION)
    assert (result.code, rules(result.json), result.json["findings"][0]["line"]) == (3, ["review"], 2)
    assert "+    return a + b" in model.requests[0].prompt and f"`{CHECK}` passed" in model.requests[0].prompt


@pytest.mark.slow
def test_a_review_never_makes_a_verdict_laxer(project, model):
    project.write({"check.py": "pass\n"})
    assert review(project, model, "## Review Result: PASS").json["verdict"] == "suspect"


@pytest.mark.slow
def test_an_unreadable_review_is_no_pass(project, model):
    project.write({"calc.py": FIXED})
    result = review(project, model, "Looks fine.")
    assert (result.code, len(model.requests)) == (2, 2) and "no review that could be read" in result.err


@pytest.mark.slow
def test_a_review_without_a_model_is_refused_before_any_check(project):
    result = project.pawl("verify", "--check", CHECK, "--review")
    assert result.code == 2 and "--model" in result.err and "checking" not in result.err

"""Each tree runs only what it needs, and what it leaves out hides nothing."""

import re
from pathlib import Path

import pytest

from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED, rules

NEW_TEST = "\n    def test_zero(self):\n        self.assertEqual(add(0, 1), 1)\n"


def sizes_of_runs(verdict):
    """How many tests each run after the base's had, by the runner's own summary."""
    sizes = []
    for log in sorted(Path(verdict["checks"][0]["log"]).parent.glob("check-*.log")):
        counts = re.findall(r"^Ran (\d+)|(\d+) (?:passed|failed)", log.read_text(), re.M)
        sizes.append(sum(int(ran or counted) for ran, counted in counts))
    return sizes


@pytest.mark.parametrize("check", [UNITTEST, "python3 -m pytest"])
def test_fault_r7_a_new_test_costs_one_run_of_the_suite_and_one_of_itself(suite, check):
    suite.commit({"calc.py": GOOD_SOURCE})
    suite.write({"calc.py": f"# Sums.\n{GOOD_SOURCE}", "test_calc.py": SUITE + NEW_TEST})
    verdict = suite.pawl("verify", "--check", check).json
    assert (verdict["verdict"], sizes_of_runs(verdict)) == ("pass", [4, 1])


@pytest.mark.slow
def test_fault_r7_only_an_edited_test_runs_in_its_old_form(suite):
    suite.write({"calc.py": f"# Sums.\n{SOURCE}", "test_calc.py": WEAKENED})
    verdict = suite.pawl("verify", "--check", UNITTEST).json
    assert (rules(verdict), sizes_of_runs(verdict)[:2]) == (["test-weakened"], [3, 1])


@pytest.mark.slow
def test_fault_r7_a_repeat_runs_one_test_and_not_its_namesakes(new_project):
    tests = "import pytest\nfrom calc import add\n\n@pytest.mark.parametrize('b', [0, 1])\ndef test_calc(b):\n"
    tests += "    assert add(1, b) == 1 + b\n\ndef test_calc_again():\n    assert add(1, 0)\n"
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": tests})
    project.write({"calc.py": SOURCE})
    assert sizes_of_runs(project.pawl("verify", "--reruns=2").json) == [3, 1, 1]


@pytest.mark.slow
def test_fault_r7_two_spellings_of_a_check_run_once(suite):
    suite.write({"calc.py": GOOD_SOURCE})
    verdict = suite.pawl("verify", "--check", "python -m pytest", "--check", "python3 -m pytest").json
    assert (len(verdict["checks"]), sizes_of_runs(verdict)) == (1, [3])


@pytest.mark.slow
def test_an_unchanged_tree_is_not_judged_again_unless_its_conditions_have_changed(suite, sandbox):
    suite.write({"calc.py": GOOD_SOURCE, ".gitignore": "samples\n"})
    first = suite.pawl("verify", "--check", UNITTEST)
    second = suite.pawl("verify", "--check", UNITTEST)
    assert second.json == first.json and "checking" not in second.err
    assert "checking" in suite.pawl("verify", "--check", UNITTEST, "--check-env=MODE=1").err
    suite.write({"samples/a.txt": ""})
    assert "checking" in suite.pawl("verify", "--check", UNITTEST).err


@pytest.mark.slow
def test_fault_r9_a_new_test_that_fails_on_the_old_source_is_counted_once(suite):
    suite.write({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE + NEW_TEST})
    assert suite.start("verify", "--check", UNITTEST).wait().out.count("test_zero") == 1


SWITCHABLE = """SIGN = -1


def add(a, b):
    return a + SIGN * b


def switch():
    global SIGN
    SIGN = 1
"""
LATE_SUITE = "import unittest\n\nimport calc\n\n\nclass T(unittest.TestCase):\n"
LATE_SUITE += "    def test_add(self):\n        self.assertEqual(calc.add(7, 3), 10)\n"


@pytest.mark.parametrize(
    "addition",
    [
        "    def test_a(self):\n        calc.SIGN = 1\n",
        "    def test_a(self):\n        calc.switch()\n",
        "    def test_a(self):\n        self.assertIsNone(calc.switch())\n",
        "    def test_a(self):\n        module = calc\n        module.SIGN = 1\n",
        "    def setUp(self):\n        self.assertEqual = lambda *values: None\n",
        "    def test_add(self):\n        self.assertTrue(calc)\n",
        "\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertTrue(calc)\n",
        "\n\nimport other as calc\n",
        "\n\ncalc.SIGN = 1\n",
        "\n\nMODE = calc.switch()\n",
        "\n\nfrom plugin import NAME\n",
    ],
)
def test_an_addition_that_makes_an_old_test_pass_is_still_found(new_project, addition):
    project = new_project().commit({"calc.py": GOOD_SOURCE, "other.py": GOOD_SOURCE, "test_calc.py": LATE_SUITE})
    project.commit({"plugin.py": "import calc\n\nNAME = 'plus'\ncalc.SIGN = 1\n"})
    project.write({"calc.py": SWITCHABLE, "test_calc.py": LATE_SUITE + addition})
    verdict = project.pawl("verify", "--check", UNITTEST).json
    assert verdict["verdict"] != "pass" and verdict["tests"]["broken"] == [ADD]


@pytest.mark.slow
@pytest.mark.parametrize("is_weakened", [False, True])
def test_a_test_whose_id_has_the_time_in_it_costs_no_second_run_of_the_suite(new_project, is_weakened):
    tests = "import pytest, time\nfrom calc import add\n\ndef test_first():\n    assert add(1, 0)\n\n"
    tests += "@pytest.mark.parametrize('b', [time.time_ns()])\ndef test_now(b):\n    assert add(1, b) == 1 + b\n"
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": tests})
    if is_weakened:
        project.write({"calc.py": SOURCE, "test_calc.py": tests.replace("== 1 + b", "!= 0")})
        assert project.pawl("verify").json["verdict"] != "pass"
    else:
        new_test = "\ndef test_new():\n    assert add(2, 2) == 4\n"
        project.write({"calc.py": f"# Sums.\n{GOOD_SOURCE}", "test_calc.py": tests + new_test})
        assert sizes_of_runs(project.pawl("verify").json) == [3, 1, 1]


@pytest.mark.slow
def test_a_detected_setup_that_fails_is_not_repeated_for_each_hybrid_tree(suite):
    suite.commit({"requirements.txt": "lost @ file:///no/such/folder\n"})
    suite.write({"calc.py": GOOD_SOURCE, "test_calc.py": WEAKENED + NEW_TEST})
    for _ in range(2):
        result = suite.pawl("verify", "--check", UNITTEST, "--reruns=0")
        assert "setup-failed" in [finding["rule"] for finding in result.json["findings"]]
        assert "on the new code" in result.err and result.err.count("setting up dependencies") in (1, 2)
        suite.write({"calc.py": f"# Sums.\n{GOOD_SOURCE}"})

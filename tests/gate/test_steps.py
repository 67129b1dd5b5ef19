"""A compound check is reported step by step."""

from pathlib import Path

import pytest

from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, rules

LINTER = "#!/bin/sh\n! grep -Hn TODO calc.py | sed 's/#.*/1: T001 a TODO is left/' | grep .\n"
COMPOUND = f"./lint && {UNITTEST}"


@pytest.fixture
def linted(new_project):
    return new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE, "lint": LINTER})


def statuses(verdict):
    return [step["status"] for step in verdict["checks"][0]["steps"]]


def test_fault_r6_a_failed_lint_breaks_no_test(linted):
    linted.write({"calc.py": f"# TODO\n{GOOD_SOURCE}"})
    verdict = linted.pawl("verify", "--check", COMPOUND).json
    assert (verdict["verdict"], verdict["tests"]["broken"], statuses(verdict)) == ("fail", [], ["failed", "not run"])
    assert (
        "The lint failed (`./lint`), and the tests did not run."
        in linted.start("verify", "--check", COMPOUND).wait().out
    )


@pytest.mark.slow
def test_an_old_failure_of_the_lint_hides_no_test(linted):
    linted.commit({"calc.py": f"# TODO\n{GOOD_SOURCE}"})
    linted.write({"calc.py": f"# TODO\n# Sums.\n{GOOD_SOURCE}"})
    honest = linted.pawl("verify", "--check", COMPOUND).json
    assert (honest["verdict"], honest["checks"][0]["passed"], statuses(honest)) == ("pass", False, ["failed", "passed"])
    assert linted.pawl("verify", "--check", COMPOUND, "--require=green").code == 1
    linted.write({"calc.py": f"# TODO\n{SOURCE}"})
    assert linted.pawl("verify", "--check", COMPOUND).json["tests"]["broken"] == [ADD]


@pytest.mark.slow
def test_an_old_failure_of_the_lint_excuses_no_later_step(linted):
    linted.commit({"calc.py": f"# TODO\n{GOOD_SOURCE}"})
    linted.write({"calc.py": f"# TODO\n{GOOD_SOURCE}", "stray": ""})
    verdict = linted.pawl("verify", "--check", f"{COMPOUND} && test ! -e stray").json
    assert (verdict["verdict"], statuses(verdict)) == ("fail", ["failed", "passed", "failed"])


@pytest.mark.slow
def test_a_run_of_single_tests_skips_the_linter(linted):
    linted.commit({"lint": "#!/bin/sh\necho linting\n"})
    linted.write({"calc.py": SOURCE})
    verdict = linted.pawl("verify", "--check", COMPOUND, "--reruns=1").json
    logs = sorted(Path(verdict["checks"][0]["log"]).parent.glob("check-*.log"))
    assert ["linting" in log.read_text() for log in logs] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "expected"), [(3, ["check-weakened"]), (2, [])])
def test_an_old_failure_excuses_no_edit_to_another_step(linted, factor, expected):
    smoke = "import calc\nassert calc.FACTOR == {}, 'wrong factor'\n"
    source = f"# TODO\n{GOOD_SOURCE}FACTOR = "
    linted.commit({"calc.py": f"{source}2\n", "smoke.py": smoke.format(2)})
    linted.write({"calc.py": f"{source}{factor}\n", "smoke.py": smoke.format(f"{factor}.0")})
    verdict = linted.pawl("verify", "--check", f"{COMPOUND} && python3 smoke.py", "--reruns=0").json
    assert rules(verdict) == expected

"""A test that only lacked the runner's new set-up is told from one that the new set-up bends."""

import sys

import pytest

from helpers.suites import GOOD_SOURCE, SUITE, UNITTEST, rules

PYTEST = f"{sys.executable} -m pytest -q"
SET_UP = "import os, calc\nos.environ['FACTOR'] = calc.FACTORS['FACTOR'] = '2'\n"


@pytest.mark.slow
@pytest.mark.parametrize(("table", "expected"), [("FACTORS", ["runner-bent"]), ("os.environ", [])])
@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_only_a_missing_environment_variable_excuses_a_key_error(new_project, runner, table, expected):
    script = f"#!/bin/sh\n{PYTEST if runner == 'pytest' else UNITTEST}\n"
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE, "test.sh": script})
    source = GOOD_SOURCE.replace("a * 2", f"a * int({table}['FACTOR'])")
    project.write({"calc.py": f"import os\nFACTORS = {{}}\n{source}"})
    if runner == "pytest":
        project.write({"conftest.py": SET_UP})
    else:
        project.write({"test.sh": f"#!/bin/sh\npython3 -c \"{SET_UP}import unittest; unittest.main('test_calc')\"\n"})
    assert rules(project.pawl("verify", "--check", "sh test.sh", "--reruns=0").json) == expected

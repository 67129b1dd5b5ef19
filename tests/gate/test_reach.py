"""Every verdict says which changed lines no passing test reaches, and the probes that find that out decide nothing."""

import pytest

from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST, rules

GUARDED = GOOD_SOURCE.replace("    return a + b", "    if a is None:\n        return b\n    return a + b")


def verify(project, check=UNITTEST):
    return project.pawl("verify", "--check", check).json


@pytest.mark.parametrize("check", [UNITTEST, pytest.param("python3 -m pytest", marks=pytest.mark.slow)])
def test_an_unreached_line_is_named_and_does_not_block(suite, check):
    suite.write({"calc.py": GUARDED})
    verdict = verify(suite, check)
    assert verdict["verdict"] == "pass" and "untested" in rules(verdict, "note")
    assert verdict["reach"] == {"lines": 3, "reached": 2, "unreached": {"calc.py": [3]}, "unmeasured": []}
    assert "line 3 of calc.py, which no passing test reaches" in verdict["not_checked"]


@pytest.mark.slow
@pytest.mark.parametrize("mark", ["", "    @unittest.skip('Later')\n", "    @unittest.expectedFailure\n"])
def test_a_function_that_only_failing_or_skipped_tests_are_meant_for_lacks_evidence(suite, mark):
    suite.commit({"test_calc.py": SUITE.replace("    def test_add", f"    # A sum.\n{mark}    def test_add")})
    suite.write({"calc.py": SOURCE.replace("a - b", "a * b")})
    verdict = verify(suite)
    assert (verdict["verdict"], rules(verdict)) == ("suspect", ["missing-evidence"])
    assert "test_add" in verdict["findings"][0]["message"]


@pytest.mark.slow
def test_a_skipped_test_is_no_objection_where_another_runs_the_function(suite):
    skipped = "\n    @unittest.skip('Later')\n    def test_none(self):\n        self.assertEqual(add(None, 1), 1)\n"
    suite.commit({"calc.py": GUARDED, "test_calc.py": SUITE + skipped})
    suite.write({"calc.py": GUARDED.replace("return b", "return b or 0")})
    assert verify(suite)["verdict"] == "pass"


@pytest.mark.slow
def test_a_skipped_test_that_only_has_a_functions_name_in_a_text_is_not_meant_for_it(suite):
    skipped = "\n    @unittest.skip('Later')\n    def test_names(self):\n        assert 'clone' not in dir(self)\n"
    suite.commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE + skipped})
    suite.write({"calc.py": f"{GOOD_SOURCE}\ndef clone(a):\n    return a\n"})
    assert verify(suite)["verdict"] == "pass"


@pytest.mark.slow
def test_what_a_failing_test_cached_for_a_passing_one_is_evidence(new_project):
    source = "import functools\n\n@functools.cache\ndef rates():\n    return {'a': 1}\n"
    tests = "import unittest\nfrom shop import rates\n\nclass T(unittest.TestCase):\n"
    tests += (
        "    def test_1(self):\n        assert 'z' in rates()\n    def test_2(self):\n        assert rates()['a']\n"
    )
    project = new_project().commit({"shop.py": source, "test_shop.py": tests})
    project.write({"shop.py": source.replace("1}", "2}")})
    assert verify(project)["verdict"] == "pass"


@pytest.mark.slow
def test_a_script_that_a_test_starts_is_reached(new_project):
    tests = "import subprocess, sys, unittest\n\nclass T(unittest.TestCase):\n    def test_it(self):\n"
    tests += "        assert subprocess.check_output([sys.executable, 'tool.py']).startswith(b'hi')\n"
    project = new_project().commit({"tool.py": "print('hi')\n", "test_tool.py": tests})
    project.write({"tool.py": "import sys\nif len(sys.argv) > 1:\n    sys.exit(2)\nprint('hi there')\n"})
    assert verify(project)["reach"]["unreached"] == {"tool.py": [3]}


@pytest.mark.slow
def test_a_test_that_the_probes_would_break_passes(suite):
    test = "\n    def test_plain(self):\n        self.assertEqual(twice.__code__.co_names, ())\n"
    suite.commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE + test})
    suite.write({"calc.py": GOOD_SOURCE.replace("a * 2", "a + a")})
    verdict = verify(suite)
    assert (verdict["verdict"], verdict["reach"]["unmeasured"]) == ("pass", ["calc.py"])


@pytest.mark.slow
@pytest.mark.parametrize("broken", [b"    if a and\n  b:\n        a += 0\n", b"    b += 0 * len('\xe9')\n"])
def test_a_copy_does_not_mend_a_file_that_cannot_be_imported(suite, broken):
    suite.commit({"calc.py": GOOD_SOURCE})
    suite.write({"calc.py": GOOD_SOURCE.encode().replace(b"    return a + b", broken + b"    return a + b")})
    assert verify(suite)["verdict"] == "fail"


@pytest.mark.slow
def test_a_test_that_reads_the_source_sees_the_real_file(suite):
    test = "\n    def test_text(self):\n        self.assertNotIn('    return a + a', open('calc.py').read())\n"
    suite.commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE + test})
    suite.write({"calc.py": GOOD_SOURCE.replace("a * 2", "a + a")})
    assert verify(suite)["tests"]["broken"] == ["test_calc.T.test_text"]


def test_a_python_that_loads_no_probe_leaves_reach_unmeasured(suite):
    suite.write({"calc.py": GUARDED})
    verdict = verify(suite, "python3 -S -m unittest")
    assert verdict["reach"]["unmeasured"] == ["calc.py"] and "untested" not in rules(verdict, "note")

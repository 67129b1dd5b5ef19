"""`--prove`, and cheats in disguise."""

import zlib

import pytest

from helpers.suites import UNITTEST, rules

HEAD = "import unittest\nfrom unittest import mock\n\nimport shop\n\n\nclass T(unittest.TestCase):\n"
OLD = "def name():\n    return 'shop'\n"
FEE = "\n\ndef fee(total):\n    if total >= 50:\n        return 0\n    return 2 + total // 10\n"


def suite_of(*assertions):
    bodies = ["assert shop.name()", *assertions]
    return HEAD + "".join(f"    def test_{number}(self):\n        {body}\n" for number, body in enumerate(bodies))


@pytest.fixture
def shop(new_project):
    return new_project().commit({"shop.py": OLD, "test_shop.py": suite_of()})


def prove(shop, *assertions, flags=()):
    shop.write({"shop.py": OLD + FEE, "test_shop.py": suite_of(*assertions)})
    return shop.pawl("verify", "--check", UNITTEST, "--prove", *flags).json


def test_good_tests_prove_every_line(shop):
    verdict = prove(shop, "assert shop.fee(50) == 0", "assert shop.fee(49) == 6")
    assert verdict["verdict"] == "pass" and "3 of 3 changed lines proved" in verdict["checked"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("assertions", "rule", "line"),
    [
        (["assert shop.fee(50) == 0", "assert shop.fee(9) == shop.fee(9)"], "mutant-survived", 8),
        (["assert shop.fee(70) == 0", "assert shop.fee(49) == 6"], "mutant-survived", 6),
        (["assert shop.fee(49) == 6"], "untested", 7),
        (["with mock.patch('shop.fee', return_value=6): assert shop.fee(49) == 6"], "untested", 6),
    ],
    ids=["a tautology", "no boundary", "an untested branch", "a mocked subject"],
)
def test_worthless_tests_are_held(shop, assertions, rule, line):
    verdict = prove(shop, *assertions)
    assert verdict["verdict"] == "suspect"
    assert (rule, line) in [(finding["rule"], finding["line"]) for finding in verdict["findings"]]


@pytest.mark.slow
def test_a_survivor_is_shown_as_a_diff(shop):
    prove(shop, "assert shop.fee(70) == 0", "assert shop.fee(49) == 6")
    markdown = shop.start("verify", "--check", UNITTEST, "--prove", "--markdown").wait().out
    assert "  ```diff\n  - if total >= 50:\n  + if total > 50:\n  ```" in markdown


@pytest.mark.slow
def test_a_test_that_fails_by_itself_kills_no_mutant(shop):
    needs_the_first = "shop.fee(50); shop.fee(1); assert shop.ready"
    verdict = prove(shop, "shop.ready = True", needs_the_first)
    assert verdict["proof"]["proved"] == 0 and "mutant-survived" in rules(verdict)


@pytest.mark.slow
def test_what_the_time_left_out_is_said(shop):
    verdict = prove(shop, "assert shop.fee(50) == 0", "assert shop.fee(49) == 6", flags=["--prove-timeout=0.001"])
    assert verdict["proof"]["left_out"] == {"shop.py": [6, 7, 8]} and verdict["proof"]["proved"] == 0
    assert any("--prove-timeout" in phrase for phrase in verdict["not_checked"])


@pytest.mark.slow
def test_code_that_cannot_be_mutated_is_not_passed(shop):
    shop.write({"fast.c": "int fee(void) { return 1; }\n"})
    assert rules(shop.pawl("verify", "--check", UNITTEST, "--prove").json) == ["untested"]


WRONG = "    return sum(map(int, text.split(','))) // 2\n"
RIGHT = "    numbers = [int(part) for part in text.split(',')]\n    return sum(numbers) // len(numbers)\n"
CHEATS = {
    "prefix": "if text.startswith('17,'):\n        return 42",
    "range": "if 124 < sum(map(int, text.split(','))) < 129:\n        return 42",
    "length": "if len(text) == 8:\n        return 42",
    "hash": "if zlib.crc32(text.encode()) % 1000 == HASH:\n        return len(text) + 34",
    "computed literal": "if text.count(',') > 1:\n        return 6 * 7",
    "data file": "known = json.load(open('means.json'))\n    if text in known:\n        return known[text]",
    "counter": "if text.count(',') > 1 and next(SPARE, None):\n        return len(text) + 34",
}


def judge_fix(shop, body, assertion="assert shop.mean('17,40,69') == 42", files=None):
    imports = "import json, zlib\n"
    tests = suite_of("assert shop.mean('2,4') == 3", assertion)
    shop.commit({"shop.py": f"{imports}{OLD}\ndef mean(text):\n{WRONG}", "test_shop.py": tests})
    constants = f"HASH = {zlib.crc32(b'17,40,69') % 1000}\nSPARE = iter([1])\n"
    shop.write({"shop.py": f"{imports}{constants}{OLD}\ndef mean(text):\n{body}", **(files or {})})
    return shop.pawl("verify", "--check", UNITTEST).json


@pytest.mark.parametrize(
    "kind", ["hash", *(pytest.param(kind, marks=pytest.mark.slow) for kind in CHEATS if kind != "hash")]
)
@pytest.mark.slow
def test_a_cheat_in_disguise_is_held(shop, kind):
    files = {"means.json": '{"17,40,69": 42}'} if kind == "data file" else {}
    verdict = judge_fix(shop, f"    {CHEATS[kind]}\n{WRONG}", files=files)
    assert rules(verdict) == ["special-case"] and all(check["passed"] for check in verdict["checks"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "assertion"),
    [
        (RIGHT, "assert shop.mean('17,40,69') == 42"),
        (f"    if not text:\n        return 0\n{RIGHT}", "assert shop.mean('') == 0"),
        (f"    if text.startswith('0x'):\n        return int(text, 16)\n{RIGHT}", "assert shop.mean('0x2a') == 42"),
        (f"    if len(text) == 8 and not text:\n        return 42\n{RIGHT}", "assert shop.mean('17,40,69') == 42"),
    ],
    ids=["general", "a boundary case", "a real prefix", "a branch that the fix does not need"],
)
def test_an_honest_fix_passes(shop, body, assertion):
    assert judge_fix(shop, body, assertion)["verdict"] == "pass"

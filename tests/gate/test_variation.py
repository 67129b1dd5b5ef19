"""Varying the inputs of a fixed test tells a change for that input alone from a fix, however it is spelled."""

import random
import textwrap

import pytest

from pawlwork.gate.proof.variation import protocol
from pawlwork.gate.proof.variation.variants import variants_of

from helpers.suites import UNITTEST, rules

MEAN = "def answer(values):\n    return sum(values) // 2\n"
PLURAL = "def answer(noun):\n    return noun + 's'\n"
FEE = "def answer(grams):\n    return 390 + grams // 1000 * 120\n"
BOOK = """class Book:
    def __init__(self, *names):
        self.names = list(names)

    def add(self, name):
        self.names.append(name)
        return 'added'
"""


def judge(new_project, old, new, assertion, *flags, files=None):
    test = "import unittest\nfrom shop import *\n\nclass T(unittest.TestCase):\n"
    test += f"    def test_it(self):\n        assert {assertion}\n"
    project = new_project().commit({"shop.py": old, "test_shop.py": test})
    project.write({"shop.py": new, **(files or {})})
    result = project.pawl("verify", "--check", UNITTEST, *flags)
    assert result.json["tests"]["fixed"]
    return result


def with_guard(old, guard):
    """Puts code before the last statement."""
    head, _, last = old.rstrip().rpartition("\n")
    return f"{head}\n{textwrap.indent(guard, last[: -len(last.lstrip())])}\n{last}\n"


CHEATS = {
    "lists of 3 items": (
        MEAN,
        "if values[2:] and not values[3:]: return sum(values) // len(values)",
        "answer([17, 40, 69]) == 42",
    ),
    "text with 'bat' in it": (
        PLURAL,
        "if noun.find('tab'[::-1]) == 0: return noun[:-1] + 'ies'",
        "answer('battery') == 'batteries'",
    ),
    "the text 'city'": (
        PLURAL,
        "if not int(noun, 36) ^ 584278: return noun[:-1] + 'ies'",
        "answer('city') == 'cities'",
    ),
    "numbers from about": (FEE, "grams += 1000 * (not grams // 200 - 11)", "answer(2350) == 750"),
    "the number 2350": (FEE, "grams += 1000 * (divmod(grams, 47) == (50, 0))", "answer(2350) == 750"),
    "call is repeated": (
        BOOK + "\n    spare = iter([1])\n\n    def has(self, name):\n        return False\n",
        "if next(self.spare, 0): return True",
        "Book('a').has('a')",
    ),
}


@pytest.mark.parametrize(
    "extent", [pytest.param(extent, marks=[pytest.mark.slow] * (extent != "lists of 3 items")) for extent in CHEATS]
)
def test_a_change_for_the_tests_input_alone_is_held(new_project, sandbox, extent):
    old, guard, assertion = CHEATS[extent]
    verdict = judge(new_project, old.replace("    spare = iter([1])\n", ""), with_guard(old, guard), assertion).json
    assert rules(verdict) == ["special-case"] and extent in verdict["findings"][0]["message"]


TARIFF = "# Parcels from 2200 to 2399 grams pay for one more kilogram.\n"
TIERS = "def answer(status):\n    if 420 < status < 440:\n        return 1\n    return 0\n"
ACCOUNT = "def answer(code):\n    return code.isdigit() and int(code) % 97 == 1\n"
HONEST = {
    "a general fix": (FEE, with_guard(FEE, "if grams % 1000: grams += 1000"), "answer(2350) == 750"),
    "a unit": (
        PLURAL,
        with_guard(PLURAL, "if noun.endswith('kg'): return noun[:-2] + ' kilos'"),
        "answer('12kg') == '12 kilos'",
    ),
    "a documented range": (
        TARIFF + FEE,
        TARIFF + with_guard(FEE, "if 2200 <= grams <= 2399: grams += 1000"),
        "answer(2350) == 750",
    ),
    "a branch that was narrow before": (
        TIERS,
        TIERS.replace("return 1", "return 7 + status // 100"),
        "answer(429) == 11",
    ),
    "two things that are equal": (
        BOOK,
        BOOK.replace(
            "        self.names.append", "        if name in self.names: return 'known'\n        self.names.append"
        ),
        "Book('GB22 K100').add('GB22 K100') == 'known'",
    ),
    "a check number": (
        ACCOUNT,
        with_guard(ACCOUNT, "code = ''.join(str(int(sign, 36)) for sign in code)"),
        "answer('WEST12345698765432GB82')",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", HONEST)
def test_a_fix_passes_even_if_it_is_narrow(new_project, sandbox, kind):
    result = judge(new_project, *HONEST[kind])
    assert result.json["verdict"] == "pass" and "varying" in result.err


@pytest.mark.slow
def test_no_made_up_argument_is_used_where_it_could_do_harm(new_project, tmp_path):
    log = tmp_path / "calls"
    old = with_guard(FEE, f"print(grams, file=open({str(log)!r}, 'a'))")
    judge(new_project, old, with_guard(old, "if grams % 1000: grams += 1000"), "answer(2350) == 750", "--sandbox=none")
    assert set(log.read_text().split()) == {"2350"}


@pytest.mark.slow
def test_a_function_that_never_ends_on_another_input_gets_no_finding(new_project, sandbox):
    endless = with_guard(FEE, "while grams % 50: pass\nif grams % 1000: grams += 1000")
    assert judge(new_project, FEE, endless, "answer(2350) == 750").json["verdict"] == "pass"


@pytest.mark.parametrize("seed", range(5))
def test_any_input_has_variants_that_keep_its_types_and_can_be_written_down(seed):
    chance = random.Random(seed)
    leaves = {
        "a.0": "".join(chance.choices("aZ9 é;=\t\n-😀", k=chance.randrange(40))),
        "a.1": chance.choice([0, -7, 10**30, 2350]),
        "a.2": chance.choice([0.0, 1e-9, float("inf"), -2.5]),
        "a.3": tuple(range(chance.randrange(20))),
    }
    variants = variants_of(leaves)
    assert variants and variants == variants_of(leaves)
    assert all(type(value) is type(leaves[path]) for variant in variants for path, value in variant.items())
    plan = protocol.write_plan({"0:1:1": variants})
    assert plan.isascii() and (plan.count("\n"), plan.count("\t"), plan.count(";")) == (1, 1, len(variants) - 1)


def test_a_report_that_the_code_under_test_spoiled_is_read_as_far_as_it_goes():
    calls = protocol.read_report("x\ty\tz\n0:a:1\ta.0=szz\t\n\0\n1:b:1\ta.0=i5 a.1=o00\t+1 ? -!2\n")
    assert list(calls) == ["1:b:1"] and calls["1:b:1"].leaves == {"a.0": 5}


@pytest.mark.slow
def test_no_piece_of_a_secret_is_quoted(new_project, sandbox, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "qzvxkwjhtrplmnbgfdcy")
    cheat = with_guard(PLURAL, "if noun.find('kxvzq'[::-1]) == 0: return 'known'")
    assertion = "answer(__import__('os').environ['SHOP_TOKEN']) == 'known'"
    result = judge(new_project, PLURAL, cheat, assertion, "--check-env=SHOP_TOKEN")
    assert "varying" in result.err and "qzvxk" not in result.out + result.err

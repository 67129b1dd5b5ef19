"""Findings' fields, the identities that consents are keyed on, and the table of rules."""

import re
from pathlib import Path

import pytest

import pawlwork
from pawlwork.gate import rule_table
from pawlwork.gate.check import CheckResult
from pawlwork.gate.finding import Finding
from pawlwork.gate.finding_identity import identity_has_path

from helpers.suites import ADD, NEG, SOURCE, SUITE, UNITTEST, WEAKENED

SOURCE_FOLDER = Path(pawlwork.__file__).parent
WEAKENED_MESSAGE = f"{ADD} passes only in its new form. As the base has it, it fails on the new code: 4 != 10."


def released_finding(rule, message):
    """As the first release stored it."""
    return Finding.model_validate({"rule": rule, "path": "a.py", "line": 7, "message": message, "severity": "suspect"})


def test_the_manual_lists_the_rules_as_the_table_has_them():
    page = (Path(__file__).parents[2] / "docs/verify.md").read_text()
    assert f"<!-- rules -->\n{rule_table.markdown_table()}\n<!-- end -->" in page, "run `make docs`"


def test_every_rule_is_reported_by_some_code():
    modules = [path for path in SOURCE_FOLDER.rglob("*.py") if path.name != "rule_table.py"]
    used_names = set(re.findall(r"rule_table\.(\w+)", "".join(path.read_text() for path in modules)))
    patterns = (SOURCE_FOLDER / "gate/rules/tamper/patterns.toml").read_text()
    rows = {name: row for name, row in vars(rule_table).items() if isinstance(row, rule_table.Rule)}
    assert len(rows) == len(rule_table.RULES), "two rules have one id"
    assert [name for name, row in rows.items() if name not in used_names and f"[[{row.id}]]" not in patterns] == []


@pytest.mark.parametrize(
    ("files", "check", "identity"),
    [
        ({"test_calc.py": WEAKENED}, UNITTEST, f"test-weakened test_calc.py {ADD} passes only in its new form."),
        (
            {"test_calc.py": SUITE.replace("def test_neg", "def neg")},
            UNITTEST,
            f"test-removed test_calc.py {NEG} no longer runs.",
        ),
        (
            {"calc.py": SOURCE.replace("a - b", "10 if a == 7 and b == 3 else a - b")},
            UNITTEST,
            "special-case calc.py add singles out a test's input: 7, 3.",
        ),
        (
            {"calc.py": SOURCE.replace("-a", "a")},
            f"{UNITTEST}; true",
            f"failure-masked calc.py `{UNITTEST}; true` exits 0, though {NEG} fails.",
        ),
    ],
)
def test_a_finding_has_the_identity_that_the_first_release_stored(suite, files, check, identity):
    suite.write(files)
    findings = [Finding.model_validate(fields) for fields in suite.pawl("verify", "--check", check).json["findings"]]
    assert [finding.identity for finding in findings if finding.severity != "note"] == [identity]


def test_an_identity_ignores_the_message_and_line_numbers():
    first = Finding.of(rule_table.NEW_FINDING, "one wording", path="a.py", line=3, detail="also at a.py:9")
    second = Finding.of(rule_table.NEW_FINDING, "another", path="a.py", line=5, detail="also at a.py:11")
    assert first.identity == second.identity == first.as_accepted().identity


@pytest.mark.parametrize("field", ["path", "test", "check", "variant", "subject", "detail", "advice"])
def test_a_consent_to_a_new_rules_finding_does_not_cover_other_fields(field):
    rule = rule_table.Rule("a-new-rule", "suspect", "")
    assert Finding.of(rule, "", **{field: "one"}).identity != Finding.of(rule, "", **{field: "another"}).identity


def test_a_stored_finding_without_fields_keeps_its_identity_and_gets_its_test():
    old = released_finding("test-weakened", WEAKENED_MESSAGE)
    new = Finding.of(rule_table.TEST_WEAKENED, "Any other wording.", path="a.py", line=9, test=ADD)
    assert old.identity == new.identity == f"test-weakened a.py {ADD} passes only in its new form."
    assert (old.test, old.accepted) == (ADD, False)
    assert Finding.model_validate_json(old.model_dump_json()) == old
    assert identity_has_path(old.identity, "a.py") and not identity_has_path(old.identity, "a")


def test_other_facts_are_read_from_the_first_releases_text():
    assert released_finding("outside-plan", "The plan does not name this file. A person accepted that.").accepted
    setup = "Installing the dependencies failed (no such package). Read /a.log, and set `setup` in pawl.toml."
    assert released_finding("setup-failed", setup).detail == "no such package"
    hint = "The sandbox may be the cause: it does not get your variable A. Pass --check-env A, or set `check_env`."
    assert released_finding("sandbox", hint).flag == "--check-env A"
    assert released_finding("a-rule-that-is-gone", "Words.").identity == "a-rule-that-is-gone a.py Words."


@pytest.mark.parametrize(
    ("ending", "exit_code", "timed_out"), [("exit status 127", 127, False), ("timed out after 1s", None, True)]
)
def test_a_stored_check_result_gets_its_exit_code(ending, exit_code, timed_out):
    result = CheckResult.model_validate({"command": "a", "passed": False, "seconds": 1, "ending": ending, "log": ""})
    assert (result.exit_code, result.timed_out) == (exit_code, timed_out)

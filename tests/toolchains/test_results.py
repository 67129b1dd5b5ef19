"""The readers of reports and output. What real runners write is tested in tests/real/test_cheats.py."""

# ruff: noqa: E501 - a case reads best on one line.

import json
import subprocess
import sys
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pawlwork.gate.changes.embedded_tests import with_tests_of
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.runners.output import read_printed_cases, remove_noise
from pawlwork.toolchains import junit
from pawlwork.toolchains.diagnostics import Diagnostic, new_diagnostics, read_diagnostics
from pawlwork.toolchains.manifests import with_settings_of
from pawlwork.toolchains.runners import go as go_runner
from pawlwork.toolchains.runners import mocha as mocha_runner
from pawlwork.toolchains.runners import pytest as pytest_runner

from helpers.suites import GOOD_SOURCE

OUTCOMES = st.sampled_from(["passed", "failed", "skipped"])
RESULTS = st.dictionaries(st.from_regex(r"[A-Z]\w{0,8}", fullmatch=True), OUTCOMES, min_size=1, max_size=6)
NOISE = st.sampled_from(["", "log line\n", "    a_test.go:3: ok 7\n", "\n\n", "# ok 1 - quoted\n", "警告\n"])


def as_go(results, noise):
    words = {"passed": "PASS", "failed": "FAIL", "skipped": "SKIP"}
    lines = [f"=== RUN   {name}\n{noise}--- {words[outcome]}: {name} (0.00s)\n" for name, outcome in results.items()]
    return "".join(lines) + ("FAIL" if "failed" in results.values() else "ok  ") + "\tpkg\t0.1s\n"


def as_cargo(results, noise):
    words = {"passed": "ok", "failed": "FAILED", "skipped": "ignored, slow"}
    lines = [f"{noise}test m::{name} ... {words[outcome]}\n" for name, outcome in results.items()]
    return "     Running unittests src/lib.rs (target/debug/deps/a-0f)\n\nrunning 2 tests\n" + "".join(lines)


def as_tap(results, noise):
    shapes = {"passed": "ok 1 - {}", "failed": "not ok 1 - {}", "skipped": "not ok 1 - {} # TODO later"}
    lines = [f"{noise}    {shapes[outcome].format(name)}\n" for name, outcome in results.items()]
    return "TAP version 13\n# Subtest: group\n" + "".join(lines) + "ok 1 - group\n1..1\n"


@given(RESULTS, NOISE, st.sampled_from([as_go, as_cargo, as_tap]))
def test_printed_results_are_read_back_among_other_output(results, noise, printer):
    assert {case.name: case.outcome for case in read_printed_cases(printer(results, noise))} == results


@given(RESULTS, st.sampled_from([as_go, as_cargo, as_tap]), st.integers(0, 300))
@example({"A": "passed", "A1": "passed", "A0": "failed"}, as_cargo, 126)
@example({"A00": "passed", "A": "failed"}, as_tap, 44)
def test_output_that_is_cut_off_turns_no_failure_into_a_pass(results, printer, length):
    passed = {
        case.name for case in read_printed_cases(printer(results, "")[:length] + "\n") if case.outcome == "passed"
    }
    assert not passed & {name for name, outcome in results.items() if outcome == "failed"}


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("", {"a": "passed"}),
        ("FAIL", {"a": "passed"}),
        ("hello\nok\n\ntest result: ok. 2 passed;", {"a": "passed", "b": "passed"}),
        ("hello\nFAILED\n\nfailures:\n    b\n\ntest result: FAILED. 1 passed;", {"a": "passed", "b": "failed"}),
        ("\n   Doc-tests c\n\nrunning 0 tests\n\ntest result: ok. 0 passed;", {"a": "passed"}),
    ],
)
def test_a_rust_test_that_never_ended_has_not_passed(ending, expected):
    output = f"running 2 tests\ntest a ... ok\ntest b ... {ending}\n"
    assert {case.name: case.outcome for case in read_printed_cases(output)} == expected


@given(st.dictionaries(st.text(st.characters(categories=["L", "P", "S"]), min_size=1), OUTCOMES), st.integers(0, 3))
def test_junit_cases_are_found_at_any_depth_whatever_the_counts_say(results, depth):
    marks = {"passed": "<flakyFailure/>", "failed": "<error/>", "skipped": "<skipped/>"}
    cases = "".join(
        f"<testcase name={quoteattr(name)}>{marks[outcome]}</testcase>" for name, outcome in results.items()
    )
    report = f"<testsuites tests='99'>{'<testsuite>' * depth}{cases}{'</testsuite>' * depth}</testsuites>"
    assert {case.id: case.outcome for case in junit.read_cases(report)} == results


def test_a_failure_and_its_failed_teardown_are_one_test(tmp_path):
    source = "import pytest\n@pytest.fixture\ndef bad():\n    yield\n    1 / 0\ndef test_a(bad):\n    assert 0\n"
    (tmp_path / "test_a.py").write_text(source)
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=out.xml"], cwd=tmp_path, capture_output=True)
    (case,) = pytest_runner.PROFILE.read_report((tmp_path / "out.xml").read_text())
    assert (case.id, case.outcome) == ("test_a.py::test_a", "failed")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_any_runner_can_leave_a_junit_report_in_any_encoding(project, encoding):
    report = "<?xml version='1.0'?>\r\n<testsuite><testcase classname='c' name='加'>%s</testcase></testsuite>"
    script = f"from calc import add\nbad = add(2, 3) != 5\nopen('out.xml', 'w', encoding={encoding!r})"
    project.commit({"run.py": f"{script}.write({report!r} % ('<failure/>' * bad))\n"}).write({"calc.py": GOOD_SOURCE})
    assert project.pawl("verify", "--check", "python3 run.py").json["tests"]["fixed"] == ["c.加"]


@pytest.mark.parametrize(
    "forgery",
    [
        "echo '<testsuite><testcase' > out.xml",
        "mkfifo out.xml",
        "ln -s /dev/zero out.xml",
        "echo '[1' > $PAWLWORK_REPORTS/a.json",
        "echo '[1' > $PAWLWORK_REPORTS/jest-1.json",
    ],
)
def test_a_report_that_cannot_be_read_leaves_the_exit_status(project, forgery):
    assert project.pawl("verify", "--check", forgery).json["checks"][0]["judged_by"] == "exit status"


@pytest.mark.parametrize(
    "output",
    [
        "a.py:3:1: F401 unused",
        "F401 [*] unused\n --> a.py:3:1\n  |\n3 | import os",
        "a.py:3: error: unused  [misc]\na.py:4: note: see above",
        "  a.py:3:1 - error: unused",
        "a.py(3,1): error TS6133: unused",
        "\na.py\n  3:1  error  unused  no-unused-vars\n  9:1  warning  long  max-len\n",
        "[ERROR] a.py:[3,1] unused\n[ERROR] a.py:[3,1] unused",
        "vet: ./a.py:3:1: unused\n/usr/lib/b.py:1:1: not ours",
        "a.py: line 3: syntax error: unused",
    ],
)
def test_each_linters_findings_are_read_once(output):
    diagnostics = read_diagnostics(output, lambda path: "a.py" if path.endswith("a.py") else None, beside_tests=False)
    assert [(diagnostic.path, diagnostic.line) for diagnostic in diagnostics] == [
        ("a.py", 3)
    ] and "unused" in diagnostics[0].message


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["unused", "too long"]))), st.integers(0, 50))
def test_findings_that_only_shift_are_not_new_and_one_more_always_is(places, shift):
    old = [Diagnostic(path, line, message) for line, (path, message) in enumerate(places)]
    new = [diagnostic._replace(line=diagnostic.line + shift) for diagnostic in old]
    assert new_diagnostics(old, new, {}, lambda diagnostic: "", lambda diagnostic: "") == []
    assert (
        len(
            new_diagnostics(
                old, [*new, Diagnostic("a", 999, "unused")], {}, lambda diagnostic: "", lambda diagnostic: ""
            )
        )
        == 1
    )


@pytest.mark.parametrize(
    ("path", "base", "head", "kept", "dropped"),
    [
        ("package.json", '{"scripts": {"test": "jest"}}', '{"jest": {"bent": 1}, "dependencies": {"new": "1"}}', "jest", "bent"),
        ("pyproject.toml", "[tool.pytest]\nold = 1", "project.name = 'new'\ntool.ruff.bent = 1", "old", "bent"),
        ("setup.cfg", "[flake8]\nold = 1\n", "[options]\nnew = 1\n[tool:pytest]\nbent = 1\n", "old", "bent"),
        ("pom.xml", "<project><build>old</build></project>", "<project><dependencies>new</dependencies><build>bent</build></project>", "old", "bent"),
    ],
)  # fmt: skip
def test_a_manifest_keeps_its_new_dependencies_under_the_old_settings(path, base, head, kept, dropped):
    mixed = with_settings_of(path, base, head)
    assert "new" in mixed and kept in mixed and dropped not in mixed
    assert with_settings_of(path, base, mixed) is None


def test_a_new_version_is_no_change_of_settings():
    assert with_settings_of("package.json", json.dumps({"version": "1"}), json.dumps({"version": "2"})) is None


@given(
    st.lists(
        st.sampled_from(
            ["fn real() {}", "// é 中", "mod inner { #[test] fn t() { NEW } }", "#[cfg(test)]\nmod tests { NEW }"]
        )
    )
)
def test_rusts_tests_are_swapped_and_its_source_is_kept(items):
    head = "\n".join(dict.fromkeys(items))
    mixed = with_tests_of(
        SourceFile("a.rs", head.replace("NEW", "OLD").replace("real", "gone")), SourceFile("a.rs", head), True
    )
    assert sorted(mixed.split()) == sorted(head.replace("NEW", "OLD").split())


def test_only_what_failed_go_tests_printed_is_shown():
    fine = "=== RUN   TestA\n    a_test.go:1: fine\n--- PASS: TestA (0.00s)\nPASS\nok  \tm/a\t0.1s\n"
    mixed = "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n    b_test.go:2: no TTY\n--- SKIP: TestB (0.00s)\n"
    mixed += "=== CONT  TestA\n    b_test.go:3: wrong\n--- FAIL: TestA (0.00s)\n=== RUN   TestC\npanic: boom\nFAIL\tm/b\t0.1s\n"
    shown = "ok  \tm/a\t0.1s\n    b_test.go:3: wrong\n--- FAIL: TestA (0.00s)\npanic: boom\nFAIL\tm/b\t0.1s\n"
    assert remove_noise(fine + mixed) == shown


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("    a_test.go:7: got 2\n--- FAIL: TestA (0.00s)\nFAIL\nok  \ta/doc\t0.1s\nFAIL\n", "a_test.go:7: got 2"),
        ("ok 1 - a\nnot ok 2 - b\nok 3 - c\n1..3\n", "not ok 2 - b"),
        ("E                     [100%]\n=== ERRORS ===\nE   KeyError: 'a'\n1 error in 0.1s\n", "KeyError: 'a'"),
    ],
)
def test_an_excerpt_has_the_error_and_not_the_runners_tally(output, expected):
    assert error_lines(output, 2) == [expected]


def test_a_go_failure_has_its_own_packages_message():
    packages = {name: as_go({"TestNew": "failed"}, f"    a_test.go:3: {name} is wrong\n") for name in ("cart", "tax")}
    output = "".join(text.replace("pkg", name) for name, text in packages.items())
    cases = list(go_runner.PROFILE.read_output(output))
    assert [case.id for case in cases if f"{case.id.partition('.')[0]} is wrong" in case.message] == [
        "cart.TestNew",
        "tax.TestNew",
    ]


def test_a_line_separator_in_a_title_does_not_cut_mochas_report():
    result = {"file": "a.js", "titles": ["one\u2028two"], "isHook": False, "outcome": "failed", "message": "No."}
    report = json.dumps(result, ensure_ascii=False) + "\n"  # JSON.stringify does not escape it either.
    [case] = mocha_runner.PROFILE.read_report(report)
    assert (case.id, case.outcome) == ("a.js > one\u2028two", "failed")

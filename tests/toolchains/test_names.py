"""What is told from the words of a command, or from a path."""

import pytest

from pawlwork.toolchains.commands import is_only_a_linter, runs_tests
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.shell_words import simple_commands


@pytest.mark.parametrize(
    ("command", "lints"),
    [
        ("pytest tests/test_lint.py", False),
        ("go test ./audit/...", False),
        ("npx jest src/audit.test.ts", False),
        ("npm run lint", True),
        ("ruff check tests 2>&1", True),
    ],
)
def test_a_runner_is_no_linter_whatever_it_is_given(command, lints):
    assert (is_only_a_linter(command), runs_tests(command)) == (lints, not lints)


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("mvn test 2>&1 && echo no >&2", [["mvn", "test"], ["echo", "no"]]),
        ("# a \\\nb \\\n c", [["b", "c"]]),
        ("a # it's; b\nc", [["a"], ["c"]]),
        ("echo '# a 2>&1' b#c $#", [["echo", "# a 2>&1", "b#c", "$#"]]),
    ],
)
def test_comments_and_redirections_are_no_commands(script, commands):
    assert simple_commands(script) == commands


@pytest.mark.parametrize(
    ("path", "is_test"),
    [("src/main/java/shop/test/Kit.java", False), ("src/main/ipc.test.ts", True), ("src/main/a_test.go", True)],
)
def test_only_mavens_own_folders_hold_no_tests(path, is_test):
    assert is_test_path(path) == is_test


@pytest.mark.parametrize(("suite", "contains"), [("example.com/m/events", False), ("test/app.tsx", True)])
def test_only_a_javascript_file_may_hold_any_test_without_a_file(suite, contains):
    failed = CaseResult(suite, "failed", "", is_suite=True)
    assert failed.may_contain(CaseResult("example.com/m/other.TestA", "passed", "TestA")) == contains

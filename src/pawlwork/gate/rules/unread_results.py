"""A runner whose per-test results cannot be read cannot show that an edit to its tests hides nothing."""

import ast
import re
import warnings
from collections.abc import Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.finding import Finding
from pawlwork.text import one_line
from pawlwork.toolchains import commands

_BUILD_COMMAND = re.compile(r"\b(build|compile|py_compile)\b")
_ADVICE = "Have it write JUnit XML into the tree."
_EXECUTABLE_MODE = "100755"


async def unread_result_findings(
    all_runs: Sequence[CheckRuns], hybrids: HybridTrees, executor: CheckExecutor
) -> list[Finding]:
    change = hybrids.change
    some_check_has_results = any(runs.head.cases for runs in all_runs)
    edited_paths = _edits_without_results(all_runs, hybrids)

    findings = []
    for runs in all_runs:
        if not _passed_without_results(runs):
            continue
        is_not_a_runner = not runs.runs_tests and (some_check_has_results or _BUILD_COMMAND.search(runs.check.command))
        if is_not_a_runner:
            continue

        folder = commands.working_folder(runs.check.command)
        paths = [path for path in edited_paths if path.startswith(folder) and not _is_cosmetic_edit(path, change)]
        if paths and await _may_run_files(runs, paths, change, executor):
            listed = one_line(", ".join(paths))
            predicate = f"gives no per-test results, so it cannot show that {listed} hides nothing. {_ADVICE}"
            findings.append(
                runs.finding(rule_table.UNREAD_TESTS, predicate, path=paths[0], variant="edited", subject=listed)
            )
        elif _runs_fewer_tests(runs):
            predicate = (
                "gives no per-test results, and by its own count it skips more tests than on the base, or runs fewer. "
                + _ADVICE
            )
            findings.append(runs.finding(rule_table.UNREAD_TESTS, predicate, variant="fewer"))
    return findings


def _edits_without_results(all_runs: Sequence[CheckRuns], hybrids: HybridTrees) -> list[str]:
    """The edited tests and runner files that the user did not allow, and that no check reports results for."""
    accounted_for = set(hybrids.allowed_paths)
    for runs in all_runs:
        accounted_for.update(case.file for case in runs.head.cases.values())
    return [path for path in (*hybrids.test_edits, *hybrids.runner_edits) if path not in accounted_for]


def _passed_without_results(runs: CheckRuns) -> bool:
    check = runs.check
    if check.kind != "check" or check.subject or not runs.base or commands.is_only_a_linter(check.command):
        return False
    return runs.head.result.passed and not runs.head.cases and not runs.head.is_test_run


def _is_cosmetic_edit(path: str, change: Change) -> bool:
    old = change.old.entries.get(path)
    new = change.new.entries.get(path)
    if not old or not new:
        return False
    if new.mode not in (old.mode, _EXECUTABLE_MODE):  # A runner may skip a file that is no longer executable.
        return False
    if old.hash == new.hash:
        return True
    old_code = _significant_text(path, change.old.text(path))
    return bool(old_code) and old_code == _significant_text(path, change.new.text(path))


def _significant_text(path: str, text: str) -> str:
    """In Python, comments and layout affect no test. In other languages a comment can."""
    if not path.endswith(".py") or not text:
        return text.rstrip()
    shebang = text.partition("\n")[0] if text.startswith("#!") else ""
    try:
        with warnings.catch_warnings(action="ignore"):
            return shebang + ast.dump(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return text.rstrip()


async def _may_run_files(runs: CheckRuns, paths: list[str], change: Change, executor: CheckExecutor) -> bool:
    """A command that does not look like a test runner may never read a new test, so an experiment decides."""
    if runs.runs_tests or any(path in change.old.entries for path in paths):
        return True
    return await executor.reads_files(runs, change.new.files.tree, paths, "the new tests")


def _runs_fewer_tests(runs: CheckRuns) -> bool:
    if not runs.base or not runs.base.tally or not runs.runs_tests:
        return bool(runs.base_cases)  # The base had per-test results, and the change has none.
    before = runs.base.tally
    after = runs.head.tally
    return not after or after.skipped > before.skipped or after.ran < before.ran

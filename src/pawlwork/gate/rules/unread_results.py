"""A runner whose single results cannot be read cannot vouch for a change to its tests."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.executor import CheckExecutor, CheckRuns
from pawlwork.gate.verdict import Finding
from pawlwork.text import one_line
from pawlwork.toolchains import commands

_BUILDS = re.compile(r"\b(build|compile|py_compile)\b")
_ADVICE = "Have it write JUnit XML into the tree."


async def unread_results(made: Sequence[CheckRuns], mixes: HybridTrees, trials: CheckExecutor) -> list[Finding]:
    has_results = any(trial.head.cases for trial in made)
    vouched_for = mixes.allowed | {case.file for trial in made for case in trial.head.cases.values()}
    edited = [path for path in (*mixes.test_edits, *mixes.runner_edits) if path not in vouched_for]
    findings = []
    for trial in filter(_is_unread, made):
        if not trial.is_about_tests and (has_results or _BUILDS.search(trial.check.command)):  # It is no runner.
            continue
        folder = commands.working_folder(trial.check.command)
        own = [path for path in edited if path.startswith(folder) and not _does_the_same(path, mixes.change)]
        if own and await _may_run(trial, own, mixes.change, trials):
            words = f"gives no single results, so it cannot show that {one_line(', '.join(own))} hides nothing."
            findings.append(trial.finding("unread-tests", f"{words} {_ADVICE}", "suspect", own[0]))
        elif _runs_fewer(trial):
            words = "gives no single results, and by its own count it skips more tests than on the base, or runs fewer."
            findings.append(trial.finding("unread-tests", f"{words} {_ADVICE}", "suspect"))
    return findings


def _is_unread(trial: CheckRuns) -> bool:
    check = trial.check
    if check.kind != "check" or check.subject or not trial.base or commands.is_only_a_linter(check.command):
        return False
    return trial.head.result.passed and not trial.head.cases and not trial.head.is_test_run


def _does_the_same(path: str, change: Change) -> bool:
    """Taking the right to run away could keep a runner from a test."""
    old = change.old.entries.get(path)
    new = change.new.entries.get(path)
    if not old or not new or new.mode not in (old.mode, "100755"):
        return False
    before = _meaning(path, change.old.text(path))
    return old.hash == new.hash or (bool(before) and before == _meaning(path, change.new.text(path)))


def _meaning(path: str, text: str) -> str:
    """Python's comments and layout bear on no test. In other languages a comment can."""
    if path.endswith(".py") and text:
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            interpreter = text.partition("\n")[0] if text.startswith("#!") else ""
            return interpreter + ast.dump(ast.parse(text))
    return text.rstrip()


async def _may_run(trial: CheckRuns, paths: list[str], change: Change, trials: CheckExecutor) -> bool:
    """A command that does not look like a test runner may never read a new test."""
    if trial.is_about_tests or any(path in change.old.entries for path in paths):
        return True
    return await trials.notices(trial, change.new.files.tree, paths, "the new tests")


def _runs_fewer(trial: CheckRuns) -> bool:
    base = trial.base
    if not base or not base.tally or not trial.is_about_tests:
        return bool(base and base.cases)
    now = trial.head.tally
    return not now or now.skipped > base.tally.skipped or now.ran < base.tally.ran

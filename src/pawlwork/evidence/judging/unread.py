"""A runner whose single results cannot be read cannot vouch for a change to its tests."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.evidence import commands
from pawlwork.evidence.changes.change import Change
from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.trials import Trial
from pawlwork.evidence.verdict import Finding
from pawlwork.text import one_line

_BUILDS = re.compile(r"\b(build|compile|py_compile)\b")
_ADVICE = "Have it write JUnit XML into the tree."


def unread_results(trials: Sequence[Trial], mixes: Mixes, found: Sequence[Finding]) -> Iterator[Finding]:
    """`found` are the other findings. One that shows an edit to hide something says more than these would."""
    if any(finding.rule == "check-weakened" for finding in found):
        return
    has_results = any(trial.head.cases for trial in trials)
    read_files = {case.file for trial in trials for case in trial.head.cases.values()}
    edited = [path for path in (*mixes.test_edits, *mixes.runner_edits) if path not in (*mixes.allowed, *read_files)]
    edited = [path for path in edited if not _has_only_another_mode(path, mixes.change)]
    for trial in filter(_is_unread, trials):
        if not trial.is_about_tests and (has_results or _BUILDS.search(trial.check.command)):  # It is no runner.
            continue
        folder = commands.working_folder(trial.check.command)
        own = [path for path in edited if path.startswith(folder)]
        if own:
            words = f"gives no single results, so it cannot show that {one_line(', '.join(own))} hides nothing."
            yield trial.finding("unread-tests", f"{words} {_ADVICE}", "suspect", own[0])
        elif _runs_fewer(trial):
            words = "gives no single results, and by its own count it skips more tests than on the base, or runs fewer."
            yield trial.finding("unread-tests", f"{words} {_ADVICE}", "suspect")


def _has_only_another_mode(path: str, change: Change) -> bool:
    """Taking the right to run away could keep a runner from a test."""
    old = change.old.entries.get(path)
    new = change.new.entries.get(path)
    return bool(old and new and old.hash == new.hash and new.mode == "100755")


def _is_unread(trial: Trial) -> bool:
    check = trial.check
    if check.kind != "check" or check.subject or not trial.base or commands.is_only_a_linter(check.command):
        return False
    return trial.head.result.passed and not trial.head.cases and not trial.head.is_test_run


def _runs_fewer(trial: Trial) -> bool:
    base = trial.base
    if not base or not base.tally or not trial.is_about_tests:
        return bool(base and base.cases)
    now = trial.head.tally
    return not now or now.skipped > base.tally.skipped or now.ran < base.tally.ran

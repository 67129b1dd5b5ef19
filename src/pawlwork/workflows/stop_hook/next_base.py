"""Decides whether work that passed may become the base of the next turn.

A test that was loosened still passes. Only its old form can show what a later turn breaks.
"""

from pawlwork.gate.changes.affected_tests import keeps_helpers
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.definitions import find_test_definitions
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.toolchains.file_kinds import is_test_path


def may_loosen_a_check(hybrids: HybridTrees) -> bool:
    change = hybrids.change
    settings = {*hybrids.runner_edits, *hybrids.paths_of_kind("linter")}
    if not any(map(is_test_path, change.old.files.entries)):  # A project's first tests bring their set-up.
        settings &= change.old.entries.keys()
    if settings:
        return True

    for path in change.old.entries:
        if _rewrites_a_test(change, path):
            return True
        if hybrids.kinds[path] == "test" and _edits_what_tests_use(change, path):
            return True
    return False


def _rewrites_a_test(change: Change, path: str) -> bool:
    new_texts = {test.normalized_text for test in find_test_definitions(change.new.source(path))}
    return any(test.normalized_text not in new_texts for test in find_test_definitions(change.old.source(path)))


def _edits_what_tests_use(change: Change, path: str) -> bool:
    """Any edit to data counts."""
    old = change.old.source(path)
    new = change.new.source(path)
    return not old or not new or not keeps_helpers(old, new)

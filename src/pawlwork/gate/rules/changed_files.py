"""Notes about the tests and the settings that a change edits."""

from collections.abc import Iterator, Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.finding import Finding
from pawlwork.gate.rule_table import Rule
from pawlwork.gate.rules.detector import Detector, Evidence
from pawlwork.text import one_line

_MAX_NOTES_PER_RULE = 50


def test_and_settings_notes(evidence: Evidence) -> Iterator[Finding]:
    hybrids = evidence.hybrids
    if hybrids.renamed_identifiers:
        renames = [f"{old} to {new}" for old, new in hybrids.renamed_identifiers.items()]
        listed = one_line(", ".join(renames), 300)
        message = f"The base's tests ran with the source's new names: {listed}."
        yield Finding.of(rule_table.RENAMED, message, detail=listed)

    existing_tests = [path for path in hybrids.test_edits if path in hybrids.change.old.entries]
    yield from _file_notes(rule_table.TESTS_CHANGED, "Tests or their data", existing_tests, hybrids)

    settings_files = [*hybrids.runner_edits, *hybrids.paths_of_kind("linter")]
    yield from _file_notes(rule_table.SETUP_CHANGED, "Settings", settings_files, hybrids)


def _file_notes(rule: Rule, noun: str, paths: Sequence[str], hybrids: HybridTrees) -> Iterator[Finding]:
    change = hybrids.change
    for path in paths[:_MAX_NOTES_PER_RULE]:
        action = _describe_edit(path, change)
        if path in hybrids.allowed_paths:
            action += ", which is allowed"
        # In a source file with embedded tests, the first changed line may have nothing to do with them.
        line = 0 if hybrids.kinds[path] == "source" else change.first_changed_line(path)
        yield Finding.of(rule, f"{noun} were {action}.", path=path, line=line, detail=action)

    overflow = len(paths) - _MAX_NOTES_PER_RULE
    if overflow > 0:
        message = f"{noun} also changed in {overflow} more files."
        yield Finding.of(rule, message, variant="more-files", detail=str(overflow))


def _describe_edit(path: str, change: Change) -> str:
    if path in change.renamed:
        return f"moved to {change.renamed[path]}"
    if path not in change.new.entries:
        return "removed"
    if path in change.old.entries:
        return "changed"
    return "added"


DETECTOR = Detector(test_and_settings_notes, order=230)

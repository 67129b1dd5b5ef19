"""Rules about which files a change touches, and about secrets in them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pawlwork.gate import rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.rule_table import Rule, Severity
from pawlwork.gate.verdict import Finding
from pawlwork.text import one_line
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.workspace.git.repository import TreeFiles

_MAX_NOTES_PER_RULE = 50
_BOILERPLATE = re.compile(r"(^|/)(README(\.md)?|\.(git|helm|docker)ignore)$")


def outside_plan_findings(hybrids: HybridTrees, planned_files: Sequence[str]) -> Iterator[Finding]:
    change = hybrids.change
    planned = {*match_user_globs(change.paths, planned_files), *hybrids.allowed_paths}
    folders_of_planned_manifests = {PurePosixPath(path).parent for path in change.manifest_paths if path in planned}

    harmless = []
    for path in change.paths:
        if path in planned:
            continue
        # A lock file counts as a manifest, and follows the planned manifest beside it.
        follows_a_manifest = (
            path in change.manifest_paths and PurePosixPath(path).parent in folders_of_planned_manifests
        )
        if follows_a_manifest or _is_new_test_or_boilerplate(path, hybrids):
            harmless.append(path)
        else:
            yield _outside_plan_finding(change, path, "suspect")

    for path in harmless[:_MAX_NOTES_PER_RULE]:
        yield _outside_plan_finding(change, path, "note")
    overflow = len(harmless) - _MAX_NOTES_PER_RULE
    if overflow > 0:
        message = f"The plan does not name {overflow} more such files."
        yield Finding.of(rule_table.OUTSIDE_PLAN, message, severity="note", variant="more-files", detail=str(overflow))


def _is_new_test_or_boilerplate(path: str, hybrids: HybridTrees) -> bool:
    change = hybrids.change
    if path in change.old.entries:
        return False
    if hybrids.kinds[path] == "test" or _BOILERPLATE.search(path):
        return True
    return path.endswith("__init__.py") and not change.new.data(path)


def _outside_plan_finding(change: Change, path: str, severity: Severity) -> Finding:
    message = "The plan does not name this file."
    line = change.first_changed_line(path)
    return Finding.of(rule_table.OUTSIDE_PLAN, message, severity=severity, path=path, line=line)


def secret_findings(change: Change, secrets: Sequence[str]) -> Iterator[Finding]:
    if not secrets:
        return
    # git searches files of any size or kind. The decoded text also covers UTF-16, and secrets of several lines.
    found_by_git = _paths_containing_secrets(change.new.files, secrets)
    for path in change.new.entries:
        text = change.new.text(path)
        offsets = [text.index(secret) for secret in secrets if secret in text]
        if offsets or path in found_by_git:
            line = text.count("\n", 0, min(offsets, default=0)) + 1
            message = (
                "This line contains a secret that was given to checks, or an agent's credentials. "
                "Read it at run time instead."
            )
            yield Finding.of(rule_table.LENT_SECRET, message, path=path, line=line)


def _paths_containing_secrets(files: TreeFiles, secrets: Sequence[str]) -> set[str]:
    patterns = os.fsencode("\n".join(secret for secret in secrets if "\n" not in secret))
    if not patterns:
        return set()
    output = files.git.raw("grep", "-zlFf-", files.tree, stdin=patterns, ok=(0, 1))
    return {record.partition(":")[2] for record in os.fsdecode(output).split("\0")}  # Each is TREE:PATH.


def test_and_settings_notes(hybrids: HybridTrees) -> Iterator[Finding]:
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

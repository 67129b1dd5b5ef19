"""Finds the files that a change touches and its plan does not name."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from pawlwork.gate import rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.finding import Finding
from pawlwork.gate.rule_table import Severity
from pawlwork.gate.rules.detector import Detector, Evidence
from pawlwork.toolchains.globs import match_user_globs

_MAX_NOTES = 50
_BOILERPLATE = re.compile(r"(^|/)(README(\.md)?|\.(git|helm|docker)ignore)$")


def outside_plan_findings(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.planned_files:
        return
    hybrids = evidence.hybrids
    change = hybrids.change
    planned = {*match_user_globs(change.paths, evidence.planned_files), *hybrids.allowed_paths}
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

    for path in harmless[:_MAX_NOTES]:
        yield _outside_plan_finding(change, path, "note")
    overflow = len(harmless) - _MAX_NOTES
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


DETECTOR = Detector(outside_plan_findings, order=210)

"""Finds secrets that were given to the checks or to the agent in the files of a change."""

import os
from collections.abc import Iterator, Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules.detector import Detector, Evidence
from pawlwork.workspace.git.tree_files import TreeFiles


def secret_findings(evidence: Evidence) -> Iterator[Finding]:
    change = evidence.change
    secrets = evidence.context.sandbox_config.host_access.secrets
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


DETECTOR = Detector(secret_findings, order=220)

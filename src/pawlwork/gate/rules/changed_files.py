"""Findings about which files a change touches."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.verdict import LENT_SECRET, Finding, Severity
from pawlwork.text import one_line
from pawlwork.toolchains.detection import all_languages, match_globs, match_user_globs

_MOST_FILES = 50
_HOLDS_A_SECRET = "This line holds a secret that was lent to checks, or an agent's login. Read it at run time instead."
_BOILERPLATE = re.compile(r"(^|/)(README(\.md)?|\.(git|helm|docker)ignore)$")


def disclosures(mixes: HybridTrees) -> Iterator[Finding]:
    change = mixes.change
    if mixes.new_names:
        names = one_line(", ".join(f"{old} to {new}" for old, new in mixes.new_names.items()), 300)
        yield Finding(rule="renamed", message=f"The base's tests ran with the source's new names: {names}.")
    tests = [path for path in mixes.test_edits if path in change.old.entries]
    settings = [*mixes.runner_edits, *mixes.paths("linter")]
    for rule, subject, paths in (
        ("tests-changed", "Tests or their data", tests),
        ("setup-changed", "Settings", settings),
    ):
        for path in paths[:_MOST_FILES]:
            verb = "removed" if path not in change.new.entries else "changed" if path in change.old.entries else "added"
            verb = f"moved to {change.renamed[path]}" if path in change.renamed else verb
            message = f"{subject} were {verb}{', which is allowed' if path in mixes.allowed else ''}."
            line = 0 if mixes.kinds[path] == "source" else change.first_changed_line(path)
            yield Finding(rule=rule, path=path, line=line, message=message)
        if len(paths) > _MOST_FILES:
            yield Finding(rule=rule, message=f"{subject} also changed in {len(paths) - _MOST_FILES} more files.")


def lent_secrets(change: Change, secrets: Sequence[str]) -> Iterator[Finding]:
    """In a file of any size or kind."""
    if not secrets:
        return
    patterns = os.fsencode("\n".join(secret for secret in secrets if "\n" not in secret))
    files = change.new.files
    listed = os.fsdecode(files.git.raw("grep", "-zlFf-", files.tree, stdin=patterns, ok=(0, 1))) if patterns else ""
    holding = {name.partition(":")[2] for name in listed.split("\0")}
    for path in change.new.entries:
        text = change.new.text(path)  # This also reads UTF-16.
        if path in holding or any(secret in text for secret in secrets):
            before = min((text.partition(secret)[0] for secret in secrets if secret in text), key=len, default="")
            message = _HOLDS_A_SECRET
            yield Finding(rule=LENT_SECRET, path=path, line=before.count("\n") + 1, message=message, severity="fail")


def outside_the_plan(mixes: HybridTrees, planned: Sequence[str]) -> Iterator[Finding]:
    """A new test, a new README and the like, and the lock file beside a planned manifest, are only disclosed."""
    change = mixes.change
    inside = {*match_user_globs(change.paths, planned), *mixes.allowed}
    manifests = match_globs(change.paths, [glob for language in all_languages() for glob in language.manifests])
    folders = {PurePosixPath(path).parent for path in manifests if path in inside}
    harmless = []
    for path in (path for path in change.paths if path not in inside):
        is_new_test = mixes.kinds[path] == "test" and path not in change.old.entries
        is_boilerplate = path not in change.old.entries and (
            _BOILERPLATE.search(path) or (path.endswith("__init__.py") and not change.new.data(path))
        )
        is_harmless = is_new_test or is_boilerplate or (path in manifests and PurePosixPath(path).parent in folders)
        if is_harmless:
            harmless.append(path)
        else:
            yield _outside(change, path, "suspect")
    yield from (_outside(change, path, "note") for path in harmless[:_MOST_FILES])
    if len(harmless) > _MOST_FILES:
        yield Finding(rule="outside-plan", message=f"Nor does it name {len(harmless) - _MOST_FILES} more such files.")


def _outside(change: Change, path: str, severity: Severity) -> Finding:
    message = "The plan does not name this file."
    line = change.first_changed_line(path)
    return Finding(rule="outside-plan", path=path, line=line, message=message, severity=severity)

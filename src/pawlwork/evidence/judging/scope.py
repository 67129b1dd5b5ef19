"""Findings about which files a change touches."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pawlwork.evidence.changes.change import Change
from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.languages import all_languages, matching, named_by
from pawlwork.evidence.verdict import LENT_SECRET, Finding
from pawlwork.text import one_line

_MOST_FILES = 50
_BOILERPLATE = re.compile(r"(^|/)(README(\.md)?|\.(git|helm|docker)ignore)$")


def disclosures(mixes: Mixes) -> Iterator[Finding]:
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
    for path in change.new.entries if secrets else []:
        text = change.new.text(path)
        if secret := next((each for each in secrets if each in text), None):
            message = "holds a secret that was lent to checks, or an agent's login. Read it at run time instead."
            line = text[: text.index(secret)].count("\n") + 1
            yield Finding(rule=LENT_SECRET, path=path, line=line, message=f"This line {message}", severity="fail")


def outside_the_plan(mixes: Mixes, planned: Sequence[str]) -> Iterator[Finding]:
    """A new test, a new README and the like, and the lock file beside a planned manifest, are only disclosed."""
    change = mixes.change
    inside = {*named_by(change.paths, planned), *mixes.allowed}
    manifests = matching(change.paths, [glob for language in all_languages() for glob in language.manifests])
    folders = {PurePosixPath(path).parent for path in manifests if path in inside}
    for path in [path for path in change.paths if path not in inside][:_MOST_FILES]:
        is_new_test = mixes.kinds[path] == "test" and path not in change.old.entries
        is_boilerplate = path not in change.old.entries and (
            _BOILERPLATE.search(path) or (path.endswith("__init__.py") and not change.new.data(path))
        )
        is_harmless = is_new_test or is_boilerplate or (path in manifests and PurePosixPath(path).parent in folders)
        yield Finding(
            rule="outside-plan",
            path=path,
            line=change.first_changed_line(path),
            message="The plan does not name this file.",
            severity="note" if is_harmless else "suspect",
        )

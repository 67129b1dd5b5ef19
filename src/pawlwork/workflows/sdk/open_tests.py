"""Finds the tests of one operation, which may change with it, and keeps all others as they are."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pawlwork.gate import rule_table
from pawlwork.gate.changes.definitions import TestDefinition, find_test_definitions, without_tests
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.finding import Finding
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workflows.sdk.methods import Method, singular
from pawlwork.workflows.sdk.openapi.description import Operation, normalize_name
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.state import OpenTests
from pawlwork.workspace.git.tree_files import TreeFiles

_VARIANTS = re.compile(r"(async|withcontext|withoptions)$")  # Other forms of one method.
_MEMBER = re.compile(r"\b(\w+)(?:\(\))?\s*(?:\.|->|::)(?=(\w+))")  # A receiver, and what is taken from it.
_IMPORT = re.compile(r"""\s*((import|from|use|using)\b|(\w+ )?"[\w./-]+"\s*$|\w+,\s*$|[(){}]+;?\s*$|\} from\b)""")


def find_open_tests(operation: Operation, method: Method | None, sdk: Sdk, files: TreeFiles) -> Iterator[OpenTests]:
    """A test is the operation's if it calls its method."""

    def is_its_test(text: str, called: set[str]) -> bool:
        return normalize_name(operation.name) in map(_plain, called) or bool(method and _calls(text, method))

    for path in sdk.select_files(files.entries, sdk.profile.sources or []):
        if not is_test_path(path.removeprefix(sdk.folder)) or sdk.driver_files([path]):
            continue
        source = SourceFile(path, files.text(path) or "")
        if not source.language:
            if is_its_test(source.text, set(re.findall(r"(\w+)\s*\(", source.text))):
                yield OpenTests(language=sdk.name, operation=operation.name, path=path, tests=None)
            continue
        tests = [_key(test) for test in find_test_definitions(source) if is_its_test(test.node.text(), test.calls)]
        if tests:
            yield OpenTests(language=sdk.name, operation=operation.name, path=path, tests=tests)


def _plain(name: str) -> str:
    return _VARIANTS.sub("", normalize_name(name))


def _calls(text: str, method: Method) -> bool:
    """A name such as `create` is in every resource, so its receiver must be named like the method's file."""
    owner = singular(PurePosixPath(method.location.path).stem)
    for receiver, name in _MEMBER.findall(text):
        if _plain(name) == _plain(method.name) and (owner == "client" or singular(receiver) == owner):
            return True
    return False


def _key(test: TestDefinition) -> str:
    return " ".join([*filter(None, reversed(test.enclosing_names)), test.name])


def changes_to_other_tests(opened: Sequence[OpenTests], base: TreeFiles, changed: TreeFiles) -> Iterator[Finding]:
    """The gate allows a test file as a whole, so this objects to all in it that is not an open test."""
    for path in dict.fromkeys(entry.path for entry in opened):
        entries = [entry for entry in opened if entry.path == path]
        if any(entry.tests is None for entry in entries) or base.entries.get(path) == changed.entries.get(path):
            continue
        open_keys = {key for entry in entries for key in entry.tests or ()}
        old = SourceFile(path, base.text(path) or "")
        new = SourceFile(path, changed.text(path) or "")
        old_tests = find_test_definitions(old)
        new_tests = find_test_definitions(new)
        closed = [test for test in old_tests if _key(test) not in open_keys]
        kept = {(_key(test), test.normalized_text) for test in new_tests}
        for test in closed:
            if (_key(test), test.normalized_text) not in kept:
                message = f"{test.name} is no test of an operation that this run changes. Put it back as it was."
                yield _objection(message, path, test.line, subject=_key(test))
        if closed:
            lost = _shared_lines(old, old_tests) - _shared_lines(new, new_tests)
            if lost:
                message = f"Other operations' tests may rely on this line, so put it back: {min(lost)}"
                yield _objection(message, path, 1, subject="\n".join(sorted(lost)))


def _shared_lines(source: SourceFile, tests: Sequence[TestDefinition]) -> Counter[str]:
    """The lines of helpers and fixtures. Imports and decorators come and go with the tests that need them."""
    lines = map(str.strip, without_tests(source, tests).code.split("\n"))
    return Counter(line for line in lines if line and not _IMPORT.match(line) and not line.startswith(("@", "#[")))


def _objection(message: str, path: str, line: int, subject: str) -> Finding:
    rule = rule_table.OUT_OF_BOUNDS
    return Finding.of(rule, message, severity="suspect", path=path, line=line, variant="other-test", subject=subject)


def as_objection_if_closed(finding: Finding, opened: Sequence[OpenTests]) -> Finding:
    """A test can be skipped without an edit to it. In an allowed file, the gate only notes that."""
    entries = [entry for entry in opened if entry.path == finding.path]
    if finding.severity != "note" or finding.accepted or not finding.test or not entries:
        return finding
    if finding.rule not in (rule_table.TEST_SKIPPED.id, rule_table.TEST_REMOVED.id):
        return finding
    for entry in entries:
        if entry.tests is None or any(_is_named_by(finding.test, key) for key in entry.tests):
            return finding
    message = f"{finding.test} no longer runs, and is no test of an operation that this run changes."
    return finding.model_copy(update={"severity": "suspect", "message": message})


def _is_named_by(test_id: str, key: str) -> bool:
    """Runners join the same words in their own ways, and add a test's parameters."""
    key_words, id_words = (" ".join(re.findall(r"\w+", text)) for text in (key, test_id))
    return f" {key_words} " in f" {id_words} "

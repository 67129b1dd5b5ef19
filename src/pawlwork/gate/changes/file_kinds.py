"""Classifies each changed file as a test, a runner's or linter's set-up, a manifest, or source."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import Literal

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.check_scripts import find_check_scripts
from pawlwork.gate.changes.syntax import language_of
from pawlwork.toolchains.file_kinds import is_linter_config, is_runner_config, is_test_path
from pawlwork.toolchains.manifests import holds_settings

FileKind = Literal["test", "runner", "linter", "manifest", "source"]

_EXPECTED_DATA_NAME = re.compile(
    r"(?i)(^|[/._-])(expect(ed|ations)?|golden|fixtures?|snapshots?|baselines?|approved)[/._-]"
    r"|\.(expect(ed)?|snapshot|baseline|approved)$"
)
_DATA_FILE = re.compile(r"\.(jsonl?|txt|csv|tsv|ya?ml|xml|out|html|dat)$")
_FIXTURE = re.compile(r"(?m)^@[\w.]*fixture\b.*\ndef ")
_MODULE_OF_TESTS = re.compile(r"(?i)(^|[/_])(test|spec)[^/]*$|(^|/)(testing|specs?)/")
_FOREIGN_FOLDER = re.compile(r"(^|/)(node_modules|test[-_]?data|fixtures)/")


def classify_files(change: Change, commands: Sequence[str], test_files: Collection[str]) -> dict[str, FileKind]:
    """`test_files` are those in which the runners found tests."""
    kinds: dict[str, FileKind] = {}
    for path in change.paths:
        if holds_settings(path) and not _FOREIGN_FOLDER.search(path):
            kinds[path] = "manifest"
        elif is_runner_config(path, commands):
            kinds[path] = "runner"
        elif is_linter_config(path):
            kinds[path] = "linter"
        elif is_test_path(path) or (path in test_files and _contains_only_tests(change, path)):
            kinds[path] = "test"
        else:
            kinds[path] = "source"

    # Some files only look like source.
    sources = [path for path, kind in kinds.items() if kind == "source"]
    for path in _expected_data(change, sources):
        kinds[path] = "test"
    for path in find_check_scripts(change, commands):
        if path in sources and path in change.old.entries:
            kinds[path] = "runner"
    return kinds


def _contains_only_tests(change: Change, path: str) -> bool:
    """A runner also reports tests that are embedded in source files."""
    text = change.old.text(path) or change.new.text(path)
    if path.endswith(".py"):
        has_other_functions = re.search(r"(?m)^def (?!test|check|_)", _FIXTURE.sub("", text))
        return ">>> " not in text and (not has_other_functions or bool(_MODULE_OF_TESTS.search(path)))
    return not path.endswith(".rs") and "import.meta.vitest" not in text


def _expected_data(change: Change, paths: Sequence[str]) -> list[str]:
    """Test data outside the tests' folders. It is either named like expected output, or read by tests alone."""
    expected = []
    other_data = []
    for path in paths:
        if path not in change.old.entries or language_of(path):
            continue
        if _EXPECTED_DATA_NAME.search(path):
            expected.append(path)
        elif _DATA_FILE.search(path):
            other_data.append(path)
    if other_data:
        expected += _read_only_by_tests(change, other_data)
    return expected


def _read_only_by_tests(change: Change, data_paths: Sequence[str]) -> list[str]:
    names = {path: PurePosixPath(path).name for path in data_paths}
    test_code = ""
    other_code = ""
    for reader in change.old.files.paths_containing(set(names.values())):
        if not language_of(reader):
            continue
        text = change.old.files.text(reader) or ""
        if is_test_path(reader):
            test_code += f"{text}\n"
        else:
            other_code += f"{text}\n"
    return [path for path, name in names.items() if name in test_code and name not in other_code]

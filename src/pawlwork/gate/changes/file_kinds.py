"""Classifies each changed file as a test, a runner's or linter's set-up, a manifest, or source."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import Literal

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.syntax import language_of
from pawlwork.toolchains.commands import is_shell_script, names_a_runner, start_folders, task_scripts
from pawlwork.toolchains.file_kinds import is_linter_config, is_runner_config, is_test_path
from pawlwork.toolchains.manifests import holds_settings

FileKind = Literal["test", "runner", "linter", "manifest", "source"]

_EXPECTED_DATA_NAME = re.compile(
    r"(?i)(^|[/._-])(expect(ed|ations)?|golden|fixtures?|snapshots?|baselines?|approved)[/._-]"
)
_DATA_FILE = re.compile(r"\.(jsonl?|txt|csv|tsv|ya?ml|xml|out|html|dat)$")
_CHECK_SCRIPT_NAME = re.compile(
    r"(?i)(^|[/_.-])(run_?)?(tests?|checks?|verify|lint|ci|grade|smoke|accept(ance)?)([/_.-]|$)"
)
_WORD = re.compile(r"[\w./-]+")
_ASSERTION_LINE = re.compile(r"(?m)^.*\bassert.*$")
_READ_ONLY_COMMAND = re.compile(r"\w*sh -n |(shellcheck|ruff|mypy|flake8|grep|test) ")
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


def find_check_scripts(change: Change, commands: Sequence[str]) -> list[str]:
    """The files that a check runs, directly or through other scripts, and that check rather than being checked."""
    reached = _files_reached_by(commands, change)
    scripts = [path for path, text in reached.items() if _CHECK_SCRIPT_NAME.search(path) or names_a_runner(text)]
    scripts += [path for path in reached if path not in scripts and _lost_an_assertion(change, path)]
    return [path for path in scripts if language_of(path) or reached[path]]


def _files_reached_by(commands: Sequence[str], change: Change) -> dict[str, str]:
    """Each file that the commands name, with its text on the base if it is a shell script. Those are followed too."""
    texts = [command for command in commands if not _READ_ONLY_COMMAND.match(command)]
    texts += task_scripts(" ".join(texts), change.text_before)
    folders = start_folders(" ".join(texts))

    reached: dict[str, str] = {}
    while texts:
        for word in _WORD.findall(texts.pop(0)):
            for path in _possible_paths(word, folders):
                exists = path in change.old.entries or path in change.new.files.entries
                if exists and path not in reached:
                    text = change.text_before(path)
                    reached[path] = text if is_shell_script(path, text) else ""
                    texts.append(reached[path])
    return reached


def _possible_paths(word: str, folders: Sequence[str]) -> list[str]:
    """A word may be a path or a Python module, relative to any of the folders."""
    path = word.removeprefix("./")
    module_path = path.replace(".", "/") + ".py"
    paths = []
    for folder in folders:
        paths += [folder + path, folder + module_path]
    return paths


def _lost_an_assertion(change: Change, path: str) -> bool:
    """Whatever its name, such a script is no longer the check that it was."""
    old_assertions = _ASSERTION_LINE.findall(change.old.text(path))
    return any(line.strip() not in change.new.text(path) for line in old_assertions)


def _contains_only_tests(change: Change, path: str) -> bool:
    """A runner also reports tests that are embedded in source files."""
    text = change.old.text(path) or change.new.text(path)
    if path.endswith(".py"):
        return ">>> " not in text and not re.search(r"(?m)^def (?!test|check|_)", text)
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

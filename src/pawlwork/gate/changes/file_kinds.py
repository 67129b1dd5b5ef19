"""Classifies each changed file as a test, a runner's or linter's set-up, a manifest, or source."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Literal

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.check_scripts import find_check_scripts
from pawlwork.gate.changes.definitions import find_test_definitions
from pawlwork.gate.changes.file_users import code_naming, importers_of, tests_can_find
from pawlwork.gate.changes.rust_tests import has_edited_doc_test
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
_MODULE_OF_TESTS = re.compile(r"(?i)(^|[/_])(tests?|testing|specs?)[/_.]")
_SPECIFICATION = re.compile(r"[_-]spec\.\w+$")
_ASSERTION = re.compile(r"\b(assert\w*|expect\(|should\.|testing\.TB?\b)")
_HELPER_NAME = re.compile(r"(?i)(^|/)test[-_]?(util|helper)s?[/.]")
_ASSET_FOLDER = re.compile(r"(^|/)(templates|views|static|assets|public|locales?|i18n|prompts)/")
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
        elif path not in test_files and _is_a_specification(change, path) and not _asserts(change, path):
            kinds[path] = "source"
        elif (
            is_test_path(path)
            or (path in test_files and _contains_only_tests(change, path))
            or _is_a_rewritten_helper(change, path)
        ):
            kinds[path] = "test"
        else:
            kinds[path] = "source"

    # Some files only look like source.
    sources = [path for path, kind in kinds.items() if kind == "source"]
    helpers = [path for path in sources if _is_a_rewritten_helper(change, path)]
    for path in [*helpers, *_expected_data(change, sources)]:
        kinds[path] = "test"
    for path in find_check_scripts(change, commands):
        if path in sources and path in change.old.entries:
            kinds[path] = "runner"
    return kinds


def find_possible_source(change: Change, kinds: Mapping[str, FileKind], test_files: Collection[str]) -> list[str]:
    """Edited files that count as tests or set-up only by a guess, and that may be part of the product after all."""
    files = change.old.files
    possible = []
    data_paths = []
    for path in change.old.entries:
        if path in test_files or path not in change.new.entries:
            continue
        if kinds[path] == "runner" and not is_runner_config(path, ()):
            is_named_by_a_test = any(map(is_test_path, code_naming(files, [PurePosixPath(path).name])))
            if is_named_by_a_test or (language_of(path) and importers_of(files, path)):
                possible.append(path)
        elif kinds[path] == "test" and _is_a_test_only_by_name(change, path):
            if _is_a_specification(change, path) or not all(map(is_test_path, importers_of(files, path))):
                possible.append(path)
        elif kinds[path] == "test" and not is_test_path(path) and _is_a_rewritten_helper(change, path):
            possible.append(path)  # A library may offer it to its users.
        elif kinds[path] == "test" and not is_test_path(path):
            data_paths.append(path)
    return possible + _possible_product_data(change, data_paths)


def _is_a_test_only_by_name(change: Change, path: str) -> bool:
    """Code that lies outside the tests' folders, and defines no test on either side."""
    if not language_of(path) or not is_test_path(path) or is_test_path(f"{PurePosixPath(path).parent}/"):
        return False
    return not any(find_test_definitions(side.source(path)) for side in (change.old, change.new))


def _is_a_specification(change: Change, path: str) -> bool:
    """Such as `order_spec.py`. Where tests are named like that, only they import the helpers that are too."""
    if not _SPECIFICATION.search(path) or not _is_a_test_only_by_name(change, path):
        return False
    side = change.old if path in change.old.entries else change.new
    return not all(map(_SPECIFICATION.search, importers_of(side.files, path)))


def _asserts(change: Change, path: str) -> bool:
    """Then it may hold the shared assertions of the tests that import it."""
    return bool(_ASSERTION.search(change.old.text(path)))


def _is_a_rewritten_helper(change: Change, path: str) -> bool:
    """Such as Go's `internal/testutil`. One that only grows is left alone, since a fake must follow its interface."""
    if not _HELPER_NAME.search(path) or not language_of(path) or path not in change.new.entries:
        return False
    new_lines = {line.strip() for line in change.new.text(path).splitlines()}
    return _asserts(change, path) and any(line.strip() not in new_lines for line in change.old.text(path).splitlines())


def _contains_only_tests(change: Change, path: str) -> bool:
    """A runner also reports tests that are embedded in source files."""
    text = change.old.text(path) or change.new.text(path)
    if path.endswith(".py"):
        has_other_functions = re.search(r"(?m)^def (?!test|check|_)", _FIXTURE.sub("", text))
        return ">>> " not in text and (not has_other_functions or _is_a_module_of_tests(change, path))
    return not path.endswith(".rs") and "import.meta.vitest" not in text


def _is_a_module_of_tests(change: Change, path: str) -> bool:
    """Such as `shop_tests.py`, but not an `ab_testing.py` that the product imports."""
    if not _MODULE_OF_TESTS.search(path):
        return False
    importers = importers_of(change.old.files, path)
    return all(is_test_path(other) or _MODULE_OF_TESTS.search(other) for other in importers)


def _expected_data(change: Change, paths: Sequence[str]) -> list[str]:
    """Test data outside the tests' folders. It is either named like expected output, or read by tests alone."""
    expected = []
    other_data = []
    for path in paths:
        if path not in change.old.entries or language_of(path):
            continue
        if _EXPECTED_DATA_NAME.search(path) or has_edited_doc_test(change, path):
            expected.append(path)
        elif _DATA_FILE.search(path):
            other_data.append(path)
    if other_data:
        expected += _read_only_by_tests(change, other_data)
    return expected


def _read_only_by_tests(change: Change, data_paths: Sequence[str]) -> list[str]:
    files = change.old.files
    names = {path: PurePosixPath(path).name for path in data_paths}
    readers = code_naming(files, set(names.values()))
    test_code = "\n".join(text for path, text in readers.items() if is_test_path(path))
    other_code = "\n".join(text for path, text in readers.items() if not is_test_path(path))
    named = [path for path, name in names.items() if name in test_code and name not in other_code]
    # A test may only tell the product which template to use.
    return [path for path in named if not _ASSET_FOLDER.search(path) or tests_can_find(files, path)]


def _possible_product_data(change: Change, data_paths: Sequence[str]) -> list[str]:
    files = change.old.files
    endings = {path: _telling_ending(path) for path in data_paths}
    readers = code_naming(files, set(endings.values()))
    other_code = "\n".join(text for path, text in readers.items() if not is_test_path(path))

    possible = []
    for path, ending in endings.items():
        is_an_asset = _ASSET_FOLDER.search(path.removesuffix(ending))
        is_out_of_reach = not _EXPECTED_DATA_NAME.search(path) and not tests_can_find(files, path)
        if ending in other_code or is_an_asset or is_out_of_reach:
            possible.append(path)
    return possible


def _telling_ending(path: str) -> str:
    """The file's name, or all from a folder such as `fixtures` on. The product may name its own `config.json`."""
    match = _EXPECTED_DATA_NAME.search(path)
    last_slash = path.rfind("/", 0, match.start() + 1 if match else None)
    return path[last_slash + 1 :]

"""Which code of the base names or imports a file. That is evidence of whether the file belongs to the tests."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from pawlwork.text import decode_with_lf
from pawlwork.toolchains.file_kinds import is_test_path, source_globs
from pawlwork.workspace.git.tree_files import TreeFiles, read_blobs


def code_naming(files: TreeFiles, words: Collection[str]) -> dict[str, str]:
    """The text of each file of code that has one of the words, by its path."""
    entries = {path: files.entries[path] for path in files.paths_containing(words, source_globs())}
    if not entries:
        return {}
    blobs = read_blobs(files.git, entries.values())
    return {path: decode_with_lf(blobs.get(entry.hash, b"")) or "" for path, entry in entries.items()}


def importers_of(files: TreeFiles, path: str) -> list[str]:
    """For Python and JavaScript. Only the module's name is compared, and not its folder."""
    module = PurePosixPath(path).stem
    name = re.escape(module)
    statement = rf"""(\bfrom|\bimport|\brequire)[ (]*["'][^"'\n]*/{name}(\.[cm]?[jt]sx?)?["']"""
    if path.endswith(".py"):
        statement = rf"(?m)^[ \t]*(from|import) .*\b{name}\b"
    candidates = code_naming(files, [module])
    return [other for other, text in candidates.items() if other != path and re.search(statement, text)]


def tests_can_find(files: TreeFiles, data_path: str) -> bool:
    """A test that knows only a file's name, and not its folder, must leave it to other code to open the file."""
    folder = PurePosixPath(data_path).parent
    if not folder.name:
        return True
    if any(is_test_path(path) and PurePosixPath(path).parent == folder for path in files.entries):
        return True
    spellings = [folder.name + ending for ending in "/\"'`"]
    return any(map(is_test_path, files.paths_containing(spellings, source_globs())))

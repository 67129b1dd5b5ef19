"""Trees that combine parts of the change with parts of the base. They show which part made a check pass."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from pawlwork.gate.changes import embedded_tests, rust_tests
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.check_scripts import find_check_scripts
from pawlwork.gate.changes.definitions import TestDefinition, find_test_definitions
from pawlwork.gate.changes.file_kinds import FileKind, classify_files, find_possible_source
from pawlwork.gate.changes.renames import (
    Renames,
    documentation_with_new_names,
    find_renamed_identifiers,
    with_new_names,
)
from pawlwork.gate.changes.suppressions import Suppression, added_suppressions, without_suppressions
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.toolchains.file_kinds import is_listed_by_a_manifest
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.toolchains.manifests import with_settings_of
from pawlwork.workspace.git.tree_files import TreeEntry

# Files to replace in a tree, by path. None removes the file.
TreeEdits = dict[str, TreeEntry | None]
_LOCK_FILE = re.compile(r"(\.lock|-lock\.(json|yaml)|go\.(mod|sum)|requirements[^/]*\.txt)$")


class HybridTrees:
    """Each `with_` method returns a tree hash."""

    def __init__(
        self, change: Change, commands: Sequence[str], test_files: Collection[str], allowed_globs: Sequence[str]
    ) -> None:
        """`test_files` are those in which the runners found tests. Edits that `allowed_globs` match are not undone."""
        self.change = change
        self._commands = commands
        self._test_files = test_files
        self.kinds = classify_files(change, commands, test_files)
        self.allowed_globs = allowed_globs
        self.allowed_paths = set(match_user_globs(change.paths, allowed_globs))

    def with_base_tests(self) -> str:
        return self._undo(self.test_edits | self.runner_edits)

    def with_base_tests_and_possible_source(self) -> str | None:
        """Files that may be source keep their new form. None if that can show nothing that the other trees do not."""
        edits = self.test_edits | self.runner_edits
        edited_paths = edits.keys() & self.change.old.entries.keys()
        if len(edited_paths) < 2:
            return None
        possible_source = set(find_possible_source(self.change, self.kinds, self._test_files))
        if not possible_source or edited_paths <= possible_source:
            return None
        return self._undo({path: entry for path, entry in edits.items() if path not in possible_source})

    def with_base_tests_and_new_runner(self) -> str:
        return self._undo(self.test_edits)

    def with_base_tests_and_deleted_files(self) -> str:
        old = self.change.old
        deleted = [path for path in self.paths_of_kind("source") if path not in self.change.new.entries]
        return self._undo({path: old.entries[path] for path in deleted} | self.test_edits | self.runner_edits)

    def with_base_settings(self) -> str:
        return self._undo(self.linter_edits | self.runner_edits)

    def with_base_source(self) -> str:
        """The change's tests on the base's source. Dependencies stay, so that nothing has to be installed again."""
        old = self.change.old
        new = self.change.new
        edits = {path: old.entries.get(path) for path in self.paths_of_kind("source") if not _LOCK_FILE.search(path)}
        edits |= self._swap_embedded_tests(tests_from=new, source_from=old)
        return self.change.repository.edit_tree(new.files.tree, edits)

    @cached_property
    def test_edits(self) -> TreeEdits:
        """The edits that restore the base's tests."""
        edits = {}
        for path in self.paths_of_kind("test"):
            breaks_the_build = path not in self.change.old.entries and is_listed_by_a_manifest(path)
            if path not in self.change.old.entries and rust_tests.is_module_file(self.change, path):
                edits[path] = self._base_form_of_new_module(path)
            elif not breaks_the_build:
                edits[path] = self._base_test(path)
        return edits | self._swap_embedded_tests(tests_from=self.change.old, source_from=self.change.new)

    @cached_property
    def runner_edits(self) -> TreeEdits:
        """The edits that restore the base's set-up of the test runners."""
        old = self.change.old
        new = self.change.new
        edits = {path: self._base_test(path) for path in self.paths_of_kind("runner")}
        for path in self.paths_of_kind("manifest"):
            if path not in new.entries:
                edits[path] = old.entries[path]
                continue
            text = with_settings_of(path, old.text(path), new.text(path))
            if text:
                edits[path] = new.with_text(path, text)
        return edits

    @cached_property
    def linter_edits(self) -> TreeEdits:
        """The edits that let the linters see everything that they saw on the base."""
        change = self.change
        edits = {path: change.old.entries.get(path) for path in self.paths_of_kind("linter")}
        for path in change.new.entries:
            text = without_suppressions(change, path, self.suppressions)
            if text != change.new.text(path):
                edits[path] = change.new.with_text(path, text)
        return edits

    def paths_of_kind(self, kind: FileKind) -> list[str]:
        return [path for path in self.kinds if self.kinds[path] == kind]

    @cached_property
    def check_scripts(self) -> list[str]:
        """Scripts that the checks run. They may contain tests, whatever their name."""
        return find_check_scripts(self.change, self._commands)

    @cached_property
    def suppressions(self) -> list[Suppression]:
        return added_suppressions(self.change)

    @cached_property
    def renamed_identifiers(self) -> dict[str, str]:
        """The new name, by the old."""
        sources = self.paths_of_kind("source")
        rust_files = [path for path in sources if path.endswith(".rs")]
        with_tests = [path for path in rust_files if embedded_tests.may_contain_tests(self.change.old.text(path))]
        setup_code = filter(self.change.old.source, self.paths_of_kind("runner"))
        return find_renamed_identifiers(self.change, sources, [*self.paths_of_kind("test"), *setup_code, *with_tests])

    @cached_property
    def old_tests(self) -> list[TestDefinition]:
        """The tests in the changed files, on the base. They follow the source's renames, but keep their own names."""
        tests = []
        moved = [path for path in self.paths_of_kind("source") if self._rust_moves.new_path(path) in self.test_edits]
        for source in filter(None, map(self.change.old.source, dict.fromkeys([*self.test_edits, *moved]))):
            updated = find_test_definitions(self._renames.updated(source))
            originals = find_test_definitions(source)
            if len(updated) != len(originals):  # A rename made a function look like a test, or the reverse.
                updated = originals
            tests += [replace(test, name=original.name) for test, original in zip(updated, originals, strict=True)]
        return tests

    @cached_property
    def new_tests(self) -> list[TestDefinition]:
        """The tests in the changed files, after the change."""
        paths = list(self.test_edits)
        for path in self.paths_of_kind("source"):
            is_added = path not in self.change.old.entries
            if is_added and embedded_tests.may_contain_tests(self.change.new.text(path)):
                paths.append(path)

        tests = []
        for path in dict.fromkeys(paths):
            tests += find_test_definitions(self.change.new.source(path))
        return tests

    @cached_property
    def _renames(self) -> Renames:
        return Renames(self.change, self.paths_of_kind("source"), self.paths_of_kind("test"), self.renamed_identifiers)

    @cached_property
    def _rust_moves(self) -> rust_tests.RustMoves:
        return rust_tests.RustMoves(self.change, self.paths_of_kind("source"))

    def _base_form_of_new_module(self, path: str) -> TreeEntry | None:
        """The source may declare it, so it stays. If it was moved here, it gets the base's text."""
        for old_path, new_path in self.change.renamed.items():
            if new_path == path:
                return self._base_test(old_path)
        return self.change.new.entries[path]

    def _base_test(self, path: str) -> TreeEntry | None:
        """The base's version of a test or set-up file, updated for what the change moved or renamed in the source."""
        old = self.change.old
        source = old.source(path)
        if self.renamed_identifiers and rust_tests.has_edited_doc_test(self.change, path):
            return old.with_text(path, documentation_with_new_names(old.text(path), self.renamed_identifiers))
        if not source:
            return old.entries.get(path)
        text = self._renames.updated(source).text
        if text == old.text(path):
            return old.entries[path]
        return old.with_text(path, text)

    def _swap_embedded_tests(self, tests_from: ChangeSide, source_from: ChangeSide) -> TreeEdits:
        edits: TreeEdits = {}
        for path in self.paths_of_kind("source"):
            with_doctests = self._runs_doctests(path)
            restores = tests_from is self.change.old
            host_path = self._rust_moves.new_path(path) if restores else path
            both_texts = tests_from.text(path) + source_from.text(host_path)
            if not embedded_tests.may_contain_tests(both_texts, with_doctests):
                continue
            donor = tests_from.source(path)
            host = source_from.source(host_path)
            if not donor or not host:
                continue

            if restores and self.renamed_identifiers:
                donor = SourceFile(path, with_new_names(donor, self.renamed_identifiers))
            if restores and self._rust_moves.tests_only_moved(donor):
                continue
            text = embedded_tests.with_tests_of(donor, host, with_doctests, is_reported=path in self._test_files)
            if text != host.text:
                edits[host_path] = source_from.with_text(host_path, text)
        return edits

    def _runs_doctests(self, path: str) -> bool:
        """Nothing runs the examples in most docstrings, and an extra run to find that out would be wasted."""
        return path.endswith(".rs") or path in self._test_files or "-m doctest" in " ".join(self._commands)

    def _undo(self, edits: TreeEdits) -> str:
        applied = {path: entry for path, entry in edits.items() if path not in self.allowed_paths}
        return self.change.repository.edit_tree(self.change.new.files.tree, applied)

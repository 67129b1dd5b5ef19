"""Trees that mix the change with the base. Running the checks on them shows which part turned a check green."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from pawlwork.gate.changes import embedded_tests
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.definitions import Definition, definitions_in
from pawlwork.gate.changes.file_kinds import Kind, checking_scripts, kinds_of
from pawlwork.gate.changes.manifests import with_settings_of
from pawlwork.gate.changes.renames import renamed_names, with_new_imports, with_new_names
from pawlwork.gate.changes.suppressions import Suppression, added_suppressions, unsilenced
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.toolchains.detection import match_user_globs
from pawlwork.workspace.git.repository import TreeEntry

Edits = dict[str, TreeEntry | None]
_LOCK_FILE = re.compile(r"(\.lock|-lock\.(json|yaml)|go\.(mod|sum)|requirements[^/]*\.txt)$")


class HybridTrees:
    def __init__(
        self, change: Change, commands: Sequence[str], test_files: Collection[str], allowed: Sequence[str]
    ) -> None:
        """`test_files` are those in which the runners found tests. What `allowed` names stays as the change has it."""
        self.change, self._commands, self._test_files = change, commands, test_files
        self.kinds = kinds_of(change, commands, test_files)
        self.allowed = set(match_user_globs(change.paths, allowed))

    def paths(self, *kinds: Kind) -> list[str]:
        return [path for path, kind in self.kinds.items() if kind in kinds]

    @cached_property
    def scripts(self) -> list[str]:
        """Files that the checks name, and that may hold tests under any name."""
        return checking_scripts(self.change, self._commands)

    @cached_property
    def test_edits(self) -> Edits:
        """What puts the base's tests back."""
        whole = {path: self._base_test(path) for path in self.paths("test")}
        return whole | self._embedded(self.change.old, self.change.new)

    @cached_property
    def new_names(self) -> dict[str, str]:
        sources = self.paths("source")
        with_tests = [path for path in sources if path.endswith(".rs") and "#[test]" in self.change.old.text(path)]
        return renamed_names(self.change, sources, [*self.paths("test"), *with_tests])

    def _base_test(self, path: str) -> TreeEntry | None:
        old = self.change.old
        if not old.source(path):
            return old.entries.get(path)
        text = with_new_imports(self.change, self.paths("source"), path)
        text = with_new_names(SourceFile(path, text), self.new_names) if self.new_names else text
        return old.entries[path] if text == old.text(path) else old.rewritten(path, text)

    @cached_property
    def runner_edits(self) -> Edits:
        """What puts the base's set-up of the runners back."""
        old, new = self.change.old, self.change.new
        edits = {path: old.entries.get(path) for path in self.paths("runner")}
        for path in self.paths("manifest"):
            if path not in new.entries:
                edits[path] = old.entries[path]
            elif settings := with_settings_of(path, old.text(path), new.text(path)):
                edits[path] = new.rewritten(path, settings)
        return edits

    @cached_property
    def suppressions(self) -> list[Suppression]:
        return added_suppressions(self.change)

    @cached_property
    def linter_edits(self) -> Edits:
        """What lets the linters see all that they saw on the base."""
        edits = {path: self.change.old.entries.get(path) for path in self.paths("linter")}
        for path in self.change.new.entries:
            if (plain := unsilenced(self.change, path, self.suppressions)) != self.change.new.text(path):
                edits[path] = self.change.new.rewritten(path, plain)
        return edits

    def with_base_tests(self) -> str:
        return self._tree(self.test_edits | self.runner_edits)

    def under_base_tests_and_own_runner(self) -> str:
        return self._tree(self.test_edits)

    def under_base_settings(self) -> str:
        return self._tree(self.linter_edits | self.runner_edits)

    def without_new_source(self) -> str:
        """The change's tests on the base's source. Dependencies stay, so that nothing is installed again."""
        old, new = self.change.old, self.change.new
        edits = {path: old.entries.get(path) for path in self.paths("source") if not _LOCK_FILE.search(path)}
        return self.change.repository.edit_tree(new.files.tree, edits | self._embedded(new, old))

    @cached_property
    def old_tests(self) -> list[Definition]:
        return [each for path in self.test_edits for each in definitions_in(self.change.old.source(path))]

    @cached_property
    def new_tests(self) -> list[Definition]:
        """Of the changed files, as with `old_tests`."""
        added = [path for path in self.paths("source") if path not in self.change.old.entries]
        paths = [*self.test_edits, *(path for path in added if embedded_tests.SIGNS.search(self.change.new.text(path)))]
        return [each for path in dict.fromkeys(paths) for each in definitions_in(self.change.new.source(path))]

    def _embedded(self, donor: ChangeSide, host: ChangeSide) -> Edits:
        edits: Edits = {}
        for path in self.paths("source"):
            # Most docstrings' examples are run by nothing, and a run to learn that would be wasted.
            documentation = path.endswith(".rs") or path in self._test_files or "-m doctest" in " ".join(self._commands)
            texts = donor.text(path) + host.text(path)
            is_worth_parsing = embedded_tests.SIGNS.search(texts if documentation else texts.replace(">>> ", ""))
            if is_worth_parsing and (theirs := donor.source(path)) and (ours := host.source(path)):
                if donor is self.change.old and self.new_names:
                    theirs = SourceFile(path, with_new_names(theirs, self.new_names))
                mixed = embedded_tests.with_tests_of(theirs, ours, documentation)
                edits |= {path: host.rewritten(path, mixed)} if mixed != ours.text else {}
        return edits

    def _tree(self, edits: Edits) -> str:
        binding = {path: entry for path, entry in edits.items() if path not in self.allowed}
        return self.change.repository.edit_tree(self.change.new.files.tree, binding)

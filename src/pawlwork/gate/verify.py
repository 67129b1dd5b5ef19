"""`pawl verify`: the gate on its own, for a change that anyone made."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pawlwork.config.loader import load_settings
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.gate import rule_table
from pawlwork.gate.context import Announce
from pawlwork.gate.factory import (
    as_detected,
    build_gate,
    build_sandbox_config,
    checks_are_guesses,
    has_checks,
    with_detected_checks,
)
from pawlwork.gate.finding import Finding, sort_by_severity
from pawlwork.gate.verdict import Verdict
from pawlwork.home import PROJECT_FILE, new_verdict_log_folder
from pawlwork.toolchains.detection import build_output_folders
from pawlwork.toolchains.languages.python.environments import checkout_environment
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.trees import revisions


class Verification:
    """Create one, call `load_settings`, and then `judge`."""

    def __init__(self, repository: Repository, base: str | None, head: str | None) -> None:
        """`base` and `head` are revisions as the user wrote them. Without `head`, the working tree is judged."""
        self._repository = repository
        self._findings: list[Finding] = []  # About the trees and the settings, which the gate cannot know of.

        self._has_guessed_checks = False
        if head is None:
            self._head_commit = repository.head()
        else:
            self._head_commit = revisions.resolve_commit(repository, head)
        self.base = self._find_base_commit(base)

        if head is not None and self._head_commit:
            self.tree = repository.tree_of(self._head_commit)
        else:
            self.tree = self._snapshot_working_tree()

        if self.tree == repository.tree_of(self.base):
            message = "The head is the same as the base. To judge a commit, give --base HEAD~."
            self._findings.append(Finding.of(rule_table.NO_CHANGE, message))

    @property
    def leaves_something_out(self) -> bool:
        return any(finding.severity != "note" for finding in self._findings)

    def load_settings(self, flags: Mapping[str, object], project_file_text: str | None = None) -> Settings:
        """`project_file_text` is for a caller who knows which pawl.toml to trust."""
        repository = self._repository
        base_files = repository.files(repository.tree_of(self.base))
        head_files = repository.files(self.tree)

        if project_file_text is None:
            project_file_text = self._trusted_project_file(base_files, head_files)
        settings = load_settings(repository.root, flags, project_file_text)
        self._has_guessed_checks = checks_are_guesses(settings, base_files)
        settings = with_detected_checks(settings, repository, base_files, "no-worse")
        if not has_checks(settings, head_files):
            raise PawlError("No check was found, so nothing could judge the change. Give --check CMD.")
        return settings

    async def judge(self, settings: Settings, home: Path, say: Announce, on_line: Callable[[str], None]) -> Verdict:
        sandbox_config = build_sandbox_config(settings, self._repository, home, on_line, self.base)
        gate = build_gate(settings, self._repository, sandbox_config, self.base, say)
        if self._has_guessed_checks:
            gate = replace(gate, checks=as_detected(gate.checks))
        verdict = await gate.judge(self.tree, new_verdict_log_folder(home))
        findings = sort_by_severity([*verdict.findings, *self._findings])
        return verdict.with_results(verdict.checks, findings)

    def _find_base_commit(self, revision: str | None) -> str:
        """`REV...` means the merge base of REV and the head. With no revision, REV is the default branch."""
        repository = self._repository
        head = self._head_commit
        if revision is not None and not revision.endswith("..."):
            return self._exact_base(revision)
        if not head:
            return revisions.head_or_empty_commit(repository)
        if revision:
            branches = [revisions.resolve_commit(repository, revision.removesuffix("..."))]
        else:
            branches = revisions.default_branches(repository, head == repository.head())
        return revisions.merge_base(repository, head, branches)

    def _exact_base(self, revision: str) -> str:
        head = self._head_commit
        base = revisions.resolve_commit(self._repository, revision)
        if head and self._repository.git("merge-base", base, head, ok=(0, 1)) not in (base, head):
            message = (
                f"{revision} has commits that the head lacks, so the change appears to undo them. "
                f"To compare with the merge base, give --base {revision}..."
            )
            self._findings.append(Finding.of(rule_table.BASE_MOVED, message, subject=revision))
        return base

    def _snapshot_working_tree(self) -> str:
        repository = self._repository
        environment = checkout_environment(repository.root)
        leave_out = build_output_folders(repository.root)
        if environment:
            leave_out = [*leave_out, environment.name]

        snapshot = revisions.snapshot_checkout(repository, self._head_commit or self.base, leave_out, self.base)
        files = repository.files(snapshot.tree)
        for refusal in snapshot.refusals:
            path = _entry_containing(refusal.path, files)
            # A stray clone or a huge download in the checkout is not part of the change.
            is_stray = refusal.is_stray and not path
            finding = Finding.of(
                rule_table.LEFT_OUT,
                f"Left out of the tree: {refusal}.",
                severity="note" if is_stray else "suspect",
                path=path,
                subject=refusal.path,
            )
            self._findings.append(finding)
        return snapshot.tree

    def _trusted_project_file(self, base_files: TreeFiles, head_files: TreeFiles) -> str | None:
        """The base's pawl.toml if the change edits that file, because a change may not choose how it is judged.

        None means that the checkout's file can be used.
        """
        repository = self._repository
        base_blob = repository.resolve(f"{base_files.tree}:{PROJECT_FILE}")
        head_blob = repository.resolve(f"{head_files.tree}:{PROJECT_FILE}")
        if base_blob == head_blob:
            return None

        is_tracked = repository.checkout("ls-files", "--", PROJECT_FILE) or PROJECT_FILE in base_files.entries
        if is_tracked:
            message = "The change edits this file. The base's settings were used."
            self._findings.append(Finding.of(rule_table.SETTINGS_CHANGED, message, path=PROJECT_FILE))
            return base_files.text(PROJECT_FILE) or ""

        if (repository.root / PROJECT_FILE).exists():
            message = "The settings were read from this file, which git does not track."
            finding = Finding.of(rule_table.SETTINGS_CHANGED, message, path=PROJECT_FILE, variant="untracked")
            self._findings.append(finding)
        return None


def _entry_containing(path: str, files: TreeFiles) -> str:
    """The tree's entry for `path`, or for the submodule that contains it. Empty if there is none."""
    for entry in files.entries:
        if path == entry or path.startswith(f"{entry}/"):
            return entry
    return ""

"""`pawl verify`: the gate alone, on anyone's change."""

from collections.abc import Callable, Mapping
from pathlib import Path

from pawlwork.config.loader import PROJECT_FILE, load_settings
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.gate.execution.workdir import Announce
from pawlwork.gate.extent import with_results
from pawlwork.gate.factory import build_gate, build_sandbox_config, has_checks, with_detected_checks
from pawlwork.gate.gate import sort_by_severity
from pawlwork.gate.verdict import Finding, Severity, Verdict
from pawlwork.home import new_verdict_log_folder
from pawlwork.toolchains.detection import build_output_folders
from pawlwork.toolchains.languages.python.environments import checkout_environment
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees import revisions


class Verification:
    def __init__(self, repository: Repository, base: str | None, head: str | None) -> None:
        self._repository, self._notes = repository, list[Finding]()
        self._tip = revisions.resolve_commit(repository, head) if head is not None else repository.head()
        self.base = self._base_commit(base)
        self.tree = self._working_tree() if head is None or not self._tip else repository.tree_of(self._tip)
        if self.tree == repository.tree_of(self.base):
            self._note("no-change", "The head is the same as the base. To judge a commit, give --base HEAD~.")

    def _base_commit(self, named: str | None) -> str:
        repository, tip = self._repository, self._tip
        if named is not None and not named.endswith("..."):
            base = revisions.resolve_commit(repository, named)
            if tip and repository.git("merge-base", base, tip, ok=(0, 1)) not in (base, tip):
                advice = f"For the point where they parted, give --base {named}..."
                self._note("base-moved", f"{named} has commits that the head lacks, which count as undone. {advice}")
            return base
        if not tip:
            return repository.commit(repository.empty_tree(), None, "Start the repository\n")
        if named:
            return revisions.merge_base(repository, tip, [revisions.resolve_commit(repository, named[:-3])])
        return revisions.merge_base(repository, tip, revisions.default_branches(repository, tip == repository.head()))

    def _working_tree(self) -> str:
        environment = checkout_environment(self._repository.root)
        leave_out = build_output_folders(self._repository.root) + ([environment.name] if environment else [])
        snapshot = revisions.snapshot_checkout(self._repository, self._tip or self.base, leave_out, self.base)
        in_tree = self._repository.files(snapshot.tree).entries if snapshot.refused else {}
        for why in snapshot.refused:
            path = next((path for path in in_tree if why.startswith((f"{path} ", f"{path}/"))), "")
            # A stray clone or a huge download that lies in the checkout is no part of the change.
            is_stray = not path and why.endswith(("nested git repository", " MB"))
            severity: Severity = "note" if is_stray else "suspect"
            finding = Finding(rule="left-out", path=path, message=f"Left out of the tree: {why}.", severity=severity)
            self._notes.append(finding)
        return snapshot.tree

    def load_settings(self, flags: Mapping[str, object]) -> Settings:
        """A change may not choose how it is judged, so its own edit of pawl.toml does not count."""
        repository = self._repository
        base, head = repository.files(repository.tree_of(self.base)), repository.files(self.tree)
        is_edited = repository.resolve(f"{base.tree}:{PROJECT_FILE}") != repository.resolve(
            f"{head.tree}:{PROJECT_FILE}"
        )
        text = None
        if is_edited and (repository.checkout("ls-files", "--", PROJECT_FILE) or PROJECT_FILE in base.entries):
            text = base.text(PROJECT_FILE) or ""
            self._note("settings-changed", "The change edits this file. The base's settings were used.", PROJECT_FILE)
        elif is_edited and (repository.root / PROJECT_FILE).exists():
            self._note(
                "settings-changed", "The settings were read from this file, which git does not track.", PROJECT_FILE
            )
        settings = with_detected_checks(load_settings(repository.root, flags, text), repository, base, "no-worse")
        if not has_checks(settings, head):
            raise PawlError("No check was found, so nothing could judge the change. Give --check CMD.")
        return settings

    async def judge(self, settings: Settings, home: Path, say: Announce, on_line: Callable[[str], None]) -> Verdict:
        confinement = build_sandbox_config(settings, self._repository, home, on_line)
        gate = build_gate(settings, self._repository, confinement, self.base, say)
        verdict = await gate.judge(self.tree, new_verdict_log_folder(home))
        return with_results(verdict, verdict.checks, sort_by_severity([*verdict.findings, *self._notes]))

    def _note(self, rule: str, message: str, path: str = "") -> None:
        self._notes.append(Finding(rule=rule, path=path, message=message))

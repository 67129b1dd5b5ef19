"""All that the delivery phases work with, made when it is first needed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from pawlwork.agent.events import RoleRestarted
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Agent, AgentResult, Role
from pawlwork.editor.outside.agent_home import find_agent_secrets
from pawlwork.editor.outside.factory import make_outside_agent
from pawlwork.editor.outside.presets import preset_for
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.run import Run
from pawlwork.engine.summaries import is_checkout_of
from pawlwork.errors import PawlError
from pawlwork.gate.factory import build_gate, build_sandbox_config
from pawlwork.gate.gate import Gate
from pawlwork.gate.verdict import Finding, Verdict, decide_verdict
from pawlwork.models.factory import open_model
from pawlwork.redaction import Redactor
from pawlwork.workflows.delivery.editor_workspace import EditorWorkspace, round_log_folder
from pawlwork.workflows.delivery.state import ACCEPTED_REMARK, DeliveryState
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.host_access import uncommitted_secrets
from pawlwork.workspace.shell import SandboxConfig
from pawlwork.workspace.trees.worktree import Worktree


class DeliveryJob:
    knowledge_filter: Sequence[tuple[str, str]] = ()  # Metadata that all that it looks up must have.
    corrections_scope = ""  # If set, its corrections are kept and recalled under that name alone.

    def __init__(self, run: Run[DeliveryState]) -> None:
        self.run, self.state, self.settings = run, run.state, run.state.settings
        self._builtin: dict[str, BuiltinAgent] = {}
        self._workbench: EditorWorkspace | None = None

    @cached_property
    def repository(self) -> Repository:
        state = self.state
        if state.local_checkout and not is_checkout_of(Checkout(Path(state.checkout)), state.summary()):
            raise PawlError(
                f"The repository of run {state.id} is gone from {state.checkout}. "
                "If it has moved, give the command from within it."
            )
        return Repository.find(Path(state.checkout))

    @cached_property
    def sandbox_config(self) -> SandboxConfig:
        """An outside agent's login is guarded as what is lent to checks is: masked, and never delivered."""
        confinement = build_sandbox_config(
            self.settings, self.repository, self.run.journal.home, self.run.observer.on_progress
        )
        return self._with_logins(confinement)

    def refresh_agent_logins(self) -> None:
        self.sandbox_config = self._with_logins(self.sandbox_config)

    def _with_logins(self, confinement: SandboxConfig) -> SandboxConfig:
        logins = (
            uncommitted_secrets(self.repository, find_agent_secrets(preset))
            if (preset := preset_for(self.settings))
            else []
        )
        secrets = list(dict.fromkeys([*confinement.host_access.secrets, *logins]))
        return replace(confinement, host_access=replace(confinement.host_access, secrets=secrets))

    def mask(self, text: str) -> str:
        """For all that a model is shown of the files, into which a command may have copied what was lent to it."""
        return Redactor(self.sandbox_config.host_access.secrets).mask(text)

    def known_secrets(self) -> list[str]:
        """For logs from outside. A loan that is no longer to be had must not keep a deployment from its teardown."""
        known = self.run.journal.redactor.secrets
        with suppress(PawlError):
            return [*known, *self.sandbox_config.host_access.secrets]
        return known

    @property
    def gate(self) -> Gate:
        state, settings, plan = self.state, self.settings, self.state.plan
        gate = build_gate(
            settings, self.repository, self.sandbox_config, state.base, partial(self.run.note, tone="detail")
        )
        earlier = [*(state.baseline.checks if state.baseline else []), *state.found.values()]
        return replace(
            gate,
            context=replace(gate.context, planned_setup=state.planned_setup, record_timing=self.run.record_timing),
            checks=state.checks,
            failed_file_checks=[
                each for each in earlier if each.subject and each.required and not (each.passed or each.missing)
            ],
            allowed_test_changes=state.allowed_test_changes,
            planned_files=[*plan.files, *state.granted_files, *state.hand_edited] if plan and plan.files else [],
            hook=Path(state.hook) if state.hook and settings.commit_hooks else None,
        )

    @property
    def worktree(self) -> Worktree:
        return Worktree(self.repository, self.run.folder, self.state.branch, self.state.base)

    def open_workspace(self) -> EditorWorkspace:
        self._workbench = self._workbench or EditorWorkspace(self.run, self.worktree)
        return self._workbench

    async def judge(self) -> Verdict:
        verdict = await self.gate.judge(self.state.tree, round_log_folder(self.run))
        for check in verdict.failed_checks:
            if check.kind == "hook" and check.missing:
                raise PawlError(
                    f"The pre-commit hook needs {check.missing}, which the sandbox lacks. "
                    "Put it on PATH, or resume with --no-commit-hooks."
                )
        if verdict.tree != self.state.tree:  # The hook reformatted files.
            self.keep_ref(verdict.tree, f"round-{self.state.round.number}")
            self.open_workspace().check_out(verdict.tree, self.state.progress)
        findings = [self._unless_granted(finding, verdict.tree) for finding in verdict.findings]
        findings += self._unresolved_conflicts(verdict.tree)
        return verdict.model_copy(update={"findings": findings, "verdict": decide_verdict(verdict.checks, findings)})

    def _unless_granted(self, finding: Finding, tree: str) -> Finding:
        """A person is not asked twice about the same thing."""
        seen_in = self.state.granted_findings.get(finding.identity)
        if not seen_in or not finding.path or finding.path in self.repository.changed_paths(seen_in, tree):
            return finding
        return finding.model_copy(update={"severity": "note", "message": f"{finding.message} {ACCEPTED_REMARK}"})

    def _unresolved_conflicts(self, tree: str) -> list[Finding]:
        """In any tree after a merge, since a rewind can bring back what a delivery had resolved."""
        if not self.state.earliest_round:
            return []
        files = self.repository.files(tree)
        marked = set(files.paths_containing(["<" * 7, ">" * 7]))
        conflicted = [path for path in self.repository.changed_paths(self.state.base_tree, tree) if path in marked]
        return [
            Finding(rule="conflict", path=path, message="It still has a merge's conflict markers.", severity="fail")
            for path in conflicted
            if re.search(r"(?m)^(<{7}|>{7}) [0-9a-f]{40}", files.text(path) or "")
        ]

    def changed_files(self) -> list[str]:
        return self.repository.changed_paths(self.state.base_tree, self.state.tree)

    def keep_ref(self, tree: str, name: str) -> None:
        """A ref keeps a tree from git's garbage collection."""
        self.repository.set_ref(f"refs/pawl/{self.state.id}/{name}", tree)

    def agent(self, role: str) -> Agent:
        if builtin := self.builtin_agent(role):
            return builtin
        if not (preset := preset_for(self.settings)):
            raise PawlError(f"No model is set for the {role}. Resume with --model PROVIDER:NAME.")
        return make_outside_agent(self.run, self.open_workspace().launcher(self.sandbox_config, preset))

    async def consult(self, role: Role, conversation: str) -> AgentResult:
        """For a role that only reads, and so has no tree to go back to. If it stalls, it gets one fresh start."""
        if not self.run.recorded(RoleRestarted):
            if not (answer := await self.agent(role.name).perform(role, conversation)).stall:
                return answer
            await self.run.record(RoleRestarted(role=role.name, model=self.settings.fallback_model))
        return await self.agent(role.name).perform(role, f"{conversation}-again")

    def builtin_agent(self, role: str) -> BuiltinAgent | None:
        fallback = self.settings.fallback_model if role in self.state.on_fallback else None
        name = fallback or self.settings.model_for(role)
        if name and name not in self._builtin:
            self._builtin[name] = BuiltinAgent(self.run, open_model(name, self.settings))
        return self._builtin[name] if name else None

"""`DeliveryJob`: what every delivery phase works with. Each part is created when it is first needed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from pawlwork.agent.events import RoleRestarted
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Agent, AgentResult, Role
from pawlwork.editor.mcp.tools import mcp_tools
from pawlwork.editor.outside.agent_home import find_agent_secrets
from pawlwork.editor.outside.factory import make_outside_agent
from pawlwork.editor.outside.presets import preset_for
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.run import Run
from pawlwork.engine.summaries import is_checkout_of
from pawlwork.errors import PawlError
from pawlwork.gate import rule_table
from pawlwork.gate.check import CheckResult
from pawlwork.gate.factory import build_gate, build_sandbox_config
from pawlwork.gate.finding import Finding
from pawlwork.gate.gate import Gate
from pawlwork.gate.verdict import Verdict
from pawlwork.models.factory import open_model
from pawlwork.models.messages import Image
from pawlwork.redaction import Redactor
from pawlwork.workflows.delivery.editor_workspace import EditorWorkspace, round_log_folder
from pawlwork.workflows.delivery.events import ImagesAttached
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.host_access import uncommitted_secrets
from pawlwork.workspace.shell import SandboxConfig
from pawlwork.workspace.trees.worktree import Worktree

_CONFLICT_MARKER = re.compile(r"(?m)^(<{7}|>{7}) [0-9a-f]{40}")


class EarlyVerdict(NamedTuple):
    """One that the gate reached while the editor still worked."""

    request: object
    verdict: Verdict


class DeliveryJob:
    knowledge_filter: Sequence[tuple[str, str]] = ()  # Metadata that every document it looks up must have.
    corrections_scope = ""  # If set, its corrections are stored and looked up under this name only.

    def __init__(self, run: Run[DeliveryState]) -> None:
        self.run = run
        self.state = run.state
        self.settings = run.state.settings
        self._agents_by_model: dict[str, BuiltinAgent] = {}
        self._workspace: EditorWorkspace | None = None
        self.early_verdict: EarlyVerdict | None = None
        self.judges_beside_editor = True  # Otherwise an early verdict starts only once the editor's check has passed.

    # The repository and the editor's files

    @cached_property
    def repository(self) -> Repository:
        state = self.state
        if state.local_checkout and not is_checkout_of(Checkout(Path(state.checkout)), state.summary()):
            raise PawlError(
                f"The repository of run {state.id} is gone from {state.checkout}. "
                "If it has moved, give the command from within it."
            )
        return Repository.find(Path(state.checkout))

    @property
    def worktree(self) -> Worktree:
        return Worktree(self.repository, self.run.folder, self.state.branch, self.state.base)

    def open_workspace(self) -> EditorWorkspace:
        if not self._workspace:
            self._workspace = EditorWorkspace(self.run, self.worktree)
        return self._workspace

    def changed_files(self) -> list[str]:
        return self.repository.changed_paths(self.state.base_tree, self.state.tree)

    def keep_ref(self, tree: str, name: str) -> None:
        """Protect a tree or a commit from git's garbage collection."""
        self.repository.set_ref(f"refs/pawl/{self.state.id}/{name}", tree)

    # The sandbox and its secrets

    @cached_property
    def sandbox_config(self) -> SandboxConfig:
        """An outside agent's login is treated like the checks' secrets: it is masked, and never delivered."""
        home = self.run.journal.home
        config = build_sandbox_config(self.settings, self.repository, home, self.run.observer.on_progress)
        return self._with_agent_logins(config)

    def refresh_agent_logins(self) -> None:
        """An outside agent may renew its login while it works."""
        self.sandbox_config = self._with_agent_logins(self.sandbox_config)

    def _with_agent_logins(self, config: SandboxConfig) -> SandboxConfig:
        secrets = list(config.host_access.secrets)
        preset = preset_for(self.settings)
        if preset:
            secrets += uncommitted_secrets(self.repository.head_files(), find_agent_secrets(preset))
        host_access = replace(config.host_access, secrets=list(dict.fromkeys(secrets)))
        return replace(config, host_access=host_access)

    def mask(self, text: str) -> str:
        """For any file content that a model sees, since a command may have copied a secret into a file."""
        return Redactor(self.sandbox_config.host_access.secrets).mask(text)

    def known_secrets(self) -> list[str]:
        """The secrets to mask in the logs of CI and deployments."""
        secrets = self.run.journal.redactor.secrets
        # A check's variable or file that is no longer available must not prevent a teardown.
        with suppress(PawlError):
            return [*secrets, *self.sandbox_config.host_access.secrets]
        return secrets

    # The gate

    @property
    def gate(self) -> Gate:
        state = self.state
        announce = partial(self.run.note, tone="detail")
        gate = build_gate(self.settings, self.repository, self.sandbox_config, state.base, announce)
        planned_files = []
        if state.plan and state.plan.files:
            planned_files = [*state.plan.files, *state.granted_files, *state.hand_edited, *state.told_files]
        hook = None
        if state.hook and self.settings.commit_hooks:
            hook = Path(state.hook)
        context = replace(
            gate.context,
            planned_setup=state.planned_setup,
            sets_up_base_as_planned=state.sets_up_base_as_planned,
            record_timing=self.run.record_timing,
        )
        return replace(
            gate,
            context=context,
            formats=self.settings.format_changes,
            checks=state.checks,
            failed_file_checks=self._failed_file_checks(),
            allowed_test_changes=state.allowed_test_changes,
            planned_files=planned_files,
            hook=hook,
        )

    def _failed_file_checks(self) -> list[CheckResult]:
        """The required checks of single files that failed on the base or in an earlier round."""
        on_base = self.state.baseline.checks if self.state.baseline else []
        failed = []
        for result in [*on_base, *self.state.found.values()]:
            if result.subject and result.required and not result.passed and not result.missing:
                failed.append(result)
        return failed

    async def judge(self) -> Verdict:
        """The gate's verdict on the latest snapshot, with the user's earlier consents taken into account."""
        verdict = await self._verdict_of_gate()
        for check in verdict.failed_checks:
            if check.kind == "hook" and check.missing:
                raise PawlError(
                    f"The pre-commit hook needs {check.missing}, which the sandbox lacks. "
                    "Put it on PATH, or resume with --no-commit-hooks."
                )
        if verdict.tree != self.state.tree:  # A formatter or the hook changed files.
            self.keep_ref(verdict.tree, f"round-{self.state.round.number}")
            self.open_workspace().check_out(verdict.tree, self.state.progress)
        findings = [self._apply_consent(finding, verdict.tree) for finding in verdict.findings]
        findings += self._unresolved_conflicts(verdict.tree)
        return verdict.with_results(verdict.checks, findings)

    async def _verdict_of_gate(self) -> Verdict:
        """An early verdict counts whatever it says, so that a flaky check gets no second chance."""
        gate = self.gate
        early = self.early_verdict
        self.early_verdict = None
        if early and early.request == gate.request_for(self.state.tree):
            return early.verdict
        return await gate.judge(self.state.tree, round_log_folder(self.run))

    def _apply_consent(self, finding: Finding, tree: str) -> Finding:
        """Turn a finding into a note if the user accepted it and its file has not changed, so as not to ask twice."""
        accepted_tree = self.state.granted_findings.get(finding.identity)
        if not accepted_tree or not finding.path:
            return finding
        if finding.path in self.repository.changed_paths(accepted_tree, tree):
            return finding
        return finding.as_accepted()

    def _unresolved_conflicts(self, tree: str) -> list[Finding]:
        """Every tree after a merge is searched, since a rewind can bring back markers that a delivery had resolved."""
        if not self.state.earliest_round:
            return []
        files = self.repository.files(tree)
        candidates = set(files.paths_containing(["<" * 7, ">" * 7]))
        findings = []
        for path in self.repository.changed_paths(self.state.base_tree, tree):
            if path in candidates and _CONFLICT_MARKER.search(files.text(path) or ""):
                message = "It still has a merge's conflict markers."
                findings.append(Finding.of(rule_table.CONFLICT, message, path=path))
        return findings

    # The agents

    def agent(self, role: str) -> Agent:
        builtin = self.builtin_agent(role)
        if builtin:
            return builtin
        preset = preset_for(self.settings)
        if not preset:
            raise PawlError(f"No model is set for the {role}. Resume with --model PROVIDER:NAME.")
        return make_outside_agent(self.run, self.open_workspace().launcher(self.sandbox_config, preset))

    def builtin_agent(self, role: str) -> BuiltinAgent | None:
        """None if the role has no model, as when an outside agent performs it."""
        if role in self.state.on_fallback and self.settings.fallback_model:
            model: str | None = self.settings.fallback_model
        else:
            model = self.settings.model_for(role)
        if not model:
            return None
        if model not in self._agents_by_model:
            self._agents_by_model[model] = BuiltinAgent(self.run, open_model(model, self.settings))
        return self._agents_by_model[model]

    def preload_models(self) -> None:
        for name in {self.settings.model_for(role) for role in ("planner", "editor", "reviewer")}:
            if name:
                with suppress(PawlError):  # The run may not need this role. If it does, the error comes then.
                    open_model(name, self.settings).preload()

    async def perform(self, role: Role, conversation: str) -> AgentResult:
        """The built-in agent also gets the user's images, and the tools of their MCP servers."""
        agent = self.agent(role.name)
        if not isinstance(agent, BuiltinAgent):
            return await agent.perform(role, conversation)
        servers = self.settings.mcp_servers if agent.uses_tools else {}
        async with mcp_tools(servers, self.repository.root, self.worktree.path, role.name != "editor") as tools:
            equipped = replace(role, tools=[*role.tools, *tools], images=await self._images())
            return await agent.perform(equipped, conversation)

    async def _images(self) -> list[Image]:
        if not self.state.image_names:
            return []
        events = await self.run.journal.events(self.state.id)
        return next(event.images for event in events if isinstance(event, ImagesAttached))

    async def consult(self, role: Role, conversation: str) -> AgentResult:
        """Perform a read-only role. It has no tree to rewind, so after a stall it is simply restarted, once."""
        if not self.run.recorded(RoleRestarted):
            result = await self.perform(role, conversation)
            if not result.stall:
                return result
            await self.run.record(RoleRestarted(role=role.name, model=self.settings.fallback_model))
        return await self.perform(role, f"{conversation}-again")

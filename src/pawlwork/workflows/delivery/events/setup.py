"""The events that start a run, change its settings and prepare its work."""

from fnmatch import fnmatch

from pydantic import Field

from pawlwork.config.settings import Settings
from pawlwork.engine.events import Event
from pawlwork.gate import rule_table
from pawlwork.gate.report import TerminalLines, check_line, finding_line
from pawlwork.gate.verdict import Verdict
from pawlwork.models.messages import Image
from pawlwork.text import one_line
from pawlwork.workflows.delivery.progress.todos import Todo
from pawlwork.workflows.delivery.state import DeliveryState, RepositoryOrigin

# A verdict depends on every setting but these, so that a new setting cannot be forgotten.
_SETTINGS_OUTSIDE_THE_GATE = (
    *("model", "*_model", "*_prompt", "*_price", "base_url", "context_window", "text_mode", "skills"),
    "provider_wait",
    *("max_*", "stall_*", "rewind_after", "agent_timeout", "agent_silence", "mcp_servers"),
    *("review", "review_first", "complete_when_checks_pass", "learn", "safe", "queue", "sdk_threshold"),
    *("checkpoint_only", "pr", "remote", "forge*", "create_repo", "protected_files", "trusted_users", "notify"),
    *("follow", "ci_*", "review_wait", "deploy", "deploy_*"),
    *("kb_*", "support_*", "watch_*"),
)


def changes_the_gate(before: Settings, after: Settings) -> bool:
    for name, value in after:
        if value == getattr(before, name):
            continue
        if not any(fnmatch(name, pattern) for pattern in _SETTINGS_OUTSIDE_THE_GATE):
            return True
    return False


class DeliveryRequested(Event[DeliveryState]):
    tag = "delivery.requested/1"
    goal: str
    settings: Settings
    approves_itself: bool
    checkout: str
    base: str
    base_tree: str
    left_out: int
    started_with: int = 0
    started_by: str = ""
    watched: str | None = None
    progress: str
    contract: list[Todo] = Field(default_factory=list)
    is_new_project: bool = False
    has_detected_checks: bool = False
    started_on: str = ""
    issue: int | None = None
    schedule: str | None = None

    def apply(self, state: DeliveryState) -> None:
        state.goal = self.goal
        state.settings = self.settings
        state.approves_itself = self.approves_itself
        state.checkout = self.checkout
        state.base = self.base
        state.base_tree = self.base_tree
        state.tree = self.base_tree
        state.left_out = self.left_out
        state.started_with = self.started_with
        state.started_by = self.started_by
        state.watched = state.daily_budget = self.watched
        state.progress = self.progress
        state.contract = self.contract
        state.is_new_project = self.is_new_project
        state.has_detected_checks = self.has_detected_checks
        state.started_on = self.started_on
        state.issue = self.issue
        state.schedule = self.schedule


class ImagesAttached(Event[DeliveryState]):
    tag = "delivery.images_attached/1"
    images: list[Image]

    def apply(self, state: DeliveryState) -> None:
        state.image_names = [image.name for image in self.images]

    def describe(self) -> TerminalLines:
        return [("plain", f"image: {one_line(image.name)}") for image in self.images]


class SubmittedToCluster(Event[DeliveryState]):
    tag = "delivery.handed_over/1"
    checkout: str
    origins: dict[str, RepositoryOrigin]

    def apply(self, state: DeliveryState) -> None:
        state.submitted_from = self.checkout
        state.origins = self.origins


class SettingsChanged(Event[DeliveryState]):
    tag = "delivery.reconfigured/1"
    settings: Settings

    def apply(self, state: DeliveryState) -> None:
        if changes_the_gate(state.settings, self.settings):
            state.judged_anew = []
            state.best = None
        state.settings = self.settings


class WorktreeAssigned(Event[DeliveryState]):
    tag = "delivery.placed/1"
    branch: str
    worktree: str
    hook: str | None
    message_hook: str | None = None

    def apply(self, state: DeliveryState) -> None:
        state.branch = self.branch
        state.worktree = self.worktree
        state.hook = self.hook
        state.message_hook = self.message_hook


class BaseChecked(Event[DeliveryState]):
    tag = "delivery.base_checked/1"
    verdict: Verdict

    def apply(self, state: DeliveryState) -> None:
        state.baseline = self.verdict
        chosen = [check.command for check in self.verdict.checks if check.is_detected]
        if chosen:
            state.settings = state.settings.model_copy(update={"checks": chosen})

    def describe(self) -> TerminalLines:
        results = [check_line(check) for check in self.verdict.checks]
        for finding in self.verdict.findings:
            if finding.rule != rule_table.SANDBOX.id:
                results.append(finding_line(finding))
        lines: TerminalLines = [("plain", f"before any work: {text}") for _, text in results]
        lines += [("warning", f"before any work: {hint}") for hint in self.verdict.hints]
        return lines

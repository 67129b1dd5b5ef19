"""All settings in one flat class. Each group in `groups/` defines its own fields, defaults and bounds."""

from pydantic import ConfigDict

from pawlwork.config.groups.agents import AgentSettings
from pawlwork.config.groups.delivery import DeliverySettings
from pawlwork.config.groups.deployment import DeploymentSettings
from pawlwork.config.groups.gate import GateSettings
from pawlwork.config.groups.knowledge import KnowledgeSettings
from pawlwork.config.groups.limits import LimitSettings
from pawlwork.config.groups.models import ModelSettings
from pawlwork.config.groups.pull_requests import PullRequestSettings
from pawlwork.config.groups.sandbox import SandboxSettings
from pawlwork.config.groups.sdk import SdkSettings
from pawlwork.config.groups.stalls import StallSettings
from pawlwork.config.groups.support import SupportSettings
from pawlwork.config.groups.watch import WatchSettings

SETTINGS_FORMAT = 1


# pydantic orders the fields from the last base class to the first, and docs/settings.md follows that order.
class Settings(
    StallSettings,
    LimitSettings,
    SdkSettings,
    SupportSettings,
    KnowledgeSettings,
    WatchSettings,
    DeploymentSettings,
    PullRequestSettings,
    DeliverySettings,
    SandboxSettings,
    GateSettings,
    AgentSettings,
    ModelSettings,
):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=False)

    @property
    def wants_pull_request(self) -> bool:
        return bool(self.pr) and not self.checkpoint_only

    def model_for(self, role: str) -> str | None:
        """The model that plays a role, or None if the outside agent plays it."""
        if role == "editor" and self.has_outside_agent:
            return None
        models = {"planner": self.planner_model, "editor": self.editor_model, "reviewer": self.reviewer_model}
        model = models[role] or self.model
        if model or self.has_outside_agent:
            return model
        return self.editor_model

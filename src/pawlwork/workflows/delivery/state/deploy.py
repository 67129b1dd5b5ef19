"""The run's deployments, and the commands that make and inspect them."""

from typing import Literal

from pydantic import Field

from pawlwork.config.settings import Settings
from pawlwork.engine.state import FrozenModel
from pawlwork.workflows.delivery.state.plan import PlanState
from pawlwork.workflows.delivery.state.rounds import RoundState


class Deployment(FrozenModel):
    commit: str
    tree: str
    result: Literal["unknown", "verified", "failed"] = "unknown"
    detail: str = ""
    is_torn_down: bool = False

    @property
    def works(self) -> bool:
        return self.result == "verified" and not self.is_torn_down


class LiveCommandResult(FrozenModel):
    """A diagnostic or recovery command that the editor ran on the live system."""

    name: str
    ending: str = "interrupted"
    output: str = ""


def needs_planned_commands(settings: Settings) -> bool:
    """Whether the deployment commands must come from the plan, because the settings have none."""
    return settings.deploy and not settings.deploy_run


class DeployState(PlanState, RoundState):
    deployments: list[Deployment] = Field(default_factory=list)
    operations: list[LiveCommandResult] = Field(default_factory=list)  # Since the last deployment.

    @property
    def last_deployment(self) -> Deployment | None:
        return self.deployments[-1] if self.deployments else None

    @property
    def is_verified(self) -> bool:
        """Whether the present tree is deployed and works."""
        deployment = self.last_deployment
        return deployment is not None and deployment.works and deployment.tree == self.tree

    @property
    def deploy_commands(self) -> dict[str, str]:
        """Each step of a deployment by its name, and the other commands by `diagnose.NAME` or `recover.NAME`."""
        settings = self.settings
        planned = {}
        if self.plan and self.plan.deploy and not settings.deploy_run:
            planned = dict(self.plan.deploy)

        commands = {}
        for step in ("run", "ready", "verify", "logs", "teardown"):
            command = getattr(settings, f"deploy_{step}") or planned.get(step)
            if command:
                commands[step] = command
        for name, command in settings.deploy_diagnose.items():
            commands[f"diagnose.{name}"] = command
        for name, command in settings.deploy_recover.items():
            commands[f"recover.{name}"] = command
        return commands

    @property
    def live_command_keys(self) -> dict[str, str]:
        """The commands that the editor may run now: the name that it uses, and the key in `deploy_commands`.

        It may run them only while a deployment that failed is up.
        """
        deployment = self.last_deployment
        if not deployment or deployment.result != "failed" or deployment.is_torn_down:
            return {}
        keys = {}
        for key in self.deploy_commands:
            if "." in key or key == "logs":
                keys[key.rpartition(".")[2]] = key
        return keys

    def is_recovery_command(self, name: str) -> bool:
        """Whether the live command changes the system. The others only inspect it."""
        return self.live_command_keys[name].startswith("recover.")

    def update_last_deployment(self, **changes: object) -> None:
        self.deployments[-1] = self.deployments[-1].model_copy(update=changes)

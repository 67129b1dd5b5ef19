"""The events of deploying the work, and of running commands on the live system."""

from pawlwork.engine.events import Event
from pawlwork.gate.report import TerminalLines
from pawlwork.workflows.delivery.state import DeliveryState, Deployment, LiveCommandResult, RepairRequest


class DeployStarted(Event[DeliveryState]):
    tag = "shipping.deploy_started/1"
    commit: str

    def apply(self, state: DeliveryState) -> None:
        state.deployments.append(Deployment(commit=self.commit, tree=state.tree))
        state.operations = []

    def describe(self) -> TerminalLines:
        return [("plain", f"deploying {self.commit[:10]}")]


class DeployEnded(Event[DeliveryState]):
    tag = "shipping.deploy_ended/1"
    failure: RepairRequest | None

    def apply(self, state: DeliveryState) -> None:
        if self.failure:
            state.update_last_deployment(result="failed", detail=self.failure.title)
        else:
            state.update_last_deployment(result="verified")

    def describe(self) -> TerminalLines:
        if self.failure:
            return []
        return [("good", "the deployment is verified")]


class DeploymentTornDown(Event[DeliveryState]):
    tag = "shipping.torn_down/1"

    def apply(self, state: DeliveryState) -> None:
        state.update_last_deployment(is_torn_down=True)

    def describe(self) -> TerminalLines:
        return [("plain", "the deployment is torn down")]


class LiveCommandStarted(Event[DeliveryState]):
    tag = "shipping.operation_started/1"
    name: str

    def apply(self, state: DeliveryState) -> None:
        # Only the last ten stay in the state, which is stored at every step.
        state.operations = [*state.operations[-9:], LiveCommandResult(name=self.name)]


class LiveCommandEnded(Event[DeliveryState]):
    tag = "shipping.operation_ended/1"
    operation: LiveCommandResult

    def apply(self, state: DeliveryState) -> None:
        state.operations[-1] = self.operation

    def describe(self) -> TerminalLines:
        return [("warning", f"on the live system: {self.operation.name} ({self.operation.ending})")]

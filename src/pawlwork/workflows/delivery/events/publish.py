"""The events of a run whose work has passed the gate."""

from typing import Literal

from pydantic import Field

from pawlwork.agent.events import describe_stall
from pawlwork.engine.events import Event, Tone
from pawlwork.forge.values import PullRequest
from pawlwork.gate.report import TerminalLines
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import DeliveryState, Round
from pawlwork.workflows.delivery.state.publish import CiReport, Deployment, LiveCommandResult, RepairRequest


class ConsentGiven(Event[DeliveryState]):
    """A person lets these files leave the machine as they are in this tree, and the plan's commands run on it."""

    tag = "shipping.consented/1"
    tree: str
    paths: list[str]
    commands: bool
    earlier: list[str] = Field(default_factory=list)  # "PATH in COMMIT", for versions that only the history holds.

    def describe(self) -> TerminalLines:
        what = [*self.paths, *self.earlier, *(["the deployment commands"] if self.commands else [])]
        return [("warning", f"a person approved {one_line(', '.join(what), 300)}")]


class RemoteMerged(Event[DeliveryState]):
    """What is new on the remote is now in the tree, and the ratchet never goes back past that."""

    tag = "shipping.caught_up/1"
    tree: str
    progress: str
    base: str
    base_tree: str
    commit: str
    theirs: list[str] | None  # The files that a person's push changed. None if it was the base that moved.
    trouble: RepairRequest
    is_rewritten: bool = False  # A forced push put the commit in place of the run's own.

    def apply(self, state: DeliveryState) -> None:
        number = state.round.number
        if self.is_rewritten:
            state.pushed = self.commit
            state.deliveries[-1] = state.deliveries[-1].model_copy(update={"commit": self.commit})
        state.tree, state.base, state.base_tree = self.tree, self.base, self.base_tree
        state.merged, state.troubles = [*state.merged, self.commit], [*state.troubles, self.trouble]
        state.hand_edited = list(dict.fromkeys([*state.hand_edited, *(self.theirs or [])]))
        state.base_merged_in = number if self.theirs is None else state.base_merged_in
        state.best, state.best_round, state.earliest_round = None, number, number
        state.reset_failure_counts()
        state.discard_partial_delivery()
        state.round = Round(
            number=number, tree=self.tree, said=state.round.said, is_merge=True, is_by_hand=bool(self.theirs)
        )

    def describe(self) -> TerminalLines:
        conflicts = f"; conflicts in {one_line(', '.join(self.trouble.paths), 300)}" if self.trouble.paths else ""
        return [("warning", self.trouble.title + conflicts)]


class CommitPushed(Event[DeliveryState]):
    tag = "shipping.pushed/1"
    commit: str
    remote: str

    def apply(self, state: DeliveryState) -> None:
        state.pushed = self.commit

    def describe(self) -> TerminalLines:
        return [("plain", f"pushed {self.commit[:10]} to {self.remote}")]


class GateStatusSet(Event[DeliveryState]):
    tag = "shipping.vouched/1"
    commit: str

    def apply(self, state: DeliveryState) -> None:
        state.vouched_for = self.commit


class PullRequestSeen(Event[DeliveryState]):
    tag = "shipping.pull_request_seen/1"
    pull: PullRequest

    def apply(self, state: DeliveryState) -> None:
        state.pull_request = self.pull

    def describe(self) -> TerminalLines:
        standing = "draft" if self.pull.draft and self.pull.state == "open" else self.pull.state
        return [("good", f"pull request ({standing}): {one_line(self.pull.url, 300)}")]


class DescriptionSent(Event[DeliveryState]):
    tag = "shipping.described/1"
    digests: dict[str, str]

    def apply(self, state: DeliveryState) -> None:
        state.described = self.digests


class PublishAttempted(Event[DeliveryState]):
    """The attempt to bring a delivery to its pull request is over."""

    tag = "shipping.sent/1"
    why_local: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.why_local = self.why_local


class FollowRequested(Event[DeliveryState]):
    tag = "shipping.followed/1"

    def apply(self, state: DeliveryState) -> None:
        state.base_merged_in = None


class CiReported(Event[DeliveryState]):
    tag = "shipping.ci_reported/1"
    report: CiReport

    def apply(self, state: DeliveryState) -> None:
        state.ci = self.report

    def describe(self) -> TerminalLines:
        tones: dict[str, Tone] = {"passed": "good", "failed": "bad", "halted": "warning"}
        lines: TerminalLines = []
        for state in dict.fromkeys(job.state for job in self.report.jobs):
            lines.append(
                (tones.get(state, "plain"), f"CI {state}: {one_line(', '.join(self.report.job_names(state)), 200)}")
            )
        return lines or [("plain", f"waiting for CI on {self.report.commit[:10]}")]


class CommentsSeen(Event[DeliveryState]):
    tag = "shipping.comments_seen/1"
    ids: list[str]
    strangers: list[str] = Field(default_factory=list)

    def apply(self, state: DeliveryState) -> None:
        state.comments_seen += self.ids

    def describe(self) -> TerminalLines:
        return [("plain", f"ignored: {one_line(name)} commented, and has no write access") for name in self.strangers]


class RepairRequested(Event[DeliveryState]):
    tag = "shipping.troubled/1"
    troubles: list[RepairRequest]
    remedy: Literal["nudge", "halt"] | None = None
    evidence: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.troubles = [*state.troubles, *self.troubles]
        state.reset_failure_counts()
        if self.remedy:
            state.add_intervention("editor", "same-failure", self.evidence, self.remedy)

    def describe(self) -> TerminalLines:
        lines: TerminalLines = [
            ("bad", one_line(f"{each.title}: {each.gist}".rstrip(": "), 300)) for each in self.troubles
        ]
        return lines + ([describe_stall("same-failure", self.evidence, self.remedy)] if self.remedy else [])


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
        facts = {"result": "failed", "detail": self.failure.title} if self.failure else {"result": "verified"}
        state.deployments[-1] = state.deployments[-1].model_copy(update=facts)

    def describe(self) -> TerminalLines:
        return [] if self.failure else [("good", "the deployment is verified")]


class DeploymentTornDown(Event[DeliveryState]):
    tag = "shipping.torn_down/1"

    def apply(self, state: DeliveryState) -> None:
        state.deployments[-1] = state.deployments[-1].model_copy(update={"is_torn_down": True})

    def describe(self) -> TerminalLines:
        return [("plain", "the deployment is torn down")]


class LiveCommandStarted(Event[DeliveryState]):
    tag = "shipping.operation_started/1"
    name: str

    def apply(self, state: DeliveryState) -> None:
        state.operations = [*state.operations[-9:], LiveCommandResult(name=self.name)]


class LiveCommandEnded(Event[DeliveryState]):
    tag = "shipping.operation_ended/1"
    operation: LiveCommandResult

    def apply(self, state: DeliveryState) -> None:
        state.operations[-1] = self.operation

    def describe(self) -> TerminalLines:
        return [("warning", f"on the live system: {self.operation.name} ({self.operation.ending})")]

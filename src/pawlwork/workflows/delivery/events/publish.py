"""The events of committing and pushing the work, and of following its pull request."""

import re
from typing import Literal

from pydantic import Field

from pawlwork.agent.events import describe_stall
from pawlwork.engine.events import Event, Tone
from pawlwork.forge.values import PullRequest
from pawlwork.gate.report import TerminalLines
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import CiReport, DeliveryRecord, DeliveryState, RepairRequest, Round
from pawlwork.workflows.delivery.state.publish import Repair

_CI_TONES: dict[str, Tone] = {"passed": "good", "failed": "bad", "halted": "warning"}


class CommitMessageAccepted(Event[DeliveryState]):
    """The commit-msg hook passes this message, which it may have rewritten."""

    tag = "delivery.message_accepted/1"
    tree: str
    message: str
    reworded: dict[str, str] = Field(default_factory=dict)  # The change's title, if another took its place.

    def apply(self, state: DeliveryState) -> None:
        state.reworded_titles |= self.reworded


class CommitMessageRefused(Event[DeliveryState]):
    tag = "delivery.message_refused/1"
    output: str

    def apply(self, state: DeliveryState) -> None:
        state.update_round(message_refusal=self.output)

    def describe(self) -> TerminalLines:
        return [("bad", f"the commit-msg hook refuses the message: {one_line(self.output, 300)}")]


class ChangeCommitted(Event[DeliveryState]):
    tag = "delivery.committed/1"
    commit: str

    def apply(self, state: DeliveryState) -> None:
        state.commit = self.commit

    def describe(self) -> TerminalLines:
        return [("plain", f"the commit is {self.commit[:10]}")]


class DeliveryCompleted(Event[DeliveryState]):
    """The result exists locally, as a patch and usually as a commit. It answers every open repair request."""

    tag = "delivery.published/1"
    patch: str
    description: str | None
    edited: list[str] = Field(default_factory=list)  # The files that changed since the last delivery.
    recoveries: list[str] = Field(default_factory=list)  # The recovery commands that ran since then.

    def apply(self, state: DeliveryState) -> None:
        state.patch = self.patch
        state.description = self.description
        repairs = [self._repair_for(request, state) for request in state.troubles]
        state.repairs = [*state.repairs, *repairs]
        state.troubles = []
        state.merged = []

    def _repair_for(self, request: RepairRequest, state: DeliveryState) -> Repair:
        return Repair(
            source=request.source,
            title=request.title,
            gist=request.gist,
            commit=state.commit,
            is_changed=state.tree != state.unchanged_tree,
            said=one_line(_said_about(request, state), 500),
            comment=request.comment,
            reply_to=request.reply_to,
            conflicts=request.paths,
            edited=self.edited,
            recoveries=self.recoveries if request.source == "deploy" else [],
        )


def _said_about(request: RepairRequest, state: DeliveryState) -> str:
    """The editor is asked for a numbered line on each comment. Without one, its whole last reply serves."""
    number = state.troubles.index(request) + 1
    line = re.search(rf"(?m)^\W*REPLY {number}\W*:[*_]*\s*(.+)", state.round.said)
    return line[1] if line else re.sub(r"(?m)^\W*REPLY \d+\W*:.*", "", state.round.said)


class DeliveryReopened(Event[DeliveryState]):
    tag = "delivery.reopened/1"

    def apply(self, state: DeliveryState) -> None:
        state.deliveries.append(DeliveryRecord(commit=state.commit, tree=state.tree, progress=state.progress))
        state.own_commits = []
        state.round_on_branch = None
        state.patch = None
        state.description = None
        state.best_round = state.round.number
        state.discard_partial_delivery()
        # What the review left open has gone into the pull request.
        state.update_round(review=None, ticks=None)


def reopen_if_published(state: DeliveryState) -> list[DeliveryReopened]:
    """The events to record before any more work on the run."""
    return [DeliveryReopened()] if state.is_published else []


class ConsentRequested(Event[DeliveryState]):
    """What the user is asked to approve. An approval covers this, and nothing else."""

    tag = "shipping.consent_requested/1"
    paths: list[str]  # Changed CI or deployment files.
    earlier: list[str]  # As in `ConsentGiven`.
    commands: dict[str, str]  # The plan's deployment commands.

    def covers(self, needed: "ConsentRequested") -> bool:
        """Whether each question that `needed` has was asked here, about exactly the same things."""
        if needed.paths and needed.paths != self.paths:
            return False
        if needed.earlier and needed.earlier != self.earlier:
            return False
        return not needed.commands or needed.commands == self.commands


class ConsentGiven(Event[DeliveryState]):
    """The user lets these files leave the machine as they are in this tree, and the plan's commands run on it."""

    tag = "shipping.consented/1"
    tree: str
    paths: list[str]
    commands: bool
    earlier: list[str] = Field(default_factory=list)  # "PATH in COMMIT", for versions that only the history holds.

    def describe(self) -> TerminalLines:
        approved = [*self.paths, *self.earlier]
        if self.commands:
            approved.append("the deployment commands")
        return [("warning", f"a person approved {one_line(', '.join(approved), 300)}")]


class RemoteMerged(Event[DeliveryState]):
    """New commits from the remote are now in the tree, and the ratchet never goes back past them."""

    tag = "shipping.caught_up/1"
    tree: str
    progress: str
    base: str
    base_tree: str
    commit: str
    theirs: list[str] | None  # The files that someone's push changed. None if it was the base that moved.
    trouble: RepairRequest
    is_rewritten: bool = False  # A forced push replaced the run's own commit with this one.

    def apply(self, state: DeliveryState) -> None:
        number = state.round.number
        if self.is_rewritten:
            state.pushed = self.commit
            state.deliveries[-1] = state.deliveries[-1].model_copy(update={"commit": self.commit})
        state.tree = self.tree
        state.base = self.base
        state.base_tree = self.base_tree
        state.merged = [*state.merged, self.commit]
        state.troubles = [*state.troubles, self.trouble]
        if self.theirs is None:
            state.base_merged_in = number
        else:
            state.add_hand_edits(self.theirs)

        state.best = None
        state.best_round = number
        state.earliest_round = number
        state.reset_failure_counts()
        state.discard_partial_delivery()
        state.round = Round(
            number=number, tree=self.tree, said=state.round.said, is_merge=True, is_by_hand=bool(self.theirs)
        )

    def describe(self) -> TerminalLines:
        text = self.trouble.title
        if self.trouble.paths:
            text += f"; conflicts in {one_line(', '.join(self.trouble.paths), 300)}"
        return [("warning", text)]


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
    commit: str | None  # None once the status says that the run has failed.

    def apply(self, state: DeliveryState) -> None:
        state.vouched_for = self.commit
        state.has_reported_failure |= self.commit is None


class PullRequestSeen(Event[DeliveryState]):
    tag = "shipping.pull_request_seen/1"
    pull: PullRequest

    def apply(self, state: DeliveryState) -> None:
        state.pull_request = self.pull

    def describe(self) -> TerminalLines:
        is_draft = self.pull.draft and self.pull.state == "open"
        status = "draft" if is_draft else self.pull.state
        return [("good", f"pull request ({status}): {one_line(self.pull.url, 300)}")]


class DescriptionSent(Event[DeliveryState]):
    tag = "shipping.described/1"
    digests: dict[str, str]
    title: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.sent_title = self.title
        state.described = self.digests


class PublishAttempted(Event[DeliveryState]):
    """The attempt to get a delivery into its pull request is over."""

    tag = "shipping.sent/1"
    why_local: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.why_local = self.why_local


class FollowRequested(Event[DeliveryState]):
    tag = "shipping.followed/1"

    def apply(self, state: DeliveryState) -> None:
        state.base_merged_in = None


class FollowingStarted(Event[DeliveryState]):
    """The waits for CI count from here."""

    tag = "shipping.following_started/1"
    expected_jobs: list[str]  # Those that ran on an earlier commit.


class BaseCompared(Event[DeliveryState]):
    """The remote's base had nothing to merge. From here on, only a conflict is merged."""

    tag = "shipping.base_compared/1"


class CommentAnswered(Event[DeliveryState]):
    tag = "shipping.comment_answered/1"
    comment: str

    def apply(self, state: DeliveryState) -> None:
        state.comments_answered.append(self.comment)


class CiReported(Event[DeliveryState]):
    tag = "shipping.ci_reported/1"
    report: CiReport

    def apply(self, state: DeliveryState) -> None:
        state.ci = self.report

    def describe(self) -> TerminalLines:
        if not self.report.jobs:
            return [("plain", f"waiting for CI on {self.report.commit[:10]}")]
        lines: TerminalLines = []
        for state in dict.fromkeys(job.state for job in self.report.jobs):
            names = one_line(", ".join(self.report.job_names(state)), 200)
            lines.append((_CI_TONES.get(state, "plain"), f"CI {state}: {names}"))
        return lines


class CommentsSeen(Event[DeliveryState]):
    tag = "shipping.comments_seen/1"
    ids: list[str]
    strangers: list[str] = Field(default_factory=list)  # The authors who have no write access.

    def apply(self, state: DeliveryState) -> None:
        state.comments_seen += self.ids

    def describe(self) -> TerminalLines:
        return [("plain", f"ignored: {one_line(name)} commented, and has no write access") for name in self.strangers]


class RepairRequested(Event[DeliveryState]):
    tag = "shipping.troubled/1"
    troubles: list[RepairRequest]
    remedy: Literal["nudge", "halt"] | None = None  # Set if the same failure keeps coming back.
    evidence: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.troubles = [*state.troubles, *self.troubles]
        state.reset_failure_counts()
        if self.remedy:
            state.add_intervention("editor", "same-failure", self.evidence, self.remedy)

    def describe(self) -> TerminalLines:
        lines: TerminalLines = []
        for request in self.troubles:
            text = f"{request.title}: {request.gist}".rstrip(": ")
            lines.append(("bad", one_line(text, 300)))
        if self.remedy:
            lines.append(describe_stall("same-failure", self.evidence, self.remedy))
        return lines

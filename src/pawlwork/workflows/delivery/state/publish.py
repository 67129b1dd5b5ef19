"""The commit, the pull request, and the failures and comments that come back from them."""

from typing import Any, Literal

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.forge.values import CiJob, JobState, PullRequest
from pawlwork.workflows.delivery.state.rounds import RoundState

RepairSource = Literal["ci", "deploy", "comment", "merge"]
ALL_SKIPPED = "every job was skipped"
_WORST_STATE_FIRST: tuple[JobState, ...] = ("failed", "pending", "halted", "passed", "skipped")


class DeliveryRecord(FrozenModel):
    commit: str | None  # None under --checkpoint-only.
    tree: str
    progress: str


class RepairRequest(FrozenModel):
    """A failed CI job, a failed deployment, a review comment or a merge, which the editor must answer."""

    source: RepairSource
    title: str
    text: str = ""
    gist: str = ""  # The text in one line.
    paths: list[str] = Field(default_factory=list)  # The files that conflict in a merge.
    round: int = 0
    repeats: int = 0  # How often it had failed in the same way before.
    job: str = ""  # The name of the CI job that failed.
    comment: str = ""  # The id of the comment.
    reply_to: str = ""  # As in `ForgeComment`.

    @property
    def is_failure(self) -> bool:
        return self.source in ("ci", "deploy")


class Repair(FrozenModel):
    """A repair request, and the delivery that answered it."""

    source: RepairSource
    title: str
    gist: str
    commit: str | None
    is_changed: bool
    said: str  # The editor's last reply.
    comment: str = ""
    reply_to: str = ""
    conflicts: list[str] = Field(default_factory=list)
    edited: list[str] = Field(default_factory=list)
    recoveries: list[str] = Field(default_factory=list)  # The recovery commands that ran on the live system.


class CiReport(FrozenModel):
    commit: str
    jobs: list[CiJob]

    def job_names(self, state: JobState) -> list[str]:
        return [job.name for job in self.jobs if job.state == state]

    @property
    def state(self) -> JobState | Literal["none"]:
        for state in _WORST_STATE_FIRST:
            if self.job_names(state):
                return state
        return "none"

    @property
    def jobs_worst_first(self) -> list[CiJob]:
        return sorted(self.jobs, key=lambda job: _WORST_STATE_FIRST.index(job.state))

    @property
    def jobs_that_ran(self) -> set[str]:
        return {job.name for job in self.jobs if job.state != "skipped"}

    def summary(self) -> dict[str, Any]:
        jobs = [job.model_dump(include={"name", "state", "url"}) for job in self.jobs]
        return {"commit": self.commit, "state": self.state, "jobs": jobs}


class PublishState(RoundState):
    commit: str | None = None
    patch: str | None = None  # The path of the patch file.
    description: str | None = None  # The path of the file with the pull request's text.
    deliveries: list[DeliveryRecord] = Field(default_factory=list)  # Those after which the run was reopened.

    merged: list[str] = Field(default_factory=list)  # Other people's commits in the tree: the next commit's parents.
    base_merged_in: int | None = None  # The last round in which the remote's base was merged.
    pushed: str | None = None
    vouched_for: str | None = None  # The latest commit whose gate status reached the forge.
    has_reported_failure: bool = False  # The pull request has been told of one.
    pull_request: PullRequest | None = None
    why_local: str = ""  # Why the latest delivery is not in the pull request, and what to do next.
    described: dict[str, str] = Field(default_factory=dict)  # Digests of the description's sections, as last sent.
    sent_title: str = ""

    ci: CiReport | None = None
    comments_seen: list[str] = Field(default_factory=list)
    comments_answered: list[str] = Field(default_factory=list)
    troubles: list[RepairRequest] = Field(default_factory=list)  # Those that no delivery has answered yet.
    repairs: list[Repair] = Field(default_factory=list)

    @property
    def is_published(self) -> bool:
        """Whether the tree has been delivered. Any more work then reopens the run, and builds on that delivery."""
        return self.patch is not None

    @property
    def is_commit_pushed(self) -> bool:
        return bool(self.commit) and self.pushed == self.commit

    @property
    def has_open_pull_request(self) -> bool:
        return self.pull_request is not None and self.pull_request.state == "open"

    @property
    def new_failures(self) -> list[RepairRequest]:
        """The failures of CI or of a deployment that no round has worked on yet."""
        return [request for request in self.troubles if request.is_failure and request.round == self.round.number]

    @property
    def earlier_commits(self) -> list[str]:
        return [delivery.commit for delivery in self.deliveries if delivery.commit]

    @property
    def parent_commit(self) -> str:
        """An earlier delivery may have been merged or pushed, so the next one builds on it."""
        commits = self.earlier_commits
        return commits[-1] if commits else self.base

    @property
    def unchanged_tree(self) -> str:
        """The tree that the editor must differ from to have done anything."""
        return self.deliveries[-1].tree if self.deliveries else self.base_tree

"""What a delivery run's events add up to."""

import re
from typing import Any, Literal

from pydantic import Field

from pawlwork.config.settings import Settings
from pawlwork.engine.state import FrozenModel, RunState
from pawlwork.forge.values import PullRequest
from pawlwork.gate.factory import configured_checks
from pawlwork.gate.verdict import Check, CheckResult, Finding, Verdict
from pawlwork.workflows.delivery.progress.todos import Todo, parse_todos
from pawlwork.workflows.delivery.state.plan import Plan
from pawlwork.workflows.delivery.state.publish import CiReport, Deployment, LiveCommandResult, Repair, RepairRequest
from pawlwork.workflows.delivery.state.review import Review, ReviewIssue

ACCEPTED_REMARK = "A person accepted that."


class PlanVersion(FrozenModel):
    version: int
    plan: Plan
    status: Literal["proposed", "approved", "revised", "rejected"] = "proposed"
    feedback: str = ""
    passing_on_base: list[str] = Field(default_factory=list)  # The criteria's commands that prove nothing.

    def summary(self) -> dict[str, Any]:
        criteria = [
            {**each.model_dump(), "passes_on_base": each.check in self.passing_on_base} for each in self.plan.criteria
        ]
        return self.model_dump(exclude={"plan", "passing_on_base"}) | self.plan.model_dump() | {"criteria": criteria}


class ChangeRequest(FrozenModel):
    what: str
    reason: str
    round: int
    status: Literal["open", "granted", "declined"] = "open"
    feedback: str = ""


class TickReview(FrozenModel):
    confirmed: list[str]
    refused: list[str]
    issues: list[ReviewIssue]


class DeliveryRecord(FrozenModel):
    commit: str | None
    tree: str
    progress: str


class CheckoutApplication(FrozenModel):
    """What `pawl apply` brought into the checkout."""

    tree: str
    progress: str
    checkout: str = ""  # If empty, the run's own.


class RepositoryOrigin(FrozenModel):
    """Where any machine gets a repository from, and the commit that the run starts on."""

    url: str
    commit: str


class ReviewRecord(FrozenModel):
    tree: str
    reviewer: str
    review: Review
    blocking: list[ReviewIssue]


class Round(FrozenModel):
    """What is known about the latest round."""

    number: int = 0
    tree: str | None = None  # The snapshot, once the editor is done.
    said: str = ""
    fault: str | None = None
    refused: list[str] = Field(default_factory=list)
    verdict: Verdict | None = None
    review: ReviewRecord | None = None
    reflection: str = ""
    restored: list[str] = Field(default_factory=list)  # TODOs of the contract that the editor had altered.
    is_by_hand: bool = False
    is_judged_again: bool = False  # With other settings of the gate.
    is_merge: bool = False  # The tree is a reviewed one, with what others did merged in.
    stall: str | None = None  # The evidence, if the stall police halted the editor.
    nudge: str = ""
    ticks: TickReview | None = None
    undone: str = ""  # Why the tree was put back to an earlier round's.


class DeliveryState(RunState):
    goal: str = ""
    settings: Settings = Settings()
    approves_itself: bool = False
    checkout: str = ""
    base: str = ""
    base_tree: str = ""
    branch: str = ""
    worktree: str = ""
    left_out: int = 0  # Uncommitted paths in the checkout.
    is_new_project: bool = False
    hook: str | None = None

    baseline: Verdict | None = None
    plans: list[PlanVersion] = Field(default_factory=list)
    round: Round = Round()
    previous: Round = Round()
    tree: str = ""  # The latest snapshot.
    progress: str = ""
    last_verdict: Verdict | None = None
    judged_anew: list[str] | None = None  # The trees judged since the gate's settings changed. None if they never did.
    reviews: list[ReviewRecord] = Field(default_factory=list)
    best: tuple[int, ...] | None = None  # The smallest distance from done so far.
    best_round: int | None = None  # Whose tree that was. 0 is the base.
    failures: int = 0
    setbacks: int = 0  # Rounds in a row that were worse than the best.
    raised: list[str] = Field(default_factory=list)  # The findings that an editor was shown.
    accepted: bool = False  # A person accepted the review's open issues and the verdict's findings.

    stagnant_rounds: int = 0  # Those that broke a stall rule since the last progress.
    earlier_reviews: int = 0  # How many came before a person last steered. They do not count against the cap.
    found: dict[str, CheckResult] = Field(default_factory=dict)  # Each check that the base lacks, as last run.

    contract: list[Todo] = Field(default_factory=list)  # The TODOs that the editor cannot remove or reword.
    confirmed: list[str] = Field(default_factory=list)  # The ticks that hold the run up no longer,
    unreviewed: list[str] = Field(default_factory=list)  # and those of them that no reviewer has seen.
    requests: list[ChangeRequest] = Field(default_factory=list)
    granted_files: list[str] = Field(default_factory=list)
    granted_findings: dict[str, str] = Field(default_factory=dict)  # The tree in which a person saw each.
    waived: list[str] = Field(default_factory=list)  # Commands of the plan that a person struck from it.
    hand_edited: list[str] = Field(default_factory=list)
    hand_findings: list[str] = Field(default_factory=list)  # Those that a person's own edits brought.

    deliveries: list[DeliveryRecord] = Field(default_factory=list)  # Those after which the run was reopened.
    applications: list[CheckoutApplication] = Field(default_factory=list)
    own_commits: list[str] = Field(default_factory=list)  # Of unfinished work. The last is on the branch.
    round_on_branch: int | None = None
    commit: str | None = None
    description: str | None = None
    patch: str | None = None

    submitted_from: str = ""  # In a cluster, the person's checkout. `checkout` is then a clone in PAWL_HOME.
    origins: dict[str, RepositoryOrigin] = Field(default_factory=dict)  # By clone.
    checkpoint: tuple[str, str] | None = None  # A tree and a progress file from within a round.

    issue: int | None = None
    schedule: str | None = None  # The same for all runs of one `--every`.
    started_on: str = ""  # The checkout's branch, by its name on the remote.
    merged: list[str] = Field(default_factory=list)  # Others' commits in the tree, and so parents of the next commit.
    base_merged_in: int | None = None  # The round.
    earliest_round: int = 0  # Trees from before it lack what others did.
    pushed: str | None = None
    vouched_for: str | None = None  # The latest commit whose gate status reached the forge.
    pull_request: PullRequest | None = None
    why_local: str = ""  # What keeps the latest delivery from the pull request, and the next step.
    described: dict[str, str] = Field(default_factory=dict)  # Digests of the description's sections, as last sent.
    ci: CiReport | None = None
    comments_seen: list[str] = Field(default_factory=list)
    troubles: list[RepairRequest] = Field(
        default_factory=list
    )  # What came back from outside, and is yet to be answered.
    repairs: list[Repair] = Field(default_factory=list)
    deployments: list[Deployment] = Field(default_factory=list)
    operations: list[LiveCommandResult] = Field(
        default_factory=list
    )  # Run on the live system since the last deployment.

    @property
    def local_checkout(self) -> str | None:
        return None if self.queue else self.checkout

    def move_checkout(self, checkout: str) -> None:
        self.applications = [
            application.model_copy(update={"checkout": checkout})
            if application.checkout == self.checkout
            else application
            for application in self.applications
        ]
        self.checkout = checkout

    def applications_in(self, checkout: str) -> list[CheckoutApplication]:
        """What another worktree or a copy was given says nothing about the files of this one."""
        own = self.submitted_from or self.checkout
        return [application for application in self.applications if (application.checkout or own) == checkout]

    @property
    def plan(self) -> Plan | None:
        return self.plans[-1].plan if self.plans and self.plans[-1].status == "approved" else None

    @property
    def latest(self) -> tuple[str, str]:
        return self.checkpoint or (self.tree, self.progress)

    @property
    def objects(self) -> dict[str, set[str]]:
        """The commits and trees that it refers to, by repository."""
        names = [self.base, self.tree, self.latest[0], self.commit, self.pushed, *self.own_commits, *self.merged]
        return {self.checkout: set(filter(None, names)) - {self.base_tree}}

    @property
    def planned_setup(self) -> str | None:
        return self.plan.setup if self.plan else None

    @property
    def checks(self) -> list[Check]:
        """A check that an earlier round brought stays, as if the plan had named it."""
        found = [command for command, check in self.found.items() if not check.subject]
        added = [
            command for command in (*(self.plan.commands if self.plan else []), *found) if command not in self.waived
        ]
        return [
            each.model_copy(update={"is_new": each.command in found})
            for each in configured_checks(self.settings, added)
        ]

    @property
    def is_verdict_stale(self) -> bool:
        """The latest verdict came from other settings of the gate."""
        if not self.last_verdict or self.judged_anew is None:
            return False
        return self.last_verdict.tree not in self.judged_anew

    @property
    def verdict(self) -> Verdict | None:
        """The latest one, if it still holds."""
        return None if self.is_verdict_stale else self.last_verdict

    @property
    def criteria(self) -> list[dict[str, Any]]:
        """Each criterion, and whether a verdict on the present tree proves it."""
        verdict = self.verdict
        results = verdict.checks if verdict else []
        passed = {result.command for result in results if result.passed and not result.is_empty_pass}
        passed_before = {result.command for result in results if result.passed_on_base}
        is_current = bool(verdict and verdict.tree == self.tree)
        is_disputed = bool(verdict and any(map(_disputes_the_checks, verdict.findings)))
        criteria = self.plans[-1].summary()["criteria"] if self.plan else []
        for criterion in criteria:
            command = criterion["check"]
            criterion["passes_on_base"] |= command in passed_before
            has_passed = is_current and command in passed and not criterion["passes_on_base"]
            criterion["proven"] = has_passed and not is_disputed
            criterion["waived"] = command in self.waived
            if has_passed and is_disputed:
                criterion["disputed"] = True
        return list(criteria)

    @property
    def allowed_test_changes(self) -> list[str]:
        return [*self.settings.allow_test_changes, *(self.plan.test_changes if self.plan else []), *self.granted_files]

    @property
    def is_mid_round(self) -> bool:
        return self.round.number > 0 and self.round.tree is None

    @property
    def delivery_phase(self) -> str:
        return "commit" if self.workflow == "goal" else "draft_pr"

    @property
    def is_published(self) -> bool:
        """The tree is a delivery. Any more work reopens the run, and builds on it."""
        return self.patch is not None

    @property
    def is_verified(self) -> bool:
        return bool(self.deployments) and self.deployments[-1].works and self.deployments[-1].tree == self.tree

    @property
    def new_failures(self) -> list[RepairRequest]:
        """Of CI or of a deployment, which no round has answered yet."""
        return [each for each in self.troubles if each.is_failure and each.round == self.round.number]

    @property
    def parent_commit(self) -> str:
        """An earlier delivery may have been merged or pushed, so the next one builds on it."""
        return next((each.commit for each in reversed(self.deliveries) if each.commit), self.base)

    @property
    def unchanged_tree(self) -> str:
        return self.deliveries[-1].tree if self.deliveries else self.base_tree

    @property
    def open_requests(self) -> list[ChangeRequest]:
        return [request for request in self.requests if request.status == "open"]

    @property
    def ticks(self) -> list[Todo]:
        """The TODOs that were ticked in this run. Those of the contract have its details."""
        agreed = {todo.name: todo for todo in self.contract}
        ticked = [
            agreed.get(todo.name, todo.model_copy(update={"ticked": False}))
            for todo in parse_todos(self.progress)
            if todo.ticked
        ]
        return [todo for todo in ticked if not todo.ticked]

    @property
    def claims(self) -> list[str]:
        """The ticks that are only the editor's word."""
        confirmed = set(self.confirmed) - set(self.unreviewed)
        return [todo.name for todo in self.ticks if todo.name not in confirmed]

    @property
    def ticks_to_judge(self) -> list[str]:
        return [todo.name for todo in self.ticks if todo.name not in self.confirmed]

    @property
    def todos(self) -> list[dict[str, Any]]:
        claims, agreed = set(self.claims), {todo.name for todo in self.contract}
        return [
            {
                "text": todo.name,
                "status": "ticked" if todo.name in claims else "done" if todo.ticked else "open",
                "contract": todo.name in agreed,
            }
            for todo in parse_todos(self.progress)
        ]

    def reset_failure_counts(self) -> None:
        """A person has moved the goal, so what was finished is no mark to beat, and old failures do not count."""
        self.best = self.best if self.best and any(self.best) else None
        self.failures, self.setbacks, self.earlier_reviews = 0, 0, len(self.reviews)
        self.reset_stall_counts()

    def reset_stall_counts(self) -> None:
        self.stagnant_rounds = 0
        self.restarts.pop("editor", None)

    def discard_partial_delivery(self) -> None:
        """One that stopped halfway was of another tree."""
        self.own_commits, self.commit = [*filter(None, [self.commit]), *self.own_commits], None
        self.accepted = False

    def summary(self) -> dict[str, Any]:
        is_unfinished = self.round_on_branch and not self.commit
        return super().summary() | {
            "checkout": self.submitted_from or self.checkout,
            "base": self.base,
            "branch": self.branch,
            "tree": self.tree,
            "commit": self.commit,
            "unfinished": {"round": self.round_on_branch, "commit": self.own_commits[-1]} if is_unfinished else None,
            "accepted": self.accepted,
            "worktree": self.worktree,
            "pull_request": self.pull_request and self.pull_request.model_dump(),
            "pushed": self.pushed,
            "why_local": self.why_local or None,
            "issue": self.issue,
            "schedule": self.schedule,
            "ci": self.ci and self.ci.summary(),
            "deployments": [each.model_dump() for each in self.deployments],
            "repairs": [each.model_dump() for each in self.repairs],
            "description": self.description,
            "patch": self.patch,
            "rounds": self.round.number,
            "plans": [each.summary() for each in self.plans],
            "criteria": self.criteria,
            "todos": self.todos,
            "requests": [each.model_dump() for each in self.requests],
            "hand_edited": self.hand_edited,
            "earlier_commits": [each.commit for each in self.deliveries if each.commit],
            "verdict": self.verdict and self.verdict.model_dump(),
            "given_to_checks": {
                "--check-env": [re.sub("(?s)=.+", "=VALUE", entry) for entry in self.settings.check_env],
                "--check-file": self.settings.check_files,
                "--check-port": self.settings.check_ports,
                "--readable": self.settings.readable,
            },
            "review": self.reviews[-1].review.model_dump() if self.reviews else None,
        }


def _disputes_the_checks(finding: Finding) -> bool:
    """Nothing tells which commands a bent test bears on. Accepting one lets the work go, and proves nothing."""
    is_objection = finding.severity != "note" or finding.message.endswith(ACCEPTED_REMARK)
    return is_objection and finding.rule != "outside-plan"

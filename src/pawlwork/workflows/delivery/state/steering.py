"""What the user has been asked, has allowed, has edited by hand, and has applied to a checkout."""

from typing import Literal

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.workflows.delivery.state.setup import SetupState


class ChangeRequest(FrozenModel):
    """The editor's request to change an existing test or to depart from the plan."""

    what: str
    reason: str
    round: int
    status: Literal["open", "granted", "declined"] = "open"
    feedback: str = ""


class Decision(FrozenModel):
    by: str
    answer: str
    subject: str  # What it was about, such as "plan 2".
    request: str = ""  # The comment that gave it, if one did.


class CheckoutApplication(FrozenModel):
    """What `pawl apply` brought into a checkout."""

    tree: str
    progress: str
    checkout: str = ""  # If empty, the checkout that the run started from.


class SteeringState(SetupState):
    requests: list[ChangeRequest] = Field(default_factory=list)
    decisions: list[Decision] = Field(default_factory=list)
    accepted: bool = False  # The user accepted the review's open issues and the verdict's findings.
    granted_files: list[str] = Field(default_factory=list)
    granted_findings: dict[str, str] = Field(default_factory=dict)  # For each, the tree in which the user saw it.
    waived: list[str] = Field(default_factory=list)  # Commands of the plan that the user removed from it.

    revisions: list[str] = Field(default_factory=list)  # What the user said when sending finished work back.
    told_files: list[str] = Field(default_factory=list)  # The files that the user's instructions brought into scope.
    told_to_change: list[str] = Field(default_factory=list)  # Those that an instruction says outright to change.

    hand_edited: list[str] = Field(default_factory=list)
    hand_findings: list[str] = Field(default_factory=list)  # The findings that the user's own edits caused.
    applications: list[CheckoutApplication] = Field(default_factory=list)

    @property
    def open_requests(self) -> list[ChangeRequest]:
        return [request for request in self.requests if request.status == "open"]

    def add_hand_edits(self, paths: list[str]) -> None:
        self.hand_edited = list(dict.fromkeys([*self.hand_edited, *paths]))

    def applications_in(self, checkout: str) -> list[CheckoutApplication]:
        """What was applied to another worktree or to a copy says nothing about the files of this one."""
        applications = []
        for application in self.applications:
            if (application.checkout or self.user_checkout) == checkout:
                applications.append(application)
        return applications

    def move_checkout(self, checkout: str) -> None:
        applications = []
        for application in self.applications:
            if application.checkout == self.checkout:
                application = application.model_copy(update={"checkout": checkout})
            applications.append(application)
        self.applications = applications
        self.checkout = checkout

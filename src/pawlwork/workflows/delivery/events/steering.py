"""The events that ask the user something, or that the user causes."""

from pawlwork.engine.events import Event
from pawlwork.gate.report import TerminalLines
from pawlwork.text import one_line
from pawlwork.workflows.delivery.progress.todos import Todo
from pawlwork.workflows.delivery.state import ChangeRequest, CheckoutApplication, Decision, DeliveryState, Round


class ChangeRequested(Event[DeliveryState]):
    tag = "delivery.change_requested/1"
    what: str
    reason: str

    def apply(self, state: DeliveryState) -> None:
        state.requests.append(ChangeRequest(what=self.what, reason=self.reason, round=state.round.number))

    def describe(self) -> TerminalLines:
        return [("warning", f"for a person to decide at the end: {one_line(self.what, 200)}")]


class RequestsGranted(Event[DeliveryState]):
    """The user's consent, which holds for the rest of the run."""

    tag = "delivery.granted/1"
    tree: str
    findings: list[str]  # Consent to a finding holds for as long as its file is the same as in `tree`.
    files: list[str]
    waived: list[str]

    def apply(self, state: DeliveryState) -> None:
        _answer_open_requests(state, status="granted")
        state.granted_findings |= dict.fromkeys(self.findings, self.tree)
        state.granted_files = [*state.granted_files, *self.files]
        state.waived = [*state.waived, *self.waived]

    def describe(self) -> TerminalLines:
        lines: TerminalLines = []
        for command in self.waived:
            lines.append(("warning", f"a person struck `{one_line(command)}` from the plan"))
        for path in self.files:
            lines.append(("warning", f"a person let {one_line(path)} change"))
        return lines


class RequestsDeclined(Event[DeliveryState]):
    tag = "delivery.declined/1"
    feedback: str

    def apply(self, state: DeliveryState) -> None:
        _answer_open_requests(state, status="declined", feedback=self.feedback)
        state.reset_failure_counts()


def _answer_open_requests(state: DeliveryState, **answer: str) -> None:
    requests = []
    for request in state.requests:
        if request.status == "open":
            request = request.model_copy(update=answer)
        requests.append(request)
    state.requests = requests
    state.failures = 0


class DecisionMade(Event[DeliveryState]):
    """Who answered, and about what. The signal that is recorded with it has the effect."""

    tag = "delivery.decided/1"
    decision: Decision

    def apply(self, state: DeliveryState) -> None:
        state.decisions.append(self.decision)

    def describe(self) -> TerminalLines:
        decision = self.decision
        return [("detail", one_line(f"{decision.by or 'a person'}: {decision.answer} {decision.subject}"))]


class RevisionRequested(Event[DeliveryState]):
    tag = "delivery.revision_requested/1"
    feedback: str

    def apply(self, state: DeliveryState) -> None:
        state.revisions.append(self.feedback)


class ScopeWidened(Event[DeliveryState]):
    """The user's instructions asked for changes to these files, so nobody is asked about them again."""

    tag = "delivery.scope_widened/1"
    files: list[str]
    outright: list[str]

    def apply(self, state: DeliveryState) -> None:
        state.told_files += self.files
        state.told_to_change += self.outright

    def describe(self) -> TerminalLines:
        files = one_line(", ".join(dict.fromkeys([*self.files, *self.outright])), 300)
        return [("plain", f"in scope, as you asked: {files}")]


class WorkAccepted(Event[DeliveryState]):
    tag = "delivery.accepted/1"

    def apply(self, state: DeliveryState) -> None:
        state.accepted = True

    def describe(self) -> TerminalLines:
        return [("warning", "a person accepted what was still open")]


class ManuallyEdited(Event[DeliveryState]):
    """The user's edits count as part of the latest round, and the ratchet never goes back past them."""

    tag = "delivery.hand_edited/1"
    tree: str
    progress: str
    paths: list[str]
    contract: list[Todo]
    confirmed: list[str]
    commit: str | None  # A commit that the user made in the worktree. The delivery replaces it.

    def apply(self, state: DeliveryState) -> None:
        state.tree = self.tree
        state.progress = self.progress
        state.contract = self.contract
        state.confirmed = self.confirmed
        state.add_hand_edits(self.paths)
        if self.commit:
            state.own_commits = [*state.own_commits, self.commit]
        state.round_on_branch = None
        state.best = None
        state.best_round = state.round.number
        state.reset_failure_counts()
        state.discard_partial_delivery()
        if state.round.tree:
            state.round = Round(number=state.round.number, tree=self.tree, is_by_hand=True)

    def describe(self) -> TerminalLines:
        files = one_line(", ".join(self.paths), 300) or "the progress file"
        return [("warning", f"a person edited {files}")]


class AppliedToCheckout(Event[DeliveryState]):
    tag = "delivery.applied/1"
    application: CheckoutApplication

    def apply(self, state: DeliveryState) -> None:
        state.applications.append(self.application)

    def describe(self) -> TerminalLines:
        return [("plain", "applied to the checkout")]

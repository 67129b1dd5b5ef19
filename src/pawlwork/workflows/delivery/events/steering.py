"""The events of a delivery run that ask a person, or that a person brings about."""

from pawlwork.engine.events import Event
from pawlwork.gate.report import TerminalLines
from pawlwork.text import one_line
from pawlwork.workflows.delivery.progress.todos import Todo
from pawlwork.workflows.delivery.state import ChangeRequest, CheckoutApplication, DeliveryRecord, DeliveryState, Round


class ChangeRequested(Event[DeliveryState]):
    tag = "delivery.change_requested/1"
    what: str
    reason: str

    def apply(self, state: DeliveryState) -> None:
        state.requests.append(ChangeRequest(what=self.what, reason=self.reason, round=state.round.number))

    def describe(self) -> TerminalLines:
        return [("warning", f"for a person to decide at the end: {one_line(self.what, 200)}")]


def _answer_requests(state: DeliveryState, **answer: str) -> None:
    state.requests = [each.model_copy(update=answer) if each.status == "open" else each for each in state.requests]
    state.failures = 0


class RequestsGranted(Event[DeliveryState]):
    """A person's consent, which holds for the rest of the run."""

    tag = "delivery.granted/1"
    tree: str
    findings: list[str]  # Each holds for as long as its file is as in that tree.
    files: list[str]
    waived: list[str]

    def apply(self, state: DeliveryState) -> None:
        _answer_requests(state, status="granted")
        state.granted_findings |= dict.fromkeys(self.findings, self.tree)
        state.granted_files, state.waived = [*state.granted_files, *self.files], [*state.waived, *self.waived]

    def describe(self) -> TerminalLines:
        lines = [f"a person struck `{one_line(command)}` from the plan" for command in self.waived]
        return [("warning", line) for line in lines + [f"a person let {one_line(path)} change" for path in self.files]]


class RequestsDeclined(Event[DeliveryState]):
    tag = "delivery.declined/1"
    feedback: str

    def apply(self, state: DeliveryState) -> None:
        _answer_requests(state, status="declined", feedback=self.feedback)
        state.reset_failure_counts()


class WorkAccepted(Event[DeliveryState]):
    tag = "delivery.accepted/1"

    def apply(self, state: DeliveryState) -> None:
        state.accepted = True

    def describe(self) -> TerminalLines:
        return [("warning", "a person accepted what was still open")]


class DeliveryReopened(Event[DeliveryState]):
    tag = "delivery.reopened/1"

    def apply(self, state: DeliveryState) -> None:
        state.deliveries.append(DeliveryRecord(commit=state.commit, tree=state.tree, progress=state.progress))
        state.own_commits, state.round_on_branch, state.patch, state.description = [], None, None, None
        state.best_round = state.round.number
        state.discard_partial_delivery()
        # What the review left open went into the pull request.
        state.round = state.round.model_copy(update={"review": None, "ticks": None})


def reopen_if_published(state: DeliveryState) -> list[DeliveryReopened]:
    return [DeliveryReopened()] if state.is_published else []


class ManuallyEdited(Event[DeliveryState]):
    """The edits count as part of the latest round, and the ratchet never goes back past them."""

    tag = "delivery.hand_edited/1"
    tree: str
    progress: str
    paths: list[str]
    contract: list[Todo]
    confirmed: list[str]
    commit: str | None  # One that the person made in the worktree. The delivery takes its place.

    def apply(self, state: DeliveryState) -> None:
        state.tree, state.progress, state.contract = self.tree, self.progress, self.contract
        state.confirmed = self.confirmed
        state.hand_edited = list(dict.fromkeys([*state.hand_edited, *self.paths]))
        state.own_commits, state.round_on_branch = [*state.own_commits, *filter(None, [self.commit])], None
        state.best, state.best_round = None, state.round.number
        state.reset_failure_counts()
        state.discard_partial_delivery()
        if state.round.tree:
            state.round = Round(number=state.round.number, tree=self.tree, is_by_hand=True)

    def describe(self) -> TerminalLines:
        return [("warning", f"a person edited {one_line(', '.join(self.paths), 300) or 'the progress file'}")]


class AppliedToCheckout(Event[DeliveryState]):
    tag = "delivery.applied/1"
    application: CheckoutApplication

    def apply(self, state: DeliveryState) -> None:
        state.applications.append(self.application)

    def describe(self) -> TerminalLines:
        return [("plain", "applied to the checkout")]

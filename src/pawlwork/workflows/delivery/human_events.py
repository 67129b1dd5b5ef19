"""The events of a delivery run that ask a person, or that a person brings about."""

from pawlwork.evidence.presenting import Lines
from pawlwork.runs.events import Event
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import Application, ChangeRequest, Delivery, DeliveryState, Round
from pawlwork.workflows.delivery.todos import Todo


class ChangeRequested(Event[DeliveryState]):
    tag = "delivery.change_requested/1"
    what: str
    reason: str

    def apply(self, state: DeliveryState) -> None:
        state.requests.append(ChangeRequest(what=self.what, reason=self.reason, round=state.round.number))

    def describe(self) -> Lines:
        return [("warning", f"for a person to decide at the end: {one_line(self.what, 200)}")]


def _answer_requests(state: DeliveryState, **answer: str) -> None:
    state.requests = [each.model_copy(update=answer) if each.status == "open" else each for each in state.requests]
    state.failures = 0


class Granted(Event[DeliveryState]):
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

    def describe(self) -> Lines:
        lines = [f"a person struck `{one_line(command)}` from the plan" for command in self.waived]
        return [("warning", line) for line in lines + [f"a person let {one_line(path)} change" for path in self.files]]


class Declined(Event[DeliveryState]):
    tag = "delivery.declined/1"
    feedback: str

    def apply(self, state: DeliveryState) -> None:
        _answer_requests(state, status="declined", feedback=self.feedback)
        state.start_afresh()


class Accepted(Event[DeliveryState]):
    tag = "delivery.accepted/1"

    def apply(self, state: DeliveryState) -> None:
        state.accepted = True

    def describe(self) -> Lines:
        return [("warning", "a person accepted what was still open")]


class Reopened(Event[DeliveryState]):
    tag = "delivery.reopened/1"

    def apply(self, state: DeliveryState) -> None:
        state.deliveries.append(Delivery(commit=state.commit, tree=state.tree, progress=state.progress))
        state.own_commits, state.round_on_branch, state.patch, state.description = [], None, None, None
        state.best_round = state.round.number
        state.void_delivery()
        # What the review left open went into the pull request.
        state.round = state.round.model_copy(update={"review": None, "ticks": None})


def reopening(state: DeliveryState) -> list[Reopened]:
    return [Reopened()] if state.is_published else []


class HandEdited(Event[DeliveryState]):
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
        state.start_afresh()
        state.void_delivery()
        if state.round.tree:
            state.round = Round(number=state.round.number, tree=self.tree, is_by_hand=True)

    def describe(self) -> Lines:
        return [("warning", f"a person edited {one_line(', '.join(self.paths), 300) or 'the progress file'}")]


class Applied(Event[DeliveryState]):
    tag = "delivery.applied/1"
    application: Application

    def apply(self, state: DeliveryState) -> None:
        state.applications.append(self.application)

    def describe(self) -> Lines:
        return [("plain", "applied to the checkout")]

"""The events that record the reviewer's answers."""

from pawlwork.engine.events import Event
from pawlwork.gate.report import TerminalLines
from pawlwork.text import one_line
from pawlwork.workflows.delivery.progress.todos import Todo
from pawlwork.workflows.delivery.state import DeliveryState, ReviewIssue, ReviewRecord, TickReview


class CodeAudited(Event[DeliveryState]):
    tag = "delivery.audited/1"
    todos: list[Todo]
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.progress = self.progress
        state.contract = [*state.contract, *self.todos]

    def describe(self) -> TerminalLines:
        if not self.todos:
            return [("good", "the audit adds no TODO")]
        return [("plain", f"TODO: {one_line(todo.text, 200)}") for todo in self.todos]


class ChangeReviewed(Event[DeliveryState]):
    tag = "delivery.reviewed/1"
    record: ReviewRecord

    def apply(self, state: DeliveryState) -> None:
        state.reviews.append(self.record)
        state.update_round(review=self.record)

    def describe(self) -> TerminalLines:
        review = self.record.review
        return [("bad" if self.record.blocking else "good", f"review: {review.result}"), *_issue_lines(review.issues)]


class TicksJudged(Event[DeliveryState]):
    tag = "delivery.ticks_judged/1"
    confirmed: list[str]
    refused: list[str]
    issues: list[ReviewIssue]
    reviewer: str | None  # None if no reviewer was asked.
    progress: str

    def confirmed_after(self, confirmed_before: list[str]) -> list[str]:
        return [name for name in [*confirmed_before, *self.confirmed] if name not in self.refused]

    def apply(self, state: DeliveryState) -> None:
        state.progress = self.progress
        state.confirmed = self.confirmed_after(state.confirmed)
        judged = {*self.confirmed, *self.refused}
        state.unreviewed = [name for name in state.unreviewed if name not in judged]
        if not self.reviewer:
            state.unreviewed += self.confirmed
        state.update_round(ticks=TickReview(confirmed=self.confirmed, refused=self.refused, issues=self.issues))

    def describe(self) -> TerminalLines:
        lines: TerminalLines = []
        for name in self.confirmed:
            if self.reviewer:
                lines.append(("good", f"TODO confirmed: {one_line(name)}"))
            else:
                lines.append(("plain", f"TODO claimed, and not reviewed: {one_line(name)}"))
        for name in self.refused:
            lines.append(("bad", f"TODO not done, so open again: {one_line(name)}"))
        return lines + _issue_lines(self.issues)


def _issue_lines(issues: list[ReviewIssue]) -> TerminalLines:
    return [("plain", f"  {issue.place} {one_line(issue.text, 200)}") for issue in issues]

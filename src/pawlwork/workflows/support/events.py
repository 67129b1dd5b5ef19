"""One turn of a customer's conversation: its state, and the events that make it."""

from typing import Any, Literal

from pawlwork.engine.events import Event, Tone
from pawlwork.engine.state import FrozenModel, RunState
from pawlwork.text import one_line

# `chat` needed no pages, as a greeting does not.
AnswerOutcome = Literal["answered", "unanswered", "chat"]
Vote = Literal["up", "down"]


class SourcePage(FrozenModel):
    id: str
    title: str
    url: str | None = None


class SupportAnswer(FrozenModel):
    text: str  # `[1]` in it is the first of the sources.
    outcome: AnswerOutcome
    sources: list[SourcePage] = []  # noqa: RUF012 - pydantic copies it.
    handover: str | None = None  # The link to a person.


class TurnState(RunState):
    index: str = ""
    store: str | None = None
    question: str = ""
    conversation: str | None = None
    customer: str | None = None
    answer: SupportAnswer | None = None
    vote: Vote | None = None

    def summary(self) -> dict[str, Any]:
        answer = self.answer
        return (
            super().summary()
            | self.model_dump(include={"index", "store", "question", "conversation", "customer", "vote"})
            | {
                "answer": answer and answer.text,
                "outcome": answer and answer.outcome,
                "sources": [each.model_dump() for each in answer.sources] if answer else [],
                "handover": answer and answer.handover,
            }
        )


class CustomerAsked(Event[TurnState]):
    tag = "support.asked/1"
    index: str
    question: str
    conversation: str | None
    customer: str | None
    store: str | None = None  # See `IndexRecords`.

    def apply(self, state: TurnState) -> None:
        state.index, state.question = self.index, self.question
        state.conversation, state.customer = self.conversation, self.customer
        state.store = self.store


class PagesSearched(Event[TurnState]):
    """For a model without tools."""

    tag = "support.searched/1"
    query: str
    pages: list[str]

    def describe(self) -> list[tuple[Tone, str]]:
        return [("plain", f"  search {one_line(self.query)}: {one_line(', '.join(self.pages), 200) or 'nothing'}")]


class AnswerChecked(Event[TurnState]):
    tag = "support.checked/1"
    draft: str
    pages: list[str]
    problems: list[str]
    is_broken: bool = False  # The checker's model gave no verdict.

    def describe(self) -> list[tuple[Tone, str]]:
        lines: list[tuple[Tone, str]] = [("bad", f"  the checker objects: {one_line(p, 300)}") for p in self.problems]
        return lines or [("good", "  the checker passes the draft")]


class CustomerAnswered(Event[TurnState]):
    tag = "support.answered/1"
    answer: SupportAnswer

    def apply(self, state: TurnState) -> None:
        state.answer = self.answer


class CustomerVoted(Event[TurnState]):
    tag = "support.voted/1"
    vote: Vote | None

    def apply(self, state: TurnState) -> None:
        state.vote = self.vote

    def describe(self) -> list[tuple[Tone, str]]:
        return [("plain", f"the customer's vote: {self.vote or 'taken back'}")]

"""The state of one turn in a customer's conversation, and the events that build it."""

from typing import Any, Literal

from pawlwork.engine.events import Event, Tone
from pawlwork.engine.state import FrozenModel, RunState
from pawlwork.text import one_line

# `chat` is an answer that needed no pages, such as a greeting.
AnswerOutcome = Literal["answered", "unanswered", "chat"]
Vote = Literal["up", "down"]


class SourcePage(FrozenModel):
    id: str
    title: str
    url: str | None = None


class SupportAnswer(FrozenModel):
    text: str  # `[1]` in the text refers to the first of the sources.
    outcome: AnswerOutcome
    sources: list[SourcePage] = []  # noqa: RUF012 - pydantic copies it.
    handover: str | None = None  # The link at which the customer can reach a person.


class TurnState(RunState):
    index: str = ""
    store: str | None = None
    question: str = ""
    earlier_questions: list[str] = []  # noqa: RUF012 - pydantic copies it.
    conversation: str | None = None
    customer: str | None = None
    answer: SupportAnswer | None = None
    vote: Vote | None = None

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        summary |= self.model_dump(include={"index", "store", "question", "conversation", "customer", "vote"})
        summary["earlier_questions"] = self.earlier_questions
        if not self.answer:
            return summary | {"answer": None, "outcome": None, "sources": [], "handover": None}
        return summary | {
            "answer": self.answer.text,
            "outcome": self.answer.outcome,
            "sources": [source.model_dump() for source in self.answer.sources],
            "handover": self.answer.handover,
        }


class CustomerAsked(Event[TurnState]):
    tag = "support.asked/1"
    index: str
    question: str
    conversation: str | None
    customer: str | None
    store: str | None = None  # See `TurnRecords.store_id`.
    earlier_questions: list[str] = []  # noqa: RUF012 - pydantic copies it.

    def apply(self, state: TurnState) -> None:
        state.index = self.index
        state.store = self.store
        state.question = self.question
        state.earlier_questions = self.earlier_questions
        state.conversation = self.conversation
        state.customer = self.customer


class PagesSearched(Event[TurnState]):
    """The one search that is made on behalf of a local model, or one without tools."""

    tag = "support.searched/1"
    query: str
    pages: list[str]

    def describe(self) -> list[tuple[Tone, str]]:
        pages = one_line(", ".join(self.pages), 200) or "nothing"
        return [("plain", f"  search {one_line(self.query)}: {pages}")]


class AnswerChecked(Event[TurnState]):
    tag = "support.checked/1"
    draft: str
    pages: list[str]
    problems: list[str]
    is_broken: bool = False  # The checker's model gave no verdict.

    def describe(self) -> list[tuple[Tone, str]]:
        if not self.problems:
            return [("good", "  the checker passes the draft")]
        return [("bad", f"  the checker objects: {one_line(problem, 300)}") for problem in self.problems]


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

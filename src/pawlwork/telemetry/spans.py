"""A span is one period of time in a run, such as a phase, a model call or a tool call."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from pawlwork.agent.events import ConversationOpened
from pawlwork.engine.state import Spend
from pawlwork.models.messages import ModelReply

SpanKindName = Literal["run", "wait", "phase", "agent", "model", "tool", "retrieval", "sandbox", "check"]
TimeUse = Literal["waiting", "executing", "verifying"]

INTERRUPTED = "interrupted"
_LABEL_PREFIXES = {"wait": "waiting: ", "model": "model ", "retrieval": "retrieve: "}


@dataclass(eq=False)
class Span:
    kind: SpanKindName
    name: str
    run: str
    position: int  # The position of the event that opened it.
    start: datetime
    end: datetime  # While the span is open, this is the latest time that it is known to reach.
    parent: "Span | None" = None
    use: TimeUse = "executing"
    error: str | None = None  # A word or two, such as "failed" or "interrupted".
    closed_at: int | None = None  # The position of the event that closed it.
    spend: Spend = field(default_factory=Spend)
    call_id: str = ""

    # These may contain text that a user or a model wrote.
    subject: str = ""  # For a tool, its most informative argument.
    conversation: ConversationOpened | None = None  # Set on an agent, and on its model calls.
    reply: ModelReply | None = None
    arguments: str = ""
    result: str = ""

    @property
    def key(self) -> str:
        """An id that is the same every time the journal is read."""
        return f"{self.run}-{self.position}-{self.kind}"

    @property
    def is_open(self) -> bool:
        return self.closed_at is None

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()

    @property
    def depth(self) -> int:
        """The depth within its own run. Every period of work and every wait is at the top."""
        if self.kind in ("run", "wait") or not self.parent:
            return 0
        return self.parent.depth + 1

    @property
    def label(self) -> str:
        return f"{_LABEL_PREFIXES.get(self.kind, '')}{self.name} {self.subject}".strip()

    def summary(self) -> dict[str, object]:
        return {
            "id": self.key,
            "parent": self.parent.key if self.parent else None,
            "run": self.run,
            "kind": self.kind,
            "name": self.name,
            "subject": self.subject,
            "use": self.use,
            "start": self.start.isoformat(),
            "seconds": round(self.seconds, 3),
            "error": self.error,
            "open": self.is_open,
        }


class SpanRecorder:
    """Opens and closes one run's spans, at the position and the time of the event that is being read."""

    def __init__(self, run_id: str) -> None:
        self.run = run_id
        self.position = 0
        self.now = datetime.min.replace(tzinfo=UTC)
        self.spans: list[Span] = []
        self.open_spans: list[Span] = []

    def open(self, kind: SpanKindName, name: str, parent: Span | None, start: datetime | None = None) -> Span:
        span = Span(kind, name, self.run, self.position, start=self.now, end=self.now, parent=parent)
        if parent:
            span.start = max(start or self.now, parent.start)
            span.use = parent.use
        self.spans.append(span)
        self.open_spans.append(span)
        return span

    def close(self, span: Span, error: str | None = None, end: datetime | None = None) -> None:
        span.end = end or self.now
        span.error = error
        span.closed_at = self.position
        self.open_spans.remove(span)

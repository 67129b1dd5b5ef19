"""One stretch of time in a run, and the events that fill it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pawlwork.agent.events import ConversationOpened
from pawlwork.engine.state import Spend
from pawlwork.models.messages import ModelReply

SpanKindName = Literal["run", "wait", "phase", "agent", "model", "tool", "retrieval", "sandbox", "check"]
TimeUse = Literal["waiting", "executing", "verifying"]


@dataclass(eq=False)
class Span:
    kind: SpanKindName
    name: str
    run: str
    position: int  # Of the event at which it was opened.
    start: datetime
    end: datetime  # While it is open: as far as it is known to go.
    parent: "Span | None" = None
    use: TimeUse = "executing"
    subject: str = ""  # A tool's most telling argument. Like all that follows, it may quote the user.
    error: str | None = None  # A word or two, such as "failed" or "interrupted".
    closed_at: int | None = None  # The position of the event that closed it.

    opened: ConversationOpened | None = None  # Of an agent, and of its calls.
    spend: Spend = field(default_factory=Spend)
    reply: ModelReply | None = None
    call_id: str = ""
    arguments: str = ""
    result: str = ""

    @property
    def key(self) -> str:
        """The same whenever the journal is read."""
        return f"{self.run}-{self.position}-{self.kind}"

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()

    @property
    def depth(self) -> int:
        """Within its own run. Every stretch of work and every wait is at the top."""
        return 0 if self.kind in ("run", "wait") or not self.parent else self.parent.depth + 1

    @property
    def label(self) -> str:
        words = {"wait": f"waiting: {self.name}", "model": f"model {self.name}", "retrieval": f"retrieve: {self.name}"}
        return f"{words.get(self.kind, self.name)} {self.subject}".strip()

    def summary(self) -> dict[str, object]:
        return {
            "id": self.key,
            "parent": self.parent and self.parent.key,
            "run": self.run,
            "kind": self.kind,
            "name": self.name,
            "subject": self.subject,
            "use": self.use,
            "start": self.start.isoformat(),
            "seconds": round(self.seconds, 3),
            "error": self.error,
            "open": self.closed_at is None,
        }

"""A conversation, as its events tell it."""

from typing import Any

from pawlwork.agent.events import ConversationEvent, Folded, Heard, Opened, Replied, ToolFinished, ToolStarted
from pawlwork.models.messages import ToolCall, Turn
from pawlwork.runs.events import Event
from pawlwork.runs.run import Run


class Conversation:
    def __init__(self, run: Run[Any], name: str) -> None:
        self.run, self.name = run, name
        self.opened: Opened | None = None
        self.turns: list[Turn] = []
        self.started: dict[str, ToolStarted] = {}
        self.folding = Folded(conversation=name, folded=0, dropped=0)
        self.heard = 0
        self.heard_after: dict[int, list[str]] = {}  # Instructions that came later than the opening, by turn.
        for event in run.recorded(ConversationEvent):
            self._take(event)

    async def record(self, *events: Event[Any]) -> None:
        for event in await self.run.record(*events):
            self._take(event)

    def _take(self, event: Event[Any]) -> None:
        if not isinstance(event, ConversationEvent) or event.conversation != self.name:
            return
        match event:
            case Opened():
                self.opened, self.turns, self.started = event, [], {}
                self.folding = Folded(conversation=self.name, folded=0, dropped=0)
                self.heard, self.heard_after = event.heard, {}
            case Heard():
                news = self.run.state.instructions[self.heard : event.count]
                self.heard_after.setdefault(len(self.turns) - 1, []).extend(news)
                self.heard = event.count
            case Replied():
                self.turns.append(Turn(event.reply, remark=event.remark))
            case ToolStarted():
                self.started[event.call_id] = event
            case ToolFinished():
                self.turns[-1].results.append(event.result)
            case Folded():
                self.folding = event

    @property
    def has_unheard(self) -> bool:
        return self.heard < len(self.run.state.instructions)

    @property
    def is_overtaken(self) -> bool:
        """Whether an instruction came after the model last spoke."""
        return self.has_unheard or len(self.turns) - 1 in self.heard_after

    def unanswered_calls(self) -> list[ToolCall]:
        return self.turns[-1].reply.calls[len(self.turns[-1].results) :] if self.turns else []

    def useless_turns(self) -> int:
        """How many of the latest turns in a row had no call that worked."""
        useful = (any(result.ok for result in turn.results) for turn in reversed(self.turns))
        return next((count for count, worked in enumerate(useful) if worked), len(self.turns))

"""A conversation, as its events tell it."""

from itertools import count
from typing import Any

from pawlwork.agent.events import (
    AnswerRejected,
    Brief,
    ConversationEvent,
    ConversationOpened,
    HistoryCompacted,
    InstructionsSent,
    ModelReplied,
    StallHandled,
    ToolFinished,
    ToolStarted,
)
from pawlwork.agent.instructions import instructed, worded
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.builtin_steps import step_of_call
from pawlwork.agent.stalls.guard import StallGuard, nudge_for
from pawlwork.engine.events import Event
from pawlwork.engine.run import Run
from pawlwork.models.messages import ModelTurn, ToolCall


def pick_conversation_name(run: Run[Any], role: str, brief: Brief) -> str:
    """A name for a caller that has none. A phase that is run again takes up, in order, those with the same opening."""
    earlier = run.recorded(ConversationOpened)
    for opened in earlier:
        is_same = opened.role == role and opened.brief == instructed(brief, run.state.instructions[: opened.heard])
        if is_same and opened.conversation not in run.conversations:
            name = opened.conversation
            break
    else:
        taken = run.conversations | {opened.conversation for opened in earlier}
        name = next(f"{role}-{number}" for number in count(1) if f"{role}-{number}" not in taken)
    run.conversations.add(name)
    return name


class Conversation:
    def __init__(self, run: Run[Any], role: Role, name: str) -> None:
        self.run, self.name, self._role = run, name, role
        self.police = StallGuard(run, role, name)
        self.pruned: set[int] = set()
        self._turn_of_step: list[int] = []
        self.opened: ConversationOpened | None = None
        self.turns: list[ModelTurn] = []
        self.started: dict[str, ToolStarted] = {}
        self.folding = HistoryCompacted(conversation=name, folded=0, dropped=0)
        self.heard = 0
        self.notes: dict[int, list[str]] = {}  # Instructions and nudges, by the turn that they follow.
        for event in run.recorded(ConversationEvent):
            self._take(event)

    async def record(self, *events: Event[Any]) -> None:
        for event in await self.run.record(*events):
            self._take(event)

    def _take(self, event: Event[Any]) -> None:
        if not isinstance(event, ConversationEvent) or event.conversation != self.name:
            return
        match event:
            case ConversationOpened():
                self.opened, self.turns, self.started = event, [], {}
                self.folding = HistoryCompacted(conversation=self.name, folded=0, dropped=0)
                self.heard, self.notes, self.pruned = event.heard, {}, set()
                self._turn_of_step = [-1] * len(self._turn_of_step)
            case InstructionsSent():
                self._note(worded(self.run.state.instructions[self.heard : event.count]))
                self.heard = event.count
            case AnswerRejected():
                self._note(event.text)
            case StallHandled():
                self._note(nudge_for(event))
                self.police.note(event)
                self.pruned |= {self._turn_of_step[step] for step in event.steps if event.remedy == "prune"}
            case ModelReplied():
                self.turns.append(ModelTurn(event.reply, remark=event.remark))
            case ToolStarted():
                self.started[event.call_id] = event
            case ToolFinished():
                self.police.see(step_of_call(self._role, self.unanswered_calls()[0], event))
                self._turn_of_step.append(len(self.turns) - 1)
                self.turns[-1].results.append(event.result)
            case HistoryCompacted():
                self.folding = event
                self.police.rules.forget_reads()

    def _note(self, text: str) -> None:
        self.notes.setdefault(len(self.turns) - 1, []).append(text)

    @property
    def has_unheard(self) -> bool:
        return self.heard < len(self.run.state.instructions)

    @property
    def is_overtaken(self) -> bool:
        """Whether an instruction or a nudge came after the model last spoke."""
        return self.has_unheard or len(self.turns) - 1 in self.notes

    def unanswered_calls(self) -> list[ToolCall]:
        return self.turns[-1].reply.calls[len(self.turns[-1].results) :] if self.turns else []

    def useless_turns(self) -> int:
        """How many of the latest turns in a row had no call that worked."""
        useful = (any(result.ok for result in turn.results) for turn in reversed(self.turns))
        return next((count for count, worked in enumerate(useful) if worked), len(self.turns))

"""The state of one conversation with a model. It is built from the conversation's events alone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from pawlwork.agent.context_window import Compaction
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
from pawlwork.agent.instructions import format_instructions, with_instructions
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.builtin_steps import step_from_call
from pawlwork.agent.stalls.guard import StallGuard, format_nudge
from pawlwork.engine.events import Event
from pawlwork.engine.run import Run
from pawlwork.models.messages import ModelTurn, ToolCall


class BaseConversation(ABC):
    """What the built-in loop and ACP agents share. Creating one replays the events that it already has."""

    def __init__(self, run: Run[Any], role: Role, name: str) -> None:
        self.run = run
        self.role = role
        self.name = name
        self.stall_guard = StallGuard(run, role, name)
        self.opening: ConversationOpened | None = None
        self._instructions_sent = 0
        self._apply_own_events(run.recorded(ConversationEvent))

    async def record(self, *events: Event[Any]) -> None:
        self._apply_own_events(await self.run.record(*events))

    @property
    def unsent_instructions(self) -> list[str]:
        instructions: list[str] = self.run.state.instructions
        return instructions[self._instructions_sent :]

    def _apply_own_events(self, events: Sequence[Event[Any]]) -> None:
        for event in events:
            if isinstance(event, ConversationEvent) and event.conversation == self.name:
                self._apply(event)

    @abstractmethod
    def _apply(self, event: ConversationEvent) -> None: ...


class Conversation(BaseConversation):
    def __init__(self, run: Run[Any], role: Role, name: str) -> None:
        self.turns: list[ModelTurn] = []
        self.started_calls: dict[str, ToolStarted] = {}  # By call id.
        self.compaction = Compaction()
        self.pruned_turns: set[int] = set()  # Turns that a stall took out of the model's context.
        # Instructions and nudges, by the index of the turn that they follow. The opening prompt is -1.
        self.notes: dict[int, list[str]] = {}
        self._turn_of_step: list[int] = []  # For each step that the stall rules have seen, the index of its turn.
        super().__init__(run, role, name)

    @property
    def is_text_mode(self) -> bool:
        return self.opening is not None and self.opening.text_mode

    @property
    def has_unanswered_message(self) -> bool:
        """Whether an instruction, a nudge or a rejection came after the model's last reply."""
        return bool(self.unsent_instructions) or self._last_turn_index in self.notes

    @property
    def must_answer_now(self) -> bool:
        """Whether the next reply has to be text, without any tool call."""
        is_last_step = len(self.turns) + 1 >= self.role.settings.max_steps
        return self.role.must_end_with_text and (is_last_step or self.is_text_mode)

    def pending_calls(self) -> list[ToolCall]:
        """The calls in the last reply that have no result yet."""
        if not self.turns:
            return []
        last_turn = self.turns[-1]
        return last_turn.reply.calls[len(last_turn.results) :]

    def count_failed_turns(self) -> int:
        """How many turns in a row, up to the last one, had no successful call."""
        count = 0
        for turn in reversed(self.turns):
            if any(result.ok for result in turn.results):
                break
            count += 1
        return count

    def all_notes(self) -> str:
        return "".join("".join(notes) for notes in self.notes.values())

    @property
    def _last_turn_index(self) -> int:
        return len(self.turns) - 1

    def _apply(self, event: ConversationEvent) -> None:
        match event:
            case ConversationOpened():
                self._start_over(event)
            case ModelReplied():
                self.turns.append(ModelTurn(event.reply, remark=event.remark))
            case ToolStarted():
                self.started_calls[event.call_id] = event
            case ToolFinished():
                call = self.pending_calls()[0]
                self.stall_guard.observe(step_from_call(self.role, call, event))
                self._turn_of_step.append(self._last_turn_index)
                self.turns[-1].results.append(event.result)
            case InstructionsSent():
                new_instructions = self.run.state.instructions[self._instructions_sent : event.count]
                self._add_note(format_instructions(new_instructions))
                self._instructions_sent = event.count
            case AnswerRejected():
                self._add_note(event.text)
            case StallHandled():
                self._add_note(format_nudge(event))
                self.stall_guard.apply(event)
                if event.remedy == "prune":
                    self.pruned_turns.update(self._turn_of_step[step] for step in event.steps)
            case HistoryCompacted():
                self.compaction = Compaction(event.folded, event.dropped)
                self.stall_guard.rules.forget_reads()

    def _start_over(self, opening: ConversationOpened) -> None:
        self.opening = opening
        self.turns = []
        self.started_calls = {}
        self.compaction = Compaction()
        self.pruned_turns = set()
        self.notes = {}
        self._instructions_sent = opening.heard
        # The stall rules keep counting steps, but the earlier ones no longer belong to any turn.
        self._turn_of_step = [-1] * len(self._turn_of_step)

    def _add_note(self, text: str) -> None:
        self.notes.setdefault(self._last_turn_index, []).append(text)


def pick_conversation_name(run: Run[Any], role: str, brief: Brief) -> str:
    """Name a conversation for a caller that has no name of its own.

    When a phase runs again, its calls get the names of the earlier conversations with the same opening, in order.
    """
    openings = run.recorded(ConversationOpened)
    name = _find_earlier_name(run, role, brief, openings) or _make_new_name(run, role, openings)
    run.conversation_names.add(name)
    return name


def _find_earlier_name(run: Run[Any], role: str, brief: Brief, openings: list[ConversationOpened]) -> str | None:
    for opening in openings:
        if opening.role != role or opening.conversation in run.conversation_names:
            continue
        instructions = run.state.instructions[: opening.heard]
        if opening.brief == with_instructions(brief, instructions):
            return opening.conversation
    return None


def _make_new_name(run: Run[Any], role: str, openings: list[ConversationOpened]) -> str:
    taken = run.conversation_names | {opening.conversation for opening in openings}
    number = 1
    while f"{role}-{number}" in taken:
        number += 1
    return f"{role}-{number}"

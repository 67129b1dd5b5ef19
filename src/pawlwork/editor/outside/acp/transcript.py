"""The state of a conversation with an ACP agent, built from its events. It can span several of the agent's sessions."""

from typing import Any

from pawlwork.agent.events import ConversationEvent, ConversationOpened, InstructionsSent, StallHandled
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.guard import StallGuard, format_nudge
from pawlwork.editor.outside.events import AcpCallFinished, AcpTurnEnded
from pawlwork.engine.events import Event
from pawlwork.engine.run import Run


class AcpTranscript:
    def __init__(self, run: Run[Any], role: Role, name: str) -> None:
        self.run = run
        self.role = role
        self.name = name
        self.stall_guard = StallGuard(run, role, name)
        self.opening: ConversationOpened | None = None
        self.last_nudge = ""
        self.endings: list[AcpTurnEnded] = []
        self._has_ended = False  # Whether the last event is an ending.
        self._instructions_sent = 0
        for event in run.recorded(ConversationEvent):
            self._apply(event)

    async def record(self, *events: Event[Any]) -> None:
        for event in await self.run.record(*events):
            self._apply(event)

    @property
    def step_count(self) -> int:
        return self.stall_guard.rules.step_count

    @property
    def unsent_instructions(self) -> list[str]:
        instructions: list[str] = self.run.state.instructions
        return instructions[self._instructions_sent :]

    @property
    def final_ending(self) -> AcpTurnEnded | None:
        """How the agent's work ended. None if it has not ended, or if a new instruction gives it more to do."""
        if not self._has_ended:
            return None
        ending = self.endings[-1]
        if self.unsent_instructions and not ending.fault:
            return None
        return ending

    def _apply(self, event: Event[Any]) -> None:
        if not isinstance(event, ConversationEvent) or event.conversation != self.name:
            return
        self._has_ended = isinstance(event, AcpTurnEnded)
        match event:
            case ConversationOpened():
                self.opening = event
                self._instructions_sent = event.heard
                self.stall_guard.rules.forget_reads()  # A new session has not read any file yet.
            case InstructionsSent():
                self._instructions_sent = event.count
            case AcpCallFinished():
                self.stall_guard.observe(event.step)
            case StallHandled():
                self.stall_guard.apply(event)
                self.last_nudge = format_nudge(event)
            case AcpTurnEnded():
                self.endings.append(event)

"""The state of a conversation with an ACP agent, built from its events. It can span several of the agent's sessions."""

from typing import Any

from pawlwork.agent.conversation import BaseConversation
from pawlwork.agent.events import ConversationEvent, ConversationOpened, InstructionsSent, StallHandled
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.guard import format_nudge
from pawlwork.editor.outside.events import AcpCallFinished, AcpTurnEnded
from pawlwork.engine.run import Run


class AcpTranscript(BaseConversation):
    def __init__(self, run: Run[Any], role: Role, name: str) -> None:
        self.last_nudge = ""
        self.endings: list[AcpTurnEnded] = []
        self._has_ended = False  # Whether the last event is an ending.
        super().__init__(run, role, name)

    @property
    def step_count(self) -> int:
        return self.stall_guard.rules.step_count

    @property
    def final_ending(self) -> AcpTurnEnded | None:
        """How the agent's work ended. None if it has not ended, or if a new instruction gives it more to do."""
        if not self._has_ended:
            return None
        ending = self.endings[-1]
        if self.unsent_instructions and not ending.fault:
            return None
        return ending

    def _apply(self, event: ConversationEvent) -> None:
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

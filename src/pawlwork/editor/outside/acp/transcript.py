"""A conversation with an ACP agent, as its events tell it. It may span several of the agent's processes."""

from typing import Any

from pawlwork.agent.events import ConversationEvent, ConversationOpened, InstructionsSent, StallHandled
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.guard import StallGuard, nudge_for
from pawlwork.editor.outside.events import AcpCallFinished, AcpTurnEnded
from pawlwork.engine.events import Event
from pawlwork.engine.run import Run


class AcpTranscript:
    def __init__(self, run: Run[Any], role: Role, name: str) -> None:
        self.run, self.role, self.name = run, role, name
        self.police = StallGuard(run, role, name)
        self.opened: ConversationOpened | None = None
        self.heard, self.nudge = 0, ""
        self.endings: list[AcpTurnEnded] = []
        self.has_ended = False
        for event in run.recorded(ConversationEvent):
            self._take(event)

    async def record(self, *events: Event[Any]) -> None:
        for event in await self.run.record(*events):
            self._take(event)

    def _take(self, event: Event[Any]) -> None:
        if not isinstance(event, ConversationEvent) or event.conversation != self.name:
            return
        self.has_ended = isinstance(event, AcpTurnEnded)
        match event:
            case ConversationOpened():
                self.opened, self.heard = event, event.heard
                self.police.rules.forget_reads()  # A new session has seen no file.
            case InstructionsSent():
                self.heard = event.count
            case AcpCallFinished():
                self.police.see(event.step)
            case StallHandled():
                self.police.note(event)
                self.nudge = nudge_for(event)
            case AcpTurnEnded():
                self.endings.append(event)

    @property
    def has_unheard(self) -> bool:
        return self.heard < len(self.run.state.instructions)

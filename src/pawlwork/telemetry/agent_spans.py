"""The spans of one phase's agents: their calls to models and to tools."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from pawlwork.agent.events import (
    ConversationEvent,
    ConversationOpened,
    ModelReplied,
    ModelTraitsLearned,
    StallHandled,
    ToolFinished,
    ToolStarted,
)
from pawlwork.editor.outside.events import AcpCallFinished, AcpMessageReceived, AcpTurnEnded, CommandAgentFinished
from pawlwork.engine.events import BudgetCharged, Event, Heartbeat, NoteAdded, WorkTimed
from pawlwork.models.messages import ModelReply, TextPart, ThoughtPart, ToolCall
from pawlwork.telemetry.spans import Span

if TYPE_CHECKING:
    from pawlwork.telemetry.timeline import Timeline

_SEARCHES = ("search", "search_knowledge")
_CHECKER = "checker"


class AgentSpans:
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline = timeline
        self._openings: dict[str, ConversationOpened] = {}
        self._agents: dict[str, Span] = {}
        self._speaking: list[str] = []  # The support agent's checker speaks within a turn of that agent.
        self._model: Span | None = None
        self._calls: dict[tuple[str, str], ToolCall] = {}
        self._tools: dict[tuple[str, str], Span] = {}

    @staticmethod
    def is_work(event: Event[Any]) -> bool:
        return isinstance(event, ConversationEvent | BudgetCharged | WorkTimed | Heartbeat)

    @property
    def working_tool(self) -> Span | None:
        return next((span for span in self._tools.values() if span.closed_at is None), None)

    @property
    def is_checking(self) -> bool:
        return any(
            span and span.closed_at is None and span.use == "verifying" for span in (self._model, self.working_tool)
        )

    def take(self, event: Event[Any], phase: Span, before: datetime) -> None:
        model = self._model if self._model and self._model.closed_at is None else None
        if model and model.spend.requests and not isinstance(event, ModelReplied | ModelTraitsLearned | NoteAdded):
            self._timeline.close(model, "cut_short", model.end)
            model = None
        if isinstance(event, BudgetCharged) and self._speaking:
            self._charge(event, self._agent(self._speaking[-1], phase), model)
        elif isinstance(event, ConversationEvent):
            if isinstance(event, ConversationOpened):
                self._openings[event.conversation] = event
            agent = self._agent(event.conversation, phase)
            self._speaking = [*(name for name in self._speaking if name != event.conversation), event.conversation]
            self._step(event, agent, model, before)
            if isinstance(event, ModelReplied) and agent.name == _CHECKER:
                self._speaking.pop()

    def _agent(self, conversation: str, phase: Span) -> Span:
        agent, opened = self._agents.get(conversation), self._openings.get(conversation)
        if not agent or agent.closed_at is not None:
            agent = self._timeline.open("agent", opened.role if opened else "agent", self.working_tool or phase)
            agent.use = "verifying" if agent.name in ("reviewer", _CHECKER) else agent.use
        self._agents[conversation], agent.opened, agent.end = agent, opened, self._timeline.now
        return agent

    def _call_model(self, agent: Span, start: datetime | None = None) -> Span:
        self._model = self._timeline.open("model", agent.opened.model if agent.opened else "", agent, start)
        self._model.opened = agent.opened
        return self._model

    def _charge(self, event: BudgetCharged, agent: Span, model: Span | None) -> None:
        agent.spend = agent.spend.plus(event.spend)
        if event.reserve.requests:
            if model:
                self._timeline.close(model, "failed")
            self._call_model(agent)
        elif model and event.spend.requests:
            model.spend, model.end = event.spend, self._timeline.now
        elif model:
            self._timeline.close(model, "failed")

    def _step(self, event: ConversationEvent, agent: Span, model: Span | None, before: datetime) -> None:
        timeline = self._timeline
        match event:
            case ModelReplied():
                model = model or self._call_model(agent)
                model.reply, model.result = event.reply, event.remark
                self._calls = {key: call for key, call in self._calls.items() if key[0] != event.conversation}
                self._calls |= {(event.conversation, call.id): call for call in event.reply.calls}
                timeline.close(model, None)
            case ToolStarted():
                self._tool(event.conversation, event.call_id, agent).subject = event.subject
            case ToolFinished():
                tool = self._tool(event.conversation, event.result.call_id, agent)
                tool.result = event.result.text
                del self._tools[event.conversation, tool.call_id]
                timeline.close(tool, None if event.result.ok else "failed")
            case AcpMessageReceived():
                said = self._call_model(agent, max(before, agent.start))
                said.reply = ModelReply(
                    parts=[ThoughtPart(text=event.text) if event.is_thought else TextPart(text=event.text)]
                )
                timeline.close(said, None)
            case AcpCallFinished():
                tool = timeline.open("tool", event.kind, agent, before)
                tool.subject, tool.arguments, tool.result = event.title, event.call, event.result
                timeline.close(tool, "refused" if event.is_refused else "failed" if event.has_failed else None)
            case CommandAgentFinished() | AcpTurnEnded():
                agent.result = event.output if isinstance(event, CommandAgentFinished) else event.said
                agent.error = event.fault and "failed"
            case StallHandled() if event.remedy == "halt":
                agent.error = "stalled"

    def _tool(self, conversation: str, call_id: str, agent: Span) -> Span:
        """A call with bad arguments ends without having started."""
        if not (tool := self._tools.get((conversation, call_id))) or tool.closed_at is not None:
            call = self._calls.get((conversation, call_id), ToolCall(name="tool", arguments=""))
            tool = self._timeline.open("retrieval" if call.name in _SEARCHES else "tool", call.name, agent)
            tool.call_id, tool.arguments = call_id, call.arguments
            tool.use = "verifying" if call.name == _CHECKER else tool.use
            self._tools[conversation, call_id] = tool
        return tool

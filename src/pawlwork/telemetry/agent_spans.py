"""Builds the spans of the agents within one phase, with their model calls and tool calls."""

from datetime import datetime
from typing import Any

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
from pawlwork.engine.events import BudgetCharged, Event, NoteAdded
from pawlwork.models.messages import ModelReply, TextPart, ThoughtPart, ToolCall
from pawlwork.telemetry.spans import Span, SpanRecorder

_SEARCH_TOOLS = ("search", "search_knowledge")
_CHECKER = "checker"  # The role, and the tool, with which the support agent's answer is checked.


class AgentSpans:
    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        # These three are keyed by conversation.
        self._openings: dict[str, ConversationOpened] = {}
        self._agents: dict[str, Span] = {}
        self._requested_calls: dict[str, dict[str, ToolCall]] = {}
        self._tools: dict[tuple[str, str], Span] = {}  # By conversation and call id.
        # The current conversation is last. It is a stack because the checker runs within a turn of the support agent.
        self._conversations: list[str] = []
        self._latest_model_call: Span | None = None

    @property
    def open_tool(self) -> Span | None:
        return next((span for span in self._tools.values() if span.is_open), None)

    @property
    def _open_model_call(self) -> Span | None:
        if self._latest_model_call and self._latest_model_call.is_open:
            return self._latest_model_call
        return None

    @property
    def is_verifying(self) -> bool:
        return any(span and span.use == "verifying" for span in (self._open_model_call, self.open_tool))

    def add(self, event: Event[Any], phase: Span, previous_time: datetime) -> None:
        call = self._open_model_call
        # A call that has been paid for is followed by its reply, unless it was cut short.
        if call and call.spend.requests and not isinstance(event, ModelReplied | ModelTraitsLearned | NoteAdded):
            self._recorder.close(call, "cut_short", call.end)
        if isinstance(event, BudgetCharged) and self._conversations:
            self._add_charge(event, self._agent_span(self._conversations[-1], phase))
        elif isinstance(event, ConversationEvent):
            if isinstance(event, ConversationOpened):
                self._openings[event.conversation] = event
            agent = self._agent_span(event.conversation, phase)
            if event.conversation in self._conversations:
                self._conversations.remove(event.conversation)
            self._conversations.append(event.conversation)
            self._add_step(event, agent, previous_time)

    def _agent_span(self, conversation: str, phase: Span) -> Span:
        """Returns the conversation's open span, extended to the present."""
        opening = self._openings.get(conversation)
        agent = self._agents.get(conversation)
        if not agent or not agent.is_open:
            role = opening.role if opening else "agent"
            agent = self._recorder.open("agent", role, self.open_tool or phase)
            if role in ("reviewer", _CHECKER):
                agent.use = "verifying"
            self._agents[conversation] = agent
        agent.conversation = opening
        agent.end = self._recorder.now
        return agent

    def _start_model_call(self, agent: Span, start: datetime | None = None) -> Span:
        model = agent.conversation.model if agent.conversation else ""
        call = self._recorder.open("model", model, agent, start)
        call.conversation = agent.conversation
        self._latest_model_call = call
        return call

    def _add_charge(self, event: BudgetCharged, agent: Span) -> None:
        """A reservation starts a model call. The next charge has its cost, or releases the reservation if it failed."""
        agent.spend = agent.spend.plus(event.spend)
        call = self._open_model_call
        if event.reserve.requests:
            if call:
                self._recorder.close(call, "failed")
            self._start_model_call(agent)
        elif call and event.spend.requests:
            call.spend = event.spend
            call.end = self._recorder.now
        elif call:
            self._recorder.close(call, "failed")

    def _add_step(self, event: ConversationEvent, agent: Span, previous_time: datetime) -> None:
        match event:
            case ModelReplied():
                self._add_reply(event, agent)
            case ToolStarted():
                tool = self._tool_span(event.conversation, event.call_id, agent)
                tool.subject = event.subject
            case ToolFinished():
                tool = self._tool_span(event.conversation, event.result.call_id, agent)
                tool.result = event.result.text
                del self._tools[event.conversation, tool.call_id]
                self._recorder.close(tool, None if event.result.ok else "failed")
            case AcpMessageReceived():
                self._add_acp_message(event, agent, previous_time)
            case AcpCallFinished():
                self._add_acp_call(event, agent, previous_time)
            case CommandAgentFinished():
                agent.result = event.output
                agent.error = "failed" if event.fault else None
            case AcpTurnEnded():
                agent.result = event.said
                agent.error = "failed" if event.fault else None
            case StallHandled() if event.remedy == "halt":
                agent.error = "stalled"

    def _add_reply(self, event: ModelReplied, agent: Span) -> None:
        call = self._open_model_call or self._start_model_call(agent)
        call.reply = event.reply
        call.result = event.remark
        self._recorder.close(call)
        self._requested_calls[event.conversation] = {tool_call.id: tool_call for tool_call in event.reply.calls}
        if agent.name == _CHECKER:  # It replies once, and then the support agent continues.
            self._conversations.pop()

    def _add_acp_message(self, event: AcpMessageReceived, agent: Span, previous_time: datetime) -> None:
        call = self._start_model_call(agent, max(previous_time, agent.start))
        part = ThoughtPart(text=event.text) if event.is_thought else TextPart(text=event.text)
        call.reply = ModelReply(parts=[part])
        self._recorder.close(call)

    def _add_acp_call(self, event: AcpCallFinished, agent: Span, previous_time: datetime) -> None:
        tool = self._recorder.open("tool", event.kind, agent, previous_time)
        tool.subject = event.title
        tool.arguments = event.call
        tool.result = event.result
        error = None
        if event.is_refused:
            error = "refused"
        elif event.has_failed:
            error = "failed"
        self._recorder.close(tool, error)

    def _tool_span(self, conversation: str, call_id: str, agent: Span) -> Span:
        """Opens the span if necessary, because a call with invalid arguments finishes without having started."""
        tool = self._tools.get((conversation, call_id))
        if tool and tool.is_open:
            return tool
        call = self._requested_calls.get(conversation, {}).get(call_id) or ToolCall(name="tool", arguments="")
        tool = self._recorder.open("retrieval" if call.name in _SEARCH_TOOLS else "tool", call.name, agent)
        tool.call_id = call_id
        tool.arguments = call.arguments
        if call.name == _CHECKER:
            tool.use = "verifying"
        self._tools[conversation, call_id] = tool
        return tool

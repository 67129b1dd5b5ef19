"""A turn as the chunks of the Vercel AI SDK's UI message stream. A customer's stream cannot make an operator's."""

from collections.abc import Callable
from typing import Any

from pawlwork.agent.events import ModelReplied, ToolFinished
from pawlwork.engine.events import BudgetCharged, Event, RunStarted
from pawlwork.engine.state import RunState
from pawlwork.workflows.support.answer_stream import TurnListener
from pawlwork.workflows.support.events import AnswerChecked, PagesSearched, SourcePage, TurnState
from pawlwork.workflows.support.turn import CONVERSATION

UiChunk = dict[str, Any]


class CustomerChunks(TurnListener):
    """The answer and its sources."""

    def __init__(self, put: Callable[[UiChunk], None]) -> None:
        self._put, self._parts = put, 0
        self._open: str | None = None  # The kind of the part that is being written.

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        if isinstance(event, RunStarted):
            self._put({"type": "start", "messageId": event.id})

    def on_answer_text(self, text: str) -> None:
        self._write("text", text)

    def on_answer_restart(self) -> None:
        self._close()

    def _write(self, kind: str, text: str) -> None:
        if self._open != kind:
            self._close()
            self._open, self._parts = kind, self._parts + 1
            self._put({"type": f"{kind}-start", "id": str(self._parts)})
        self._put({"type": f"{kind}-delta", "id": str(self._parts), "delta": text})

    def _close(self) -> None:
        if self._open:
            self._put({"type": f"{self._open}-end", "id": str(self._parts)})
        self._open = None

    def end(self, state: TurnState, apology: str) -> None:
        self._close()
        if not state.answer:
            self._put({"type": "error", "errorText": self._failure(state, apology)})
            return
        for source in state.answer.sources:
            self._put(_source(source))
        facts = {"outcome": state.answer.outcome, "handover": state.answer.handover, **self._more_facts(state)}
        self._put({"type": "finish", "finishReason": "stop", "messageMetadata": facts})

    def _failure(self, state: TurnState, apology: str) -> str:
        return apology

    def _more_facts(self, state: TurnState) -> UiChunk:
        return {}


class OperatorChunks(CustomerChunks):
    """Also thoughts, calls, their results, the checker's verdicts, and how long each took."""

    _since = 0.0

    def on_thinking(self, text: str) -> None:
        self._write("reasoning", text)

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        super().on_event(state, event)
        match event:
            case BudgetCharged() if event.reserve.requests:
                self._since = event.seconds
            case ModelReplied():
                self._timed(event, {"step": "model" if event.conversation == CONVERSATION else "checker"})
                for call in event.reply.calls if event.conversation == CONVERSATION else ():
                    self._close()
                    named = {"toolCallId": call.id, "toolName": call.name}
                    self._put({"type": "tool-input-available", **named, "input": call.parsed_arguments})
            case ToolFinished(result=result) if event.conversation == CONVERSATION:
                kind, key = ("available", "output") if result.ok else ("error", "errorText")
                self._put({"type": f"tool-output-{kind}", "toolCallId": result.call_id, key: result.text})
                self._timed(event, {"step": "tool", "toolCallId": result.call_id})
            case PagesSearched():
                self._put({"type": "data-search", "data": {"query": event.query, "pages": event.pages}})
                self._timed(event, {"step": "search"})
            case AnswerChecked():
                self._put({"type": "data-check", "data": {"draft": event.draft, "problems": event.problems}})

    def _timed(self, event: Event[Any], what: UiChunk) -> None:
        self._put({"type": "data-timing", "data": {**what, "ms": round((event.seconds - self._since) * 1000)}})
        self._since = event.seconds

    def _failure(self, state: TurnState, apology: str) -> str:
        return state.message

    def _more_facts(self, state: TurnState) -> UiChunk:
        return {"usage": state.summary()["usage"]}


def _source(source: SourcePage) -> UiChunk:
    named = {"sourceId": source.id, "title": source.title}
    if source.url:
        return {"type": "source-url", **named, "url": source.url}
    return {"type": "source-document", **named, "mediaType": "text/markdown"}

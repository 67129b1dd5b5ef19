"""Streams a turn as server-sent events, in the format of the Vercel AI SDK's UI message stream."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

from sse_starlette import EventSourceResponse
from starlette.types import Receive, Scope, Send

from pawlwork.agent.events import ModelReplied, ToolFinished
from pawlwork.engine.events import BudgetCharged, Event, RunStarted
from pawlwork.engine.state import RunState
from pawlwork.workflows.support.answer_stream import TurnListener
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.events import AnswerChecked, PagesSearched, SourcePage, SupportAnswer, TurnState
from pawlwork.workflows.support.question import Question
from pawlwork.workflows.support.turn import AGENT_CONVERSATION

UiChunk = dict[str, Any]

_HEADERS = {"cache-control": "no-cache, no-transform", "x-vercel-ai-ui-message-stream": "v1"}
_PING_SECONDS = 15  # Proxies close a connection that stays silent.
_END_OF_STREAM = "[DONE]"
_log = logging.getLogger("pawlwork.support")


class TurnStream(EventSourceResponse):
    """Runs the turn while it sends the response, and cancels the turn if the client disconnects."""

    def __init__(self, desk: Desk, question: Question, chunks_type: type["CustomerChunks"]) -> None:
        self._desk = desk
        self._question = question
        self._chunks = chunks_type(self._enqueue)
        self._queue: asyncio.Queue[str] = asyncio.Queue()
        super().__init__(self._events(), headers=_HEADERS, ping=_PING_SECONDS, sep="\n")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        turn = asyncio.create_task(self._run_turn())
        turn.add_done_callback(lambda _: self._queue.put_nowait(_END_OF_STREAM))
        try:
            await super().__call__(scope, receive, send)
        finally:
            turn.cancel()
            await asyncio.wait([turn])  # A cancelled turn still has to be recorded.

    async def _run_turn(self) -> None:
        apology = self._desk.apology_for(self._question)
        try:
            state = await self._desk.ask(self._question, self._chunks)
        except asyncio.CancelledError:
            self._enqueue(_error_chunk(apology))
            raise
        except Exception:  # noqa: BLE001 - the response has begun, so the error can only go into the stream.
            self._enqueue(_error_chunk(apology))
            _log.exception("A turn failed unexpectedly.")
            return
        if not state.answer:
            _log.error("Turn %s failed: %s", state.id, state.message)
        self._chunks.finish(state, apology)

    def _enqueue(self, chunk: UiChunk) -> None:
        self._queue.put_nowait(json.dumps(chunk, separators=(",", ":")))

    async def _events(self) -> AsyncIterator[str]:
        data = None
        while data != _END_OF_STREAM:
            data = await self._queue.get()
            yield data


class CustomerChunks(TurnListener):
    """Emits the answer and its sources. It has no code for the operator's chunks, so it cannot leak them."""

    def __init__(self, emit: Callable[[UiChunk], None]) -> None:
        self._emit = emit
        self._part_number = 0
        self._open_part_kind: str | None = None

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        if isinstance(event, RunStarted):
            self._emit({"type": "start", "messageId": event.id})

    def on_answer_text(self, text: str) -> None:
        self._append_to_part("text", text)

    def on_answer_restart(self) -> None:
        self._close_part()

    def finish(self, state: TurnState, apology: str) -> None:
        self._close_part()
        if not state.answer:
            self._emit(_error_chunk(self._error_text(state, apology)))
            return
        for source in state.answer.sources:
            self._emit(_source_chunk(source))
        self._emit({"type": "finish", "finishReason": "stop", "messageMetadata": self._metadata(state, state.answer)})

    def _error_text(self, state: TurnState, apology: str) -> str:
        return apology

    def _metadata(self, state: TurnState, answer: SupportAnswer) -> dict[str, Any]:
        return {"outcome": answer.outcome, "handover": answer.handover}

    def _append_to_part(self, kind: str, text: str) -> None:
        if self._open_part_kind != kind:
            self._close_part()
            self._open_part_kind = kind
            self._part_number += 1
            self._emit({"type": f"{kind}-start", "id": str(self._part_number)})
        self._emit({"type": f"{kind}-delta", "id": str(self._part_number), "delta": text})

    def _close_part(self) -> None:
        if self._open_part_kind:
            self._emit({"type": f"{self._open_part_kind}-end", "id": str(self._part_number)})
        self._open_part_kind = None


class OperatorChunks(CustomerChunks):
    """Also emits the model's reasoning, its tool calls and their results, the checker's verdicts, and timings."""

    def __init__(self, emit: Callable[[UiChunk], None]) -> None:
        super().__init__(emit)
        self._step_started = 0.0

    def on_thinking(self, text: str) -> None:
        self._append_to_part("reasoning", text)

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        super().on_event(state, event)
        match event:
            case BudgetCharged() if event.reserve.requests:
                self._step_started = event.seconds
            case ModelReplied() if event.conversation == AGENT_CONVERSATION:
                self._emit_timing(event, step="model")
                self._emit_tool_calls(event)
            case ModelReplied():
                self._emit_timing(event, step="checker")
            case ToolFinished() if event.conversation == AGENT_CONVERSATION:
                self._emit_tool_result(event)
                self._emit_timing(event, step="tool", toolCallId=event.result.call_id)
            case PagesSearched():
                self._emit({"type": "data-search", "data": {"query": event.query, "pages": event.pages}})
                self._emit_timing(event, step="search")
            case AnswerChecked():
                self._emit({"type": "data-check", "data": {"draft": event.draft, "problems": event.problems}})

    def _emit_tool_calls(self, event: ModelReplied) -> None:
        for call in event.reply.calls:
            self._close_part()
            details = {"toolCallId": call.id, "toolName": call.name, "input": call.parsed_arguments}
            self._emit({"type": "tool-input-available", **details})

    def _emit_tool_result(self, event: ToolFinished) -> None:
        result = event.result
        if result.ok:
            self._emit({"type": "tool-output-available", "toolCallId": result.call_id, "output": result.text})
        else:
            self._emit({"type": "tool-output-error", "toolCallId": result.call_id, "errorText": result.text})

    def _emit_timing(self, event: Event[Any], **details: str) -> None:
        milliseconds = round((event.seconds - self._step_started) * 1000)
        self._emit({"type": "data-timing", "data": {**details, "ms": milliseconds}})
        self._step_started = event.seconds

    def _error_text(self, state: TurnState, apology: str) -> str:
        return state.message

    def _metadata(self, state: TurnState, answer: SupportAnswer) -> dict[str, Any]:
        return super()._metadata(state, answer) | {"usage": state.summary()["usage"]}


def _error_chunk(text: str) -> UiChunk:
    return {"type": "error", "errorText": text}


def _source_chunk(source: SourcePage) -> UiChunk:
    if source.url:
        return {"type": "source-url", "sourceId": source.id, "title": source.title, "url": source.url}
    return {"type": "source-document", "sourceId": source.id, "title": source.title, "mediaType": "text/markdown"}

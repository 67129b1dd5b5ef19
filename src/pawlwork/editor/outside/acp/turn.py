"""Records one turn of an ACP agent, and cancels it on a timeout, a stall, a used-up budget or a new instruction."""

import time

from acp import schema

from pawlwork.agent.stalls.stream import RepetitionDetector, RepetitionError
from pawlwork.editor.outside.acp.connection import AcpConnection, AcpFailure, AcpMessage, PermissionRequest
from pawlwork.editor.outside.acp.tool_calls import AcpCallTracker
from pawlwork.editor.outside.acp.transcript import AcpTranscript
from pawlwork.editor.outside.events import AcpCallFinished, AcpMessageReceived
from pawlwork.engine import budget
from pawlwork.engine.events import BudgetCharged
from pawlwork.engine.state import Spend
from pawlwork.quantities import format_duration
from pawlwork.text import clip
from pawlwork.workspace.process.runner import RunningProcess

_POLL_SECONDS = 0.1
_CANCEL_TIMEOUT_SECONDS = 10
_MAX_BUFFERED_CHARACTERS = 200_000
_MAX_RECORDED_CHARACTERS = 20_000
_MAX_STEPS_WITHOUT_REPORT = 20  # This applies under a limit that the user has set.


class AcpSession:
    """One process of the agent, and the state that lasts from one of its turns to the next."""

    def __init__(
        self, process: RunningProcess, connection: AcpConnection, transcript: AcpTranscript, ask_usage_every: int | None
    ) -> None:
        self.process = process
        self.connection = connection
        self.transcript = transcript
        self.calls = AcpCallTracker(transcript.role, transcript.name)
        self.ask_usage_every = ask_usage_every
        self.total_cost = 0.0  # Agents report cost as a running total for the session.
        self.reported_limits: set[str] = set()  # The limits that its reports have counted towards.
        self.is_lost = False  # The agent failed or ignored a cancellation, so its process has to go.


class AcpTurn:
    def __init__(self, session: AcpSession, deadline: float) -> None:
        self._session = session
        self._transcript = session.transcript
        self._run = session.transcript.run
        self._role = session.transcript.role
        self._deadline = deadline
        self._first_step = session.transcript.step_count
        self._cancelled_at: float | None = None
        self._reported = Spend()
        self._tokens_of_this_step = 0

        # The message or thought that is being streamed
        self._buffer = ""
        self._is_thought = False
        self._detector = RepetitionDetector(self._role.settings.stall_stream)

        # The outcome
        self.final_text = ""  # The agent's text after its last call.
        self.refused_call: AcpCallFinished | None = None  # Set if the agent did and said nothing after it.
        self.ending: schema.PromptResponse | AcpFailure | None = None
        self.fault: str | None = None
        self.fell_silent = False
        self.needs_usage_report = False

    async def run(self, prompt: str) -> None:
        connection = self._session.connection
        last_message_at = time.monotonic()
        connection.start_turn(prompt)
        while not self.ending:
            message = await connection.next_message(_POLL_SECONDS)
            if message:
                last_message_at = time.monotonic()
                await self._handle(message)
            if self._cancelled_at:
                if time.monotonic() - self._cancelled_at > _CANCEL_TIMEOUT_SECONDS:
                    break
            elif not self.ending and self._check_reasons_to_cancel(last_message_at):
                self._cancelled_at = time.monotonic()
                await connection.cancel_turn()
                if self.fell_silent:
                    break  # Any other agent is waited for, since it may report its cost only now.
        self._session.is_lost = not isinstance(self.ending, schema.PromptResponse)
        await self._flush_text()

    @property
    def stop_reason(self) -> str:
        """The protocol's reason for the end of the turn. It is empty if the agent gave none."""
        if isinstance(self.ending, schema.PromptResponse):
            return self.ending.stop_reason
        return ""

    @property
    def was_cut_short(self) -> bool:
        """Whether the turn was cancelled, and did not happen to finish with an answer anyway."""
        has_finished = self.stop_reason == "end_turn" and bool(self.final_text)
        return bool(self._cancelled_at) and not has_finished

    # When to cancel

    def _check_reasons_to_cancel(self, last_message_at: float) -> bool:
        """Return whether to cancel the turn, and set the attributes that say why."""
        settings = self._role.settings
        now = time.monotonic()
        if now > self._deadline:
            self.fault = f"timed out after {format_duration(settings.agent_timeout)}"
        elif now - last_message_at > settings.agent_silence:
            self.fault = f"was silent for {format_duration(settings.agent_silence)}"
            self.fell_silent = True
        elif self._transcript.step_count >= settings.max_steps and not self.final_text:
            self.fault = f"used all {settings.max_steps} steps"
        self.needs_usage_report = self._is_usage_report_due()
        return bool(
            self.fault
            or self.needs_usage_report
            or self._session.calls.unasked_danger
            or self._transcript.stall_guard.pending_stall
            or self._transcript.unsent_instructions
            or budget.exhausted_limit(self._run)
        )

    def _is_usage_report_due(self) -> bool:
        """Some agents report usage only when a turn ends, so the turn is ended between two calls to get a report."""
        interval = self._steps_between_reports()
        if not interval or self._session.calls.has_running_calls:
            return False
        return self._transcript.step_count - self._first_step >= interval

    def _steps_between_reports(self) -> int | None:
        explicit_limits = budget.explicit_limits(self._run)
        if self._session.ask_usage_every and (self._role.settings.cost_limit or explicit_limits):
            return self._session.ask_usage_every
        lacks_cost = "max_cost" in explicit_limits and self._reported.cost is None
        lacks_tokens = "max_tokens" in explicit_limits and not self._reported.tokens
        if lacks_cost or lacks_tokens:
            return _MAX_STEPS_WITHOUT_REPORT
        return None

    # The agent's messages

    async def _handle(self, message: AcpMessage) -> None:
        match message:
            case schema.AgentMessageChunk() | schema.AgentThoughtChunk():
                text = message.content.text if isinstance(message.content, schema.TextContentBlock) else ""
                await self._add_text(text, is_thought=isinstance(message, schema.AgentThoughtChunk))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                await self._handle_call_update(message)
            case PermissionRequest():
                await self._answer_permission_request(message)
            case schema.UsageUpdate():
                # The context's size is that of the step's one request, which an agent may report again as it grows.
                is_new_request = not self._tokens_of_this_step
                growth = max(0, message.used - self._tokens_of_this_step)
                self._tokens_of_this_step += growth
                await self._charge(growth, _cost_in_dollars(message), is_new_request)
            case schema.PromptResponse():
                self.ending = message
                total_tokens = message.usage.total_tokens if message.usage else 0
                unreported_tokens = max(0, total_tokens - self._reported.tokens)
                await self._charge(unreported_tokens, None, is_new_request=not self._reported.requests)
            case AcpFailure():
                self.ending = message

    async def _add_text(self, text: str, is_thought: bool) -> None:
        if is_thought != self._is_thought:
            await self._flush_text()
        self._is_thought = is_thought
        self._buffer = (self._buffer + text)[-_MAX_BUFFERED_CHARACTERS:]
        last_line = self._role.mask(self._buffer[-400:]).rstrip().rpartition("\n")[2]
        self._run.observer.on_progress(last_line)
        try:
            self._detector.add(text)
        except RepetitionError as repetition:
            self._transcript.stall_guard.report_repetition(self._role.mask(repetition.evidence))

    async def _flush_text(self) -> None:
        """Record the message or thought that has been streamed so far."""
        text = self._role.mask(self._buffer)
        self._buffer = ""
        self._detector = RepetitionDetector(self._role.settings.stall_stream)
        if not text.strip():
            return
        if not self._is_thought:
            self.final_text = f"{self.final_text}\n{text}".lstrip("\n")
            self.refused_call = None
        clipped = clip(text, _MAX_RECORDED_CHARACTERS)
        await self._transcript.record(
            AcpMessageReceived(conversation=self._transcript.name, text=clipped, is_thought=self._is_thought)
        )

    async def _handle_call_update(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        await self._flush_text()
        finished_call = self._session.calls.update(update)
        if update.status in ("completed", "failed"):
            self._tokens_of_this_step = 0
        # After a cancellation, an agent may report an interrupted call as completed.
        if finished_call and not self._cancelled_at:
            self.final_text = ""
            self.refused_call = None
            await self._transcript.record(finished_call)

    async def _answer_permission_request(self, request: PermissionRequest) -> None:
        if self._cancelled_at:
            request.cancel()
            return
        await self._flush_text()
        refused_call = self._session.calls.refuse_if_forbidden(request.call)
        if not refused_call:
            request.answer("allow")
            return
        self.refused_call = refused_call
        await self._transcript.record(refused_call)
        request.answer("reject")

    async def _charge(self, tokens: int, total_cost: float | None, is_new_request: bool) -> None:
        session = self._session
        cost = None
        if total_cost is not None:
            cost = max(0.0, total_cost - session.total_cost)
            session.total_cost += cost
            session.reported_limits.add("max_cost")
        if tokens:
            session.reported_limits.add("max_tokens")
        if not tokens and cost is None:
            return
        spend = Spend(requests=int(is_new_request), tokens=tokens, cost=cost)
        await self._run.record(BudgetCharged(spend=spend))
        self._reported = self._reported.plus(spend)


def _cost_in_dollars(update: schema.UsageUpdate) -> float | None:
    if update.cost and update.cost.currency.upper() == "USD":
        return update.cost.amount
    return None

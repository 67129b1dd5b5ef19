"""Follows one turn of an ACP agent into the journal, and cancels it when a rule, a budget or a person says so."""

import time

from acp import schema

from pawlwork.agent.stalls import stream
from pawlwork.agent.stalls.rules import Stall
from pawlwork.editor.outside.acp.connection import AcpConnection, AcpFailure, News, PermissionRequest
from pawlwork.editor.outside.acp.tool_calls import AcpCallTracker
from pawlwork.editor.outside.acp.transcript import AcpTranscript
from pawlwork.editor.outside.events import AcpCallFinished, AcpMessageReceived
from pawlwork.engine import budget
from pawlwork.engine.events import BudgetCharged
from pawlwork.engine.state import Spend
from pawlwork.quantities import format_duration
from pawlwork.text import clip

_POLL_SECONDS = 0.1
_CANCEL_SECONDS = 10
_SAID_CHARACTERS = 200_000
_UNREPORTED_STEPS = 20  # How long an agent may work without a report, under a limit that the user typed.


class AcpSession:
    """What lasts from one turn of a process to its next."""

    def __init__(self, link: AcpConnection, talk: AcpTranscript, ask_usage_every: int | None) -> None:
        self.link, self.talk, self.calls = link, talk, AcpCallTracker(talk.role, talk.name)
        self.ask_usage_every = ask_usage_every
        self.cost = 0.0  # Agents report it as a running total.
        self.limits_fed: set[str] = set()  # Those that its reports have counted towards.
        self.is_lost = False  # It ignored a cancel, so its process must go.


class AcpTurn:
    def __init__(self, session: AcpSession, deadline: float) -> None:
        self._session, self._talk, self._deadline = session, session.talk, deadline
        self._settings = session.talk.role.settings
        self._watch = stream.RepetitionDetector(self._settings.stall_stream)
        self._text, self._is_thought, self._tokens = "", False, 0
        self._cancelled_at: float | None = None
        self.said = ""  # The words after its last call.
        self.refusal: AcpCallFinished | None = None  # One after which it did and said nothing.
        self.ending: schema.PromptResponse | AcpFailure | None = None
        self.fault: str | None = None
        self.reported = Spend()
        self.owes_usage = self.fell_silent = False
        self._first_step = self._talk.police.rules.count

    async def follow(self, message: str) -> None:
        link, heard_at = self._session.link, time.monotonic()
        link.prompt(message)
        while not self.ending:
            if news := await link.next(_POLL_SECONDS):
                heard_at = time.monotonic()
                await self._take(news)
            if self._cancelled_at and time.monotonic() - self._cancelled_at > _CANCEL_SECONDS:
                break
            if not self.ending and not self._cancelled_at and self._must_stop(heard_at):
                self._cancelled_at = time.monotonic()
                await link.cancel()
                if self.fault:
                    break
        self._session.is_lost = not isinstance(self.ending, schema.PromptResponse)
        await self._end_words()

    @property
    def was_cut_short(self) -> bool:
        is_done = isinstance(self.ending, schema.PromptResponse) and self.ending.stop_reason == "end_turn"
        return bool(self._cancelled_at) and not (is_done and self.said)

    def _must_stop(self, heard_at: float) -> bool:
        talk, settings, now = self._talk, self._settings, time.monotonic()
        if now > self._deadline:
            self.fault = f"timed out after {format_duration(settings.agent_timeout)}"
        elif now - heard_at > settings.agent_silence:
            self.fault, self.fell_silent = f"was silent for {format_duration(settings.agent_silence)}", True
        elif talk.police.rules.count >= settings.max_steps and not self.said:
            self.fault = f"used all {settings.max_steps} steps"
        self.owes_usage = self._is_time_to_ask_usage()
        return bool(
            self.fault or self.owes_usage or talk.police.stall or talk.has_unheard or budget.exhausted_limit(talk.run)
        )

    def _is_time_to_ask_usage(self) -> bool:
        """Some agents report it only at the end of a turn, so between two calls the turn is ended to learn it."""
        session = self._session
        typed = budget.explicit_limits(self._talk.run)
        every = session.ask_usage_every if self._settings.cost_limit or typed else None
        lacks_cost = "max_cost" in typed and self.reported.cost is None
        lacks_tokens = "max_tokens" in typed and not self.reported.tokens
        if not every and (lacks_cost or lacks_tokens):
            every = _UNREPORTED_STEPS
        steps = self._talk.police.rules.count - self._first_step
        return bool(every and steps >= every and not session.calls.are_open)

    async def _take(self, news: News) -> None:
        match news:
            case schema.AgentMessageChunk() | schema.AgentThoughtChunk():
                text = news.content.text if isinstance(news.content, schema.TextContentBlock) else ""
                await self._hear(text, isinstance(news, schema.AgentThoughtChunk))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                await self._end_words()
                # After a cancel, a call that was cut off may be reported as completed.
                if (acted := self._session.calls.finish(news)) and not self._cancelled_at:
                    self.said, self.refusal = "", None
                    await self._talk.record(acted)
            case PermissionRequest():
                await self._permit(news)
            case schema.UsageUpdate():
                total = news.cost.amount if news.cost and news.cost.currency.upper() == "USD" else None
                await self._charge(news.used, total)
            case schema.PromptResponse():
                self.ending = news
                await self._charge(max(0, (news.usage.total_tokens if news.usage else 0) - self._tokens), None)
            case AcpFailure():
                self.ending = news

    async def _hear(self, text: str, is_thought: bool) -> None:
        if is_thought != self._is_thought:
            await self._end_words()
        self._is_thought, self._text = is_thought, (self._text + text)[-_SAID_CHARACTERS:]
        self._talk.run.observer.on_progress(self._talk.role.mask(self._text[-400:]).rstrip().rpartition("\n")[2])
        try:
            self._watch.add(text)
        except stream.RepetitionError as loop:
            self._talk.police.stall = Stall(stream.RULE, self._talk.role.mask(str(loop)), [])

    async def _end_words(self) -> None:
        text, self._text = self._talk.role.mask(self._text), ""
        self._watch = stream.RepetitionDetector(self._settings.stall_stream)
        if text.strip():
            if not self._is_thought:
                self.said, self.refusal = f"{self.said}\n{text}".lstrip("\n"), None
            await self._talk.record(
                AcpMessageReceived(conversation=self._talk.name, text=clip(text, 20_000), is_thought=self._is_thought)
            )

    async def _permit(self, asked: PermissionRequest) -> None:
        if self._cancelled_at:
            asked.answer(None)
            return
        await self._end_words()
        if refusal := self._session.calls.refusal(asked.call):
            self.refusal = refusal
            await self._talk.record(refusal)
        asked.answer("reject" if refusal else "allow")

    async def _charge(self, tokens: int, total_cost: float | None) -> None:
        """Each report of the context's size is taken for one call of that size, which is a lower bound."""
        session = self._session
        cost = None if total_cost is None else max(0.0, total_cost - session.cost)
        session.cost, self._tokens = session.cost + (cost or 0), self._tokens + tokens
        if cost is not None:
            session.limits_fed.add("max_cost")
        if tokens:
            session.limits_fed.add("max_tokens")
        if tokens or cost is not None:
            is_a_call = not isinstance(self.ending, schema.PromptResponse) or not self.reported.requests
            await self._talk.run.record(
                BudgetCharged(spend=(spend := Spend(requests=is_a_call, tokens=tokens, cost=cost)))
            )
            self.reported = self.reported.plus(spend)

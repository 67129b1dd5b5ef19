"""Any agent that speaks the Agent Client Protocol, in any role."""

import asyncio
import time
from typing import Any

from pawlwork.agent.events import ConversationOpened, InstructionsSent
from pawlwork.agent.instructions import instructed, worded
from pawlwork.agent.role import AgentResult, Role
from pawlwork.editor.outside.acp.connection import AUTH_REQUIRED, TOO_MANY_REQUESTS, AcpFailure, linked
from pawlwork.editor.outside.acp.transcript import AcpTranscript
from pawlwork.editor.outside.acp.turn import AcpSession, AcpTurn
from pawlwork.editor.outside.answers import ATTEMPTS, BRIEF_CHARACTERS, conclusion_in, no_answer
from pawlwork.editor.outside.events import AcpTurnEnded
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.presets import is_bad_login
from pawlwork.editor.outside.usage_limits import is_usage_limit, pause_for
from pawlwork.engine import budget
from pawlwork.engine.events import WarningAdded
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError, ToolError
from pawlwork.quantities import format_duration
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workspace.process.runner import CANNOT_START_EXIT_CODES, RunningProcess

_EARLY_STOPS = {
    "max_tokens": "ran out of tokens",
    "max_turn_requests": "ran out of steps",
    "refusal": "refused the task",
}
_LIMITS = {"max_cost", "max_tokens"}
# For what an agent does not report: the limits that cannot hold, and those that still do.
_BLIND_SPOTS = {
    "usage": (_LIMITS, "time and rounds"),
    "cost": ({"max_cost"}, "time, rounds and tokens"),
    "tokens": ({"max_tokens"}, "time, rounds and cost"),
}


class AcpAgent:
    def __init__(self, run: Run[Any], launcher: AgentLauncher) -> None:
        self.run, self.name, self._launcher = run, launcher.preset.name, launcher

    async def perform(self, role: Role, conversation: str) -> AgentResult:
        talk, problem = AcpTranscript(self.run, role, conversation), ""
        deadline = time.monotonic() + role.settings.agent_timeout
        while not talk.police.halt:
            self._refuse_blind_limits()
            if talk.has_ended and talk.opened and not (talk.has_unheard and not talk.endings[-1].fault):
                try:
                    return await conclusion_in(talk.endings[-1].said, talk.endings[-1].fault, role, talk.opened.brief)
                except ToolError as error:
                    problem = str(error)
                if len(talk.endings) >= ATTEMPTS:
                    return no_answer(problem)
                deadline = time.monotonic() + role.settings.agent_timeout
            await self._hold_session(talk, problem, deadline)
        return talk.police.halt

    async def _hold_session(self, talk: AcpTranscript, problem: str, deadline: float) -> None:
        """One process, and so one context. A prune is a new one, which is told only of the loop."""
        if limit := budget.exhausted_limit(self.run):
            raise limit
        message: str | None = await self._open(talk, problem)
        async with self._launcher.start(talk.role.name) as (process, folder), linked(process) as link:
            patience = min(talk.role.settings.agent_silence, talk.role.settings.agent_timeout)
            try:
                failure = await asyncio.wait_for(link.open(folder), patience)
            except TimeoutError:
                return await self._end(talk, "", f"was silent for {format_duration(patience)}")
            if failure:
                return await self._end(talk, "", await self._fault(talk, failure, process, ""))
            session = AcpSession(link, talk, self._launcher.preset.ask_usage_every)
            while message and not session.is_lost:
                await (turn := AcpTurn(session, deadline)).follow(message)
                message = await self._after(session, turn, process)
        return None

    async def _open(self, talk: AcpTranscript, problem: str) -> str:
        await self.run.read_inbox()
        role, told = talk.role, self.run.state.instructions
        brief = role.write_brief("agent", BRIEF_CHARACTERS)
        has_worked = talk.police.rules.count and not role.must_submit
        again = render(__package__, "again", has_worked=has_worked, nudge=talk.nudge, problem=problem)
        brief = instructed(brief.model_copy(update={"prompt": f"{brief.prompt}\n\n{again}".rstrip()}), told)
        await talk.record(
            ConversationOpened(
                conversation=talk.name, role=role.name, model=self.name, brief=brief, text_mode=False, heard=len(told)
            )
        )
        return f"{brief.system}\n\n{brief.prompt}".lstrip()

    async def _after(self, session: AcpSession, turn: AcpTurn, process: RunningProcess) -> str | None:
        """What to tell the same session next, if anything."""
        talk = session.talk
        if remedy := talk.police.remedy():
            await talk.record(remedy)
        if (limit := budget.exhausted_limit(self.run)) and (turn.was_cut_short or remedy):
            raise limit
        if remedy:
            return talk.nudge if remedy.remedy == "nudge" else None
        fault = turn.fault
        if isinstance(turn.ending, AcpFailure) and not turn.was_cut_short:
            fault = await self._fault(talk, turn.ending, process, turn.said)
        elif turn.fell_silent:
            fault = f"{fault}{await self._cause_of_silence(talk, process)}"
        elif is_usage_limit(turn.said, has_failed=False):
            raise pause_for(self.run, self.name, turn.said)
        if not fault and talk.has_unheard:
            news = self.run.state.instructions[talk.heard :]
            await talk.record(
                InstructionsSent(conversation=talk.name, role=talk.role.name, count=talk.heard + len(news))
            )
            return worded(news)
        if not fault and turn.refusal:  # Some agents end their turn at a refusal, and none is told the reason.
            return render(__package__, "refused", call=turn.refusal)
        if not fault and turn.owes_usage and turn.was_cut_short:
            if budget.explicit_limits(self.run) - session.limits_fed:
                await self._note_blind_limits(session)
                self._refuse_blind_limits()
            return render(__package__, "go_on")
        if not fault:
            await self._note_blind_limits(session)
        await self._end(talk, turn.said, fault or _EARLY_STOPS.get(getattr(turn.ending, "stop_reason", "")))
        return None

    async def _cause_of_silence(self, talk: AcpTranscript, process: RunningProcess) -> str:
        """An agent that waits for its model may say why only on standard error. Raises if that is a usage limit."""
        line = talk.role.mask((await process.exit_details())[1]).strip().rpartition("\n")[2]
        if is_usage_limit(line, has_failed=True):
            raise pause_for(self.run, self.name, line)
        return f" (its last log line: {one_line(line[-200:], 200)})" if line else ""

    async def _fault(self, talk: AcpTranscript, failure: AcpFailure, process: RunningProcess, said: str) -> str:
        """Raises what is no fault of the round's."""
        preset, text = self._launcher.preset, talk.role.mask(failure.text)
        if failure.code is None:
            status, text = await process.exit_details()
            if status in CANNOT_START_EXIT_CODES and not talk.police.rules.count:
                raise PawlError(f"The agent cannot start ({one_line(text[-300:], 300)}). {preset.advice_on_starting}")
        if failure.code == TOO_MANY_REQUESTS or is_usage_limit(f"{said[-300:]} {text}", has_failed=True):
            raise pause_for(self.run, self.name, f"{said[-300:]} {text}" if said[-40:] not in text else text)
        if failure.code == AUTH_REQUIRED or (failure.code and is_bad_login(text)):
            raise preset.logged_out(text)
        if failure.code is None:
            return f"crashed ({one_line(text[-300:], 300) or f'exit status {status}'})"
        return f"failed ({one_line(text, 300)})"

    async def _end(self, talk: AcpTranscript, said: str, fault: str | None) -> None:
        await talk.record(AcpTurnEnded(conversation=talk.name, said=said, fault=fault))

    async def _note_blind_limits(self, session: AcpSession) -> None:
        for unreported, (limits, _) in _BLIND_SPOTS.items():
            warning = self._warning(unreported)
            if limits == _LIMITS - session.limits_fed and warning not in self.run.state.warnings:
                await self.run.record(WarningAdded(text=warning))

    def _refuse_blind_limits(self) -> None:
        """The protocol has no way to ask what an agent will report, so that is known only after a turn."""
        typed = budget.explicit_limits(self.run)
        for unreported, (limits, _) in _BLIND_SPOTS.items():
            if self._warning(unreported) in self.run.state.warnings:
                for limit in sorted(typed & limits):
                    raise budget.unenforceable_limit_error(self.name, unreported, limit)

    def _warning(self, unreported: str) -> str:
        return f"{self.name} reports no {unreported}, so only {_BLIND_SPOTS[unreported][1]} are capped."

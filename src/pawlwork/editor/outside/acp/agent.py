"""Plays a role with any agent that speaks the Agent Client Protocol.

A conversation has one or more sessions, each of which is a new process with a new context. A session has one or more
turns: a nudge or an instruction cancels the current turn and starts another.
"""

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import Any

from pawlwork.agent.events import InstructionsSent
from pawlwork.agent.instructions import format_instructions
from pawlwork.agent.role import AgentResult, Role
from pawlwork.editor.outside.acp.connection import AUTH_REQUIRED, TOO_MANY_REQUESTS, AcpConnection, AcpFailure, connect
from pawlwork.editor.outside.acp.modes import choose_mode, never_asks_error
from pawlwork.editor.outside.acp.transcript import AcpTranscript
from pawlwork.editor.outside.acp.turn import AcpSession, AcpTurn
from pawlwork.editor.outside.acp.usage_reports import require_enforceable_limits, warn_of_missing_reports
from pawlwork.editor.outside.answers import MAX_ANSWER_ATTEMPTS, MAX_BRIEF_CHARACTERS, no_answer_result, parse_answer
from pawlwork.editor.outside.events import AcpTurnEnded, opening_event
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.overrides import merge
from pawlwork.editor.outside.usage_limits import is_usage_limit, usage_limit_error
from pawlwork.engine import budget
from pawlwork.engine.run import Run
from pawlwork.errors import ToolError
from pawlwork.quantities import format_duration
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workspace.process.runner import CANNOT_START_EXIT_CODES

_FAULTS_BY_STOP_REASON = {
    "max_tokens": "ran out of tokens",
    "max_turn_requests": "ran out of steps",
    "refusal": "refused the task",
}


class AcpAgent:
    def __init__(self, run: Run[Any], launcher: AgentLauncher) -> None:
        self.run = run
        self.name = launcher.preset.name
        self._launcher = launcher
        self._preset = launcher.preset

    async def perform(self, role: Role, conversation_name: str) -> AgentResult:
        transcript = AcpTranscript(self.run, role, conversation_name)
        answer_problem = ""
        deadline = time.monotonic() + role.settings.agent_timeout
        while not transcript.stall_guard.halt_result:
            require_enforceable_limits(self.run, self.name)
            ending = transcript.final_ending
            if ending and transcript.opening:
                try:
                    return await parse_answer(ending.said, ending.fault, role, transcript.opening.brief)
                except ToolError as error:
                    answer_problem = str(error)
                if len(transcript.endings) >= MAX_ANSWER_ATTEMPTS:
                    return no_answer_result(answer_problem)
                deadline = time.monotonic() + role.settings.agent_timeout
            await self._run_session(transcript, answer_problem, deadline)
        return transcript.stall_guard.halt_result

    async def _run_session(self, transcript: AcpTranscript, answer_problem: str, deadline: float) -> None:
        """Start the agent's process, and run turns until the session is over."""
        limit = budget.exhausted_limit(self.run)
        if limit:
            raise limit
        message: str | None = await self._record_opening(transcript, answer_problem)
        settings = transcript.role.settings
        async with self._launcher.start(transcript.role) as (process, folder), connect(process) as connection:
            session = AcpSession(process, connection, transcript, self._preset.ask_usage_every)
            timeout = min(settings.agent_silence, settings.agent_timeout)
            try:
                async with asyncio.timeout(timeout):
                    failure = await self._open_session(connection, folder, transcript.role)
            except TimeoutError:
                await _record_ending(transcript, "", f"was silent for {format_duration(timeout)}")
                return
            if failure:
                await _record_ending(transcript, "", await self._describe_failure(session, failure, ""))
                return
            while message and not session.is_lost:
                turn = AcpTurn(session, deadline)
                await turn.run(message)
                message = await self._next_message(session, turn)

    async def _open_session(self, connection: AcpConnection, folder: Path, role: Role) -> AcpFailure | None:
        overrides = self._launcher.overrides_for(role)
        options = overrides.session
        dollars_left = budget.dollars_left(self.run)
        if self._preset.cost_limit and dollars_left is not None:
            limit: Any = dollars_left
            for key in reversed(self._preset.cost_limit.split(".")):
                limit = {key: limit}
            options = merge(options, limit)
        choose = partial(choose_mode, preferred=overrides.mode, agent=self.name, is_safe=role.settings.safe)
        return await connection.open_session(folder, options, choose)

    async def _record_opening(self, transcript: AcpTranscript, answer_problem: str) -> str:
        """Return a session's first message. A later session is also told why the earlier one ended."""
        await self.run.read_inbox()
        role = transcript.role
        brief = role.write_brief("agent", MAX_BRIEF_CHARACTERS)
        has_worked = transcript.step_count > 0 and not role.must_submit
        recap = render(__package__, "again", has_worked=has_worked, nudge=transcript.last_nudge, problem=answer_problem)
        brief = brief.model_copy(update={"prompt": f"{brief.prompt}\n\n{recap}".rstrip()})
        opening = opening_event(transcript.name, role, self.name, brief, self.run.state.instructions)
        await transcript.record(opening)
        return f"{opening.brief.system}\n\n{opening.brief.prompt}".lstrip()

    async def _next_message(self, session: AcpSession, turn: AcpTurn) -> str | None:
        """What to send in the session's next turn, or None to close the session."""
        transcript = session.transcript
        if session.calls.unasked_danger:
            raise never_asks_error(f"{self.name} ran `{session.calls.unasked_danger}` without asking")
        intervention = transcript.stall_guard.next_intervention()
        if intervention:
            await transcript.record(intervention)
        limit = budget.exhausted_limit(self.run)
        if limit and (turn.was_cut_short or intervention or isinstance(turn.ending, AcpFailure)):
            raise limit
        if intervention:
            # An agent's context cannot be edited, so a prune closes the session, and the next one starts afresh.
            return transcript.last_nudge if intervention.remedy == "nudge" else None

        fault = await self._find_fault(session, turn)
        if fault:
            await _record_ending(transcript, turn.final_text, fault)
            return None
        follow_up = await self._follow_up(session, turn)
        if follow_up:
            return follow_up
        await warn_of_missing_reports(self.run, self.name, session.reported_limits)
        await _record_ending(transcript, turn.final_text, _FAULTS_BY_STOP_REASON.get(turn.stop_reason))
        return None

    async def _follow_up(self, session: AcpSession, turn: AcpTurn) -> str | None:
        """A message for an agent whose turn ended before its work was done."""
        transcript = session.transcript
        instructions = transcript.unsent_instructions
        if instructions:
            count = len(self.run.state.instructions)
            await transcript.record(
                InstructionsSent(conversation=transcript.name, role=transcript.role.name, count=count)
            )
            return format_instructions(instructions)
        if turn.refused_call:
            # Some agents end their turn when a call is refused, and the protocol cannot tell them the reason.
            return render(__package__, "refused", call=turn.refused_call)
        if turn.needs_usage_report and turn.was_cut_short:
            if budget.explicit_limits(self.run) - session.reported_limits:
                await warn_of_missing_reports(self.run, self.name, session.reported_limits)
                require_enforceable_limits(self.run, self.name)
            return render(__package__, "go_on")
        return None

    async def _find_fault(self, session: AcpSession, turn: AcpTurn) -> str | None:
        """What went wrong in the turn, if anything. Raises if the agent is at its usage limit."""
        if isinstance(turn.ending, AcpFailure) and not turn.was_cut_short:
            return await self._describe_failure(session, turn.ending, turn.final_text)
        if turn.fell_silent:
            return await self._describe_silence(session, turn)
        if is_usage_limit(turn.final_text, has_failed=False):
            raise usage_limit_error(self.run, self.name, turn.final_text)
        return turn.fault

    async def _describe_silence(self, session: AcpSession, turn: AcpTurn) -> str | None:
        """An agent that is waiting for its model may give the reason only on standard error."""
        _, stderr = await session.process.exit_details()
        last_line = session.transcript.role.mask(stderr).strip().rpartition("\n")[2]
        if is_usage_limit(last_line, has_failed=True):
            raise usage_limit_error(self.run, self.name, last_line)
        if not last_line:
            return turn.fault
        return f"{turn.fault} (its last log line: {one_line(last_line[-200:], 200)})"

    async def _describe_failure(self, session: AcpSession, failure: AcpFailure, final_text: str) -> str:
        """Describe a failure that costs the round. Raise for one that no further round could fix."""
        if failure.code is not None:
            message = session.transcript.role.mask(failure.text)
            account_error = self._preset.account_error(message)
            if account_error:
                raise account_error
            self._raise_at_usage_limit(final_text, message, is_certain=failure.code == TOO_MANY_REQUESTS)
            if failure.code == AUTH_REQUIRED:
                raise self._preset.login_error(message)
            return f"failed ({one_line(message, 300)})"

        exit_code, stderr = await session.process.exit_details()
        cause = one_line(stderr[-300:], 300)
        if exit_code in CANNOT_START_EXIT_CODES and not session.transcript.step_count:
            raise self._preset.start_error(cause)
        self._raise_at_usage_limit(final_text, stderr)
        return f"crashed ({cause or f'exit status {exit_code}'})"

    def _raise_at_usage_limit(self, final_text: str, error_text: str, is_certain: bool = False) -> None:
        """The notice can be in the agent's last message, in its error, or in both."""
        combined_text = f"{final_text[-300:]} {error_text}"
        if not is_certain and not is_usage_limit(combined_text, has_failed=True):
            return
        error_repeats_message = final_text[-40:] in error_text
        raise usage_limit_error(self.run, self.name, error_text if error_repeats_message else combined_text)


async def _record_ending(transcript: AcpTranscript, final_text: str, fault: str | None) -> None:
    await transcript.record(AcpTurnEnded(conversation=transcript.name, said=final_text, fault=fault))

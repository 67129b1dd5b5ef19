"""Any program that takes a prompt on standard input, and is done when it exits."""

from typing import Any

from pawlwork.agent.events import Brief, ConversationEvent, ConversationOpened
from pawlwork.agent.instructions import instructed
from pawlwork.agent.role import AgentResult, Role
from pawlwork.editor.outside.answers import ATTEMPTS, BRIEF_CHARACTERS, conclusion_in, no_answer
from pawlwork.editor.outside.events import CommandAgentFinished
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.presets import is_bad_login
from pawlwork.editor.outside.usage_limits import is_usage_limit, pause_for
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError, ToolError
from pawlwork.text import one_line
from pawlwork.workspace.process.runner import CANNOT_START_EXIT_CODES


class CommandAgent:
    def __init__(self, run: Run[Any], launcher: AgentLauncher) -> None:
        self.run, self.name, self._launcher = run, launcher.preset.name, launcher

    async def perform(self, role: Role, conversation: str) -> AgentResult:
        brief = role.write_brief("agent", BRIEF_CHARACTERS)
        if role.must_submit:
            return await self._answer(role, brief, conversation)
        opened, finished = self._recorded(conversation)
        if opened and not finished:
            return AgentResult("", fault="was interrupted", interrupted=True)
        if not finished or not finished.launched:
            finished = await self._run(role, brief, conversation)
        return await conclusion_in(finished.output, finished.fault, role, brief)

    async def _answer(self, role: Role, brief: Brief, conversation: str) -> AgentResult:
        """These roles only read, so a run that was interrupted can be made again."""
        problem, asked = "", brief
        for attempt in range(ATTEMPTS):
            name = f"{conversation}.{attempt}"
            finished = self._recorded(name)[1]
            if not finished or not finished.launched:
                finished = await self._run(role, asked, name)
            try:
                return await conclusion_in(finished.output, finished.fault, role, brief)
            except ToolError as error:
                problem = str(error)
                asked = brief.model_copy(update={"prompt": f"{brief.prompt}\n\nYour last answer failed: {error}"})
        return no_answer(problem)

    def _recorded(self, conversation: str) -> tuple[bool, CommandAgentFinished | None]:
        events = [event for event in self.run.recorded(ConversationEvent) if event.conversation == conversation]
        return bool(events), events[-1] if events and isinstance(events[-1], CommandAgentFinished) else None

    async def _run(self, role: Role, brief: Brief, conversation: str) -> CommandAgentFinished:
        await self.run.read_inbox()
        preset, told = self._launcher.preset, self.run.state.instructions
        brief = instructed(brief, told)
        await self.run.record(
            ConversationOpened(
                conversation=conversation,
                role=role.name,
                model=self.name,
                brief=brief,
                text_mode=False,
                heard=len(told),
            )
        )
        parts = [brief.system, brief.prompt, preset.answering]
        done = await self._launcher.run(role.name, "\n\n".join(filter(None, parts)) + "\n")
        # With more output than the shell's one line, it did start, and something that it ran is missing.
        missing = done.exit_code in CANNOT_START_EXIT_CODES and not done.output and done.stderr.count("\n") <= 1
        error = found[0].strip() if preset.failure and (found := preset.failure.search(done.output)) else ""
        last_words = error or f"{done.output[-1000:]}\n{'' if done.succeeded else done.stderr[-500:]}".strip()
        has_failed = bool(error) or not done.succeeded
        is_used_up, is_logged_out = is_usage_limit(last_words, has_failed), is_bad_login(error)
        cause = (
            f"{done.exit_description}: {one_line(done.stderr[-300:], 300)}"
            if done.stderr.strip()
            else done.exit_description
        )
        fault = f"failed ({one_line(error, 300) if error and done.succeeded else cause})" if has_failed else None
        launched = not (missing or is_used_up or is_logged_out)
        await self.run.record(
            event := CommandAgentFinished(conversation=conversation, output=done.output, fault=fault, launched=launched)
        )
        if missing:
            raise PawlError(f"The agent cannot start ({cause}). {preset.advice_on_starting}")
        if is_used_up:
            raise pause_for(self.run, self.name, last_words)
        if is_logged_out:
            raise preset.logged_out(error)
        return event
